use anyhow::Result;
use cubinspect::flags::{Input, Length, Paths};

use crate::messages::Exit;
use crate::output::Output;
use crate::progress::ask;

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
    let scanner = args.input.scanner(&args.output, &[]);
    let answer = ask(scanner, |scanner| scanner.size(&args.paths.paths))?;
    args.output.print(&answer, &args.output.options(args.length.top()))
}
