//! Whether a kernel may be launched with another block size, and which.

use cubinspect_model::{Kernel, LaunchSource};

use crate::Row;

/// The usual sizes, of which the first that does best is taken. Larger ones leave SMs idle for
/// longer as a grid ends.
const SIZES: [u32; 4] = [128, 256, 64, 512];

/// A smaller gain in occupancy is not worth changing the launch.
const LEAST_GAIN: f64 = 1.25;

/// Why the kernel's code may be written for one block size.
pub fn block_dependence(kernel: &Kernel, dynamic_shared_bytes: u64) -> Option<String> {
    let has_shared = kernel.shared_bytes > Some(0) || dynamic_shared_bytes > 0;
    let signs = [
        has_shared.then(|| "uses shared memory".to_owned()),
        (kernel.barriers > Some(0)).then(|| "has barriers".to_owned()),
        match (kernel.required_block, kernel.max_threads) {
            (Some(block), _) => Some(format!("requires blocks of {block}")),
            (_, threads) => threads.map(|most| format!("declares at most {most} threads")),
        },
        kernel.cluster_size.map(|cluster| format!("declares clusters of {cluster}")),
    ];
    let signs: Vec<_> = signs.into_iter().flatten().collect();
    let (last, others) = signs.split_last()?;
    let signs =
        if others.is_empty() { last.clone() } else { format!("{} and {last}", others.join(", ")) };
    Some(format!("it {signs}, so it may depend on its block size"))
}

/// A block size that gives clearly more occupancy, with that occupancy.
pub(super) fn better_block(row: Row) -> Option<(u32, f64)> {
    let (now, limits, demand) = (row.occupancy().ok()?, row.limits().ok()?, row.demand().ok()?);
    let is_fixed = row.kernel.required_block.is_some() || row.kernel.triton.is_some();
    let is_given = !matches!(now.block_size_source, LaunchSource::Best | LaunchSource::Declared);
    if is_fixed || !is_given || now.blocks_per_sm == 0 {
        return None;
    }
    let warps = |threads| limits.fit(&demand, threads).warps_per_sm;
    let threads = SIZES.into_iter().rev().max_by_key(|&threads| warps(threads))?;
    let fraction = limits.fit(&demand, threads).fraction;
    (fraction >= now.fraction * LEAST_GAIN).then_some((threads, fraction))
}
