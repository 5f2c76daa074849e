//! A streaming reader of PTX text, which holds one statement at a time.
//!
//! This crate is internal to cubinspect and has no stable API.

mod classes;
mod declarations;
mod module;
mod statement;
mod stream;
mod tokens;

use std::io::{self, Read};

use cubinspect_model::{Names, Unit};

use crate::module::Builder;
use crate::stream::Stream;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub names: &'a Names,
    /// Whether to count each kernel's instructions by class.
    pub classify: bool,
}

/// Why the rest of a module cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cut short: the PTX ends inside {0}")]
    Truncated(&'static str),
    #[error("not PTX: {0}")]
    Syntax(String),
    #[error("past the limit of {0}")]
    Limit(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What could be read, and the fault that ended the reading, with its line.
#[derive(Debug)]
pub struct Parsed {
    /// One for each `.version`: files that were joined hold several.
    pub units: Vec<Unit>,
    pub fault: Option<(u64, Fault)>,
    /// True if the fault lies between functions, where embedded PTX runs into its neighbour.
    pub ended_between_functions: bool,
}

/// True if the text opens as PTX does, with `.version` or `.target` after any comments.
pub fn is_ptx(head: &[u8]) -> bool {
    match tokens::space(head) {
        Ok((rest, ())) => [&b".version"[..], b".target"].iter().any(|word| rest.starts_with(word)),
        Err(_) => false,
    }
}

/// True if `head` holds nothing but comments, so that only more text can tell what it is.
pub fn is_only_comments(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"/") && tokens::space(head).is_err()
}

pub fn read(input: impl Read, options: Options) -> Parsed {
    let mut stream = Stream::new(input);
    let mut builder = Builder::new(options);
    let streamed = stream.run(&mut builder);
    let ended_between_functions = builder.is_between_functions();
    let (units, finished) = builder.finish();
    let fault = streamed.and(finished).err().map(|fault| (stream.line(), fault));
    Parsed { units, fault, ended_between_functions }
}
