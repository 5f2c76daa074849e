use std::path::PathBuf;

use anyhow::Result;
use cubinspect::Format;
use cubinspect::flags::DiffFlags;

use crate::messages::Exit;
use crate::output::{Output, more_formats};
use crate::progress::ask;

#[derive(Debug, clap::Args)]
#[command(mut_arg("format", more_formats(&[Format::Html])))]
pub(crate) struct Args {
    /// The old build
    ///
    /// A file, a folder, a saved report, a baseline, a profile, or - for standard input.
    old: PathBuf,

    /// The new build
    new: PathBuf,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    flags: DiffFlags,

    /// Look here for source files that have moved since the build
    #[arg(long, value_name = "FOLDER", help_heading = "Output", hide_short_help = true)]
    source_root: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let diff =
        ask(args.flags.scanner(&args.output), |scanner| scanner.compare(&args.old, &args.new))?;
    let mut options = args.output.options(args.flags.length.top());
    options.source_root.clone_from(&args.source_root);

    Ok(args.output.print(&diff, &options)?.max(if diff.fails() {
        Exit::Findings
    } else {
        Exit::Clean
    }))
}
