//! Sums the counts of a launch from a few of its blocks and warps.

use cubinspect_model::WorkUnknown;

use super::counts::Counts;
use super::halo;
use super::interpreter::Interpreter;
use super::launch::AssumedLaunch;
use crate::access::value::ALL;

const MAX_BLOCKS: usize = 16;
const MAX_WARPS: usize = 10;
/// Past this fuel, a second warp is not run where the first and the last took the same path.
const COSTLY_FUEL: usize = 4000;
/// Sampling ends when no gap between two samples can hide this share of the instructions.
const ACCURACY: f64 = 0.01;

pub(super) fn whole_launch(
    interpreter: &mut Interpreter,
    launch: &AssumedLaunch,
) -> Result<Counts, WorkUnknown> {
    let (blocks, [x, y, _]) = (launch.grid.product(), launch.grid.extents().map(u64::from));
    let mut block = |at: u64| {
        interpreter.enter_block([at % x, at / x % y, at / x / y].map(|index| index as u32));
        whole_block(interpreter, launch.block.count())
    };
    if launch.is_grid_given {
        let mut starts = vec![0, blocks / 2, blocks - 1];
        starts.dedup();
        let samples = starts.into_iter().map(|at| Ok((at, block(at)?)));
        return sum(samples.collect::<Result<_, WorkUnknown>>()?, MAX_BLOCKS, block);
    }
    let mut counts = block(blocks - 1)?;
    counts.add(&counts.clone(), (blocks - 1) as f64);
    Ok(counts)
}

fn whole_block(interpreter: &mut Interpreter, threads: u32) -> Result<Counts, WorkUnknown> {
    let last = u64::from(threads.div_ceil(32) - 1);
    let mut slowest = 0.0_f64;
    let mut run = |interpreter: &mut Interpreter, warp: u64| {
        let first = 32 * warp as u32;
        let counts = interpreter.run_warp(first, ALL >> 32u32.saturating_sub(threads - first));
        counts.inspect(|counts| slowest = slowest.max(counts.warp_cycles))
    };
    // The first warp often has a job of its own, and fetches what the others reuse.
    let mut samples = vec![(0, run(interpreter, 0)?)];
    if last > 0 {
        samples.push((last, run(interpreter, last)?));
    }
    let footprints = interpreter.footprints();
    if let [(_, first), (2.., other)] = &samples[..] {
        let is_alike = first.blocks == other.blocks && interpreter.fuel_spent() > COSTLY_FUEL;
        let second = if is_alike { other.clone() } else { run(interpreter, 1)? };
        samples[1].1.reuse_like(&second.sites);
        samples.insert(1, (1, second));
    }
    let reuse = samples[samples.len().min(2) - 1].1.sites.clone();
    let mut counts = sum(samples, MAX_WARPS, |warp| {
        let mut counts = run(interpreter, warp)?;
        counts.reuse_like(&reuse);
        Ok(counts)
    })?;
    halo::discount(&footprints, threads, &mut counts.sites);
    Ok(Counts { resident_cycles: slowest * (last + 1) as f64, ..counts })
}

/// The sum of `run` from the first of `samples` to the last, by the trapezoidal rule. Gaps whose
/// ends differ are bisected.
fn sum(
    mut samples: Vec<(u64, Counts)>,
    max_samples: usize,
    mut run: impl FnMut(u64) -> Result<Counts, WorkUnknown>,
) -> Result<Counts, WorkUnknown> {
    let count = samples.last().map_or(0, |(last, _)| last + 1);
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
