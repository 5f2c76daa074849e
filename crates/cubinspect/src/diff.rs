//! The result of `diff`.

use std::fmt;
use std::io::{self, Write};

use cubinspect_analysis::diff::Comparison;
use cubinspect_model::Caveats;
use cubinspect_render::json;
use cubinspect_render::views::{self, Outcome};

use crate::html::Html;
use crate::output::{self, Format, Output, WriteOptions};

/// What changed between two builds.
#[derive(Debug)]
pub struct Diff {
    pub(crate) comparison: Comparison,
    pub(crate) caveats: Caveats,
    pub(crate) is_gate: bool,
    /// How many kernels `code-change` fails, if it is denied.
    pub(crate) code_changes: Option<usize>,
    /// The page also shows the new build's own findings.
    pub(crate) html: Option<(Html, cubinspect_lint::Report)>,
}

impl Diff {
    /// What makes the new build worse, a sentence each and the worst first. There is none unless
    /// `cubinspect diff --deny regression` would exit with 1.
    pub fn causes(&self) -> impl ExactSizeIterator<Item = &str> {
        self.comparison.causes.iter().map(|cause| cause.message.as_str())
    }

    /// True if the new build is worse.
    pub fn has_regression(&self) -> bool {
        self.comparison.has_regression()
    }

    /// True if a rule that is [denied](crate::Scanner::deny), `regression` or `code-change`, fails:
    /// `cubinspect diff` then exits with 1.
    pub fn fails(&self) -> bool {
        self.is_gate && self.has_regression() || self.code_changes > Some(0)
    }

    /// Writes the document of `cubinspect diff --format json`.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        self.write(&mut out, Format::Json, &WriteOptions::default())
    }
}

impl Output for Diff {
    fn write(&self, out: &mut dyn Write, format: Format, options: &WriteOptions) -> io::Result<()> {
        let &Diff { ref comparison, ref caveats, is_gate, code_changes, ref html } = self;
        match format {
            Format::Text | Format::Markdown => {
                let page =
                    views::diff(comparison, options.top, caveats.is_complete(), code_changes);
                output::write_page(out, format, options, page, caveats)
            }
            Format::Json => json::answer(out, comparison, caveats),
            Format::Html => {
                let (html, report) = html.as_ref().ok_or_else(|| format.undeclared())?;
                let comparison = Some(comparison);
                let outcome = Outcome { report, comparison, caveats, is_diff: true, is_gate };
                html.write(out, outcome, None, options)
            }
            _ => Err(format.unsupported()),
        }
    }

    fn notes(&self) -> &[String] {
        &self.caveats.notes
    }

    fn failures(&self) -> Vec<String> {
        self.caveats.failures().collect()
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        output::display(self, f)
    }
}
