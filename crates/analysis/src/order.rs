//! The order of a list of kernels.

use std::cmp::Reverse;

use cubinspect_model::KernelId;
use cubinspect_model::metric::{self, METRICS, Metric};

use crate::{Row, Survey};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sort {
    /// Errors, then spills, then stack, then registers.
    Attention,
    Name,
    Arch,
    /// The kernels that took most time, and then as for attention.
    Time,
    /// The worst first.
    By(&'static Metric),
}

impl Sort {
    /// The keys of `--sort`.
    pub fn named() -> impl Iterator<Item = (&'static str, Sort)> {
        let metrics = METRICS.iter().filter(|metric| metric.is_sort_key);
        let metrics = metrics.map(|&metric| (metric.name, Sort::By(metric)));
        [("name", Sort::Name), ("arch", Sort::Arch), ("time", Sort::Time)]
            .into_iter()
            .chain(metrics)
    }
}

/// The selected kernels. Those that compare equal stay as they were found.
pub fn sorted(survey: &Survey, sort: Sort, is_failing: impl Fn(KernelId) -> bool) -> Vec<Row<'_>> {
    let mut rows: Vec<_> = survey.rows().collect();
    match sort {
        Sort::Name => rows.sort_by_key(|row| (row.kernel.display_name(), row.kernel.arch)),
        Sort::Arch => rows.sort_by_key(|row| (row.kernel.arch, row.kernel.display_name())),
        Sort::By(metric) => rows.sort_by_cached_key(|row| Reverse(badness(*row, metric))),
        Sort::Time => {
            rows = sorted(survey, Sort::Attention, is_failing);
            rows.sort_by_cached_key(|row| Reverse(row.totals().weight()));
        }
        Sort::Attention => rows.sort_by_cached_key(|&row| {
            let need = [&metric::SPILLS, &metric::STACK, &metric::REGISTERS];
            Reverse((is_failing(row.id), need.map(|metric| badness(row, metric).unwrap_or(0))))
        }),
    }
    rows
}

fn badness(row: Row, metric: &Metric) -> Option<i64> {
    let millionths = (row.read(metric).best_case()? * 1e6) as i64;
    Some(if metric.is_more_worse { millionths } else { -millionths })
}
