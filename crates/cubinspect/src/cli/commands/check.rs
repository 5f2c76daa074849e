//! `report` and `check`, which differ only in their text and their exit code.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueEnum};
use cubinspect_lint::{Baseline, Level, RULES, judge};
use cubinspect_model::Report;
use cubinspect_model::units::counted;
use cubinspect_report::{
    Listing, Sort, csv, github, gitlab, html, json, junit, openmetrics, sarif, views,
};

use crate::cli::args::{Input, Launch, Length, OneGpu, Paths, Rules};
use crate::cli::output::Destination;
use crate::cli::run::Run;
use crate::cli::{Exit, files, messages};

const MAX_BASELINE_BYTES: u64 = 1 << 30;

#[derive(Debug, Args)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    paths: Paths,

    /// The form of the result
    #[arg(short, long, default_value = "text", ignore_case = true, help_heading = "Output")]
    format: Format,

    #[command(flatten)]
    destination: Destination,

    /// The order of the kernels: the largest first, and for occupancy the lowest
    #[arg(long, value_name = "KEY", ignore_case = true, help_heading = "Output")]
    sort: Option<SortKey>,

    #[command(flatten)]
    length: Length,

    /// Stamp the JSON, the page and the metrics, as with commit=3f2a9c1
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label, help_heading = "Output")]
    label: Vec<(String, String)>,

    /// With --format openmetrics, add series for single kernels
    #[arg(long, help_heading = "Output")]
    per_kernel: bool,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    gpu: OneGpu,

    #[command(flatten)]
    launch: Launch,

    #[command(flatten)]
    rules: Rules,

    /// Accept the findings recorded in this file, and fail on regressions from it
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    baseline: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    report: ReportArgs,

    /// Record this build in the baseline, accepting its findings
    #[arg(long, help_heading = "Rules")]
    update_baseline: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
    Csv,
    Openmetrics,
    Sarif,
    Github,
    Gitlab,
    Junit,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SortKey {
    Name,
    Arch,
    Registers,
    Shared,
    Constant,
    Stack,
    Spills,
    Instructions,
    Code,
    Occupancy,
}

impl From<SortKey> for Sort {
    fn from(key: SortKey) -> Sort {
        match key {
            SortKey::Name => Sort::Name,
            SortKey::Arch => Sort::Arch,
            SortKey::Registers => Sort::Registers,
            SortKey::Shared => Sort::Shared,
            SortKey::Constant => Sort::Constant,
            SortKey::Stack => Sort::Stack,
            SortKey::Spills => Sort::Spills,
            SortKey::Instructions => Sort::Instructions,
            SortKey::Code => Sort::Code,
            SortKey::Occupancy => Sort::Occupancy,
        }
    }
}

fn parse_label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as key=value")?;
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
    let mut run = Run::new(&args.input, &args.launch, args.destination.path())?;
    args.rules.apply(&mut run.settings);
    run.selection.gpu.clone_from(&args.gpu.gpu);
    // A saved report must answer whatever is asked of it later.
    let is_saved = args.format == Format::Json;
    (run.options.decode_code, run.options.name_ptx_entries) = (is_saved, is_saved);
    let baseline_path = args.baseline.as_ref().or(run.baseline.as_ref());

    let mut report = match (mode, baseline_path) {
        (Mode::Update, None) => {
            bail!("--update-baseline needs --baseline FILE, or `baseline` in cubinspect.toml")
        }
        (Mode::Update, Some(path)) => update_baseline(&run, &args.paths.paths, path)?,
        (_, path) => {
            let baseline = path.map(|path| read_baseline(path)).transpose()?;
            let mut report = run.scan(&args.paths.paths);
            judge(&mut report, &run.settings, &run.selection, baseline.as_ref());
            report
        }
    };
    report.labels.extend(args.label.iter().cloned());
    print(args, mode, &run, &report)?;
    let found = if mode != Mode::Report && report.summary.errors > 0 {
        Exit::Findings
    } else {
        Exit::Clean
    };
    let exit = messages::conclude(&report).max(found);
    // Freeing a hundred thousand kernels one by one takes longer than the system needs for all.
    std::mem::forget(report);
    Ok(exit)
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    if !path.exists() {
        bail!(
            "there is no baseline at {}\n  help: write it with `cubinspect check --update-baseline`",
            path.display()
        );
    }
    let text = files::read_text(path, MAX_BASELINE_BYTES)?;
    text.parse().map_err(|(line, message)| anyhow!("{}:{line}: {message}", path.display()))
}

fn update_baseline(run: &Run, paths: &[PathBuf], path: &Path) -> Result<Report> {
    // Any file at this path is replaced, so it must be a baseline. With a filter, what the filter
    // leaves out is kept, so it must be a sound one.
    let mut baseline = match path.metadata().map(|file| file.len()) {
        Err(_) | Ok(0) => Baseline::default(),
        Ok(_)
            if run.selection.is_all()
                && Baseline::is_replaceable(&files::read_text(path, MAX_BASELINE_BYTES)?) =>
        {
            Baseline::default()
        }
        Ok(_) => read_baseline(path)?,
    };
    let mut report = run.scan(paths);
    baseline.update(&mut report, &run.settings, &run.selection);
    if report.complete && report.summary.errors == 0 {
        files::replace(path, |out| write!(out, "{baseline}"))?;
        let (kernels, accepted) =
            (counted(report.kernels.len(), "kernel"), counted(report.summary.accepted, "finding"));
        report
            .notes
            .push(format!("wrote {}: {kernels} recorded, {accepted} accepted", path.display()));
    } else {
        report.notes.push(format!(
            "{} is left as it was: only a whole, successful build is recorded",
            path.display()
        ));
    }
    Ok(report)
}

fn print(args: &ReportArgs, mode: Mode, run: &Run, report: &Report) -> Result<()> {
    let (to, top) = (&args.destination, args.length.top());
    let listing = Listing { sort: args.sort.map(Sort::from), top };
    let root = &std::env::var_os("GITHUB_WORKSPACE")
        .or(std::env::var_os("CI_PROJECT_DIR"))
        .map_or_else(std::env::current_dir, |root| Ok(root.into()))?;
    let page = |is_comment| match mode {
        Mode::Report => views::kernels(report, listing),
        Mode::Check | Mode::Update => views::check(report, top, &update_command(), is_comment),
    };
    match args.format {
        Format::Text => to.text(&page(false)),
        Format::Markdown => to.markdown(page(true), &[report]),
        Format::Json => to.write(|out| json::report(out, report, listing)),
        Format::Html => to.write(|out| html::write(out, &[report], None)),
        Format::Csv => to.write(|out| csv::write(out, report, listing)),
        Format::Openmetrics => {
            to.write(|out| openmetrics::write(out, report, args.per_kernel.then_some(listing)))
        }
        Format::Sarif => to.write(|out| sarif::write(out, report, root)),
        Format::Github => to.write(|out| github::write(out, report, root, top)),
        Format::Gitlab => to.write(|out| gitlab::write(out, report, root)),
        Format::Junit => {
            let rules: Vec<_> = RULES
                .iter()
                .copied()
                .filter(|rule| run.settings.level(rule) != Level::Allow)
                .collect();
            to.write(|out| junit::write(out, report, &rules, root))
        }
    }?;
    if args.format == Format::Json && top.is_some_and(|top| top < report.kernels.len()) {
        messages::note("--top does not shorten JSON, since a saved report must be whole");
    }
    if mode == Mode::Check && (args.format != Format::Text || to.path().is_some()) {
        if report.summary.errors > 0 {
            messages::error(&format!(
                "the check fails with {}",
                counted(report.summary.errors, "error")
            ));
        }
        if !report.improvements.is_empty() {
            let count = counted(report.improvements.len(), "improvement");
            messages::note(&format!(
                "{count} since the baseline, which this locks in: {}",
                update_command()
            ));
        }
    }
    Ok(())
}

/// This command line, made to update the baseline and to print plain text.
fn update_command() -> String {
    let mut words = vec!["cubinspect".to_owned()];
    let mut given = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = given.next() {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+%@".contains(c);
        match word.split('=').next().unwrap_or_default() {
            "-f" | "--format" | "-o" | "--output" if word.contains('=') => {}
            "-f" | "--format" | "-o" | "--output" => _ = given.next(),
            _ if word.chars().all(is_plain) && !word.is_empty() => words.push(word),
            _ => words.push(format!("'{}'", word.replace('\'', r"'\''"))),
        }
    }
    words.join(" ") + " --update-baseline"
}
