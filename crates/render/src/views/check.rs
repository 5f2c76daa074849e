//! `check`: findings by rule, improvements, and the verdict.

use std::collections::BTreeSet;

use cubinspect_analysis::diff::Status;
use cubinspect_lint::{Finding, Report, RuleId, Severity};
use cubinspect_model::units::{counted, grouped, listed};
use cubinspect_model::{Arch, Caveats};
use indexmap::IndexSet;

use super::{code_changes, comparison, more, workload};
use crate::Page;
use crate::findings::{self, Group};
use crate::page::{Cell, Tone};

/// How many kernels are listed under a rule, unless `--top` says.
const ERRORS_LISTED: usize = 20;
const WARNINGS_LISTED: usize = 5;

/// `update_command` locks improvements in, where there is a baseline to update. A comment has its
/// verdict first, a terminal last.
pub fn check(
    report: &Report,
    top: Option<usize>,
    update_command: Option<&str>,
    is_comment: bool,
) -> Page {
    let mut page = Page::default();
    if is_comment {
        page.heading(format!("cubinspect: {}", verdict(report).text));
    }
    let names_files = report.survey.facts().has_several_files();
    let has_cause = |finding: &&Finding| {
        finding.rule == RuleId::Regression && finding.aspect != Some("block-size")
    };
    let regressions = || report.findings.iter().filter(has_cause);
    // A debug build may explain all that follows.
    let (debug, rest) =
        report.findings.split_at(report.findings.partition_point(|f| f.rule == RuleId::DebugBuild));
    findings(&mut page, debug, top, names_files);
    let others = rest.iter().filter(|finding| !has_cause(finding));
    let (errors, warnings): (Vec<_>, Vec<_>) = others
        .filter(|finding| !workload::is_folded(finding, top))
        .partition(|f| f.severity == Severity::Error);
    if let Some((finding, compared)) = regressions().next().zip(report.comparison.as_ref()) {
        page.heading(heading(finding));
        comparison::causes(&mut page, compared, top);
        let helps: IndexSet<_> = regressions().map(|finding| &finding.help).collect();
        let helps = helps.into_iter().take(top.unwrap_or(WARNINGS_LISTED));
        page.list(helps.map(|help| (Tone::Good.on("help:"), help.clone())));
    }
    findings(&mut page, errors, top, names_files);
    if let Some(compared) = &report.comparison {
        comparison::comings_and_goings(&mut page, compared, top, true);
        comparison::growth(&mut page, compared);
        page.paragraph(comparison::counts(compared));
        let edited = || {
            compared
                .changes
                .iter()
                .filter(|c| c.status == Status::Changed && c.has_edits && c.warning.is_none())
        };
        if edited().next().is_some() {
            page.heading("Changed, with no regression");
            comparison::reasons(&mut page, edited(), top.unwrap_or(WARNINGS_LISTED));
        }
        code_changes::opcodes(&mut page, compared, top);
        comparison::third_party(&mut page, compared, top);
    }
    findings(&mut page, warnings, top, names_files);
    workload::folded(&mut page, report, top);
    workload::overview(&mut page, report, top);
    if let Some(compared) = report.comparison.as_ref().filter(|each| each.summary.improved > 0) {
        let count = counted(compared.summary.improved, "improvement");
        page.heading(Tone::Good.on(format!("{count} since the baseline")));
        let improved = compared.changes.iter().filter(|change| change.status == Status::Improved);
        comparison::reasons(&mut page, improved, top.unwrap_or(WARNINGS_LISTED));
        if let Some(command) = update_command {
            page.heading(match report.errors() {
                0 => "To record them in the baseline:",
                _ => "To record them in the baseline, which also accepts the errors above:",
            });
            page.code("sh", command.to_owned());
        }
    }
    if !is_comment {
        page.paragraph(verdict(report));
    }
    page
}

/// Why a result is incomplete, for a page that is read without its stderr.
pub fn incomplete(caveats: &Caveats) -> Page {
    let mut page = Page::default();
    if !caveats.is_complete() {
        page.heading("The analysis is incomplete");
        page.list(caveats.failures().take(ERRORS_LISTED).map(|cause| {
            (Tone::Error.on("error:"), cause.split_whitespace().collect::<Vec<_>>().join(" "))
        }));
    }
    page
}

fn heading(finding: &Finding) -> Cell {
    let title = title(finding);
    title.tone.on(format!("{}: {}", title.text, finding.rule.summary))
}

fn tone(severity: Severity) -> Tone {
    if severity == Severity::Error { Tone::Error } else { Tone::Warning }
}

fn by_rule<'a, 'b>(groups: &'b [Group<'a>]) -> impl Iterator<Item = &'b [Group<'a>]> {
    groups.chunk_by(|a, b| {
        (a.worst().severity, a.worst().rule) == (b.worst().severity, b.worst().rule)
    })
}

pub(super) fn title(finding: &Finding) -> Cell {
    tone(finding.severity).on(format!("{}[{}]", finding.severity.as_str(), finding.rule.name))
}

pub(super) fn findings<'a>(
    page: &mut Page,
    findings: impl IntoIterator<Item = &'a Finding>,
    top: Option<usize>,
    names_files: bool,
) {
    for groups in by_rule(&findings::grouped(findings)) {
        let first = groups[0].worst();
        page.heading(heading(first));
        let most = top.unwrap_or(if first.severity == Severity::Error {
            ERRORS_LISTED
        } else {
            WARNINGS_LISTED
        });
        let shown = &groups[..most.min(groups.len())];
        let mut items = Vec::new();
        for (at, group) in shown.iter().enumerate() {
            let finding = group.worst();
            let mut text = finding.message.clone();
            text.extend(finding.location.as_ref().map(|location| format!(", at {location}")));
            text.extend(workload::weight(finding));
            text.extend(
                (names_files && finding.kernel.is_some())
                    .then(|| format!(" [{}]", finding.artifact)),
            );
            items.push((Tone::Strong.on(format!("{}:", group.label())), text));
            // Help stands once, after the run of findings that share it.
            if shown.get(at + 1).is_none_or(|next| next.worst().help != finding.help) {
                items.push((Tone::Good.on("help:"), finding.help.clone()));
            }
        }
        page.list(items);
        more(page, groups.len(), shown.len(), "kernel");
    }
}

/// One line for each rule.
pub(super) fn counts(page: &mut Page, report: &Report) {
    let groups = findings::grouped(&report.findings);
    if !groups.is_empty() {
        page.heading("Findings (`cubinspect check` lists them)");
    }
    page.list(by_rule(&groups).map(|groups| {
        let builds: usize = groups.iter().map(|group| group.0.len()).sum();
        (
            title(groups[0].worst()),
            format!(
                "{}, {} across architectures",
                counted(groups.len(), "kernel"),
                counted(builds, "finding")
            ),
        )
    }));
}

pub(super) fn verdict(report: &Report) -> Cell {
    let (survey, errors) = (&report.survey, report.errors());
    let counts = survey.facts().counts;
    let mut text = format!(
        "{}, {} in {}",
        counted(errors, "error"),
        counted(report.findings.len() - errors, "warning"),
        counted(survey.selected().len(), "kernel")
    );
    let mut archs = BTreeSet::new();
    archs.extend(survey.rows().map(|row| row.kernel.arch));
    if !archs.is_empty() {
        text += &format!(" ({})", listed(archs.into_iter().map(Arch::label), 4));
    }
    let recorded = report.comparison.as_ref().filter(|_| report.is_recorded);
    let accepted_worse = recorded.map_or(0, |compared| compared.summary.worse);
    for (count, what) in [
        (if counts.files > 1 { counts.files } else { 0 }, "files with device code"),
        (counts.files_without_device_code, "without device code skipped"),
        (counts.kernels_also_linked, "kernels counted both in an object and in its library"),
        (report.accepted, "accepted by the baseline"),
        (accepted_worse, "worse than before, and recorded"),
    ] {
        text.extend((count > 0).then(|| format!("; {} {what}", grouped(count as u64))));
    }
    match (report.caveats.is_complete(), errors) {
        (false, _) => Tone::Error.on(format!("INCOMPLETE: {text}")),
        (true, 0) => Tone::Good.on(text),
        (true, _) => Tone::Error.on(text),
    }
}
