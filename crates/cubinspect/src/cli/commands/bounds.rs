use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use cubinspect_analysis::ladders::{Ladder, ladders};
use cubinspect_gpu::bounds::{Bounds, Question, answer};
use cubinspect_gpu::{Gpu, Limits};
use cubinspect_render::views;
use serde::Serialize;

use crate::cli::args::{Input, Launch, Length, start};
use crate::cli::messages::Exit;
use crate::cli::output::{Output, keyed};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  cubinspect bounds --arch sm_80,sm_86 --block-size 256 --registers 48
  cubinspect bounds --gpu h100 --block-size 256 --min-blocks 2
  cubinspect bounds libblur.so --kernel rows --block-size 256")]
#[command(group = clap::ArgGroup::new("question").args(["paths", "registers", "min_blocks"]).required(true))]
pub(crate) struct Args {
    /// List the caps at which the kernels in these files gain a block
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Which launch bounds hold a kernel to this many registers?
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    registers: Option<u32>,

    /// Which register cap does this minimum of blocks per SM give?
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    min_blocks: Option<u32>,

    /// A GPU, in place of --arch: h100 or rtx4090
    #[arg(long, value_delimiter = ',')]
    gpu: Vec<Gpu>,

    #[command(flatten)]
    launch: Launch,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    length: Length,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    match args.registers.map(Question::Registers).or(args.min_blocks.map(Question::MinBlocks)) {
        Some(question) => from_numbers(args, question),
        None => from_kernels(args),
    }
}

fn from_numbers(args: &Args, question: Question) -> Result<Exit> {
    let block =
        args.launch.block_size.context("give the threads per block with --block-size")?.shape;
    let mut all = Vec::new();
    for arch in args.input.arch.iter().copied().chain(args.gpu.iter().map(Gpu::arch)) {
        let limits = Limits::required(arch)?;
        if let Some(limit) = limits.refuses_block(block) {
            bail!("a block of {block} is not legal: {limit}");
        }
        let most = limits.registers_per_thread;
        ensure!(args.registers <= Some(most), "{arch} allows {most} registers per thread");
        all.push(Bounds { arch: arch.to_real(), ..answer(limits, block.count(), question) });
    }
    ensure!(!all.is_empty(), "give an architecture with --arch, or a GPU with --gpu");
    args.output.print(&keyed("bounds", &all), || views::bounds(&all))
}

fn from_kernels(args: &Args) -> Result<Exit> {
    #[derive(Serialize)]
    struct Document<'a> {
        kernels: &'a [Ladder],
        bounds: Vec<&'a Bounds>,
    }
    ensure!(
        args.gpu.len() <= 1,
        "a kernel's caps are listed for one --gpu at a time, or without it for every architecture"
    );
    let mut request = args.input.request(&args.output.destination, &[&args.launch]);
    request.filter.gpu = args.gpu.first().cloned();
    let answer = ladders(&start(request)?.survey(&args.paths).0);
    let kernels = &answer.value;
    let document =
        Document { kernels, bounds: kernels.iter().flat_map(|ladder| &ladder.bounds).collect() };
    args.output.answer(&document, || views::ladders(kernels, args.length.top()), &answer.caveats)
}
