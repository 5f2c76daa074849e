//! JSON, with a line for each element of a top-level list, so that it greps and diffs well.

use std::io::{self, Write};

use cubinspect_model::{Report, SCHEMA_VERSION, Unanswered, Unreadable};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::{Listing, json_kernel};

/// The document of `report` and `check`. Its long lists are written on all cores.
pub fn report(out: &mut dyn Write, report: &Report, listing: Listing) -> io::Result<()> {
    let Report {
        schema_version,
        complete,
        labels,
        summary,
        modules,
        kernels: _,
        findings,
        improvements,
        unreadable,
        unanswered,
        notes,
    } = report;
    write!(out, "{{\n  \"schema_version\": {schema_version},\n  \"complete\": {complete}")?;
    write!(out, ",\n  \"labels\": ")?;
    nested(&mut *out, labels, 1)?;
    write!(out, ",\n  \"summary\": ")?;
    nested(&mut *out, summary, 1)?;
    list(out, "modules", modules, compact)?;
    list(out, "kernels", &listing.sorted(report), |text, kernel| json_kernel::write(text, kernel))?;
    list(out, "findings", findings, compact)?;
    list(out, "improvements", improvements, compact)?;
    list(out, "unreadable", unreadable, compact)?;
    list(out, "unanswered", unanswered, compact)?;
    list(out, "notes", notes, compact)?;
    writeln!(out, "\n}}")
}

pub(crate) fn compact<T: Serialize + ?Sized>(text: &mut Vec<u8>, value: &T) -> io::Result<()> {
    Ok(serde_json::to_writer(text, value)?)
}

fn list<T: Sync>(
    out: &mut dyn Write,
    key: &str,
    items: &[T],
    write: impl Fn(&mut Vec<u8>, &T) -> io::Result<()> + Sync,
) -> io::Result<()> {
    const ITEMS_PER_TASK: usize = 64;
    let render = |(items, text): (&[T], &mut Vec<u8>)| {
        text.clear();
        items.iter().try_for_each(|item| {
            text.extend(b",\n    ");
            write(text, item)
        })
    };
    write!(out, ",\n  \"{key}\": [")?;
    let mut comma = 1;
    let mut texts = vec![Vec::new(); 32 * rayon::current_num_threads()];
    for batch in items.chunks(ITEMS_PER_TASK * texts.len()) {
        let texts = &mut texts[..batch.len().div_ceil(ITEMS_PER_TASK)];
        batch.par_chunks(ITEMS_PER_TASK).zip(&mut *texts).with_max_len(1).try_for_each(render)?;
        texts.iter().try_for_each(|text| out.write_all(&text[std::mem::take(&mut comma)..]))?;
    }
    write!(out, "{}]", if items.is_empty() { "" } else { "\n  " })
}

/// The document of any other command: `body`, with the state of the reports that it rests on.
pub fn answer(out: &mut dyn Write, body: &impl Serialize, reports: &[&Report]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, T> {
        schema_version: u32,
        complete: bool,
        #[serde(flatten)]
        body: &'a T,
        unreadable: Vec<&'a Unreadable>,
        unanswered: Vec<&'a Unanswered>,
    }
    let document = Document {
        schema_version: SCHEMA_VERSION,
        complete: reports.iter().all(|report| report.complete),
        body,
        unreadable: reports.iter().flat_map(|report| &report.unreadable).collect(),
        unanswered: reports.iter().flat_map(|report| &report.unanswered).collect(),
    };
    write(out, &document)
}

pub(crate) fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    nested(&mut *out, value, 0)?;
    writeln!(out)
}

/// A list whose items are made as they are written, so that they are never all in memory.
pub(crate) struct Streamed<F>(pub(crate) F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Fully indented, for documents that people read.
pub fn pretty(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

fn nested(out: impl Write, value: &impl Serialize, depth: usize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Layout { depth, is_empty: true }))?)
}

/// Lists and objects this deep or less have a line for each member.
const BROKEN_LEVELS: usize = 2;

struct Layout {
    depth: usize,
    is_empty: bool,
}

impl Layout {
    #[inline]
    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        (self.depth, self.is_empty) = (self.depth + 1, true);
        out.write_all(bracket)
    }

    #[inline]
    fn member<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.is_empty = false;
        if !is_first {
            out.write_all(b",")?;
        }
        if self.depth <= BROKEN_LEVELS {
            out.write_all(&b"\n    "[..1 + 2 * self.depth])?;
        }
        Ok(())
    }

    #[inline]
    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) && self.depth < BROKEN_LEVELS {
            out.write_all(&b"\n  "[..1 + 2 * self.depth])?;
        }
        out.write_all(bracket)
    }
}

impl Formatter for Layout {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        if self.depth <= BROKEN_LEVELS { out.write_all(b": ") } else { out.write_all(b":") }
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }
}
