//! The result of the other commands.

use std::fmt;
use std::io::{self, Write};

use cubinspect_analysis::bounds::KernelBounds;
use cubinspect_analysis::coverage::Coverage;
use cubinspect_analysis::launches::Proposal;
use cubinspect_analysis::size::Size;
use cubinspect_analysis::trend::Trend;
use cubinspect_lint::kernel_detail::kernel_details;
use cubinspect_model::{Caveats, Location};
use cubinspect_render::json::{self, keyed};
use cubinspect_render::{Page, csv, html, views};

use crate::output::{self, Format, Output, WriteOptions};
use crate::source::source_line;

/// What `show`, `size`, `coverage`, `trend`, `launch`, `bounds` or `tune` prints. Its values are in
/// its JSON.
#[derive(Debug)]
pub struct Answer {
    pub(crate) body: Body,
    pub(crate) caveats: Caveats,
}

#[derive(Debug)]
pub(crate) enum Body {
    Show(Box<cubinspect_lint::Report>),
    Size(Box<Size>),
    Coverage {
        coverage: Coverage,
        has_named_gpus: bool,
    },
    Trend(Trend),
    Launch(Vec<Proposal>),
    Bounds(Vec<KernelBounds>),
    #[cfg(feature = "tune")]
    Tune(Vec<cubinspect_analysis::tuning::Tuning>),
}

impl Answer {
    /// Writes the document of the command's `--format json`.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let (out, caveats) = (&mut out, &self.caveats);
        match &self.body {
            Body::Show(report) => {
                json::answer(out, &keyed("kernels", kernel_details(report)), caveats)
            }
            Body::Size(size) => json::answer(out, size, caveats),
            Body::Coverage { coverage, .. } => json::answer(out, coverage, caveats),
            Body::Trend(trend) => json::answer(out, trend, caveats),
            Body::Launch(launches) => json::answer(out, &keyed("launches", launches), caveats),
            Body::Bounds(kernels) => json::bounds(out, kernels, caveats),
            #[cfg(feature = "tune")]
            Body::Tune(tunings) => json::answer(out, &keyed("kernels", tunings), caveats),
        }
    }

    fn page(&self, options: &WriteOptions) -> Page {
        let top = options.top;
        match &self.body {
            Body::Show(report) => {
                let sources = |artifact: &str, location: &Location| {
                    source_line(options.source_root.as_deref(), artifact, location)
                };
                views::show(&kernel_details(report), top, options.width, &sources)
            }
            Body::Size(size) => views::size(size, top),
            Body::Coverage { coverage, has_named_gpus } => {
                views::coverage(coverage, top, *has_named_gpus)
            }
            Body::Trend(trend) => views::trend(trend, top),
            Body::Launch(launches) => views::launches(launches, top),
            Body::Bounds(kernels) => views::kernel_bounds(kernels, top),
            #[cfg(feature = "tune")]
            Body::Tune(tunings) => views::tunings(tunings),
        }
    }
}

impl Output for Answer {
    fn write(&self, out: &mut dyn Write, format: Format, options: &WriteOptions) -> io::Result<()> {
        match (format, &self.body) {
            (Format::Text | Format::Markdown, _) => {
                output::write_page(out, format, options, self.page(options), &self.caveats)
            }
            (Format::Json, _) => self.write_json(out),
            (Format::Csv, Body::Trend(trend)) => csv::trend(out, trend),
            (Format::Html, Body::Trend(trend)) => {
                html::trend(out, trend, options.top, &self.caveats)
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

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        output::display(self, f)
    }
}
