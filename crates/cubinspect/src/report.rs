//! The result of `report` and `check`.

use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;

use cubinspect_analysis::order::Sort;
use cubinspect_analysis::size;
use cubinspect_lint::{self as lint, Severity};
use cubinspect_render::views::{self, Outcome};
use cubinspect_render::{
    Checkout, Listing, Page, csv, github, gitlab, json, junit, openmetrics, sarif,
};

use crate::html::Html;
use crate::kernel::{Finding, Kernel};
use crate::output::{self, Format, Output, WriteOptions};

/// The kernels of a scan, and what the rules say of them.
#[derive(Debug)]
pub struct Report {
    pub(crate) inner: lint::Report,
    /// For OpenMetrics of saved reports whose labels differ: a report for each set of labels.
    pub(crate) by_label: Vec<lint::Report>,
    /// True if it reads as `check` does: a verdict and findings, not a table of kernels.
    pub(crate) is_check: bool,
    /// True if instructions were decoded, as a saved report needs to answer later questions.
    pub(crate) can_be_saved: bool,
    pub(crate) sort: Option<Sort>,
    pub(crate) html: Option<Html>,
}

impl Report {
    /// Every kernel, once for each module that holds it.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = Kernel<'_>> {
        self.inner.survey.rows().map(Kernel)
    }

    /// The findings, the most important first.
    pub fn findings(&self) -> impl ExactSizeIterator<Item = Finding<'_>> {
        self.inner.findings.iter().map(|finding| Finding {
            rule: finding.rule.rule().name,
            is_error: finding.severity == Severity::Error,
            message: &finding.message,
            help: &finding.help,
            kernel: finding.row.map(|row| Kernel(self.inner.survey.row(row))),
        })
    }

    /// The number of findings at error level. `cubinspect check` exits with 1 if there are any.
    pub fn errors(&self) -> usize {
        self.inner.errors()
    }

    /// The number of improvements that updating a committed baseline would lock in.
    pub fn improvements(&self) -> usize {
        if self.inner.has_baseline_file { self.inner.improvements().len() } else { 0 }
    }

    /// Writes the document of `cubinspect report --format json`.
    ///
    /// # Errors
    ///
    /// Those of [`Output::write`].
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        self.write(&mut out, Format::Json, &WriteOptions::default())
    }

    /// Says so if this format shows more or less than the options ask for.
    pub fn format_note(&self, format: Format, options: &WriteOptions) -> Option<String> {
        match format {
            Format::Json if options.top.is_some_and(|top| top < self.kernels().len()) => {
                Some("--top does not shorten JSON, since a saved report must be whole".to_owned())
            }
            Format::Sarif => sarif::omission(&self.inner, options.top),
            _ => None,
        }
    }

    fn page(&self, listing: Listing, options: &WriteOptions, is_comment: bool) -> Page {
        let report = &self.inner;
        if report.is_recorded {
            return views::update(report, listing.top);
        }
        if self.is_check {
            let update = options.update_command.as_deref().filter(|_| report.has_baseline_file);
            return views::check(report, listing.top, update, is_comment);
        }
        match report.survey.workload() {
            Some(workload) => views::hotspots(report, workload, listing),
            None => views::kernels(report, listing),
        }
    }
}

impl Output for Report {
    fn write(&self, out: &mut dyn Write, format: Format, options: &WriteOptions) -> io::Result<()> {
        let (report, top) = (&self.inner, options.top);
        let listing = Listing { sort: self.sort, top };
        let checkout = || checkout(options.repository_root.clone());
        match format {
            Format::Text | Format::Markdown => {
                let page = self.page(listing, options, format == Format::Markdown);
                output::write_page(out, format, options, page, &report.caveats)
            }
            Format::Json if self.can_be_saved => json::report(out, report, listing),
            Format::Html if let Some(html) = &self.html => {
                let outcome = Outcome {
                    report,
                    comparison: report.comparison.as_ref(),
                    caveats: &report.caveats,
                    is_diff: false,
                    is_gate: self.is_check,
                };
                html.write(out, outcome, self.sort, options)
            }
            Format::Json | Format::Html => Err(format.undeclared()),
            Format::Csv => csv::write(out, report, listing),
            Format::OpenMetrics => {
                let whole = self.by_label.is_empty().then_some(report);
                let builds = whole.into_iter().chain(&self.by_label);
                let builds = builds.map(|build| (build, size::measure(&build.survey)));
                openmetrics::write(out, builds, options.per_kernel.then_some(listing))
            }
            Format::Sarif => sarif::write(out, report, &checkout()?, top),
            Format::GitHub => github::write(out, report, &checkout()?, top),
            Format::GitLab => gitlab::write(out, report, &checkout()?),
            Format::JUnit => junit::write(out, report, &checkout()?),
        }
    }

    fn notes(&self) -> &[String] {
        &self.inner.caveats.notes
    }

    fn failures(&self) -> Vec<String> {
        self.inner.caveats.failures().collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        output::display(self, f)
    }
}

fn checkout(root: Option<PathBuf>) -> io::Result<Checkout> {
    let here = std::env::current_dir()?;
    let root = root.unwrap_or_else(|| here.clone());
    let subfolder =
        || Some(here.canonicalize().ok()?.strip_prefix(root.canonicalize().ok()?).ok()?.to_owned());
    Ok(Checkout::new(&root, &subfolder().unwrap_or_default()))
}
