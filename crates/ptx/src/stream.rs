//! Feeds statements to the builder from a window that slides over the input.

use std::io::Read;

use crate::builder::Builder;
use crate::declarations::Type;
use crate::error::Fault;
use crate::statement::{Statement, statement, variables};
use crate::tokens::{self, INCOMPLETE, NAME, Step};

const WINDOW_BYTES: usize = 256 << 10;

/// Initialisers and debug sections do not count: they are passed over piece by piece.
const MAX_STATEMENT_BYTES: usize = 16 << 20;

/// Added after the last byte. It ends any token, and shows that no optional one follows.
const END: &[u8] = b"\n\x04";

/// What the next bytes are.
#[derive(Clone, Copy)]
enum Mode {
    Statements,
    /// An initialiser, at this depth of braces and with this many commas so far.
    Initialiser {
        kind: Type,
        depth: u64,
        commas: u64,
    },
    /// The declarators that follow an initialiser and a comma.
    Declarators(Type),
    Section,
    /// The lines that `cuobjdump -ptx` puts between modules.
    Listing,
}

impl Mode {
    #[inline]
    fn follow(&mut self, statement: &Statement) {
        match *statement {
            Statement::Variables { kind, initialised: true, .. } => {
                *self = Mode::Initialiser { kind, depth: 0, commas: 0 };
            }
            Statement::Variables { .. } => *self = Mode::Statements,
            Statement::Section => *self = Mode::Section,
            _ => {}
        }
    }
}

pub(crate) struct Stream<R> {
    input: R,
    window: Vec<u8>,
    /// How much of the window has been parsed.
    parsed: usize,
    lines_before_window: u64,
    at_end: bool,
    mode: Mode,
}

impl<R: Read> Stream<R> {
    pub(crate) fn new(input: R) -> Stream<R> {
        let mode = Mode::Statements;
        Stream { input, window: Vec::new(), parsed: 0, lines_before_window: 0, at_end: false, mode }
    }

    /// The line at which parsing stands.
    pub(crate) fn line(&self) -> u64 {
        let lines = memchr::memchr_iter(b'\n', &self.window[..self.parsed]).count() as u64;
        self.lines_before_window + lines + 1
    }

    pub(crate) fn run(&mut self, builder: &mut Builder) -> Result<(), Fault> {
        while !self.at_end {
            self.slide()?;
            let mut rest = &self.window[..];
            let outcome = parse_window(&mut rest, &mut self.mode, builder);
            self.parsed = self.window.len() - rest.len();
            outcome?;
        }
        match self.mode {
            _ if self.window.len() - self.parsed > END.len() => {
                Err(Fault::Truncated("a statement"))
            }
            Mode::Listing => Ok(()),
            Mode::Statements if builder.is_between_functions() => Ok(()),
            Mode::Statements => Err(Fault::Truncated("a function")),
            Mode::Section => Err(Fault::Truncated("a section")),
            _ => Err(Fault::Truncated("a declaration")),
        }
    }

    /// Drops what has been parsed and reads on. A long statement doubles the window, so that
    /// parsing it anew costs linear time in all.
    fn slide(&mut self) -> Result<(), Fault> {
        self.lines_before_window = self.line() - 1;
        self.window.drain(..std::mem::take(&mut self.parsed));
        if self.window.len() >= MAX_STATEMENT_BYTES {
            return Err(Fault::Limit("16 MiB for one PTX statement or comment"));
        }
        let wanted = self.window.len().max(WINDOW_BYTES);
        self.window.reserve(wanted + END.len());
        if (&mut self.input).take(wanted as u64).read_to_end(&mut self.window)? < wanted {
            self.at_end = true;
            self.window.extend(END);
        }
        Ok(())
    }
}

/// Advances `input` until it needs more bytes.
fn parse_window(input: &mut &[u8], mode: &mut Mode, builder: &mut Builder) -> Result<(), Fault> {
    loop {
        // Comment by comment, so that a long run of them needs no long window.
        *input = input.trim_ascii_start();
        let step = match *input {
            [] | [b'/' | b'@'] | [4] => return Ok(()),
            [0, rest @ ..] => Ok((rest, ())),
            [b'/', b'/' | b'*', ..] | [b'#', ..] | [b'@', b'@', ..] => tokens::comment(input),
            _ if matches!(mode, Mode::Listing) => skip_listed_line(input, mode),
            [b'F' | b'm', ..] if builder.is_between_functions() && opens_listing(input) => {
                *mode = Mode::Listing;
                continue;
            }
            _ => match next_statement(input, mode, builder) {
                Ok((rest, statement)) => {
                    mode.follow(&statement);
                    builder.add(statement)?;
                    Ok((rest, ()))
                }
                Err(error) => Err(error),
            },
        };
        match step {
            Ok((rest, ())) => *input = rest,
            Err(nom::Err::Incomplete(_)) => return Ok(()),
            Err(_) => return Err(syntax_fault(input)),
        }
    }
}

#[inline]
fn next_statement<'a>(
    input: &'a [u8],
    mode: &mut Mode,
    builder: &mut Builder,
) -> Step<'a, Statement<'a>> {
    match *mode {
        Mode::Statements | Mode::Listing => statement(input),
        Mode::Declarators(kind) => variables(input, kind),
        Mode::Initialiser { .. } | Mode::Section => {
            Ok((data(input, mode, builder)?.0, Statement::Other))
        }
    }
}

/// `Fatbin ptx code:`, or an archive's `member libk.a:k.o:`.
pub(crate) fn opens_listing(input: &[u8]) -> bool {
    input.starts_with(b"Fatbin ") || input.starts_with(b"member ")
}

fn skip_listed_line<'a>(input: &'a [u8], mode: &mut Mode) -> Step<'a, ()> {
    let end = memchr::memchr(b'\n', input).ok_or(INCOMPLETE)?;
    if input.starts_with(b".version") {
        *mode = Mode::Statements;
        return Ok((input, ()));
    }
    Ok((&input[end..], ()))
}

fn syntax_fault(input: &[u8]) -> Fault {
    // Without its `;` or `{`, the last statement has run into the end.
    if input.ends_with(END) && memchr::memchr2(b';', b'{', input).is_none() {
        return Fault::Truncated("a statement");
    }
    let line = input.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let start = String::from_utf8_lossy(line[..line.len().min(60)].trim_ascii());
    Fault::Syntax(format!("cannot read the statement that starts `{start}`"))
}

/// A stretch of an initialiser or a debug section, up to the next token that matters.
fn data<'a>(input: &'a [u8], mode: &mut Mode, builder: &mut Builder) -> Step<'a, ()> {
    if input[0] == b'"' {
        return tokens::string(input).map(|(rest, _)| (rest, ()));
    }
    let Mode::Initialiser { kind, depth, commas } = mode else {
        if input[0] == b'}' {
            *mode = Mode::Statements;
            return Ok((&input[1..], ()));
        }
        let rest = &input[1..];
        return Ok((&rest[memchr::memchr3(b'}', b'/', b'"', rest).unwrap_or(rest.len())..], ()));
    };
    match input[0] {
        b'{' => *depth += 1,
        b'}' => *depth = depth.saturating_sub(1),
        b',' if *depth > 0 => *commas += 1,
        end @ (b',' | b';') => {
            builder.end_initialiser(*commas + 1);
            *mode = if end == b',' { Mode::Declarators(*kind) } else { Mode::Statements };
        }
        byte if NAME.has(byte) => {
            let length = input.iter().position(|&byte| !NAME.has(byte)).ok_or(INCOMPLETE)?;
            if !byte.is_ascii_digit() {
                builder.refer_from_initialiser(&input[..length]);
            }
            return Ok((&input[length..], ()));
        }
        _ => {}
    }
    Ok((&input[1..], ()))
}
