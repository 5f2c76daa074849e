use std::path::PathBuf;

use anyhow::Result;
use cubinspect::{Format, Scanner};

use crate::args::{AllowUnknown, Input, Launch, Length, OneGpu, ProblemSize, each};
use crate::messages::Exit;
use crate::output::{Output, more_formats};
use crate::progress::ask;

#[derive(Debug, clap::Args)]
#[command(mut_arg("format", more_formats(&[Format::Html])))]
pub(crate) struct Args {
    /// The earlier build: a file, a folder, a saved report, or - for standard input
    old: PathBuf,

    /// The later build
    new: PathBuf,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    length: Length,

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

    /// Exit with 1 if a kernel got worse, or if its code is different
    #[arg(short = 'D', long, value_name = "RULE", value_parser = ["regression", "code-change"], help_heading = "Rules")]
    deny: Vec<String>,

    #[command(flatten)]
    allow_unknown: AllowUnknown,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let scanner = args
        .input
        .scanner(&args.output, &[&args.launch, &args.problem_size, &args.allow_unknown, &args.gpu]);
    let scanner = each(scanner, &args.deny, Scanner::deny);
    let diff = ask(scanner, |scanner| scanner.compare(&args.old, &args.new))?;
    let mut options = args.output.options(args.length.top());
    options.source_root.clone_from(&args.source_root);

    Ok(args.output.print(&diff, &options)?.max(if diff.fails() {
        Exit::Findings
    } else {
        Exit::Clean
    }))
}
