use std::path::PathBuf;

use anyhow::Result;
use cubinspect::flags::{Input, LaunchFlags, Length, each, valid};
use cubinspect::{LaunchOptions, Scanner};
use cubinspect_gpu::Gpu;
use cubinspect_model::units::{parse_bytes, parse_shape};

use crate::messages::Exit;
use crate::output::Output;
use crate::progress::ask;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Files or folders that hold the kernels, or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "list_gpus")]
    paths: Vec<PathBuf>,

    /// A GPU to launch on: h100 or rtx4090
    #[arg(long, value_delimiter = ',', value_parser = valid::<Gpu>)]
    gpu: Vec<String>,

    /// The GPU's SMs. With --arch it describes a GPU that is not known by name
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sm_count: Option<u32>,

    /// The threads to cover: 1000000, 1920x1080 or 256x256x64 [default: known only at run time]
    #[arg(long, value_name = "SHAPE", value_parser = parse_shape)]
    problem: Option<[u64; 3]>,

    /// Divide the problem among the GPUs, in proportion to their SMs
    #[arg(long, requires = "problem")]
    split: bool,

    /// List the GPUs that are known by name
    #[arg(long)]
    list_gpus: bool,

    #[command(flatten)]
    launch: LaunchFlags,

    /// Dynamic shared memory for each thread, on top of --dynamic-shared
    #[arg(long, value_name = "BYTES", value_parser = parse_bytes, help_heading = "Launch")]
    dynamic_shared_per_thread: Option<u64>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    length: Length,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    if args.list_gpus {
        return super::reference::gpus(&args.output, false);
    }
    let mut options = LaunchOptions::default();
    (options.sm_count, options.problem, options.split) = (args.sm_count, args.problem, args.split);
    options.dynamic_shared_bytes_per_thread = args.dynamic_shared_per_thread.unwrap_or(0);
    let scanner = each(args.input.scanner(&args.output, &[&args.launch]), &args.gpu, Scanner::gpu);
    let answer = ask(scanner, |scanner| scanner.launch(&args.paths, &options))?;
    args.output.print(&answer, &args.output.options(args.length.top()))
}
