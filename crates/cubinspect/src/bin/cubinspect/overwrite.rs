//! Keeps `--output` from replacing what the command reads.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ArgMatches;
use cubinspect_scan::{Input, Options};

use cubinspect_store::files::is_same_file;

/// Goes by the type of the arguments, so that it holds for every path of every command.
pub(crate) fn refuse(matches: &ArgMatches) -> Result<()> {
    let Some((_, arguments)) = matches.subcommand() else { return Ok(()) };
    let paths = |id: &str| arguments.try_get_many::<PathBuf>(id).into_iter().flatten().flatten();
    let Some(output) = paths("output").next().filter(|output| output.is_file()) else {
        return Ok(());
    };
    let others = arguments.ids().filter(|id| *id != "output");
    for input in others.flat_map(|id| paths(id.as_str())) {
        let input = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        let is_input = is_same_file(output, input) || lies_in(output, input) && is_a_build(output);
        ensure!(!is_input, "--output would replace {}, which this command reads", output.display());
    }
    Ok(())
}

fn lies_in(file: &Path, folder: &Path) -> bool {
    let (file, folder) = (file.canonicalize(), folder.canonicalize());
    file.is_ok_and(|file| folder.is_ok_and(|folder| file.starts_with(folder)))
}

/// False for an earlier run's output, whose kernels, if it has any, lie in other files.
fn is_a_build(file: &Path) -> bool {
    let ([facts], _) =
        cubinspect_scan::scan([&[Input::Path(file.to_owned())]], &Options::default());
    let name = file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    facts.modules.iter().any(|module| module.artifact.starts_with(&name))
}
