//! The occupancy calculator: one set of values on one architecture.

use cubinspect_gpu::{Curves, Demand, Fit, Gain, Headroom, Limits};
use cubinspect_model::{Arch, Dim3, LaunchSource};
use serde::Serialize;

/// What `cubinspect occupancy` prints.
#[derive(Debug, Serialize)]
pub struct Calculation {
    pub arch: Arch,
    pub registers: u32,
    pub shared_bytes: u64,
    pub dynamic_shared_bytes: u64,
    pub barriers: u32,
    pub carveout_percent: Option<u8>,
    pub block_size: u32,
    pub block_size_source: LaunchSource,
    #[serde(flatten)]
    pub fit: Fit,
    pub max_warps_per_sm: u32,
    pub max_block_size: u32,
    /// As `cudaOccupancyMaxPotentialBlockSize` picks it. Null where nothing fits.
    pub suggested_block_size: Option<u32>,
    pub suggested_fraction: Option<f64>,
    /// True if the launch needs `cudaFuncAttributeMaxDynamicSharedMemorySize`.
    pub needs_opt_in: bool,
    /// What can be added before a block is lost.
    pub headroom: Option<Headroom>,
    /// The least change that gains a block.
    pub gain: Option<Gain>,
    /// The cap that `__launch_bounds__(block_size, blocks_per_sm)` gives.
    pub register_cap: Option<u32>,
    pub curves: Curves,
    #[serde(skip)]
    pub demand: Demand,
}

/// A value that no kernel can have.
#[derive(Debug, thiserror::Error)]
pub enum Illegal {
    #[error("a block of {block} is not legal: {limit}")]
    Block { block: Dim3, limit: String },
    #[error("a block has at most {0} barriers")]
    Barriers(u32),
}

/// `demand` includes the dynamic shared memory.
pub fn calculate(
    limits: &Limits,
    demand: Demand,
    dynamic_shared_bytes: u64,
    block: Option<Dim3>,
) -> Result<Calculation, Illegal> {
    if let Some((block, limit)) =
        block.and_then(|block| Some((block, limits.refuses_block(block)?)))
    {
        return Err(Illegal::Block { block, limit });
    }
    if demand.barriers > limits.barriers_per_block {
        return Err(Illegal::Barriers(limits.barriers_per_block));
    }
    let suggested_block_size = limits.best_block_size(&demand);
    let (block_size, block_size_source) = match block {
        Some(block) => (block.count(), LaunchSource::Flag),
        None => (suggested_block_size.unwrap_or(cubinspect_gpu::WARP), LaunchSource::Best),
    };
    let fit = limits.fit(&demand, block_size);
    Ok(Calculation {
        arch: limits.arch(),
        registers: demand.registers,
        shared_bytes: demand.shared_bytes - dynamic_shared_bytes,
        dynamic_shared_bytes,
        barriers: demand.barriers,
        carveout_percent: demand.carveout,
        block_size,
        block_size_source,
        max_warps_per_sm: limits.warps_per_sm,
        max_block_size: limits.max_block_size(demand.registers, None),
        suggested_block_size,
        suggested_fraction: suggested_block_size.map(|size| limits.fit(&demand, size).fraction),
        needs_opt_in: fit.blocks_per_sm > 0 && demand.shared_bytes > limits.shared_per_block,
        headroom: limits.headroom(&demand, block_size),
        gain: limits.gain(&demand, block_size),
        register_cap: limits.register_cap(block_size, fit.blocks_per_sm),
        curves: limits.curves(&demand, block_size),
        fit,
        demand,
    })
}
