//! The command: arguments in, exit code out.

mod cli;

use std::process::ExitCode;

use clap::Parser;

/// Demangling recurses, and the main thread of Windows has only 1 MiB.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    let arguments = cli::Cli::parse();
    let threads = arguments.jobs.map_or(0, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    match pool.map_err(anyhow::Error::from).and_then(|pool| pool.install(|| cli::run(arguments))) {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(error) => {
            cli::messages::error(&format!("{error:#}"));
            ExitCode::from(cli::Exit::Incomplete as u8)
        }
    }
}
