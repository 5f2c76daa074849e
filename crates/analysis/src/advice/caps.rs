//! The register caps at which occupancy steps, and how a kernel's author sets one.

use cubinspect_gpu::{Demand, Limits, WARP};

use crate::Row;

/// With this many warps on an SM, more seldom help, and the lower cap that they take often hurts.
pub const ENOUGH_WARPS: u32 = 32;

/// The block that caps are worked out for where nothing says which is launched.
pub const USUAL_THREADS: u32 = 256;

/// What sets a kernel's register cap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lever {
    LaunchBounds,
    /// `__maxnreg__`, which unlike launch bounds forbids no block that launches now, if it lowers.
    Direct,
    Triton,
}

impl Lever {
    pub fn of(row: Row) -> Lever {
        let source = row.launch().block.map(|(_, source)| source);
        match source {
            _ if row.kernel.triton.is_some() => Lever::Triton,
            _ if row.kernel.required_block.is_some() => Lever::Direct,
            _ if row.kernel.max_threads.is_some() => Lever::LaunchBounds,
            Some(source) if source.is_given() => Lever::LaunchBounds,
            _ => Lever::Direct,
        }
    }

    /// What to write in the source.
    pub fn spell(self, cap_step: CapStep) -> String {
        match self {
            Lever::LaunchBounds => {
                format!("__launch_bounds__({}, {})", cap_step.threads, cap_step.min_blocks)
            }
            Lever::Direct => format!("__maxnreg__({})", cap_step.cap),
            Lever::Triton => format!("maxnreg={}", cap_step.cap),
        }
    }

    /// What that becomes in PTX.
    pub fn directives(self, cap_step: CapStep) -> String {
        match self {
            Lever::LaunchBounds => {
                format!(".maxntid {}, 1, 1 .minnctapersm {}", cap_step.threads, cap_step.min_blocks)
            }
            Lever::Direct | Lever::Triton => format!(".maxnreg {}", cap_step.cap),
        }
    }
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

/// What raising the cap to `cap` breaks, where the kernel's largest block is not known.
pub fn launch_warning(row: Row, lever: Lever, cap_step: CapStep) -> Option<String> {
    let largest = match lever {
        Lever::LaunchBounds => cap_step.threads,
        Lever::Direct if row.kernel.required_block.is_none() => {
            row.limits().ok()?.max_block_size(cap_step.cap, None)
        }
        Lever::Direct | Lever::Triton => return None,
    };
    let now = row.max_block_size().or(row.kernel.max_threads).unwrap_or(u32::MAX);
    (largest < now.min(row.limits().ok()?.threads_per_block))
        .then(|| format!("Blocks of more than {largest} threads may then fail to launch."))
}

/// `num_warps=8, num_stages=3`, for a kernel that Triton built.
pub fn triton_options(row: Row) -> Option<String> {
    row.kernel.variant()
}
