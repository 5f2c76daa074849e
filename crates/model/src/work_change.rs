//! Whether a kernel's work has grown. `docs/work.md`, "Comparing", gives the reasons.

use std::fmt;

use crate::work::{WorkSummary, WorkUnit};

pub const DEFAULT_WORK_TOLERANCE: f64 = 0.25;

/// The norm in which DRAM's time and the chip's add up: equal ones take 12% longer than either.
const OVERLAP: i32 = 6;
/// Arithmetic that outgrows the output by this much comes of an assumed trip count.
const ASSUMED_GROWTH: f64 = 16.0;
/// A kernel that loads this many times what it stores is a reduction.
const REDUCTION_RATIO: f64 = 16.0;
/// A kernel with fewer operations than one warp's for this many bytes only moves data.
const BYTES_PER_OPERATION: f64 = 2048.0;
/// So many times the waits for memory are named as the cause.
const FEWER_LOADS: f64 = 1.5;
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
            WorkRegression::MoreWork(WorkUnit::Latency) => f.write_str("more waits for memory"),
            WorkRegression::MoreWork(unit) => write!(f, "more work on {unit}"),
            WorkRegression::PrefetchLost => {
                f.write_str("asynchronous copies are lost, or waited for at once")
            }
            WorkRegression::FenceInLoop => f.write_str("a fence is new in a loop"),
            WorkRegression::FewerLoadsInFlight => f.write_str("far fewer loads are in flight"),
        }
    }
}

impl WorkSummary {
    /// The estimated time at full occupancy.
    pub fn cycles(&self) -> f64 {
        self.cycles_at(1.0)
    }

    /// The same at a share of the warps that an SM can hold. Warps queue for the busiest unit, so
    /// that latency is not quite hidden until it is far the smaller part.
    pub fn cycles_at(&self, occupancy: f64) -> f64 {
        let chip = self.chip_cycles.hypot(self.latency_cycles / occupancy);
        (chip.powi(OVERLAP) + self.dram_cycles.powi(OVERLAP)).powf(f64::from(OVERLAP).recip())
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
        let launch_ratio = new.cycles_at(after) / old.cycles_at(before);
        let job = job_ratio(old, new);
        let ratio = launch_ratio / job;
        let exceeds = |ratio: f64| ratio > 1.0 + tolerance;
        let regression = if exceeds(ratio) {
            let is_waiting = new.latency_cycles / after > new.chip_cycles.max(new.dram_cycles);
            Some(match is_waiting {
                true if new.waits >= FEWER_LOADS * job * old.waits && new.waits > 0.0 => {
                    WorkRegression::FewerLoadsInFlight
                }
                true => WorkRegression::MoreWork(WorkUnit::Latency),
                false => WorkRegression::MoreWork(new.bottleneck),
            })
        } else if exceeds(1.0 / ratio) {
            // Much less work pays for having less of it in flight.
            None
        } else if old.prefetched >= 0.5 && new.prefetched < old.prefetched / 4.0 {
            Some(WorkRegression::PrefetchLost)
        } else if old.loop_fences == 0.0 && new.loop_fences * CYCLES_PER_FENCE > new.cycles() {
            Some(WorkRegression::FenceInLoop)
        } else {
            None
        };
        let kept = occupancy[1] / occupancy[0];
        let stalls_less = new.latency_cycles <= kept * job * old.latency_cycles && ratio <= 1.0;
        let is_hidden = |occupancy| new.cycles_at(occupancy) / job < 1.05 * old.cycles_at(before);
        Some(WorkChange {
            ratio,
            launch_ratio,
            regression,
            pays_for_occupancy: ratio <= kept || stalls_less,
            saturates_dram: old.bottleneck == WorkUnit::Dram
                && new.bottleneck == WorkUnit::Dram
                && is_hidden(occupancy[1] / 2.0),
        })
    }
}

/// How much more the new launch gets done: its bytes of output, where its arithmetic agrees.
fn job_ratio(old: &WorkSummary, new: &WorkSummary) -> f64 {
    let ratio = |old: f64, new: f64| (old > 0.0 && new > 0.0).then(|| new / old);
    let stored = ratio(old.stored_bytes, new.stored_bytes);
    let loaded = ratio(old.loaded_bytes, new.loaded_bytes);
    let bytes = match (stored, loaded) {
        // A matrix product loads like a reduction, but its tile shows in what it stores.
        (Some(stored), Some(loaded)) if old.is_reduction() && new.is_reduction() => {
            if has_moved(stored) { stored } else { loaded }
        }
        _ => stored.or(loaded).unwrap_or(1.0),
    };
    let computes = old.computes() && new.computes();
    let arithmetic = match computes {
        true => new.operations / old.operations,
        false => new.issue_cycles / old.issue_cycles,
    };
    let is_assumed = |ratio: f64| ratio.max(ratio.recip()) > ASSUMED_GROWTH;
    if old.loop_parameters != new.loop_parameters && is_assumed(arithmetic / bytes) {
        return arithmetic;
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
        (false, _) => agrees(arithmetic) && loaded.is_none_or(agrees),
    };
    if is_other_job { bytes } else { 1.0 }
}

fn has_moved(ratio: f64) -> bool {
    ratio.max(ratio.recip()) > 1.1
}
