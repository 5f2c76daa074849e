//! What `show` adds to one build of a kernel.

use cubinspect_gpu::{Gain, Gpu, Headroom, WARP};
use cubinspect_model::{LaunchSource, Text};
use serde::Serialize;

use crate::Row;
use crate::advice::block_dependence;

/// The stack that the driver reserves for each thread until a kernel needs more.
pub const DEFAULT_STACK_BYTES: u64 = 1024;

#[derive(Debug, Serialize)]
pub struct Detail<'a> {
    pub toolkit: Option<&'a Text>,
    pub flags: Option<&'a Text>,
    pub headroom: Option<Headroom>,
    pub gain: Option<Gain>,
    /// Why the kernel may not work with the block that it is judged at, if that is a guess.
    pub block_caveat: Option<String>,
    /// The device memory that the driver reserves for stacks on the GPU that was named.
    pub reserved_stack_bytes: Option<u64>,
}

pub fn detail<'a>(row: Row<'a>, gpu: Option<&Gpu>) -> Detail<'a> {
    let (mut headroom, mut gain) = (None, None);
    if let (Ok(occupancy), Ok(limits), Ok(demand)) = (row.occupancy(), row.limits(), row.demand()) {
        headroom = limits.headroom(&demand, occupancy.block_size);
        gain = limits.gain(&demand, occupancy.block_size);
    }
    Detail {
        toolkit: row.module.toolkit.as_ref(),
        flags: row.module.flags.as_ref(),
        headroom,
        gain,
        block_caveat: block_caveat(row),
        reserved_stack_bytes: gpu.and_then(|gpu| reserved_stack_bytes(row, gpu)),
    }
}

fn block_caveat(row: Row) -> Option<String> {
    let launch = row.launch();
    let is_guessed = launch.block.is_none_or(|(_, source)| source == LaunchSource::Declared);
    let caveat = block_dependence(row.kernel, launch.dynamic_shared_bytes());
    caveat.filter(|_| is_guessed && row.kernel.required_block.is_none())
}

fn reserved_stack_bytes(row: Row, gpu: &Gpu) -> Option<u64> {
    let stack = row.kernel.stack_bytes.filter(|&bytes| bytes > 0)?;
    let threads = u64::from(row.limits().ok()?.warps_per_sm * WARP) * u64::from(gpu.sm_count?);
    stack.max(DEFAULT_STACK_BYTES).checked_next_multiple_of(16)?.checked_mul(threads)
}
