use anyhow::Result;
use cubinspect::Scanner;
use cubinspect::flags::{Input, Length, Paths, each, valid};
use cubinspect_gpu::Gpu;

use crate::messages::Exit;
use crate::output::Output;
use crate::progress::ask;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    paths: Paths,

    /// The GPUs or architectures to check: h100 or sm_89 [default: all]
    #[arg(long, visible_alias = "target", value_delimiter = ',', value_parser = valid::<Gpu>)]
    gpu: Vec<String>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    length: Length,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let scanner = each(args.input.scanner(&args.output, &[]), &args.gpu, Scanner::gpu);
    let answer = ask(scanner, |scanner| scanner.coverage(&args.paths.paths))?;
    args.output.print(&answer, &args.output.options(args.length.top()))
}
