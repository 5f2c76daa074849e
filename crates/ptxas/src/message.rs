//! The grammar of the lines that give values.

use cubinspect_model::{Arch, Spills};
use nom::bytes::complete::tag_no_case;
use nom::character::complete::{char, i64, space0, u8, u64};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::records::{Frame, Usage};

type Step<'a, T> = IResult<&'a [u8], T, ()>;

#[derive(Debug)]
pub(crate) enum Message<'a> {
    /// The `gmem` line, which opens a run.
    Totals(Usage),
    Entry(&'a str, Option<Arch>),
    Properties(&'a str),
    Used(Usage),
    CompileTime,
    LinkerProperties(&'a str, Option<Arch>),
    /// A line that starts as one of the above and does not go on as it should.
    Cut,
}

/// A phrase, in any letter case, after any spaces.
fn phrase<'a>(text: &'static str) -> impl Fn(&'a [u8]) -> Step<'a, ()> {
    move |input| {
        let input = input.trim_ascii_start();
        match input.strip_prefix(text.as_bytes()) {
            Some(rest) => Ok((rest, ())),
            None => tag_no_case(text).map(|_| ()).parse(input),
        }
    }
}

pub(crate) fn parse(message: &[u8]) -> Option<Message<'_>> {
    let after = |text| phrase(text)(message).ok().map(|(rest, ())| rest);
    let text = |bytes| str::from_utf8(bytes).ok().map(str::trim);
    match message.first()?.to_ascii_lowercase() {
        b'u' => Some(usage(after("Used ")?)).map(|usage| {
            if usage.registers.is_some() { Message::Used(usage) } else { Message::Cut }
        }),
        b'0'..=b'9' => {
            Some(usage(message)).filter(|u| u.global_bytes.is_some()).map(Message::Totals)
        }
        b'c' if after("Compile time").is_some() => Some(Message::CompileTime),
        b'c' => {
            Some(text(after("Compiling entry function")?).and_then(entry).unwrap_or(Message::Cut))
        }
        b'f' => Some(
            text(after("Function properties for")?).and_then(properties).unwrap_or(Message::Cut),
        ),
        _ => None,
    }
}

/// A web page may have curled the quotes.
const QUOTES: [char; 7] = ['\'', '"', '`', '‘', '’', '“', '”'];

/// Splits `'NAME' REST` at the last quote: a demangled name may hold some of its own.
fn quoted(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix(QUOTES)?.rsplit_once(QUOTES)
}

/// `'NAME' for 'sm_80'`, or `'NAME'` alone from old toolkits.
fn entry(text: &str) -> Option<Message<'_>> {
    let (inner, rest) = quoted(text)?;
    let with_arch = || {
        let (start, arch) = inner.rsplit_once(QUOTES)?;
        let start = start.trim_end();
        let (name, word) = start.split_at_checked(start.len().checked_sub(3)?)?;
        let name =
            name.trim_end().strip_suffix(QUOTES).filter(|_| word.eq_ignore_ascii_case("for"))?;
        Some(Message::Entry(name, Some(arch.parse().ok()?)))
    };
    let is_cut = rest.trim_start().starts_with('f') || inner.trim_end().ends_with(" for");
    with_arch().or((!is_cut).then_some(Message::Entry(inner, None)))
}

/// ptxas writes the name bare, and the linker in quotes.
fn properties(text: &str) -> Option<Message<'_>> {
    if text.starts_with(QUOTES) {
        return quoted(text).map(|(name, rest)| Message::LinkerProperties(name, target(rest)));
    }
    (!text.is_empty()).then_some(Message::Properties(text))
}

/// The `(target: sm_80)` that the linker adds when it links several.
pub(crate) fn target(text: &str) -> Option<Arch> {
    text.rsplit_once("(target:")?.1.split(')').next()?.parse().ok()
}

/// A list of items in any order. One that is not known is passed over.
fn usage(list: &[u8]) -> Usage {
    let mut usage = Usage::default();
    for item in list.split(|&byte| byte == b',') {
        usage.is_cut = read_item(item, &mut usage).is_err();
    }
    usage
}

fn read_item<'a>(item: &'a [u8], usage: &mut Usage) -> Step<'a, ()> {
    let amount = (preceded(space0, u64), opt(preceded(char('+'), u64)));
    let (unit, (first, second)) =
        delimited(opt(phrase("used")), amount, opt(phrase("bytes"))).parse(item)?;
    let is = |word| phrase(word)(unit).is_ok();
    let narrow = u32::try_from(first).ok();
    match unit.trim_ascii_start().first().map(u8::to_ascii_lowercase) {
        Some(b'r') if is("register") => usage.registers = narrow,
        Some(b'b') if is("barrier") => usage.barriers = narrow,
        Some(b'c') if is("cumulative stack") => usage.stack_bytes = Some(first),
        Some(b'c') if is("cmem") => {
            let (_, bank) = delimited(phrase("cmem["), u8, char(']')).parse(unit)?;
            usage.banks.add(bank, first);
        }
        // In `A+B`, a B of 16 is sm_1x's system data, on top of A. Any other B is a part of A.
        Some(b's') if is("smem") => {
            usage.shared_bytes =
                Some(first.saturating_add(second.filter(|&b| b == 16).unwrap_or(0)));
        }
        Some(b's') if is("stack") => (usage.stack_bytes, usage.is_linkers) = (Some(first), true),
        Some(b'l') if is("lmem") => usage.local_bytes = Some(first),
        Some(b'g') if is("gmem") => usage.global_bytes = Some(first),
        _ if is("texture") || is("surface") || is("sampler") => {}
        _ => return Err(nom::Err::Error(())),
    }
    Ok((unit, ()))
}

/// The frame line, which has no tag, and what precedes it on its line.
pub(crate) fn frame(line: &[u8]) -> Option<(&[u8], Frame)> {
    // The line has two commas of its own, whatever its prefix has.
    let first_comma = memchr::memrchr_iter(b',', line).nth(1)?;
    let digits_end = line[..first_comma].iter().rposition(u8::is_ascii_digit)?;
    let start = line[..digits_end].iter().rposition(|byte| !byte.is_ascii_digit());
    let (prefix, text) = line.split_at(start.map_or(0, |at| at + 1));
    let spills = |what| delimited((char(','), space0), i64, phrase(what));
    let bytes = terminated(u64, phrase("bytes stack frame"));
    let (_, (bytes, stores, loads)) =
        (bytes, spills("bytes spill stores"), spills("bytes spill loads")).parse(text).ok()?;
    Some((prefix, Frame { bytes, spills: Spills { stores, loads } }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_in_any_order() {
        let usage = usage(b"40 registers, 360 bytes cmem[0], used 2 barriers, 2048+16 bytes smem");
        assert_eq!(
            (usage.registers, usage.barriers, usage.shared_bytes),
            (Some(40), Some(2), Some(2064))
        );
        assert!(!usage.is_cut);
    }

    #[test]
    fn a_line_that_stops_within_an_item_is_cut() {
        assert!(usage(b"40 registers, 2048 byt").is_cut);
        assert!(matches!(parse(b"Compiling entry function 'k' fo"), Some(Message::Cut)));
    }

    #[test]
    fn a_frame_line_may_have_commas_in_its_prefix() {
        let line = b"1,5 s> 16 bytes stack frame, 8 bytes spill stores, -4 bytes spill loads";
        let expected = Frame { bytes: 16, spills: Spills { stores: 8, loads: -4 } };
        assert_eq!(frame(line), Some((&b"1,5 s> "[..], expected)));
    }
}
