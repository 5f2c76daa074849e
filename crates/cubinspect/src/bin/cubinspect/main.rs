//! The command. It parses flags, asks the library, and prints.

mod commands;
mod help;
mod messages;
mod output;
mod overwrite;
mod progress;

use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand};

use commands::{
    bounds, check, coverage, diff, launch, occupancy, reference, show, size, trend, tune,
};
use messages::Exit;

/// It takes memory in huge pages. glibc's grows a page at a time, with a system call for each.
/// The tests start thousands of small runs, for which clearing those pages is half the work.
#[cfg(not(debug_assertions))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The resources, occupancy and work of CUDA kernels, and what got worse, with no GPU or toolkit
#[derive(Debug, Parser)]
#[command(name = "cubinspect", bin_name = "cubinspect", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Threads to use [default: all cores]
    #[arg(short, long, global = true, value_name = "N", display_order = 900, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,

    /// When to use colour. `auto` uses it on a terminal, unless NO_COLOR is set
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        display_order = 901,
        hide_short_help = true
    )]
    color: ColorChoice,
}

const AFTER_HELP: &str = "\
Examples:
  cubinspect report libfoo.so
  cubinspect check dist/*.whl --target h100 --baseline cubinspect.baseline
  make 2>&1 | cubinspect check -

Exit codes:
  0  no errors
  1  errors were found (check, and diff with --deny)
  2  bad usage, or the analysis is incomplete; this overrides 1";

#[derive(Debug, Subcommand)]
enum Command {
    /// What does each kernel use?
    Report(check::ReportArgs),
    /// Does anything break a hardware limit, a budget or the baseline?
    Check(check::CheckArgs),
    /// What changed between two builds or saved reports?
    Diff(diff::Args),
    /// How did the values move over many builds?
    Trend(trend::Args),
    /// Which GPUs run this natively, which by JIT, and which not at all?
    Coverage(coverage::Args),
    /// What limits this kernel, and what should change?
    Show(show::Args),
    /// Which register cap is best? Compiles the kernel's PTX under each, with your ptxas
    Tune(tune::Args),
    /// Which kernels, templates and architectures make this binary big?
    Size(size::Args),
    /// The occupancy calculator, from numbers or a pasted ptxas line
    Occupancy(occupancy::Args),
    /// Which block and grid for this kernel, problem and GPUs?
    Launch(launch::Args),
    /// Which __launch_bounds__ gives this register cap, and the reverse?
    Bounds(bounds::Args),
    /// List the rules, or say what one means and how to fix it
    Rules(reference::RulesArgs),
    /// List the GPUs that --gpu and --target know by name
    Gpus(reference::GpusArgs),
    /// Print the JSON Schema of `report --format json`
    Schema(output::Destination),
    /// Print a completion script for a shell
    Completions(reference::CompletionsArgs),
    /// Print the man page, or write one for each command
    Man(reference::ManArgs),
}

fn command() -> clap::Command {
    help::with_examples(Cli::command())
}

fn main() -> ExitCode {
    cubinspect_scan::catch_bus_errors();
    let matches = command().get_matches();
    let arguments = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match arguments.color {
        ColorChoice::Auto => {}
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    let threads = arguments.jobs.map_or(0, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let outcome = pool.map_err(anyhow::Error::from).and_then(|pool| {
        pool.install(|| overwrite::refuse(&matches).and_then(|()| run(arguments)))
    });
    let exit = outcome.unwrap_or_else(|error| {
        messages::error(&format!("{error:#}"));
        Exit::Incomplete
    });
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    match cli.command {
        Command::Report(args) => check::report(&args),
        Command::Check(args) => check::check(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Trend(args) => trend::run(&args),
        Command::Coverage(args) => coverage::run(&args),
        Command::Show(args) => show::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Size(args) => size::run(&args),
        Command::Occupancy(args) => occupancy::run(&args),
        Command::Launch(args) => launch::run(&args),
        Command::Bounds(args) => bounds::run(&args),
        Command::Rules(args) => reference::rules(&args),
        Command::Gpus(args) => reference::gpus(&args.output, args.all),
        Command::Schema(destination) => reference::schema(&destination),
        Command::Completions(args) => reference::completions(&args, command()),
        Command::Man(args) => reference::man(&args, command()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_definitions_are_consistent() {
        super::command().debug_assert();
    }

    #[test]
    fn each_example_parses() {
        for line in
            super::help::EXAMPLES.iter().flat_map(|(_, examples)| *examples).map(|each| each.1)
        {
            let (words, quoted) = line.split_once(" '").unwrap_or((line, ""));
            let words = words.split(' ').chain((!quoted.is_empty()).then_some(quoted));
            let outcome =
                super::command().try_get_matches_from(["cubinspect"].into_iter().chain(words));
            assert!(outcome.is_ok(), "{line}: {outcome:?}");
        }
    }
}
