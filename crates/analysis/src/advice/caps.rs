//! The register caps at which occupancy steps, and how a kernel's author sets one.

use std::fmt;

use cubinspect_gpu::{Demand, Limits, WARP};
use cubinspect_model::{Kernel, Name};

use crate::Row;

/// Warps per SM beyond this rarely hide more latency, and the lower cap that they need often hurts.
pub const ENOUGH_WARPS: u32 = 32;

/// The block that caps are worked out for where nothing says which is launched.
pub const USUAL_THREADS: u32 = 256;

/// The first toolkit with `__maxnreg__`.
const FIRST_WITH_MAXNREG: [u32; 2] = [12, 4];

/// How a kernel's author sets its register cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapSyntax {
    /// With the third bound, if the kernel has one.
    LaunchBounds(Option<u32>),
    /// `__maxnreg__`, which unlike launch bounds forbids no block that launches now, if it lowers.
    Maxnreg,
    Triton,
    Numba,
    /// For PTX that no CUDA C++ compiler wrote.
    Ptx,
}

impl CapSyntax {
    /// `None` if the kernel's producer has no way to set one.
    pub fn of(row: Row) -> Option<CapSyntax> {
        CapSyntax::with_toolkit(row, row.module.toolkit.as_deref())
    }

    pub fn with_toolkit(row: Row, toolkit: Option<&str>) -> Option<CapSyntax> {
        let kernel = row.kernel;
        if let Some(triton) = &kernel.triton {
            return (!triton.lacks_maxnreg).then_some(CapSyntax::Triton);
        }
        if kernel.symbol().is_some_and(Name::is_from_numba) {
            return Some(CapSyntax::Numba);
        }
        let version =
            |text: &str| text.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
        let lacks_maxnreg =
            toolkit.is_some_and(|toolkit| *version(toolkit) < FIRST_WITH_MAXNREG[..]);
        let is_block_given = row.launch().block.is_some_and(|(_, source)| source.is_given());
        let prefers_bounds = kernel.max_threads.is_some() || is_block_given || lacks_maxnreg;
        Some(match prefers_bounds && kernel.required_block.is_none() {
            true => CapSyntax::LaunchBounds(kernel.max_cluster_blocks),
            false => CapSyntax::Maxnreg,
        })
    }

    /// What to write in the source.
    pub fn spell(self, cap_step: CapStep) -> String {
        match self {
            CapSyntax::LaunchBounds(cluster) => {
                launch_bounds(cap_step.threads, cap_step.min_blocks, cluster)
            }
            CapSyntax::Maxnreg => format!("__maxnreg__({})", cap_step.cap),
            CapSyntax::Triton => format!("maxnreg={}", cap_step.cap),
            CapSyntax::Numba => format!("max_registers={}", cap_step.cap),
            CapSyntax::Ptx => self.directives(cap_step),
        }
    }

    /// What that becomes in PTX.
    pub fn directives(self, cap_step: CapStep) -> String {
        match self {
            CapSyntax::LaunchBounds(_) => {
                format!(".maxntid {}, 1, 1 .minnctapersm {}", cap_step.threads, cap_step.min_blocks)
            }
            _ => format!(".maxnreg {}", cap_step.cap),
        }
    }

    /// True if this PTX kernel declares that very cap already.
    pub fn is_set(self, kernel: &Kernel, cap_step: CapStep) -> bool {
        let declared = (kernel.max_threads, kernel.min_blocks, kernel.register_cap);
        match self {
            CapSyntax::LaunchBounds(_) => {
                declared == (Some(cap_step.threads), Some(cap_step.min_blocks), None)
            }
            _ => (declared.1, declared.2) == (None, Some(cap_step.cap)),
        }
    }
}

pub fn launch_bounds(threads: u32, min_blocks: u32, max_cluster_blocks: Option<u32>) -> String {
    let third = max_cluster_blocks.map(|blocks| format!(", {blocks}")).unwrap_or_default();
    format!("__launch_bounds__({threads}, {min_blocks}{third})")
}

/// The highest cap that launch bounds give for some number of resident blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CapStep {
    pub threads: u32,
    pub min_blocks: u32,
    pub cap: u32,
    /// For a kernel that uses all of the cap.
    pub blocks_per_sm: u32,
}

impl CapStep {
    pub fn warps(self) -> u32 {
        self.blocks_per_sm * self.threads.div_ceil(WARP)
    }
}

/// From the highest cap to the lowest that still gains a block.
pub fn cap_steps(limits: &Limits, demand: &Demand, threads: u32) -> Vec<CapStep> {
    let mut cap_steps = Vec::<CapStep>::new();
    for min_blocks in 1..=limits.max_min_blocks(threads) {
        let Some(cap) = limits.register_cap(threads, min_blocks) else { continue };
        let capped = Demand { registers: cap, max_threads: None, ..*demand };
        let blocks_per_sm = limits.blocks(&capped, threads);
        if blocks_per_sm > cap_steps.last().map_or(0, |last| last.blocks_per_sm) {
            let same_cap = |&blocks: &u32| limits.register_cap(threads, blocks) == Some(cap);
            let min_blocks = Some(blocks_per_sm).filter(same_cap).unwrap_or(min_blocks);
            cap_steps.push(CapStep { threads, min_blocks, cap, blocks_per_sm });
        }
    }
    cap_steps
}

/// A cap as the kernel's author is to write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NewCap {
    pub step: CapStep,
    syntax: CapSyntax,
    /// True if the kernel may have a `__maxnreg__`, which launch bounds cannot stand beside.
    replaces_maxnreg: bool,
    /// The largest block that then launches, if larger ones launch now.
    new_block_limit: Option<u32>,
}

impl NewCap {
    pub(super) fn of(row: Row, step: CapStep) -> Option<NewCap> {
        Some(NewCap::new(row, CapSyntax::of(row)?, step))
    }

    pub(crate) fn new(row: Row, syntax: CapSyntax, step: CapStep) -> NewCap {
        let kernel = row.kernel;
        let new_block_limit = row.limits().ok().and_then(|limits| {
            let largest = match syntax {
                CapSyntax::LaunchBounds(_) => step.threads,
                _ if kernel.required_block.is_none() && syntax != CapSyntax::Triton => {
                    limits.max_block_size(step.cap, None)
                }
                _ => return None,
            };
            let now = row.max_block_size().or(kernel.max_threads).unwrap_or(u32::MAX);
            (largest < now.min(limits.threads_per_block)).then_some(largest)
        });
        let has_own_cap = kernel.max_threads.is_none()
            && kernel.register_cap.is_some_and(|cap| cap < u8::MAX.into());
        let replaces_maxnreg = has_own_cap && matches!(syntax, CapSyntax::LaunchBounds(_));
        NewCap { step, syntax, replaces_maxnreg, new_block_limit }
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let warnings = [
            self.replaces_maxnreg.then(|| "Remove any __maxnreg__.".to_owned()),
            self.new_block_limit
                .map(|most| format!("Blocks of more than {most} threads may then fail to launch.")),
        ];
        warnings.into_iter().flatten().reduce(|first, second| format!("{first} {second}"))
    }
}

impl fmt::Display for NewCap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.syntax.spell(self.step))
    }
}

/// ptxas counts two registers more than hold values.
pub(super) fn registers_for(live: u32) -> u32 {
    live.saturating_add(2)
}

pub(super) fn has_setmaxnreg(kernel: &Kernel) -> bool {
    kernel.code.register_caps.as_ref().is_some_and(|caps| !caps.is_empty())
}

/// `num_warps=8, num_stages=3`, for a kernel that Triton built.
pub fn triton_options(row: Row) -> Option<String> {
    row.kernel.variant()
}
