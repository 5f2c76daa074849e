//! `diff`: the verdict, its causes, and then all else that changed.

use cubinspect_analysis::diff::{Comparison, Status};
use cubinspect_model::units::counted;

use super::comparison::{self as parts, LISTED};
use super::{code_changes, timing};
use crate::Page;
use crate::page::{Cell, Tone};

/// `changed` is the number of kernels that `code-change` fails, if that is asked.
pub fn diff(
    comparison: &Comparison,
    top: Option<usize>,
    is_complete: bool,
    changed: Option<usize>,
) -> Page {
    let mut page = Page::default();
    page.heading(headline(comparison, is_complete));
    match changed {
        Some(0) if is_complete => {
            page.paragraph(Tone::Good.on("The code is identical or equivalent"))
        }
        Some(count @ 1..) => page.paragraph(
            Tone::Error
                .on(format!("error[code-change]: different or gone: {}", counted(count, "kernel"))),
        ),
        _ => {}
    }
    let times = comparison.timing.as_ref();
    match times.filter(|times| times.has_only_profiles) {
        Some(times) => timing::table(&mut page, times, top),
        None => page.paragraph(parts::counts(comparison)),
    }
    parts::causes(&mut page, comparison, top);
    parts::warnings(&mut page, comparison, top);
    if let Some(times) = times.filter(|times| !times.has_only_profiles) {
        page.heading(timing::headline(times));
        timing::table(&mut page, times, top);
    }
    parts::comings_and_goings(&mut page, comparison, top, false);
    parts::growth(&mut page, comparison);
    for (status, title) in [
        (Status::Removed, "Removed".into()),
        (Status::Added, "Added".into()),
        (Status::Improved, Tone::Good.on("Improved")),
        (Status::Changed, "Changed, with no regression".into()),
    ] {
        parts::table_of(&mut page, comparison, status, title, top.unwrap_or(LISTED / 2));
    }
    code_changes::opcodes(&mut page, comparison, top);
    parts::third_party(&mut page, comparison, top);
    page
}

pub(super) fn headline(comparison: &Comparison, is_complete: bool) -> Cell {
    let times = comparison.timing.as_ref().filter(|times| times.has_only_profiles);
    let verdict = match comparison.causes.len() {
        0 if let Some(times) = times => return Tone::Strong.on(timing::headline(times)),
        0 if is_complete => Tone::Good.on("No regression"),
        0 => Tone::Warning.on("No regression in what could be compared"),
        causes => Tone::Error.on(format!("Worse, for {}", counted(causes, "cause"))),
    };
    let times = times.map(|times| format!(". {}", timing::headline(times)));
    verdict.tone.on(verdict.text + &times.unwrap_or_default())
}
