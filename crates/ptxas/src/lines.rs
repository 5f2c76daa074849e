//! Splits a log into lines, without colours, and joins those that Spack has wrapped.

use std::io::Read;

use crate::error::{Cause, Fault};

const WINDOW_BYTES: usize = 256 << 10;

/// Link commands reach a megabyte or two; kernel names 24,000 characters.
const MAX_LINE_BYTES: usize = 16 << 20;

const ESCAPE: u8 = 0x1b;

/// What a web page turns padding into.
const NO_BREAK_SPACE: &str = "\u{a0}";

fn may_be_marked_up(text: &[u8]) -> bool {
    memchr::memchr3(ESCAPE, NO_BREAK_SPACE.as_bytes()[1], b'\\', text).is_some()
}

fn strip_ansi(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line).replace(NO_BREAK_SPACE, " ");
    anstream::adapter::strip_str(&text).to_string()
}

#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub(crate) number: u64,
    pub(crate) text: &'a [u8],
    /// False for a last line that nothing ends, which may have lost its rest.
    pub(crate) is_ended: bool,
}

/// Calls `each` with every line. Returns what kept lines from being read.
pub(crate) fn for_each(mut input: impl Read, mut each: impl FnMut(Line)) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut unwrapper = Unwrapper::default();
    let mut window = Vec::new();
    let mut is_after_cr = false;
    let (mut number, mut is_skipping, mut at_end) = (1, false, false);
    while !at_end {
        let searched = window.len();
        window.reserve(WINDOW_BYTES + 1);
        let read = (&mut input).take(WINDOW_BYTES as u64).read_to_end(&mut window);
        at_end = !matches!(read, Ok(WINDOW_BYTES));
        let read_to = window.len();
        if at_end {
            window.push(b'\n');
        }
        let has_marks = may_be_marked_up(&window[searched..]);
        let mut start = 0;
        // A bare CR redraws a progress bar, and NVRTC puts a NUL before an error.
        for end in memchr::memchr3_iter(b'\n', b'\r', 0, &window[searched..]) {
            let end = searched + end;
            let line = Line { number, text: &window[start..end], is_ended: end < read_to };
            if !std::mem::take(&mut is_skipping) && !line.text.is_empty() {
                if (has_marks || start == 0) && may_be_marked_up(line.text) {
                    without_markup(line, |plain| unwrapper.line(plain, &mut each));
                } else {
                    unwrapper.line(line, &mut each);
                }
            }
            let ends_crlf = is_after_cr && line.text.is_empty() && window[end] == b'\n';
            number += u64::from(window[end] != 0 && !ends_crlf);
            is_after_cr = window[end] == b'\r';
            start = end + 1;
        }
        window.drain(..start);
        if window.len() > MAX_LINE_BYTES {
            if !std::mem::replace(&mut is_skipping, true) {
                faults.push(Fault { line: number, cause: Cause::LongLine });
            }
            window.clear();
        }
        if let Err(error) = read {
            faults.push(Fault { line: number, cause: Cause::Unreadable(error.to_string()) });
        }
    }
    unwrapper.flush(&mut each);
    faults
}

/// Drops colours, and splits a log that stands in a string: a notebook's, or Python's `repr`.
fn without_markup(line: Line, mut each: impl FnMut(Line)) {
    let is_styled = memchr::memchr2(ESCAPE, NO_BREAK_SPACE.as_bytes()[1], line.text).is_some();
    let plain = is_styled.then(|| strip_ansi(line.text));
    let text = plain.as_ref().map_or(line.text, String::as_bytes);
    let mut start = 0;
    for at in memchr::memchr_iter(b'\\', text) {
        // In `C:\new` it is no line end.
        let Some(rest) = text[at..].strip_prefix(br"\n") else { continue };
        let opens_line = [&b"ptxas"[..], b"nvlink ", b"nvcc ", b"info ", b"error ", b"warning "];
        if !rest.first().is_some_and(u8::is_ascii_alphanumeric)
            || opens_line.iter().any(|word| rest.starts_with(word))
        {
            let part = &text[start..at];
            each(Line { text: part.strip_suffix(br"\r").unwrap_or(part), is_ended: true, ..line });
            start = at + 2;
        }
    }
    each(Line { text: &text[start..], ..line });
}

/// Spack numbers the lines that it quotes and breaks them at the window's edge, mid-word:
///
/// ```text
///      417    nvlink error   : Entry function 'f' uses too much data for compiler
///             -generated constants
/// ```
#[derive(Default)]
struct Unwrapper {
    held: Vec<u8>,
    number: u64,
    /// The columns at which the held line's own number ends and its text starts.
    columns: (usize, usize),
}

impl Unwrapper {
    #[inline]
    fn line(&mut self, line: Line, each: &mut impl FnMut(Line)) {
        if !self.held.is_empty() {
            let indent = spaces(line.text);
            if indent > self.columns.0 && self.held.len() < MAX_LINE_BYTES {
                self.held.extend(&line.text[indent.min(self.columns.1)..]);
                return;
            }
            self.flush(each);
        }
        match numbered(line.text) {
            Some(columns) => {
                (self.number, self.columns) = (line.number, columns);
                self.held.extend(line.text);
            }
            None => each(line),
        }
    }

    fn flush(&mut self, each: &mut impl FnMut(Line)) {
        if !self.held.is_empty() {
            each(Line { number: self.number, text: &self.held, is_ended: true });
            self.held.clear();
        }
    }
}

fn spaces(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b' ').count()
}

fn numbered(line: &[u8]) -> Option<(usize, usize)> {
    let rest = line.strip_prefix(b"     ").or_else(|| line.strip_prefix(b"  >> "))?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let gap = spaces(&rest[digits..]);
    (digits > 0 && gap >= 2).then_some((5 + digits, 5 + digits + gap))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for_each(text.as_bytes(), |line| {
            lines.push(format!("{}:{}", line.number, String::from_utf8_lossy(line.text)))
        });
        lines
    }

    #[test]
    fn every_line_end_counts_once_and_colours_go() {
        assert_eq!(lines("a\r\n\x1b[1mb\x1b[0m\rc\n\nd\0e\n"), ["1:a", "2:b", "3:c", "5:d", "5:e"]);
    }

    #[test]
    fn escaped_line_ends_split_a_string_and_not_a_path() {
        assert_eq!(lines(r"a\r\nptxas b\n c [C:\new]"), ["1:a", "1:ptxas b", r"1: c [C:\new]"]);
    }

    #[test]
    fn lines_that_spack_wrapped_are_joined() {
        assert_eq!(
            lines("     41    uses too m\n           uch\nnext\n"),
            ["1:     41    uses too much", "3:next"]
        );
    }
}
