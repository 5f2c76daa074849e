//! Parses options with the command's own flags.

use std::ffi::OsString;

use clap::{Args, Command, FromArgMatches};
use cubinspect::flags::Apply;
use cubinspect::{Format, Scanner};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

// The flags of one command, and those that take the place of its output.
#[derive(Args)]
pub(crate) struct Options<Flags: Args> {
    #[command(flatten)]
    pub(crate) flags: Flags,

    #[arg(long, default_value = "text", value_parser = format)]
    pub(crate) format: Format,

    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) jobs: Option<u16>,
}

impl<Flags: Args> Options<Flags> {
    pub(crate) fn parse(arguments: &[OsString]) -> PyResult<Options<Flags>> {
        let command = Command::new("cubinspect").no_binary_name(true).disable_help_flag(true);
        let matches = Self::augment_args(command).try_get_matches_from(arguments);
        matches.and_then(|mut matches| Self::from_arg_matches_mut(&mut matches)).map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\nUsage:").next().unwrap_or_default();
            PyValueError::new_err(cause.trim_start_matches("error: ").trim_end().to_owned())
        })
    }
}

impl<Flags: Args> Apply for Options<Flags> {
    /// A result's attributes are its JSON. Only HTML needs more work than that.
    fn apply(&self, scanner: Scanner) -> Scanner {
        scanner.format(if self.format == Format::Html { Format::Html } else { Format::Json })
    }
}

pub(crate) fn format(name: &str) -> Result<Format, String> {
    let formats = || Format::ALL.iter().copied();
    formats().find(|format| format.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        format!("the formats are {}", Vec::from_iter(formats().map(Format::name)).join(", "))
    })
}
