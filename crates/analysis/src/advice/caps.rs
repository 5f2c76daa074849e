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
    pub fn spell(self, rung: Rung) -> String {
        match self {
            Lever::LaunchBounds => {
                format!("__launch_bounds__({}, {})", rung.threads, rung.min_blocks)
            }
            Lever::Direct => format!("__maxnreg__({})", rung.cap),
            Lever::Triton => format!("maxnreg={}", rung.cap),
        }
    }

    /// What that becomes in PTX.
    pub fn directives(self, rung: Rung) -> String {
        match self {
            Lever::LaunchBounds => {
                format!(".maxntid {}, 1, 1 .minnctapersm {}", rung.threads, rung.min_blocks)
            }
            Lever::Direct | Lever::Triton => format!(".maxnreg {}", rung.cap),
        }
    }
}

/// The highest cap that launch bounds give for some number of resident blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rung {
    pub threads: u32,
    pub min_blocks: u32,
    pub cap: u32,
    /// For a kernel that uses all of the cap.
    pub blocks_per_sm: u32,
}

impl Rung {
    pub fn warps(self) -> u32 {
        self.blocks_per_sm * self.threads.div_ceil(WARP)
    }
}

/// From the highest cap to the lowest that still gains a block.
pub fn rungs(limits: &Limits, demand: &Demand, threads: u32) -> Vec<Rung> {
    let mut rungs = Vec::<Rung>::new();
    for min_blocks in 1..=limits.max_min_blocks(threads) {
        let Some(cap) = limits.register_cap(threads, min_blocks) else { continue };
        let capped = Demand { registers: cap, max_threads: None, ..*demand };
        let blocks_per_sm = limits.blocks(&capped, threads);
        if blocks_per_sm > rungs.last().map_or(0, |last| last.blocks_per_sm) {
            let same_cap = |&blocks: &u32| limits.register_cap(threads, blocks) == Some(cap);
            let min_blocks = Some(blocks_per_sm).filter(same_cap).unwrap_or(min_blocks);
            rungs.push(Rung { threads, min_blocks, cap, blocks_per_sm });
        }
    }
    rungs
}

/// What raising the cap to `cap` breaks, where the kernel's largest block is not known.
pub fn launch_warning(row: Row, lever: Lever, rung: Rung) -> Option<String> {
    let largest = match lever {
        Lever::LaunchBounds => rung.threads,
        Lever::Direct if row.kernel.required_block.is_none() => {
            row.limits().ok()?.max_block_size(rung.cap, None)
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
