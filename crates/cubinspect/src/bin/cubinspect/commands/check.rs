//! `report` and `check`, which differ only in their text and their exit code.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use cubinspect::{Format, Scanner};
use cubinspect_analysis::order::Sort;
use cubinspect_model::units::counted;
use cubinspect_render::openmetrics;

use crate::args::{Input, Launch, Length, OneGpu, Paths, ProblemSize, Rules, each};
use crate::messages::{self, Exit};
use crate::output::{Output, more_formats};
use crate::progress::ask;

const MORE_FORMATS: &[Format] = &[
    Format::Html,
    Format::Csv,
    Format::OpenMetrics,
    Format::Sarif,
    Format::GitHub,
    Format::GitLab,
    Format::JUnit,
];

#[derive(Debug, Args)]
#[command(mut_arg("format", more_formats(MORE_FORMATS)))]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    paths: Paths,

    #[command(flatten)]
    output: Output,

    /// The order of the kernels: the largest first, and for occupancy the lowest
    #[arg(long, value_name = "KEY", ignore_case = true, value_parser = sort_keys(), help_heading = "Output")]
    sort: Option<String>,

    #[command(flatten)]
    length: Length,

    /// Follow every kernel's machine code, for its work, live registers and loops. A report
    /// that is saved to gate against needs it
    #[arg(long, help_heading = "Output")]
    code: bool,

    /// Stamp the JSON, the page and the metrics, as with commit=3f2a9c1
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, help_heading = "Output")]
    label: Vec<(String, String)>,

    /// With --format openmetrics, add series for single kernels
    #[arg(long, help_heading = "Output")]
    per_kernel: bool,

    /// For the page, where to look for source files that are not where the compiler saw them
    #[arg(long, value_name = "FOLDER", help_heading = "Output")]
    source_root: Option<PathBuf>,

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

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    report: ReportArgs,

    /// Record this build in the baseline, accepting its findings
    #[arg(long, conflicts_with = "launched", help_heading = "Rules")]
    update_baseline: bool,
}

fn sort_keys() -> PossibleValuesParser {
    PossibleValuesParser::new(Sort::named().map(|(name, _)| name))
}

fn parse_label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as key=value")?;
    openmetrics::check_label(key)?;
    Ok((key.to_owned(), value.to_owned()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Report,
    Check,
    Update,
}

pub(crate) fn report(args: &ReportArgs) -> Result<Exit> {
    run(args, Mode::Report)
}

pub(crate) fn check(args: &CheckArgs) -> Result<Exit> {
    run(&args.report, if args.update_baseline { Mode::Update } else { Mode::Check })
}

fn run(args: &ReportArgs, mode: Mode) -> Result<Exit> {
    let (output, paths) = (&args.output, &args.paths.paths);
    let mut scanner =
        args.input.scanner(output, &[&args.launch, &args.problem_size, &args.rules, &args.gpu]);
    scanner = each(scanner.code(args.code), &args.sort, Scanner::sort);
    scanner = args.baseline.iter().fold(scanner, Scanner::baseline);
    scanner = args.label.iter().fold(scanner, |scanner, (key, value)| scanner.label(key, value));
    let report = ask(scanner, |scanner| match mode {
        Mode::Report => scanner.scan(paths),
        Mode::Check => scanner.check(paths),
        Mode::Update => scanner.update_baseline(paths),
    })?;

    let given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let update = update_command(given);
    let checkout = std::env::var_os("GITHUB_WORKSPACE").or(std::env::var_os("CI_PROJECT_DIR"));
    let mut options = output.options(args.length.top());
    options.source_root.clone_from(&args.source_root);
    options.per_kernel = args.per_kernel;
    options.repository_root = checkout.map(PathBuf::from);
    options.update_command = Some(update.clone());
    output.write(&report, &options)?;

    if let Some(note) = report.format_note(output.format, &options) {
        messages::note(&note);
    }
    let errors = if mode == Mode::Report { 0 } else { report.errors() };
    let shows_verdict = output.format == Format::Text && output.destination.path().is_none();
    if mode == Mode::Check && !shows_verdict {
        if errors > 0 {
            messages::error(&format!("the check fails with {}", counted(errors, "error")));
        }
        if let count @ 1.. = report.improvements() {
            let count = counted(count, "improvement");
            messages::note(&format!("{count} since the baseline, which this locks in: {update}"));
        }
    }
    let exit =
        messages::conclude(&report).max(if errors > 0 { Exit::Findings } else { Exit::Clean });
    // Freeing a hundred thousand kernels one by one takes longer than the system needs for all.
    std::mem::forget(report);
    Ok(exit)
}

/// A command line, made to update the baseline and to print plain text.
fn update_command(mut given: impl Iterator<Item = String>) -> String {
    let mut words = vec!["cubinspect".to_owned()];
    while let Some(word) = given.next().filter(|word| word != "--") {
        match word.as_str() {
            "-f" | "--format" | "-o" | "--output" => _ = given.next(),
            _ if ["-f", "--format=", "-o", "--output="]
                .iter()
                .any(|start| word.starts_with(start)) => {}
            _ => words.push(quoted(&word)),
        }
    }
    words.push("--update-baseline".to_owned());
    let paths: Vec<_> = given.map(|path| quoted(&path)).collect();
    words.extend((!paths.is_empty()).then(|| "--".to_owned()).into_iter().chain(paths));
    words.join(" ")
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+%@".contains(c);
    match word.chars().all(is_plain) && !word.is_empty() {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_that_updates_stands_among_the_options() {
        for (given, expected) in [
            ("check a.so -f json -ox", "check a.so --update-baseline"),
            ("check --format=html -- -f a*", "check --update-baseline -- -f 'a*'"),
        ] {
            assert_eq!(
                update_command(given.split(' ').map(str::to_owned)),
                format!("cubinspect {expected}")
            );
        }
    }
}
