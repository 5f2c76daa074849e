//! Parses options with the command's own flags.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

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

/// Keeps its definition from call to call, since that takes as long to build as a kernel to read.
pub(crate) struct Parser<Flags>(Mutex<Option<Command>>, PhantomData<Flags>);

impl<Flags: Args> Parser<Flags> {
    pub(crate) const fn new() -> Parser<Flags> {
        Parser(Mutex::new(None), PhantomData)
    }

    pub(crate) fn parse(&self, arguments: &[OsString]) -> PyResult<Options<Flags>> {
        let mut command = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let command = command.get_or_insert_with(|| {
            let bare = Command::new("cubinspect").no_binary_name(true).disable_help_flag(true);
            Options::<Flags>::augment_args(bare)
        });
        let matches = command.try_get_matches_from_mut(arguments);
        matches.and_then(|mut matches| Options::from_arg_matches_mut(&mut matches)).map_err(
            |error| {
                let text = error.to_string();
                let cause = text.split("\nUsage:").next().unwrap_or_default();
                PyValueError::new_err(cause.trim_start_matches("error: ").trim_end().to_owned())
            },
        )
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
