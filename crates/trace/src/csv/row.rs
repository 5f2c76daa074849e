//! The fields of one line. Each line is split alone, so that a lost quote costs no other.

use csv_core::{Reader, ReaderBuilder};

use crate::Problem;

pub(super) struct Row {
    reader: Box<Reader>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    fields: usize,
    /// True if the line ends within quotes.
    pub(super) is_open: bool,
    /// True if the line ends with a closing quote.
    pub(super) ends_quoted: bool,
}

impl Row {
    pub(super) fn new(delimiter: u8) -> Row {
        let reader = Box::new(ReaderBuilder::new().delimiter(delimiter).build());
        let (bytes, ends) = Default::default();
        Row { reader, bytes, ends, fields: 0, is_open: false, ends_quoted: false }
    }

    pub(super) fn split(&mut self, line: &[u8]) {
        if self.bytes.len() <= line.len() {
            self.bytes.resize(line.len() + 1, 0);
            self.ends.resize(line.len() + 2, 0);
        }
        self.reader.reset();
        let (_, _, written, fields) =
            self.reader.read_record(line, &mut self.bytes, &mut self.ends);
        let (bytes, ends) = (&mut self.bytes[written..], &mut self.ends[fields..]);
        self.fields = fields + self.reader.read_record(&[], bytes, ends).3;
        self.is_open = memchr::memchr_iter(b'"', line).count() % 2 == 1;
        self.ends_quoted = !self.is_open && line.ends_with(b"\"");
    }

    pub(super) fn len(&self) -> usize {
        self.fields
    }

    /// Empty if there is no such field, or if it is not UTF-8.
    pub(super) fn get(&self, at: usize) -> &str {
        let Some(&end) = self.ends[..self.fields].get(at) else { return "" };
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        str::from_utf8(&self.bytes[start..end]).unwrap_or_default().trim()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.fields).map(|at| self.get(at))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.fields == 0 || self.bytes[..self.ends[self.fields - 1]].trim_ascii().is_empty()
    }

    /// True if its first field is text that starts with a space.
    pub(super) fn is_indented(&self) -> bool {
        !self.get(0).is_empty() && self.bytes[0] == b' '
    }

    /// Why it does not fit a table whose rows have `expected` fields.
    pub(super) fn misfit(&self, expected: usize) -> Problem {
        match self.is_open {
            true => Problem::OpenQuote,
            false => Problem::Fields { found: self.fields, expected },
        }
    }

    pub(super) fn position(&self, title: &str) -> Option<usize> {
        self.iter().position(|field| field.eq_ignore_ascii_case(title))
    }
}
