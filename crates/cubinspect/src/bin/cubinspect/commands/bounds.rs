use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use cubinspect::Scanner;
use cubinspect::flags::{Input, LaunchFlags, Length, each, valid};
use cubinspect_gpu::bounds::{Bounds, Question, answer};
use cubinspect_gpu::{Gpu, Limits};
use cubinspect_render::json::keyed;
use cubinspect_render::views;

use crate::messages::Exit;
use crate::output::Output;
use crate::progress::ask;

#[derive(Debug, clap::Args)]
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
    #[arg(long, value_delimiter = ',', value_parser = valid::<Gpu>)]
    gpu: Vec<String>,

    #[command(flatten)]
    launch: LaunchFlags,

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
    let block = args.launch.block().context("give the threads per block with --block-size")?;
    let archs = args.input.arch.iter().map(|arch| anyhow::Ok(arch.parse()?));
    let gpus = args.gpu.iter().map(|gpu| Ok(gpu.parse::<Gpu>()?.arch()));
    let mut all = Vec::new();
    for arch in archs.chain(gpus) {
        let arch = arch?;
        let limits = Limits::required(arch)?;
        if let Some(limit) = limits.refuses_block(block) {
            bail!("a block of {block} is not legal: {limit}");
        }
        let most = limits.registers_per_thread;
        ensure!(args.registers <= Some(most), "{arch} allows {most} registers per thread");
        all.push(Bounds { arch: arch.to_real(), ..answer(limits, block.count(), question) });
    }
    ensure!(!all.is_empty(), "give an architecture with --arch, or a GPU with --gpu");
    args.output.print_page(&keyed("bounds", &all), &views::bounds(&all))
}

fn from_kernels(args: &Args) -> Result<Exit> {
    let scanner = each(args.input.scanner(&args.output, &[&args.launch]), &args.gpu, Scanner::gpu);
    let answer = ask(scanner, |scanner| scanner.bounds(&args.paths))?;
    args.output.print(&answer, &args.output.options(args.length.top()))
}
