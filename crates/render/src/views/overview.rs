//! What the HTML page opens with: the verdict, its causes, and what the run covered.

use cubinspect_analysis::diff::Comparison;
use cubinspect_analysis::size::Size;
use cubinspect_lint::{Report, RuleId, Severity};
use cubinspect_model::units::counted;
use cubinspect_model::{Arch, Caveats};

use super::{check, comparison, diff, kernels, size, timing, workload};
use crate::Page;
use crate::page::{Cell, Tone};

const LISTED: usize = 25;

/// What a run concluded, and of what.
#[derive(Clone, Copy)]
pub struct Outcome<'a> {
    pub report: &'a Report,
    pub comparison: Option<&'a Comparison>,
    pub caveats: &'a Caveats,
    /// True for `diff`, in whose verdict the report's findings have no part.
    pub is_diff: bool,
    /// True if the exit code says whether it passed.
    pub is_gate: bool,
}

/// One reason for a bad verdict.
pub(crate) struct Reason {
    pub(crate) text: String,
    /// An index into the comparison's causes, if it has changes to show.
    pub(crate) cause: Option<usize>,
    pub(crate) rule: Option<&'static str>,
}

impl Outcome<'_> {
    pub(crate) fn verdict(&self) -> Cell {
        let is_complete = self.caveats.is_complete();
        let said = match self.comparison.filter(|_| self.is_diff) {
            Some(comparison) => diff::headline(comparison, is_complete),
            None => check::verdict(self.report),
        };
        match said.tone {
            _ if !is_complete && self.is_diff => {
                Tone::Error.on(format!("INCOMPLETE: {}", said.text))
            }
            _ if !is_complete || !self.is_gate => said,
            Tone::Error => Tone::Error.on(format!("Failed: {}", said.text)),
            tone => tone.on(format!("Passed: {}", said.text)),
        }
    }

    pub(crate) fn reasons(&self) -> Vec<Reason> {
        let causes =
            self.comparison.iter().flat_map(|comparison| comparison.causes.iter().enumerate());
        let mut reasons = Vec::from_iter(causes.map(|(index, cause)| Reason {
            text: cause.message.clone(),
            cause: (cause.kernels > 0).then_some(index),
            rule: None,
        }));
        let errors = self.report.findings.iter().filter(|finding| {
            !self.is_diff
                && finding.severity == Severity::Error
                && finding.rule != RuleId::Regression
        });
        for errors in Vec::from_iter(errors).chunk_by(|a, b| a.rule == b.rule) {
            let first = errors[0];
            let mut text = format!(
                "{}: {} ({}): {}",
                first.rule.name,
                first.subject(),
                Arch::label(first.arch),
                first.message
            );
            text.extend(
                (errors.len() > 1)
                    .then(|| format!("; and {}", counted(errors.len() - 1, "more error"))),
            );
            reasons.push(Reason { text, cause: None, rule: Some(first.rule.name) });
        }
        reasons
    }

    /// What follows the verdict.
    pub(crate) fn scope(&self, options: &[String]) -> Page {
        let (mut page, report) = (Page::default(), self.report);
        if let Some(compared) = self.comparison {
            page.paragraph(comparison::counts(compared));
            comparison::growth(&mut page, compared);
        }
        let mut items = Vec::new();
        let mut add =
            |lead: &str, text: String| items.push((Tone::Strong.on(format!("{lead}:")), text));
        if !options.is_empty() {
            add("Filtered", format!("this page covers only `{}`", options.join(" ")));
        }
        if report.accepted > 0 {
            add(
                "Accepted",
                format!(
                    "{} that the baseline accepts, not listed",
                    counted(report.accepted, "finding")
                ),
            );
        }
        if self.is_diff && !report.findings.is_empty() {
            let count = counted(report.findings.len(), "finding");
            add("The new build", format!("{count}, which do not affect this verdict"));
        }
        report.survey.workload().inspect(|recorded| add("Profile", workload::headline(recorded)));
        report.labels.iter().for_each(|(key, value)| add(key, value.clone()));
        page.list(items);
        page
    }

    /// What follows the table of changes.
    pub(crate) fn other_changes(&self) -> Page {
        let mut page = Page::default();
        if let Some(compared) = self.comparison {
            comparison::warnings(&mut page, compared, Some(LISTED));
            compared.timing.iter().for_each(|times| timing::table(&mut page, times, Some(LISTED)));
            comparison::comings_and_goings(&mut page, compared, Some(LISTED), false);
            comparison::third_party(&mut page, compared, Some(LISTED));
        }
        page
    }

    /// What follows the table of kernels.
    pub(crate) fn unmatched(&self) -> Page {
        let mut page = Page::default();
        let recorded = self.report.survey.workload();
        recorded.inspect(|recorded| workload::unmatched(&mut page, recorded, Some(LISTED)));
        page
    }

    pub(crate) fn architectures(&self) -> Page {
        let mut page = Page::default();
        kernels::architectures(&mut page, self.report);
        page
    }
}

/// What follows the breakdown of the size.
pub(crate) fn size_notes(measured: &Size) -> Page {
    let mut page = Page::default();
    size::method(measured).inspect(|&note| page.paragraph(Tone::Faint.on(note)));
    measured.unlaunched.as_ref().inspect(|idle| workload::unlaunched(&mut page, idle, LISTED / 2));
    page
}
