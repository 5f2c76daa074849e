//! The launch bounds that would gain each kernel a block.

use cubinspect_gpu::Demand;
use cubinspect_gpu::bounds::{self, Bounds};
use cubinspect_model::units::counted;
use cubinspect_model::{Arch, KernelName, Unanswered};
use serde::Serialize;

use crate::{Answer, Row, Survey};

/// A kernel as it stands, and the launch bounds at which it gains blocks.
#[derive(Debug, Serialize)]
pub struct KernelBounds {
    #[serde(flatten)]
    pub name: KernelName,
    pub arch: Option<Arch>,
    pub registers: u32,
    pub block_size: u32,
    pub blocks_per_sm: u32,
    #[serde(skip)]
    pub bounds: Vec<Bounds>,
    /// Its third launch bound, which new bounds must keep.
    #[serde(skip)]
    pub max_cluster_blocks: Option<u32>,
}

pub fn kernel_bounds(survey: &Survey) -> Answer<Vec<KernelBounds>> {
    let value: Vec<_> = survey.rows().filter_map(kernel_bound).collect();
    let unknown = survey.selected().len() - value.len();
    let unanswered = (unknown > 0).then(|| {
        let count = counted(unknown, "kernel");
        let message = format!("the registers or the architecture of {count} are not known");
        Unanswered::new(None, message, "read a cubin, or a log with --assume-arch")
    });
    Answer { value, caveats: survey.caveats().with(unanswered) }
}

fn kernel_bound(row: Row) -> Option<KernelBounds> {
    let (block_size, limits) = (row.occupancy().ok()?.block_size, row.limits().ok()?);
    // New bounds replace those that it has.
    let demand = Demand { max_threads: None, ..row.demand().ok()? };
    let cap_steps = bounds::occupancy_steps(limits, &demand, block_size).into_iter();
    Some(KernelBounds {
        name: row.kernel.name.clone(),
        arch: row.kernel.arch,
        registers: demand.registers,
        block_size,
        blocks_per_sm: limits.blocks(&demand, block_size),
        max_cluster_blocks: row.kernel.max_cluster_blocks,
        bounds: cap_steps
            .map(|cap_step| Bounds { kernel: row.kernel.symbol().cloned(), ..cap_step })
            .collect(),
    })
}
