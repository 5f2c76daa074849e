use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cubinspect::flags::{Input, LaunchFlags, Paths, each, valid};
use cubinspect::{Scanner, TuneOptions};
use cubinspect_gpu::Gpu;

use crate::messages::Exit;
use crate::output::Output;
use crate::progress::ask_interruptibly;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    paths: Paths,

    /// The compiler to run [default: the one in CUDA_HOME, CUDA_PATH or PATH]
    #[arg(long, value_name = "FILE")]
    ptxas: Option<PathBuf>,

    /// How long one compilation may take
    #[arg(long, value_name = "SECONDS", default_value_t = TuneOptions::default().timeout.as_secs(), value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,

    /// Tune every kernel that matches, even more than 32
    #[arg(long)]
    all: bool,

    /// The GPU to compile for: h100, rtx4090 or sm_89
    #[arg(long, conflicts_with = "arch", value_parser = valid::<Gpu>)]
    gpu: Option<String>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    launch: LaunchFlags,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let mut options = TuneOptions::default();
    options.ptxas.clone_from(&args.ptxas);
    (options.timeout, options.all) = (Duration::from_secs(args.timeout), args.all);
    let scanner = each(args.input.scanner(&args.output, &[&args.launch]), &args.gpu, Scanner::gpu);
    let answer = ask_interruptibly(scanner, |scanner| scanner.tune(&args.paths.paths, &options))??;
    args.output.print(&answer, &args.output.options(None))
}
