//! What goes to stderr.

use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};
use cubinspect::Output;
use cubinspect_model::units::counted;
use cubinspect_render::text::inert;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Clean = 0,
    Findings = 1,
    Incomplete = 2,
}

/// JSON lists them all.
const MAX_SHOWN: usize = 20;

pub(crate) fn error(text: &str) {
    print(AnsiColor::Red.on_default().bold(), "error", text);
}

pub(crate) fn note(text: &str) {
    print(Style::new().bold(), "note", text);
}

fn print(style: Style, lead: &str, text: &str) {
    let lines: Vec<_> = text.lines().map(inert).collect();
    // With stderr closed, the exit code is all that is left to say it with.
    let _ = writeln!(anstream::stderr(), "{style}{lead}:{style:#} {}", lines.join("\n"));
}

/// Prints a result's notes and why it is incomplete, if it is.
pub(crate) fn conclude(result: &impl Output) -> Exit {
    let failures = result.failures();
    first(result.notes(), "more note", note);
    first(&failures, "more error", error);
    if failures.is_empty() { Exit::Clean } else { Exit::Incomplete }
}

fn first(texts: &[String], noun: &str, print: fn(&str)) {
    texts.iter().take(MAX_SHOWN).for_each(|text| print(text));
    if let more @ 1.. = texts.len().saturating_sub(MAX_SHOWN) {
        print(&format!("and {}, which --format json lists", counted(more, noun)));
    }
}
