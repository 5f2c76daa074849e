use anyhow::Result;
use cubinspect_gpu::Gpu;
use cubinspect_lint::coverage::{coverage, every_gpu};
use cubinspect_report::views;

use crate::cli::Exit;
use crate::cli::args::{Input, Launch, Length, Paths};
use crate::cli::output::Output;
use crate::cli::run::Run;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    paths: Paths,

    /// The GPUs or architectures to judge: h100 or sm_89 [default: all that are known]
    #[arg(long, visible_alias = "target", value_delimiter = ',')]
    gpu: Vec<Gpu>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    length: Length,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: &Args) -> Result<Exit> {
    let mut run =
        Run::new(&args.input, &Launch::default(), args.output.destination.path())?.without_rules();
    run.options.name_ptx_entries = true;
    let mut report = run.report(&args.paths.paths);
    let gpus = if args.gpu.is_empty() { every_gpu() } else { args.gpu.clone() };
    let coverage = coverage(&mut report, &gpus);
    args.output.answer(&coverage, || views::coverage(&coverage, args.length.top()), &[&report])
}
