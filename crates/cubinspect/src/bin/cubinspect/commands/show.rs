use std::path::PathBuf;

use anyhow::Result;
use cubinspect::Scanner;
use cubinspect::flags::{
    Input, LaunchFlags, Length, OneGpu, Paths, ProblemSize, Rules, each, valid,
};
use cubinspect_model::LoopChoice;

use crate::messages::Exit;
use crate::output::Output;
use crate::progress::ask;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    paths: Paths,

    /// Look here for source files that have moved since the build
    #[arg(long, value_name = "FOLDER", hide_short_help = true)]
    source_root: Option<PathBuf>,

    /// List every instruction, with its live registers
    #[arg(long)]
    listing: bool,

    /// List the instructions of one loop
    ///
    /// Name it as main, by its line (kernel.cu:49) or by its offset (0x01a0).
    #[arg(long = "loop", value_name = "LOOP", value_parser = valid::<LoopChoice>)]
    listed_loop: Option<String>,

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

    #[command(flatten)]
    problem_size: ProblemSize,

    #[command(flatten)]
    rules: Rules,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let scanner = args
        .input
        .scanner(&args.output, &[&args.launch, &args.problem_size, &args.rules, &args.gpu]);
    let scanner = each(scanner, &args.listed_loop, Scanner::list_loop);
    let answer = ask(scanner.listing(args.listing), |scanner| scanner.show(&args.paths.paths))?;
    let mut options = args.output.options(args.length.top());
    options.source_root.clone_from(&args.source_root);
    args.output.print(&answer, &options)
}
