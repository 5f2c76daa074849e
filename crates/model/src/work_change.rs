//! Whether a kernel's work has grown. `docs/work.md`, "Comparing", gives the reasons.

use std::fmt;

use crate::work::{WorkSummary, WorkUnit};

pub const DEFAULT_WORK_TOLERANCE: f64 = 0.25;

/// A kernel that loads this many times what it stores is a reduction.
const REDUCTION_RATIO: f64 = 16.0;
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
    /// The time on the busiest unit.
    pub fn cycles(&self) -> f64 {
        self.chip_cycles.max(self.dram_cycles)
    }

    fn is_reduction(&self) -> bool {
        self.loaded_bytes >= REDUCTION_RATIO * self.stored_bytes
    }
}

impl WorkChange {
    /// `tolerance` is a share. `None` if the two were estimated for different arguments.
    pub fn between(old: &WorkSummary, new: &WorkSummary, tolerance: f64) -> Option<WorkChange> {
        let is_alike = old.nominal == new.nominal || old.nominal.min(new.nominal) == 0;
        if !is_alike || old.cycles() <= 0.0 {
            return None;
        }
        let launch_ratio = new.cycles() / old.cycles();
        let ratio = launch_ratio / output_ratio(old, new);
        let exceeds = |ratio: f64| ratio > 1.0 + tolerance;
        let has_half_in_flight = 2.0 * new.loaded_bytes * old.waits <= old.loaded_bytes * new.waits;
        let regression = if exceeds(ratio) && exceeds(launch_ratio) {
            Some(WorkRegression::MoreWork(new.bottleneck))
        } else if exceeds(1.0 / ratio) {
            // Much less work pays for having less of it in flight.
            None
        } else if old.prefetched >= 0.5 && new.prefetched < old.prefetched / 4.0 {
            Some(WorkRegression::PrefetchLost)
        } else if old.loop_fences == 0.0 && new.loop_fences * CYCLES_PER_FENCE > new.cycles() {
            Some(WorkRegression::FenceInLoop)
        } else if exceeds(ratio) && new.bottleneck == WorkUnit::Latency && has_half_in_flight {
            Some(WorkRegression::FewerLoadsInFlight)
        } else {
            None
        };
        Some(WorkChange { ratio, launch_ratio, regression })
    }
}

/// How much more the new launch gets done.
fn output_ratio(old: &WorkSummary, new: &WorkSummary) -> f64 {
    let ratio = |old: f64, new: f64| (old > 0.0 && new > 0.0).then(|| new / old);
    let stored = ratio(old.stored_bytes, new.stored_bytes);
    let loaded = ratio(old.loaded_bytes, new.loaded_bytes);
    match (stored, loaded) {
        // A matrix product loads like a reduction, but its tile shows in what it stores.
        (Some(stored), Some(loaded)) if old.is_reduction() && new.is_reduction() => {
            stored.max(loaded)
        }
        _ => stored.or(loaded).unwrap_or(1.0),
    }
}
