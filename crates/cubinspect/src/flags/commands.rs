//! The flags of `report`, `check` and `diff`, without their inputs and their destination.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use cubinspect_analysis::order::Sort;
use cubinspect_render::openmetrics;

use super::groups::{
    AllowUnknown, Apply, Input, LaunchFlags, Length, OneGpu, ProblemSize, Rules, each,
};
use crate::Scanner;

#[derive(Debug, Args)]
pub struct ReportFlags {
    /// Sort kernels by this value
    ///
    /// The largest come first, and for occupancy the lowest.
    #[arg(long, value_name = "KEY", ignore_case = true, value_parser = sort_keys(), help_heading = "Output", hide_short_help = true)]
    sort: Option<String>,

    #[command(flatten)]
    pub length: Length,

    /// Analyse every kernel's machine code
    ///
    /// This adds work, live registers and loops. Save a report with it if you will gate against
    /// that report.
    #[arg(long, help_heading = "Output")]
    code: bool,

    /// Add a label to the JSON, the page and the metrics, such as commit=3f2a9c1
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, help_heading = "Output", hide_short_help = true)]
    label: Vec<(String, String)>,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    gpu: OneGpu,

    #[command(flatten)]
    launch: LaunchFlags,

    #[command(flatten)]
    problem_size: ProblemSize,

    #[command(flatten)]
    rules: Rules,

    /// Fail on regressions from this baseline
    ///
    /// It may be a baseline file, a report saved with --code, or a build. The findings that it
    /// already had are accepted.
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    baseline: Option<PathBuf>,
}

impl ReportFlags {
    /// True if a baseline or a profile is to be read.
    pub fn names_further_inputs(&self) -> bool {
        self.baseline.is_some() || !self.input.profile.is_empty()
    }

    pub fn scanner(&self, output: &impl Apply) -> Scanner {
        let groups: [&dyn Apply; _] = [&self.launch, &self.problem_size, &self.rules, &self.gpu];
        let mut scanner = self.input.scanner(output, &groups).code(self.code);
        scanner = each(scanner, &self.sort, Scanner::sort);
        scanner = self.baseline.iter().fold(scanner, Scanner::baseline);
        self.label.iter().fold(scanner, |scanner, (key, value)| scanner.label(key, value))
    }
}

fn sort_keys() -> PossibleValuesParser {
    PossibleValuesParser::new(Sort::named().map(|(name, _)| name))
}

fn parse_label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as key=value")?;
    openmetrics::check_label(key)?;
    Ok((key.to_owned(), value.to_owned()))
}

// What `check` adds to the flags of `report`.
#[derive(Debug, Args)]
pub struct CheckFlags {
    /// Record this build in the baseline
    ///
    /// This accepts its findings, and lists what got worse.
    #[arg(long, conflicts_with = "launched", help_heading = "Rules")]
    pub update_baseline: bool,

    /// Fail if the baseline is out of date
    ///
    /// That is, if --update-baseline would add or remove a kernel or a file.
    #[arg(long, conflicts_with = "update_baseline", help_heading = "Rules")]
    pub locked: bool,
}

#[derive(Debug, Args)]
pub struct DiffFlags {
    #[command(flatten)]
    pub length: Length,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    gpu: OneGpu,

    #[command(flatten)]
    launch: LaunchFlags,

    #[command(flatten)]
    problem_size: ProblemSize,

    /// Fail on a regression, or on any change of code
    #[arg(short = 'D', long, value_name = "RULE", value_parser = ["regression", "code-change"], help_heading = "Rules")]
    deny: Vec<String>,

    #[command(flatten)]
    allow_unknown: AllowUnknown,
}

impl DiffFlags {
    pub fn scanner(&self, output: &impl Apply) -> Scanner {
        let groups: [&dyn Apply; _] =
            [&self.launch, &self.problem_size, &self.allow_unknown, &self.gpu];
        each(self.input.scanner(output, &groups), &self.deny, Scanner::deny)
    }
}
