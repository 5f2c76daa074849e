//! Everything about one kernel: what `show` prints.

use std::collections::BTreeMap;

use cubinspect_analysis::advice::{Suggestion, Topic};
use cubinspect_analysis::detail::{Detail, detail};
use cubinspect_analysis::{Row, advice};
use cubinspect_model::{Arch, Code, KernelKind, KernelName, Text};
use cubinspect_store::KernelRecord;
use foldhash::HashMap;
use serde::Serialize;

use crate::assessment::Report;
use crate::finding::Finding;
use crate::registry::RuleId;
use crate::rule::Severity;

/// One name, with each of its builds.
#[derive(Debug, Serialize)]
pub struct KernelDetail<'a> {
    #[serde(flatten)]
    pub name: &'a KernelName,
    pub builds: Vec<Build<'a>>,
    pub findings: Vec<&'a Finding>,
    /// The best first.
    pub advice: Vec<Advice>,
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

#[derive(Debug, Serialize)]
pub struct Advice {
    #[serde(flatten)]
    pub suggestion: Suggestion,
    pub architectures: Vec<Option<Arch>>,
    /// For Triton, the options of the builds that it is about.
    pub variants: Vec<String>,
}

/// A kernel that a pattern names exactly comes first.
pub fn kernel_details(report: &Report) -> Vec<KernelDetail<'_>> {
    let filter = report.survey.filter();
    let (mut kernel_details, mut indexes) = (Vec::<KernelDetail>::new(), HashMap::default());
    for row in report.survey.rows() {
        let index = *indexes.entry(row.kernel.symbol()).or_insert(kernel_details.len());
        if index == kernel_details.len() {
            let (builds, findings, advice) = Default::default();
            kernel_details.push(KernelDetail { name: &row.kernel.name, builds, findings, advice });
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
        kernel_detail.advice = ranked_advice(kernel_detail);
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
    };
    kernel_detail.advice = ranked_advice(&kernel_detail);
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

fn ranked_advice(kernel_detail: &KernelDetail) -> Vec<Advice> {
    /// What breaks the kernel comes before what would speed it up.
    const ERROR_WORTH: f64 = 1e6;
    /// And what is said of a build that never ran comes last.
    const IDLE_WORTH: f64 = -1e3;
    let mut by_text = BTreeMap::<String, Advice>::new();
    let mut add = |mut suggestion: Suggestion, arch, row: Option<Row>| {
        suggestion.worth +=
            if row.is_some_and(|row| row.has_never_run()) { IDLE_WORTH } else { 0.0 };
        let worth = suggestion.worth;
        let fresh = || Advice {
            suggestion: suggestion.clone(),
            architectures: Vec::new(),
            variants: Vec::new(),
        };
        let advice = by_text.entry(suggestion.text.clone()).or_insert_with(fresh);
        advice.suggestion.worth = advice.suggestion.worth.max(worth);
        advice.architectures.push(arch);
        advice.variants.extend(row.and_then(advice::caps::triton_options));
    };
    for Build { row, .. } in &kernel_detail.builds {
        for suggestion in advice::suggestions(*row) {
            add(suggestion, row.kernel.arch, Some(*row));
        }
    }
    for finding in &kernel_detail.findings {
        let is_error = finding.severity == Severity::Error;
        let worth = if is_error { Some(ERROR_WORTH) } else { (finding.rule.worth)(finding.value) };
        let Some(worth) = worth else { continue };
        let row = kernel_detail
            .builds
            .iter()
            .map(|build| build.row)
            .find(|row| Some(row.id) == finding.row);
        let mut suggestion = Suggestion::new(Topic::Finding, worth, finding.help.clone());
        if finding.rule == RuleId::RegisterLimit && finding.target.is_none() {
            suggestion.block_size =
                row.and_then(|row| row.max_block_size()).filter(|&most| most > 0);
        }
        add(suggestion, finding.arch, row);
    }
    let mut all: Vec<_> = by_text.into_values().collect();
    all.sort_by(|a, b| b.suggestion.worth.total_cmp(&a.suggestion.worth));
    for advice in &mut all {
        advice.architectures.sort_unstable();
        advice.architectures.dedup();
        advice.variants.sort_unstable();
        advice.variants.dedup();
    }
    all
}
