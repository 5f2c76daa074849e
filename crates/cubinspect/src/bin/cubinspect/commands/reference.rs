//! The commands that read no input: `rules`, `gpus`, `schema`, `completions` and `man`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Command};
use clap_mangen::Man;
use cubinspect_gpu::Gpu;
use cubinspect_lint::RuleId;
use cubinspect_render::json::{self, keyed};
use cubinspect_render::views;
use cubinspect_store::files;

use crate::messages::Exit;
use crate::output::{Destination, Output};

#[derive(Debug, Args)]
pub(crate) struct RulesArgs {
    /// The rule to explain [default: list them all]
    name: Option<RuleId>,

    /// Explain every rule
    #[arg(long, conflicts_with = "name")]
    all: bool,

    #[command(flatten)]
    output: Output,
}

pub(crate) fn rules(args: &RulesArgs) -> Result<Exit> {
    let ids = args.name.as_ref().map_or(RuleId::ALL, std::slice::from_ref);
    let rules = &ids.iter().map(|id| id.rule()).collect::<Vec<_>>();
    let page = views::rules(rules, args.name.is_none(), args.name.is_some() || args.all);
    args.output.print_page(&keyed("rules", rules), &page)
}

#[derive(Debug, Args)]
pub(crate) struct GpusArgs {
    /// Every part that is known by name, not only the best-known of each architecture
    #[arg(long)]
    pub(crate) all: bool,

    #[command(flatten)]
    pub(crate) output: Output,
}

pub(crate) fn gpus(output: &Output, all: bool) -> Result<Exit> {
    let gpus = if all { Gpu::parts() } else { Gpu::all().to_vec() };
    output.print_page(&keyed("gpus", &gpus), &views::gpus(&gpus))
}

pub(crate) fn schema(destination: &Destination) -> Result<Exit> {
    destination.write(|out| json::pretty(out, &json::schema())).map(|()| Exit::Clean)
}

#[derive(Debug, Args)]
pub(crate) struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,

    #[command(flatten)]
    destination: Destination,
}

pub(crate) fn completions(args: &CompletionsArgs, mut command: Command) -> Result<Exit> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "cubinspect", &mut script);
    args.destination.write(|out| out.write_all(&script)).map(|()| Exit::Clean)
}

#[derive(Debug, Args)]
pub(crate) struct ManArgs {
    /// Write cubinspect.1 and a page for each command into this folder
    #[arg(conflicts_with = "output")]
    folder: Option<PathBuf>,

    #[command(flatten)]
    destination: Destination,
}

pub(crate) fn man(args: &ManArgs, command: Command) -> Result<Exit> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let Some(folder) = &args.folder else {
        return args.destination.write(|out| Man::new(command).render(out)).map(|()| Exit::Clean);
    };
    for page in command.get_subcommands().chain([&command]).cloned().map(Man::new) {
        files::replace(&folder.join(page.get_filename()), |out| page.render(out))?;
    }
    Ok(Exit::Clean)
}
