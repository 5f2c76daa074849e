//! The grammar of one statement.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::streaming::take_while1;
use nom::combinator::{opt, value};
use nom::multi::{many0_count, separated_list1};
use nom::sequence::preceded;

use crate::declarations::{self, Declarator, Header, Type};
use crate::tokens::{
    Bytes, INCOMPLETE, INVALID, Step, comment, directive, integer, name, space, string, symbol,
};

static OPCODE: Bytes = Bytes::alphanumeric_and(b"_$%.");

#[derive(Debug)]
pub(crate) enum Statement<'a> {
    Instruction {
        opcode: &'a [u8],
        operands: &'a [u8],
    },
    Open,
    Close,
    Version(&'a [u8]),
    Target(Vec<&'a [u8]>),
    AddressSize(u64),
    File {
        index: u64,
        path: &'a [u8],
    },
    Loc {
        file: u64,
        line: u64,
    },
    /// A function's header and the brace that opens its body.
    Definition(Box<Header<'a>>),
    Prototype(&'a [u8]),
    /// If `initialised`, the last declarator's `=` has been read and its initialiser follows.
    Variables {
        kind: Type,
        declarators: Vec<Declarator<'a>>,
        initialised: bool,
    },
    /// `.section NAME {`: data for debuggers follows.
    Section,
    /// A label, or a directive that changes no value.
    Other,
}

/// One statement. `input` starts at its first byte.
#[inline]
pub(crate) fn statement(input: &[u8]) -> Step<'_, Statement<'_>> {
    match input {
        [b'{', rest @ ..] => Ok((rest, Statement::Open)),
        [b'}', rest @ ..] => Ok((rest, Statement::Close)),
        [b';', rest @ ..] => Ok((rest, Statement::Other)),
        [b'.', ..] => directive_statement(input),
        [b'@', rest @ ..] => {
            let (rest, _) = (opt(symbol('!')), name, space).parse(rest)?;
            instruction_or_label(rest)
        }
        [b'0'..=b'9', ..] => Err(INVALID),
        _ => instruction_or_label(input),
    }
}

#[inline]
fn instruction_or_label(input: &[u8]) -> Step<'_, Statement<'_>> {
    let (mut rest, _) = take_while1(|byte| OPCODE.has(byte)).parse(input)?;
    // `ld.shared::cta.b32` goes on where a label would end.
    while let [b':', b':', more @ ..] = rest {
        rest = take_while1(|byte| OPCODE.has(byte)).parse(more)?.0;
    }
    let opcode = &input[..input.len() - rest.len()];
    match space(rest)?.0 {
        [b':'] => Err(INCOMPLETE),
        [b':', rest @ ..] => Ok((rest, Statement::Other)),
        rest => {
            let (rest, operands) = until_semicolon(rest)?;
            Ok((rest, Statement::Instruction { opcode, operands }))
        }
    }
}

/// Everything up to the next `;` that stands in no comment or string.
#[inline]
fn until_semicolon(input: &[u8]) -> Step<'_, &[u8]> {
    let mut rest = input;
    loop {
        rest = &rest[memchr::memchr3(b';', b'/', b'"', rest).ok_or(INCOMPLETE)?..];
        rest = match rest {
            [b';', after @ ..] => return Ok((after, &input[..input.len() - rest.len()])),
            [b'"', ..] => string(rest)?.0,
            [b'/', b'/' | b'*', ..] => comment(rest)?.0,
            _ => &rest[1..],
        };
    }
}

fn directive_statement(input: &[u8]) -> Step<'_, Statement<'_>> {
    let (mut rest, mut word) = directive(input)?;
    while matches!(word, b"visible" | b"extern" | b"weak" | b"common") {
        (rest, word) = directive(rest)?;
    }
    match word {
        b"loc" => loc(rest),
        b"version" => preceded(space, take_while1(|byte| OPCODE.has(byte)))
            .map(Statement::Version)
            .parse(rest),
        b"target" => separated_list1(symbol(','), name).map(Statement::Target).parse(rest),
        b"address_size" => integer.map(Statement::AddressSize).parse(rest),
        // A time stamp and a size may follow the path, and the oldest form has a folder before it.
        b"file" => (integer, string, many0_count(preceded(symbol(','), integer)), opt(string))
            .map(|(index, path, _, last)| Statement::File { index, path: last.unwrap_or(path) })
            .parse(rest),
        b"section" => (directive, symbol('{')).map(|_| Statement::Section).parse(rest),
        b"entry" | b"func" => {
            let (rest, header) = declarations::header(rest, word == b"entry")?;
            let rest = space(rest)?.0;
            match rest {
                [b'{', body @ ..] => Ok((body, Statement::Definition(Box::new(header)))),
                [b';', ..] => Ok((rest, Statement::Prototype(header.name))),
                // A kernel that stops here has lost its body.
                [b'.', ..] if !header.is_kernel => Ok((rest, Statement::Prototype(header.name))),
                _ => Err(INVALID),
            }
        }
        b"shared" | b"shared::cta" | b"const" | b"global" | b"local" => {
            let (rest, kind) = declarations::variable_type(input)?;
            variables(rest, kind)
        }
        _ => until_semicolon.map(|_| Statement::Other).parse(rest),
    }
}

/// The declarators of a declaration, up to its `;` or to an `=`.
pub(crate) fn variables(input: &[u8], kind: Type) -> Step<'_, Statement<'_>> {
    let end = alt((value(false, symbol(';')), value(true, symbol('='))));
    (separated_list1(symbol(','), declarations::declarator), end)
        .map(|(declarators, initialised)| Statement::Variables { kind, declarators, initialised })
        .parse(input)
}

/// `1 31 5`, and for inlined code `, function_name $L__info_string0+4, inlined_at 1 40 3`.
fn loc(input: &[u8]) -> Step<'_, Statement<'_>> {
    let (input, (file, line, _)) = (integer, integer, opt(integer)).parse(input)?;
    let position = (integer, integer, integer).map(|_| ());
    let label = (alt((name, directive)), opt((symbol('+'), integer))).map(|_| ());
    let (input, _) = many0_count((symbol(','), name, alt((position, label)))).parse(input)?;
    Ok((input, Statement::Loc { file, line }))
}
