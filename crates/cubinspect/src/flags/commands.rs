//! The flags of `report`, `check` and `diff`, without their inputs and their destination.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use cubinspect_analysis::order::Sort;
use cubinspect_render::openmetrics;

use super::groups::{AllowUnknown, Apply, Input, Launch, Length, OneGpu, ProblemSize, Rules, each};
use crate::Scanner;

#[derive(Debug, Args)]
pub struct ReportFlags {
    /// The order of the kernels: the largest first, and for occupancy the lowest
    #[arg(long, value_name = "KEY", ignore_case = true, value_parser = sort_keys(), help_heading = "Output")]
    sort: Option<String>,

    #[command(flatten)]
    pub length: Length,

    /// Follow every kernel's machine code, for its work, live registers and loops. A report
    /// that is saved to gate against needs it
    #[arg(long, help_heading = "Output")]
    code: bool,

    /// Stamp the JSON, the page and the metrics, as with commit=3f2a9c1
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, help_heading = "Output")]
    label: Vec<(String, String)>,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    gpu: OneGpu,

    #[command(flatten)]
    launch: Launch,

    #[command(flatten)]
    problem_size: ProblemSize,

    #[command(flatten)]
    rules: Rules,

    /// Accept its findings and fail on regressions from it: a baseline, a saved report or a build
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
    /// Record this build in the baseline, accepting its findings
    #[arg(long, conflicts_with = "launched", help_heading = "Rules")]
    pub update_baseline: bool,

    /// Fail if --update-baseline would add or remove a kernel or a file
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
    launch: Launch,

    #[command(flatten)]
    problem_size: ProblemSize,

    /// Exit with 1 if a kernel got worse, or if its code is different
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
