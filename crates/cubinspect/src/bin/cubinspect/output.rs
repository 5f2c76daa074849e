//! Where results go, and in which format.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, Args};
use cubinspect::flags::Apply;
use cubinspect::{Format, Scanner, WriteOptions};
use cubinspect_model::Caveats;
use cubinspect_render::text::Window;
use cubinspect_render::{Page, json, markdown, text};
use cubinspect_store::files;
use serde::Serialize;
use terminal_size::{Width, terminal_size_of};

use crate::messages::{self, Exit};

#[derive(Debug, Args)]
pub(crate) struct Destination {
    /// Write to this file [default: stdout]
    ///
    /// The file is replaced atomically.
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
}

impl Destination {
    pub(crate) fn path(&self) -> Option<&std::path::Path> {
        const STDOUT: [&str; 4] = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];
        self.output.as_deref().filter(|path| !STDOUT.iter().any(|name| path.as_os_str() == *name))
    }

    /// A closed pipe ends the writing quietly, and leaves the exit code as it would be.
    pub(crate) fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if let Some(path) = self.path() {
            return Ok(files::replace(path, write)?);
        }
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match write(&mut out).and_then(|()| out.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome.context("cannot write to stdout"),
        }
    }

    fn window(&self) -> Window {
        let is_stdout = self.path().is_none();
        let from_terminal = || terminal_size_of(io::stdout()).map(|(Width(width), _)| width.into());
        let from_shell = || std::env::var("COLUMNS").ok()?.parse::<u16>().ok().map(usize::from);
        Window {
            width: from_terminal().or_else(from_shell).filter(|&width| is_stdout && width > 0),
            // Asking for the stream also turns colour on in a Windows console.
            has_colour: (is_stdout || ColorChoice::global() == ColorChoice::Always)
                && AutoStream::auto(io::stdout()).current_choice() != ColorChoice::Never,
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct Output {
    /// The output format
    #[arg(short, long, default_value = "text", ignore_case = true, value_parser = format_parser(BASIC_FORMATS, &[]), help_heading = "Output", default_value_if("json", "true", "json"))]
    pub(crate) format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    json: bool,

    #[command(flatten)]
    pub(crate) destination: Destination,
}

impl Apply for Output {
    fn apply(&self, scanner: Scanner) -> Scanner {
        self.destination.path().into_iter().fold(scanner.format(self.format), Scanner::output)
    }
}

/// Those that every command has.
const BASIC_FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Markdown];

fn format_parser(
    first: &'static [Format],
    more: &'static [Format],
) -> impl TypedValueParser<Value = Format> {
    let formats = move || first.iter().chain(more).copied();
    PossibleValuesParser::new(formats().map(Format::name)).try_map(move |name| {
        formats().find(|format| format.name().eq_ignore_ascii_case(&name)).context("no such format")
    })
}

/// For `mut_arg`: lets a command's `--format` take these too.
pub(crate) fn more_formats(more: &'static [Format]) -> impl FnOnce(Arg) -> Arg {
    move |flag| flag.value_parser(format_parser(BASIC_FORMATS, more))
}

pub(crate) fn all_formats(flag: Arg) -> Arg {
    flag.value_parser(format_parser(Format::ALL, &[]))
}

impl Output {
    pub(crate) fn options(&self, top: Option<usize>) -> WriteOptions {
        let (mut options, window) = (WriteOptions::default(), self.destination.window());
        (options.top, options.width, options.color) = (top, window.width, window.has_colour);
        options
    }

    pub(crate) fn write(
        &self,
        result: &impl cubinspect::Output,
        options: &WriteOptions,
    ) -> Result<()> {
        self.destination.write(|out| result.write(out, self.format, options))
    }

    /// Writes a result, then prints its notes and why it is incomplete, if it is.
    pub(crate) fn print(
        &self,
        result: &impl cubinspect::Output,
        options: &WriteOptions,
    ) -> Result<Exit> {
        self.write(result, options).map(|()| messages::conclude(result))
    }

    /// For tables and calculators, which rest on no input.
    pub(crate) fn print_page(&self, body: &impl Serialize, page: &Page) -> Result<Exit> {
        self.destination.write(|out| match self.format {
            Format::Json => json::answer(out, body, &Caveats::default()),
            Format::Markdown => markdown::write(out, page),
            _ => text::write(out, page, self.destination.window()),
        })?;
        Ok(Exit::Clean)
    }
}
