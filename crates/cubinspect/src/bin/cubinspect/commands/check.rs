//! `report` and `check`, which differ only in their text and their exit code.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use cubinspect::Format;
use cubinspect::flags::{CheckFlags, Paths, ReportFlags};
use cubinspect_model::units::counted;

use crate::messages::{self, Exit};
use crate::output::{Output, all_formats};
use crate::progress::ask;

#[derive(Debug, Args)]
#[command(mut_arg("format", all_formats))]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    paths: Paths,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    flags: ReportFlags,

    /// With --format openmetrics, add a series for each kernel
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    per_kernel: bool,

    /// Look here for source files that have moved since the build
    #[arg(long, value_name = "FOLDER", help_heading = "Output", hide_short_help = true)]
    source_root: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    flags: CheckFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Report,
    Check,
    Update,
}

pub(crate) fn report(args: &ReportArgs) -> Result<Exit> {
    run(args, Mode::Report, false)
}

pub(crate) fn check(args: &CheckArgs) -> Result<Exit> {
    let mode = if args.flags.update_baseline { Mode::Update } else { Mode::Check };
    run(&args.report, mode, args.flags.locked)
}

fn run(args: &ReportArgs, mode: Mode, is_locked: bool) -> Result<Exit> {
    let (output, paths) = (&args.output, &args.paths.paths);
    let report = ask(args.flags.scanner(output).locked(is_locked), |scanner| match mode {
        Mode::Report => scanner.scan(paths),
        Mode::Check => scanner.check(paths),
        Mode::Update => scanner.update_baseline(paths),
    })?;

    let given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let update = update_command(given);
    let checkout = std::env::var_os("GITHUB_WORKSPACE").or(std::env::var_os("CI_PROJECT_DIR"));
    let mut options = output.options(args.flags.length.top());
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
            messages::note(&format!("{count} since the baseline; to record that, run: {update}"));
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
            "--locked" | "--launched" | "--json" => {}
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
            ("check a.so --locked -f json -ox", "check a.so --update-baseline"),
            ("check --format=html -- -f a*", "check --update-baseline -- -f 'a*'"),
        ] {
            assert_eq!(
                update_command(given.split(' ').map(str::to_owned)),
                format!("cubinspect {expected}")
            );
        }
    }
}
