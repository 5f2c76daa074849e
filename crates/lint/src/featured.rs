//! The kernels of which a page shows all that `show` would.

use cubinspect_analysis::Row;
use cubinspect_analysis::diff::{Comparison, Status};
use cubinspect_analysis::order::{Sort, sorted};
use cubinspect_model::KernelId;
use foldhash::HashSet;

use crate::assessment::Report;
use crate::kernel_detail::{KernelDetail, of_build};
use crate::rule::Severity;

/// Analysing this many kernels, or this much code, takes about half as long as reading a large library.
const MOST: usize = 1000;
const MOST_CODE_BYTES: u64 = 8 << 20;
const LEAST: usize = 200;

/// All of a small build. Of a large one, those that fail, ran or have findings, in this order.
pub fn kernels(report: &Report, comparison: Option<&Comparison>) -> Vec<KernelId> {
    let changes = comparison.iter().flat_map(|comparison| &comparison.changes);
    let worse = changes.filter(|change| change.status == Status::Worse && change.new.is_some());
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
    let failing: HashSet<_> =
        worse.filter_map(|change| change.kernel).chain(errors.filter_map(|f| f.row)).collect();
    let flagged: HashSet<_> = report.findings.iter().filter_map(|finding| finding.row).collect();
    let claims = |row: &Row| {
        [failing.contains(&row.id), row.totals().launches > 0, flagged.contains(&row.id)]
    };
    let mut rows = sorted(&report.survey, Sort::Time, |_| false);
    rows.sort_by_cached_key(|row| {
        claims(row).iter().position(|&holds| holds).unwrap_or(usize::MAX)
    });
    if rows.len() > MOST {
        rows.truncate(rows.partition_point(|row| claims(row).contains(&true)).clamp(LEAST, MOST));
        let mut code_bytes = 0;
        rows.retain(|row| {
            code_bytes += row.kernel.code_bytes.unwrap_or(0);
            code_bytes <= MOST_CODE_BYTES || claims(row)[..2].contains(&true)
        });
    }
    rows.iter().map(|row| row.id).collect()
}

pub fn kernel_details(report: &Report) -> Vec<(KernelId, KernelDetail<'_>)> {
    report.featured.iter().map(|&id| (id, of_build(report, report.survey.row(id)))).collect()
}
