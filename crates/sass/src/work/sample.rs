//! Sums the counts of a launch from a few of its blocks and warps.

use cubinspect_model::WorkUnknown;

use super::counts::Counts;
use super::interpreter::Interpreter;
use super::launch::Launch;
use crate::access::value::ALL;

const MAX_BLOCKS: usize = 16;
const MAX_WARPS: usize = 10;
/// Sampling ends when no gap between two samples can hide this share of the instructions.
const ACCURACY: f64 = 0.01;

pub(super) fn whole_launch(
    interpreter: &mut Interpreter,
    launch: &Launch,
) -> Result<Counts, WorkUnknown> {
    let (blocks, [x, y, _]) = (launch.grid.product(), launch.grid.extents().map(u64::from));
    let mut block = |at: u64| {
        interpreter.enter_block([at % x, at / x % y, at / x / y].map(|index| index as u32));
        let threads = launch.block.count();
        let warps = u64::from(threads.div_ceil(32));
        let (mut slowest, mut second) = (0.0_f64, None::<Vec<_>>);
        // The first warp often has a job of its own, and fetches what the others reuse.
        let counts = sum(&[0, 1, warps - 1], warps, MAX_WARPS, |warp| {
            let first = 32 * warp as u32;
            let mut counts =
                interpreter.run_warp(first, ALL >> 32u32.saturating_sub(threads - first))?;
            slowest = slowest.max(counts.warp_cycles);
            match &second {
                Some(second) => counts.reuse_like(second),
                None => second = (warp == 1).then(|| counts.sites.clone()),
            }
            Ok(counts)
        })?;
        Ok(Counts { resident_cycles: slowest * warps as f64, ..counts })
    };
    if launch.is_grid_given {
        return sum(&[0, blocks / 2, blocks - 1], blocks, MAX_BLOCKS, block);
    }
    let mut counts = block(blocks - 1)?;
    counts.add(&counts.clone(), (blocks - 1) as f64);
    Ok(counts)
}

/// The sum of `run` over `0..count`, by the trapezoidal rule. `starts` are in rising order and
/// include both ends; gaps whose ends differ are bisected.
fn sum(
    starts: &[u64],
    count: u64,
    max_samples: usize,
    mut run: impl FnMut(u64) -> Result<Counts, WorkUnknown>,
) -> Result<Counts, WorkUnknown> {
    let mut samples: Vec<(u64, Counts)> = Vec::new();
    for &at in starts.iter().filter(|&&at| at < count) {
        if samples.last().is_none_or(|(last, _)| *last < at) {
            samples.push((at, run(at)?));
        }
    }
    let between = |pair: &[(u64, Counts)]| (pair[1].0 - pair[0].0 - 1) as f64;
    while samples.len() < max_samples {
        let most = samples.iter().map(|(_, counts)| counts.instructions).fold(0.0, f64::max);
        let doubt = |pair: &[(u64, Counts)]| {
            between(pair) / 2.0 * (pair[0].1.instructions - pair[1].1.instructions).abs()
        };
        let widest = samples.windows(2).map(doubt).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((gap, _)) = widest.filter(|&(_, doubt)| doubt > ACCURACY * most * count as f64)
        else {
            break;
        };
        let at = samples[gap].0.midpoint(samples[gap + 1].0);
        samples.insert(gap + 1, (at, run(at)?));
    }
    let mut total = samples[0].1.clone();
    for pair in samples.windows(2) {
        total.add(&pair[0].1, between(pair) / 2.0);
        total.add(&pair[1].1, between(pair) / 2.0 + 1.0);
    }
    Ok(total)
}
