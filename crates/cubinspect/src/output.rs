//! Output formats, and what every result can do.

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;

use cubinspect_model::Caveats;
use cubinspect_render::text::Window;
use cubinspect_render::{Page, markdown, text, views};

/// A value of `--format`. Every result has the first three, and a [`Report`](crate::Report) has all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Tables for a terminal.
    Text,
    /// The versioned JSON document.
    Json,
    /// A pull request comment.
    Markdown,
    /// A self-contained page. Also for a diff and a trend.
    Html,
    /// A row for each kernel. Also for a trend.
    Csv,
    /// Series for Prometheus.
    OpenMetrics,
    /// SARIF, for code scanning.
    Sarif,
    /// GitHub's workflow commands.
    GitHub,
    /// GitLab's Code Quality report.
    GitLab,
    /// JUnit XML.
    JUnit,
}

impl Format {
    /// Every format.
    pub const ALL: &[Format] = &[
        Format::Text,
        Format::Json,
        Format::Markdown,
        Format::Html,
        Format::Csv,
        Format::OpenMetrics,
        Format::Sarif,
        Format::GitHub,
        Format::GitLab,
        Format::JUnit,
    ];

    /// Its spelling in `--format`.
    pub fn name(self) -> &'static str {
        match self {
            Format::Text => "text",
            Format::Json => "json",
            Format::Markdown => "markdown",
            Format::Html => "html",
            Format::Csv => "csv",
            Format::OpenMetrics => "openmetrics",
            Format::Sarif => "sarif",
            Format::GitHub => "github",
            Format::GitLab => "gitlab",
            Format::JUnit => "junit",
        }
    }

    pub(crate) fn unsupported(self) -> io::Error {
        let message = format!("this result has no {} format", self.name());
        io::Error::new(io::ErrorKind::Unsupported, message)
    }

    pub(crate) fn undeclared(self) -> io::Error {
        let message =
            format!("the scan did too little for {}; ask with Scanner::format", self.name());
        io::Error::new(io::ErrorKind::Unsupported, message)
    }
}

/// How a result is written. Start from the default, and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// `--top`: the entries to show of each list. `usize::MAX` is `--all`.
    pub top: Option<usize>,
    /// The terminal's columns. Without it, sentences are not wrapped.
    pub width: Option<usize>,
    /// Whether text has ANSI colours.
    pub color: bool,
    /// `--source-root`: where to look for source files that have moved.
    pub source_root: Option<PathBuf>,
    /// `--per-kernel`: whether OpenMetrics has series for single kernels.
    pub per_kernel: bool,
    /// What annotations give their paths from. The default is the working folder.
    pub repository_root: Option<PathBuf>,
    /// The command to suggest for updating a committed baseline.
    pub update_command: Option<String>,
}

/// What every result can do. Each also displays as the command's text.
pub trait Output {
    /// Writes what the command prints with this `--format`.
    ///
    /// # Errors
    ///
    /// Those of `out`, and [`io::ErrorKind::Unsupported`] for a format that this result lacks or
    /// that had to be declared with [`Scanner::format`](crate::Scanner::format).
    fn write(&self, out: &mut dyn Write, format: Format, options: &WriteOptions) -> io::Result<()>;

    /// What is worth knowing, and is no failure.
    fn notes(&self) -> &[String];

    /// Why it is incomplete, each with its fix. The command exits with 2 if there are any.
    fn failures(&self) -> Vec<String>;
}

/// Writes a page as text or as Markdown.
pub(crate) fn write_page(
    out: &mut dyn Write,
    format: Format,
    options: &WriteOptions,
    page: Page,
    caveats: &Caveats,
) -> io::Result<()> {
    if format == Format::Text {
        return text::write(out, &page, Window { width: options.width, has_colour: options.color });
    }
    // A comment is read without its run's stderr, so it opens with what is missing.
    let mut whole = views::incomplete(caveats);
    whole.append(page);
    markdown::write(out, &whole)
}

pub(crate) fn display(result: &impl Output, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut text = Vec::new();
    result.write(&mut text, Format::Text, &WriteOptions::default()).map_err(|_| fmt::Error)?;
    f.write_str(&String::from_utf8_lossy(&text))
}
