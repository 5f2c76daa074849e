//! `check --update-baseline`: all that the baseline accepts from now on.

use cubinspect_analysis::diff::{CauseKind, Change, Comparison, Status};
use cubinspect_lint::Report;
use cubinspect_model::units::counted;

use super::check::{findings, verdict};
use super::comparison;
use crate::Page;
use crate::page::Tone;

/// Up to this many kernels that got worse are listed one by one, and more by their causes.
const KERNELS_LISTED: usize = 50;

pub fn update(report: &Report, top: Option<usize>) -> Page {
    let mut page = Page::default();
    if let Some(compared) = &report.comparison {
        worse(&mut page, compared, top);
        comparison::warnings(&mut page, compared, top);
        let has_grown = |change: &&Change| {
            let both = change.old.as_ref().zip(change.new.as_ref());
            change.status != Status::Worse
                && change.warning.is_none()
                && both.is_some_and(|(was, now)| {
                    now.registers > was.registers || now.shared_bytes > was.shared_bytes
                })
        };
        let grown = || compared.changes.iter().filter(has_grown);
        if grown().next().is_some() {
            page.heading("More registers or shared memory, with no regression");
            comparison::reasons(&mut page, grown(), top.unwrap_or(KERNELS_LISTED));
        }
        comparison::comings_and_goings(&mut page, compared, top, true);
        comparison::growth(&mut page, compared);
        page.paragraph(comparison::counts(compared));
    }
    if !report.newly_accepted.is_empty() {
        let count = counted(report.newly_accepted.len(), "finding");
        page.heading(Tone::Warning.on(format!("Accepted from now on: {count}")));
        let names_files = report.survey.facts().has_several_files();
        findings(&mut page, &report.newly_accepted, top, names_files);
    }
    findings(&mut page, &report.findings, top, false);
    page.paragraph(verdict(report));
    page
}

fn worse(page: &mut Page, compared: &Comparison, top: Option<usize>) {
    if compared.causes.is_empty() {
        return;
    }
    let count = counted(compared.causes.len(), "cause");
    page.heading(Tone::Warning.on(format!("Accepted as worse than before, for {count}")));
    comparison::causes(page, compared, top.or(Some(compared.causes.len())));
    let folded = compared.causes.iter().filter(|c| c.kind == CauseKind::Family && c.kernels > 1);
    let changes: Vec<_> = folded.flat_map(|cause| &cause.changes).collect();
    match changes.len() <= top.unwrap_or(KERNELS_LISTED) {
        true => {
            comparison::reasons(page, changes.iter().map(|&&at| &compared.changes[at]), usize::MAX)
        }
        false => page.paragraph(Tone::Faint.on("--all lists each kernel of these causes.")),
    }
}
