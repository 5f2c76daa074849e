use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use cubinspect_lint::diff::diff;
use cubinspect_report::{html, views};

use crate::cli::Exit;
use crate::cli::args::{Gaps, Input, Launch, Length, OneGpu};
use crate::cli::output::{self, Destination};
use crate::cli::run::Run;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The earlier build: a file, a folder, a saved report, or - for standard input
    old: PathBuf,

    /// The later build
    new: PathBuf,

    /// The form of the result
    #[arg(short, long, default_value = "text", ignore_case = true, help_heading = "Output")]
    format: Format,

    #[command(flatten)]
    destination: Destination,

    #[command(flatten)]
    length: Length,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    gpu: OneGpu,

    #[command(flatten)]
    launch: Launch,

    /// Exit with 1 if a kernel got worse
    #[arg(short = 'D', long, value_name = "RULE", value_parser = ["regression"], help_heading = "Rules")]
    deny: Option<String>,

    #[command(flatten)]
    gaps: Gaps,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    ensure!(
        args.old != args.new || args.old.as_os_str() != "-",
        "only one side can come from standard input"
    );
    let mut run = Run::new(&args.input, &args.launch, args.destination.path())?.without_rules();
    run.selection.gpu.clone_from(&args.gpu.gpu);
    args.gaps.apply(&mut run.settings);
    if args.format == Format::Html {
        // The page also shows the new build's findings.
        run.settings.levels.clear();
        run.settings
            .sections
            .iter_mut()
            .for_each(|section| section.settings.budgets = Default::default());
    }
    let [mut old, mut new] =
        [&args.old, &args.new].map(|path| run.report(std::slice::from_ref(path)));
    let diff = diff(&mut old, &mut new, &run.settings, &run.selection, args.deny.is_some());

    let (to, reports) = (&args.destination, &[&old, &new]);
    let answer =
        |format| to.answer(format, &diff, || views::diff(&diff, args.length.top()), reports);
    let exit = match args.format {
        Format::Text => answer(output::Format::Text),
        Format::Json => answer(output::Format::Json),
        Format::Markdown => answer(output::Format::Markdown),
        Format::Html => to
            .write(|out| html::write(out, reports, Some(&diff)))
            .map(|()| output::conclude(reports)),
    }?;
    Ok(exit.max(if args.deny.is_some() && diff.has_regression() {
        Exit::Findings
    } else {
        Exit::Clean
    }))
}
