//! Gathers what the HTML page shows, from the analyses that the other commands print.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cubinspect_analysis::compare::Comparison;
use cubinspect_analysis::order::Sort;
use cubinspect_analysis::{curves, size};
use cubinspect_lint::{Report, featured};
use cubinspect_model::units::listed;
use cubinspect_model::{CodeDepth, KernelId, Location, Needs};
use cubinspect_render::html;
use cubinspect_render::views::Outcome;

use crate::output::WriteOptions;
use crate::session::{Session, can_read_again};
use crate::source::source_line;

/// Which kernels to look at closely is only known once all are judged, and a pipe is read only once.
pub(crate) fn needs(paths: &[PathBuf]) -> Needs {
    let depth = if can_read_again(paths) { CodeDepth::Spills } else { CodeDepth::Detail };
    Needs::INSTRUCTIONS.and(Needs::code(depth))
}

/// The part of the page that needs the inputs, and so is worked out with the scan.
#[derive(Debug)]
pub(crate) struct Html {
    title: String,
    /// The flags that left something out.
    filters: Vec<String>,
    featured: Vec<KernelId>,
    /// The featured kernels, analysed in detail.
    details: Option<Report>,
}

impl Html {
    pub(crate) fn new(
        session: &Session,
        paths: &[PathBuf],
        excludes: &[String],
        report: &Report,
        old: Option<(&Path, &Comparison)>,
    ) -> Html {
        let (old, comparison) = old.unzip();
        let rows = featured::rows(report, comparison);
        let mut filters = report.survey.filter().options();
        filters.extend(excludes.iter().map(|glob| format!("--exclude {glob}")));
        let new = listed(paths.iter().map(|path| path.to_string_lossy()), 2);
        Html {
            title: old.map(|old| format!("{} → ", old.display())).unwrap_or_default() + &new,
            filters,
            featured: rows.iter().map(|row| row.id).collect(),
            details: session.look_closer(paths, &rows),
        }
    }

    pub(crate) fn write(
        &self,
        out: &mut dyn Write,
        outcome: Outcome,
        sort: Option<Sort>,
        options: &WriteOptions,
    ) -> io::Result<()> {
        let survey = &outcome.report.survey;
        let rows: Vec<_> = self.featured.iter().map(|&id| survey.row(id)).collect();
        let (size, curves) = &rayon::join(|| size::measure(survey), || curves::curves(survey));
        let content = html::Content {
            title: self.title.clone(),
            outcome,
            options: &self.filters,
            sort,
            size,
            curves,
            portraits: &featured::portraits(outcome.report, &rows, self.details.as_ref()),
            sources: &|artifact: &str, location: &Location| {
                source_line(options.source_root.as_deref(), artifact, location)
            },
        };
        html::write(out, &content)
    }
}
