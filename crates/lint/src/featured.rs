//! The kernels of which a page shows all that `show` would.

use cubinspect_analysis::Row;
use cubinspect_analysis::diff::{Comparison, Status};
use cubinspect_analysis::order::{Sort, sorted};
use cubinspect_model::KernelId;
use foldhash::HashSet;

use crate::assessment::Report;
use crate::kernel_detail::{KernelDetail, of_build};
use crate::rule::Severity;

/// Following the code of these takes about as long as reading a large library.
const MOST: usize = 1000;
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
    }
    rows.iter().map(|row| row.id).collect()
}

pub fn kernel_details(report: &Report) -> Vec<(KernelId, KernelDetail<'_>)> {
    report.featured.iter().map(|&id| (id, of_build(report, report.survey.row(id)))).collect()
}
