//! Gathers what the HTML page shows, from the analyses that the other commands print.

use std::io::{self, Write};

use cubinspect_analysis::order::Sort;
use cubinspect_analysis::{curves, size};
use cubinspect_lint::{Report, featured};
use cubinspect_model::units::listed;
use cubinspect_model::{Artifact, Location};
use cubinspect_render::html;
use cubinspect_render::views::Outcome;
use cubinspect_scan::Input;

use crate::output::WriteOptions;
use crate::session::Request;
use crate::source::source_line;

/// What the page says of the run itself.
#[derive(Debug)]
pub(crate) struct Html {
    title: String,
    /// The flags that left something out.
    filters: Vec<String>,
}

impl Html {
    pub(crate) fn new(
        request: &Request,
        report: &Report,
        old: Option<Artifact>,
        new: &[Input],
    ) -> Html {
        let mut filters = report.survey.filter().options();
        filters.extend(request.excludes.iter().map(|glob| format!("--exclude {glob}")));
        let new = listed(new.iter().map(|input| input.name().to_string()), 2);
        Html { title: old.map(|old| format!("{old} → ")).unwrap_or_default() + &new, filters }
    }

    pub(crate) fn write(
        &self,
        out: &mut dyn Write,
        outcome: Outcome,
        sort: Option<Sort>,
        options: &WriteOptions,
    ) -> io::Result<()> {
        let survey = &outcome.report.survey;
        let (size, curves) = &rayon::join(|| size::measure(survey), || curves::curves(survey));
        let content = html::Content {
            title: self.title.clone(),
            outcome,
            options: &self.filters,
            sort,
            size,
            curves,
            kernel_details: &featured::kernel_details(outcome.report),
            sources: &|artifact: &str, location: &Location| {
                source_line(options.source_root.as_deref(), artifact, location)
            },
        };
        html::write(out, &content)
    }
}
