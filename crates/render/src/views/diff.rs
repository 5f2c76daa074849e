//! `diff`: the verdict, its causes, and then all else that changed.

use cubinspect_analysis::diff::{Comparison, Status};
use cubinspect_model::units::counted;

use super::comparison::{self as parts, LISTED};
use crate::Page;
use crate::page::{Cell, Tone};

pub fn diff(comparison: &Comparison, top: Option<usize>, is_complete: bool) -> Page {
    let mut page = Page::default();
    page.heading(headline(comparison, is_complete));
    page.paragraph(parts::counts(comparison));
    parts::causes(&mut page, comparison, top);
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
    parts::third_party(&mut page, comparison, top);
    page
}

pub(super) fn headline(comparison: &Comparison, is_complete: bool) -> Cell {
    match comparison.causes.len() {
        0 if is_complete => Tone::Good.on("No regression"),
        0 => Tone::Warning.on("No regression in what could be compared"),
        causes => Tone::Error.on(format!("Worse, for {}", counted(causes, "cause"))),
    }
}
