//! JSON, with a line for each element of a top-level list, so that it greps and diffs well.

use std::io::{self, Write};

use cubinspect_analysis::bounds::KernelBounds;
use cubinspect_analysis::diff::Comparison;
use cubinspect_analysis::profile::ProfileRecord;
use cubinspect_lint::{Finding, Improvement, Report, Summary};
use cubinspect_model::{Caveats, Module, Unanswered, Unreadable};
use cubinspect_store::report::SCHEMA_VERSION;
use cubinspect_store::{KernelRecord, ModuleRecord};
use rayon::prelude::*;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::Listing;

/// What `cubinspect report` and `cubinspect check` print with `--format json`.
#[derive(JsonSchema)]
#[schemars(rename = "Report")]
#[expect(dead_code, reason = "it describes the document, which `report` streams")]
struct Document<'a> {
    schema_version: u32,
    /// False if anything is `unreadable` or `unanswered`. The exit code is then 2.
    complete: bool,
    /// What `--label` gave.
    labels: std::collections::BTreeMap<String, String>,
    summary: Summary,
    /// The globs of the files that were passed over.
    excluded: Vec<String>,
    modules: Vec<ModuleRecord>,
    kernels: Vec<KernelRecord<'a>>,
    /// Null without a profile.
    profile: Option<ProfileRecord<'a>>,
    /// The most important first.
    findings: Vec<Finding>,
    /// With `--update-baseline`, the findings that the baseline did not accept before.
    newly_accepted: Vec<Finding>,
    /// What got better since the baseline.
    improvements: Vec<Improvement>,
    /// All that changed since the baseline, as `cubinspect diff` gives it.
    comparison: Option<Comparison>,
    unreadable: Vec<Unreadable>,
    unanswered: Vec<Unanswered>,
    /// What is worth knowing about the input and is no failure.
    notes: Vec<String>,
}

pub fn schema() -> Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<Document>()
}

/// The document of `report` and `check`. Its long lists are written on all cores.
pub fn report(out: &mut dyn Write, report: &Report, listing: Listing) -> io::Result<()> {
    let (survey, caveats) = (&report.survey, &report.caveats);
    let prepare_names = || rayon::join(|| survey.prepare_displays(), || survey.prepare_names());
    let (_, summary) = rayon::join(prepare_names, || report.summary());
    let complete = caveats.is_complete();
    write!(out, "{{\n  \"schema_version\": {SCHEMA_VERSION},\n  \"complete\": {complete}")?;
    member(out, "labels", &report.labels)?;
    member(out, "summary", &summary)?;
    let excluded = survey.facts().excluded.iter().chain(&survey.facts().excluded_by_reports);
    member(out, "excluded", &std::collections::BTreeSet::from_iter(excluded))?;
    let left_out: foldhash::HashSet<_> = (survey.named().into_iter())
        .filter(|&id| !survey.is_selected(id))
        .map(|id| survey.facts()[id].module)
        .collect();
    let filtered = survey.filtered_modules();
    let module = |text: &mut Vec<u8>, module: &Module| {
        Ok(ModuleRecord::new(
            module,
            |name| survey.filter().names(name),
            left_out.contains(&module.id),
            filtered.get(&module.id).cloned(),
        )
        .write_json(text)?)
    };
    list(out, "modules", &survey.facts().modules, module)?;
    list(out, "kernels", &listing.sorted(report), |text, &row| {
        Ok(report.record(row).write_json(text)?)
    })?;
    member(out, "profile", &survey.workload().map(|all| all.record(|id| survey.is_selected(id))))?;
    list(out, "findings", &report.findings, compact)?;
    list(out, "newly_accepted", &report.newly_accepted, compact)?;
    list(out, "improvements", &report.improvements(), compact)?;
    member(out, "comparison", &report.comparison)?;
    list(out, "unreadable", &caveats.unreadable, compact)?;
    list(out, "unanswered", &caveats.unanswered, compact)?;
    list(out, "notes", &caveats.notes, compact)?;
    writeln!(out, "\n}}")
}

fn member(out: &mut dyn Write, key: &str, value: &impl Serialize) -> io::Result<()> {
    write!(out, ",\n  \"{key}\": ")?;
    nested(out, value, 1)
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
    /// A little over a library's usual kernel. Growing to that costs more than the writing.
    const ITEM_BYTES: usize = 2 << 10;
    let render = |(items, text): (&[T], &mut Vec<u8>)| {
        text.clear();
        text.reserve(items.len() * ITEM_BYTES);
        items.iter().try_for_each(|item| {
            text.extend(b",\n    ");
            write(text, item)
        })
    };
    write!(out, ",\n  \"{key}\": [")?;
    let mut comma = 1;
    let mut texts = vec![Vec::new(); 16 * rayon::current_num_threads()];
    for batch in items.chunks(ITEMS_PER_TASK * texts.len()) {
        let texts = &mut texts[..batch.len().div_ceil(ITEMS_PER_TASK)];
        batch.par_chunks(ITEMS_PER_TASK).zip(&mut *texts).with_max_len(1).try_for_each(render)?;
        texts.iter().try_for_each(|text| out.write_all(&text[std::mem::take(&mut comma)..]))?;
    }
    write!(out, "{}]", if items.is_empty() { "" } else { "\n  " })
}

/// The document of any other command: `body`, with what it could not read or answer.
pub fn answer(out: &mut dyn Write, body: &impl Serialize, caveats: &Caveats) -> io::Result<()> {
    #[derive(Serialize)]
    struct Answer<'a, T> {
        schema_version: u32,
        complete: bool,
        #[serde(flatten)]
        body: &'a T,
        unreadable: &'a [Unreadable],
        unanswered: &'a [Unanswered],
        notes: &'a [String],
    }
    let Caveats { unreadable, unanswered, notes } = caveats;
    let complete = caveats.is_complete();
    write(
        out,
        &Answer { schema_version: SCHEMA_VERSION, complete, body, unreadable, unanswered, notes },
    )
}

/// The document of `bounds` for kernels.
pub fn bounds(out: &mut dyn Write, kernels: &[KernelBounds], caveats: &Caveats) -> io::Result<()> {
    #[derive(Serialize)]
    struct Body<'a, B> {
        kernels: &'a [KernelBounds],
        bounds: B,
    }
    let bounds = Streamed(|| kernels.iter().flat_map(|kernel| &kernel.bounds));
    answer(out, &Body { kernels, bounds }, caveats)
}

/// An object with a single key.
pub fn keyed(key: &'static str, value: impl Serialize) -> impl Serialize {
    std::collections::BTreeMap::from([(key, value)])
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
