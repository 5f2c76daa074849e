use anyhow::Result;
use cubinspect_lint::size::size;
use cubinspect_report::views;

use crate::cli::Exit;
use crate::cli::args::{Input, Launch, Length, Paths};
use crate::cli::output::Output;
use crate::cli::run::Run;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    paths: Paths,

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
    run.options.decode_code = true;
    let mut report = run.report(&args.paths.paths);
    let size = size(&mut report);
    args.output.answer(&size, || views::size(&size, args.length.top()), &[&report])
}
