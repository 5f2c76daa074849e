//! Everything about one kernel: what `show` prints.

use cubinspect_analysis::Row;
use cubinspect_analysis::detail::{Detail, detail};
use cubinspect_model::{Code, KernelKind, KernelName, Text};
use cubinspect_store::KernelRecord;
use foldhash::HashMap;
use serde::Serialize;

use crate::assessment::Report;
use crate::finding::Finding;
use crate::ranked_advice::{RankedAdvice, ranked_advice};

/// One name, with each of its builds.
#[derive(Debug, Serialize)]
pub struct KernelDetail<'a> {
    #[serde(flatten)]
    pub name: &'a KernelName,
    pub builds: Vec<Build<'a>>,
    pub findings: Vec<&'a Finding>,
    /// The changes to make, the best first.
    pub advice: Vec<RankedAdvice>,
    /// What is worth knowing, but no change to make.
    pub notes: Vec<RankedAdvice>,
}

#[derive(Debug, Serialize)]
pub struct Build<'a> {
    #[serde(skip)]
    pub row: Row<'a>,
    #[serde(flatten)]
    record: KernelRecord<'a>,
    #[serde(flatten)]
    pub detail: Detail<'a>,
    pub code: Option<&'a Code>,
}

impl KernelDetail<'_> {
    fn advise(&mut self) {
        let rows = Vec::from_iter(self.builds.iter().map(|build| build.row));
        [self.advice, self.notes] = ranked_advice(&rows, &self.findings);
    }
}

/// A kernel that a pattern names exactly comes first.
pub fn kernel_details(report: &Report) -> Vec<KernelDetail<'_>> {
    let filter = report.survey.filter();
    let (mut kernel_details, mut indexes) = (Vec::<KernelDetail>::new(), HashMap::default());
    for row in report.survey.rows() {
        let index = *indexes.entry(row.kernel.symbol()).or_insert(kernel_details.len());
        if index == kernel_details.len() {
            let (builds, findings, advice, notes) = Default::default();
            kernel_details.push(KernelDetail {
                name: &row.kernel.name,
                builds,
                findings,
                advice,
                notes,
            });
        }
        kernel_details[index].builds.push(build(report, row));
    }
    for finding in report.findings.iter().filter(|f| f.kernel.is_some() || f.row.is_some()) {
        if let Some(&index) = indexes.get(&finding.kernel.as_ref()) {
            kernel_details[index].findings.push(finding);
        }
    }
    for kernel_detail in &mut kernel_details {
        kernel_detail.builds.sort_by_key(|build| build.row.kernel.arch);
        kernel_detail.advise();
    }
    kernel_details.sort_by_cached_key(|each| {
        std::cmp::Reverse(each.builds.iter().map(|build| build.row.totals().weight()).max())
    });
    kernel_details
        .sort_by_cached_key(|each| !filter.patterns.iter().any(|p| p.is_exactly(each.name)));
    kernel_details
}

/// The detail of one build alone.
pub(crate) fn of_build<'a>(report: &'a Report, row: Row<'a>) -> KernelDetail<'a> {
    let mut kernel_detail = KernelDetail {
        name: &row.kernel.name,
        builds: vec![build(report, row)],
        findings: report.findings.iter().filter(|finding| finding.row == Some(row.id)).collect(),
        advice: Vec::new(),
        notes: Vec::new(),
    };
    kernel_detail.advise();
    kernel_detail
}

fn build<'a>(report: &'a Report, row: Row<'a>) -> Build<'a> {
    let (record, detail) = (report.record(row), detail(row, report.survey.filter().gpu.as_ref()));
    let record = record.with_code_unknown(code_unknown(row));
    Build { row, record, code: row.code_detail(), detail }
}

/// Why a build has no code to show.
pub fn code_unknown(row: Row) -> Option<Text> {
    let cause = match row.kernel.kind {
        _ if row.code_detail().is_some() => return None,
        KernelKind::Cubin => "a saved report does not hold it: read the binary",
        _ => "only a cubin holds it: read the binary",
    };
    Some(row.code().code_unknown.clone().unwrap_or_else(|| cause.into()))
}
