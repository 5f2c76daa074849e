//! What each command shows, as a [`Page`].

mod bounds;
mod check;
mod code_changes;
mod comparison;
mod coverage;
mod diff;
mod hotspots;
mod kernels;
mod launch;
mod occupancy;
pub(crate) mod overview;
mod reference;
mod savings;
mod show;
pub(crate) mod size;
pub(crate) mod tables;
mod timing;
pub(crate) mod trend;
mod tune;
mod update;
mod workload;

use cubinspect_analysis::Row;
use cubinspect_model::metric::{Metric, Reading};
use cubinspect_model::units::{counted, grouped};

pub use bounds::{bounds, kernel_bounds};
pub use check::{check, incomplete};
pub use coverage::coverage;
pub use diff::diff;
pub use hotspots::hotspots;
pub use kernels::kernels;
pub use launch::launches;
pub use occupancy::calculation;
pub use overview::Outcome;
pub use reference::{gpus, rules};
pub(crate) use show::detail_parts;
pub use show::show;
pub use size::size;
pub use trend::trend;
pub use tune::tunings;
pub use update::update;

use crate::Page;
use crate::page::{Cell, Tone};

/// `?` stands for a value that the input does not state.
fn metric_value(value: Option<impl Into<u64>>) -> Cell {
    value.map_or_else(|| Tone::Faint.on("?"), |value| grouped(value.into()).into())
}

/// A metric's value, as far as it is known.
fn reading(row: Row, metric: &Metric) -> Cell {
    match row.read(metric) {
        Reading::Exact(value) => metric.measure.print(value).into(),
        Reading::AtLeast(0.0) | Reading::Unknown => metric_value(None::<u64>),
        Reading::AtLeast(value) => format!("≥ {}", metric.measure.print(value)).into(),
        Reading::AtMost(value) => format!("≤ {}", metric.measure.print(value)).into(),
        Reading::Unbounded => Tone::Warning.on("unbounded"),
    }
}

/// Says how many entries a list leaves out, if any.
fn more(page: &mut Page, total: usize, shown: usize, noun: &str) {
    if total > shown {
        let count = counted(total - shown, &format!("more {noun}"));
        page.paragraph(Tone::Faint.on(format!("… and {count}. --top N or --all shows them.")));
    }
}
