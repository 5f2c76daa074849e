//! Whether a kernel's work has grown. `docs/reference/work.md`, "Comparing", gives the reasons.

use std::fmt;

use crate::work::{WorkSummary, WorkUnit};

pub const DEFAULT_WORK_TOLERANCE: f64 = 0.25;

/// How well the busiest unit overlaps with latency, and both with DRAM. Fitted to timed edits.
const LATENCY_OVERLAP: f64 = 1.5;
const DRAM_OVERLAP: f64 = 4.0;
/// Arithmetic that outgrows the output by this much comes of an assumed trip count.
const ASSUMED_GROWTH: f64 = 16.0;
/// A kernel that loads this many times what it stores is a reduction.
const REDUCTION_RATIO: f64 = 16.0;
/// A kernel with fewer operations than one warp's for this many bytes only moves data.
const BYTES_PER_OPERATION: f64 = 2048.0;
/// From so many times the waits for memory, far fewer loads are in flight.
const FEWER_LOADS: f64 = 3.0;
/// A fence in a loop matters from one in this many cycles.
const CYCLES_PER_FENCE: f64 = 1000.0;

/// How the work of two builds of one kernel compares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkChange {
    /// `work_ratio`: new over old, on the busiest unit, for each unit of output.
    pub ratio: f64,
    /// The same for the whole launch.
    pub launch_ratio: f64,
    pub regression: Option<WorkRegression>,
    /// True if the work fell by enough to make up for the occupancy that was lost.
    pub pays_for_occupancy: bool,
    /// True if half the new occupancy would still keep DRAM as busy as it was.
    pub saturates_dram: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkRegression {
    /// On the unit that is now the busiest.
    MoreWork(WorkUnit),
    /// Asynchronous copies are gone, or are waited for at once.
    PrefetchLost,
    FenceInLoop,
    FewerLoadsInFlight,
}

impl fmt::Display for WorkRegression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            WorkRegression::MoreWork(unit) => write!(f, "more work on {unit}"),
            WorkRegression::PrefetchLost => {
                f.write_str("asynchronous copies are lost, or waited for at once")
            }
            WorkRegression::FenceInLoop => f.write_str("a fence is new in a loop"),
            WorkRegression::FewerLoadsInFlight => f.write_str("far fewer loads are in flight"),
        }
    }
}

/// The time for two things that go on side by side: their sum at an `overlap` of 1, and ever
/// nearer to the longer one above that.
pub fn overlapped(first: f64, second: f64, overlap: f64) -> f64 {
    (first.powf(overlap) + second.powf(overlap)).powf(overlap.recip())
}

impl WorkSummary {
    /// The estimated time at full occupancy.
    pub fn cycles(&self) -> f64 {
        self.cycles_at(1.0)
    }

    /// The same at a share of the warps that an SM can hold.
    pub fn cycles_at(&self, occupancy: f64) -> f64 {
        let chip = overlapped(self.chip_cycles, self.latency_cycles / occupancy, LATENCY_OVERLAP);
        overlapped(chip, self.dram_cycles, DRAM_OVERLAP)
    }

    fn is_waiting_at(&self, occupancy: f64) -> bool {
        self.latency_cycles / occupancy > self.chip_cycles.max(self.dram_cycles)
    }

    fn is_reduction(&self) -> bool {
        self.loaded_bytes >= REDUCTION_RATIO * self.stored_bytes
    }

    fn computes(&self) -> bool {
        self.operations * BYTES_PER_OPERATION > self.loaded_bytes + self.stored_bytes
    }
}

impl WorkChange {
    /// `occupancy` is each side's, as a share, and so is `tolerance`. `None` if the two were
    /// estimated for different arguments.
    pub fn between(
        [old, new]: [&WorkSummary; 2],
        occupancy: [f64; 2],
        tolerance: f64,
    ) -> Option<WorkChange> {
        let is_alike = old.nominal == new.nominal || old.nominal.min(new.nominal) == 0;
        if !is_alike || old.cycles() <= 0.0 {
            return None;
        }
        // A loss of occupancy is judged apart.
        let (before, after) = (occupancy[0], occupancy[0].max(occupancy[1]));
        let job = job_ratio(old, new)?;
        let ratio_at = |before, after| new.cycles_at(after) / old.cycles_at(before) / job;
        let ratio = ratio_at(before, after);
        let exceeds = |ratio: f64| ratio > 1.0 + tolerance;
        // A small grid, or the tail of a large one, fills only part of the GPU.
        let has_fewer_loads = new.waits > FEWER_LOADS * job * old.waits
            && new.is_waiting_at(after / 2.0)
            && exceeds(ratio_at(before / 2.0, after / 2.0));
        let regression = if exceeds(ratio) {
            let unit = if new.is_waiting_at(after) { WorkUnit::Latency } else { new.bottleneck };
            Some(match unit {
                WorkUnit::Latency if has_fewer_loads => WorkRegression::FewerLoadsInFlight,
                unit => WorkRegression::MoreWork(unit),
            })
        } else if exceeds(1.0 / ratio) {
            // Much less work pays for having less of it in flight.
            None
        } else if old.prefetched >= 0.5 && new.prefetched < old.prefetched / 4.0 {
            Some(WorkRegression::PrefetchLost)
        } else if old.loop_fences == 0.0 && new.loop_fences * CYCLES_PER_FENCE > new.cycles() {
            Some(WorkRegression::FenceInLoop)
        } else {
            has_fewer_loads.then_some(WorkRegression::FewerLoadsInFlight)
        };
        let kept = occupancy[1] / occupancy[0];
        let stalls_less = new.latency_cycles <= kept * job * old.latency_cycles && ratio <= 1.0;

        Some(WorkChange {
            ratio,
            launch_ratio: ratio * job,
            regression,
            pays_for_occupancy: ratio <= kept || stalls_less,
            saturates_dram: old.bottleneck == WorkUnit::Dram
                && new.bottleneck == WorkUnit::Dram
                && !has_moved(ratio_at(before, occupancy[1] / 2.0).max(1.0)),
        })
    }
}

/// How much more the new launch gets done: its bytes of output, where its arithmetic agrees.
/// `None` if that is not known.
fn job_ratio(old: &WorkSummary, new: &WorkSummary) -> Option<f64> {
    let ratio = |old: f64, new: f64| (old > 0.0 && new > 0.0).then(|| new / old);
    let stored = ratio(old.stored_bytes, new.stored_bytes);
    let loaded = ratio(old.loaded_bytes, new.loaded_bytes);
    let computes = old.computes() && new.computes();
    let arithmetic = match computes {
        true => new.operations / old.operations,
        false => new.issue_cycles / old.issue_cycles,
    };
    let has_same_bounds = old.loop_parameters == new.loop_parameters;
    let is_product = computes && [old, new].iter().any(|side| side.bottleneck == WorkUnit::Tensor);
    let reduces = old.is_reduction() || new.is_reduction();
    let bytes = match (stored, loaded) {
        // A matrix product loads like a reduction, but its tile shows in what it stores.
        (Some(stored), _) if has_moved(stored) || !reduces || !has_same_bounds => stored,
        (_, Some(loaded)) if has_moved(loaded) && is_product => arithmetic,
        _ => loaded.or(stored).unwrap_or(1.0),
    };
    if !has_same_bounds && spread(arithmetic / bytes) > ASSUMED_GROWTH {
        // Long loops cost the least for each operation, so only growth proves anything.
        return (arithmetic > bytes).then_some(arithmetic);
    }
    let agrees = |other: f64| has_moved(other) && (other > 1.0) == (bytes > 1.0);
    let is_other_job = match (bytes > 1.0, computes) {
        (true, true) => agrees(arithmetic),
        // A copy does more with the same instructions, if they are wider.
        (true, false) => {
            !has_moved(bytes / arithmetic.min(bytes))
                || loaded.is_none_or(agrees)
                || 4.0 * new.loaded_bytes < new.stored_bytes
        }
        // Else an output has been dropped. A tile of a reduction may load as much as before.
        (false, _) => agrees(arithmetic) && (loaded.is_none_or(agrees) || old.is_reduction()),
    };
    Some(if is_other_job { bytes } else { 1.0 })
}

/// By what factor a ratio is off 1, in either direction.
fn spread(ratio: f64) -> f64 {
    ratio.max(ratio.recip())
}

fn has_moved(ratio: f64) -> bool {
    spread(ratio) > 1.1
}
