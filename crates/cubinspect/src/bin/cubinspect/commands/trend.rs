use std::path::PathBuf;

use anyhow::Result;
use cubinspect::Format;
use cubinspect::flags::{Input, LaunchFlags, Length, OneGpu};

use crate::messages::Exit;
use crate::output::{Output, more_formats};
use crate::progress::ask;

#[derive(Debug, clap::Args)]
#[command(mut_arg("format", more_formats(&[Format::Csv, Format::Html])))]
pub(crate) struct Args {
    /// Saved reports, the oldest first. A build, or a folder of shards, also makes one point
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    length: Length,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    gpu: OneGpu,

    #[command(flatten)]
    launch: LaunchFlags,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let scanner = args.input.scanner(&args.output, &[&args.launch, &args.gpu]);
    let answer = ask(scanner, |scanner| scanner.trend(&args.reports))?;
    args.output.print(&answer, &args.output.options(args.length.top()))
}
