//! What one build's machine code does: its loops, spills and costly instructions.

use std::cmp::Reverse;
use std::hash::Hash;

use cubinspect_analysis::Row;
use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{
    Arch, Code, CodeLocation, CodeSpill, Cost, CostKind, Location, Loop, LoopKind, LoopWork,
};
use indexmap::IndexMap;

use super::location::place;
use super::main_loop::operations;
use super::work::share;
use crate::Page;
use crate::page::{Cell, Column, Tone};
use crate::views::{metric_value, more};

/// Inlining chains are long, so only the first rows of a table get theirs.
const CHAINS_SHOWN: usize = 2;
const FRAMES_SHOWN: usize = 5;

/// Gives the text of a source line, if the file that an artifact names is at hand.
pub(super) type Sources<'a> = &'a dyn Fn(&str, &Location) -> Option<String>;

pub(super) struct CodeView<'a> {
    pub(super) row: Row<'a>,
    pub(super) code: &'a Code,
    /// Of each table.
    pub(super) rows: usize,
    /// A summary does not count what it leaves out.
    pub(super) is_summary: bool,
    pub(super) sources: Sources<'a>,
}

impl CodeView<'_> {
    pub(super) fn write(&self, page: &mut Page) {
        page.heading(format!("Machine code on {}", Arch::label(self.row.kernel.arch)));
        page.paragraph(format!("{} {}", self.main_loop(), self.pressure()));
        self.loops(page);
        self.caps(page);
        self.spills(page);
        self.costs(page);
    }

    pub(super) fn more(&self, page: &mut Page, total: usize, noun: &str) {
        if !self.is_summary {
            more(page, total, self.rows, noun);
        }
    }

    fn loop_work(&self, each: &Loop) -> Option<&LoopWork> {
        self.row.code().work.as_ref()?.loops.iter().find(|work| work.header == each.header)
    }

    fn cost_share(&self, costs: &[&Cost]) -> Option<f64> {
        let work = self.row.code().work.as_ref()?;
        Some(costs.iter().map(|cost| work.share_of(cost)).sum())
    }

    fn main_loop(&self) -> String {
        match self.code.main_loop() {
            Some(main) => {
                let at = place(main.location.as_ref(), main.header);
                format!("The main loop, at {at}, has {}.", operations(main))
            }
            None if self.code.loops.is_empty() => "It has no loop.".to_owned(),
            None => "It has no main loop: its loops wait, retry or lie in slow paths.".to_owned(),
        }
    }

    fn pressure(&self) -> String {
        let code = self.code;
        let peak = place(code.peak_location.as_ref(), code.peak_offset);
        let through = code
            .main_loop()
            .map(|main| format!("; {} live through the main loop", main.live_through));
        let through = through.unwrap_or_default();
        format!("At most {} registers are live, at {peak}{through}.", code.peak_live_registers)
    }

    /// By their share of the work. Where that is unknown, those that spill, retry or are longest come
    /// first. Spin-waits share a row.
    fn loops(&self, page: &mut Page) {
        let spills = |each: &Loop| each.spill_store_bytes.zip(each.spill_load_bytes) > Some((0, 0));
        let (waits, mut shown): (Vec<_>, Vec<_>) = self
            .code
            .loops
            .iter()
            .partition(|each| each.kind == LoopKind::SpinWait && !spills(each));
        shown.sort_by_key(|each| {
            let is_main = Some(each.header) == self.code.main_loop;
            let retries = each.kind == LoopKind::CompareAndSwap;
            let per_mille = self.loop_work(each).map(|work| (work.share * 1000.0) as u32);
            Reverse((per_mille, is_main, spills(each), retries, each.instructions))
        });
        shown.truncate(self.rows);
        let columns = [
            Column::name("loop"),
            Column::number("work"),
            Column::number("≈ iterations").dispensable(2),
            Column::number("depth"),
            Column::number("instructions"),
            Column::number("live through").dispensable(3),
            Column::number("spill stores/loads"),
            Column::name("source").dispensable(1),
        ];
        let rows = shown.iter().map(|each| {
            let note = match each.kind {
                LoopKind::CompareAndSwap => " (compare-and-swap)",
                LoopKind::SpinWait => " (spin-wait)",
                LoopKind::Plain if each.slow_path => " (slow path)",
                LoopKind::Plain => "",
            };
            [
                (place(each.location.as_ref(), each.header) + note).into(),
                self.loop_work(each).map(|work| share(work.share)).unwrap_or_default().into(),
                self.loop_work(each)
                    .map(|work| grouped(work.trip_count.round() as u64))
                    .unwrap_or_default()
                    .into(),
                metric_value(Some(each.depth)),
                metric_value(Some(each.instructions)),
                metric_value(Some(each.live_through)),
                spill_pair(each.spill_store_bytes, each.spill_load_bytes),
                self.source(each.location.as_ref()),
            ]
        });
        let folded = (!waits.is_empty()).then(|| {
            let mut row: [Cell; 8] = Default::default();
            row[0] = Tone::Faint.on(counted(waits.len(), "spin-wait"));
            row[4] = metric_value(Some(waits.iter().map(|each| each.instructions).sum::<u32>()));
            row
        });
        page.table(columns, rows.chain(folded));
        self.more(page, self.code.loops.len() - waits.len(), "loop");
    }

    fn caps(&self, page: &mut Page) {
        let columns = [
            Column::name("setmaxnreg"),
            Column::number("registers"),
            Column::number("spill stores/loads"),
        ];
        let rows = self.code.register_caps.iter().take(self.rows).map(|cap| {
            [
                place(cap.location.as_ref(), cap.offset).into(),
                format!("{} to {}", if cap.increases { "up" } else { "down" }, cap.registers)
                    .into(),
                spill_pair(cap.spill_store_bytes, cap.spill_load_bytes),
            ]
        });
        page.table(columns, rows);
        self.more(page, self.code.register_caps.len(), "setmaxnreg");
    }

    fn spills(&self, page: &mut Page) {
        let lines = by_own_line(self.code.spills.iter().flatten(), |spill: &CodeSpill| {
            (spill.location.as_ref(), (spill.loop_depth, spill.register_cap))
        });
        let bytes = |spills: &[&CodeSpill]| {
            let stores: u64 = spills.iter().map(|spill| spill.store_bytes).sum();
            (stores, spills.iter().map(|spill| spill.load_bytes).sum::<u64>())
        };
        let mut lines: Vec<_> = lines.iter().map(|spills| (spills[0], bytes(spills))).collect();
        lines.sort_by_key(|(first, (stores, loads))| Reverse((first.loop_depth, stores + loads)));
        let shown = &lines[..lines.len().min(self.rows)];
        let columns = [
            Column::name("spills"),
            Column::number("loop depth"),
            Column::number("stores"),
            Column::number("loads"),
            Column::name("source").dispensable(1),
        ];
        let rows = shown.iter().map(|&(first, (stores, loads))| {
            [
                place(first.location.as_ref(), first.offset).into(),
                depth(first.loop_depth),
                metric_value(Some(stores)),
                metric_value(Some(loads)),
                self.source(first.location.as_ref()),
            ]
        });
        page.table(columns, rows);
        chains(page, shown.iter().map(|(first, _)| first.location.as_ref()));
        self.more(page, lines.len(), "line");
    }

    fn costs(&self, page: &mut Page) {
        let mut lines = by_own_line(&self.code.costs, |cost: &Cost| {
            (
                cost.location.as_ref(),
                (cost.kind, cost.loop_depth, cost.slow_path, cost.detail.clone()),
            )
        });
        lines.sort_by_cached_key(|costs| {
            Reverse(self.cost_share(costs).map(|part| (part * 1000.0) as u32))
        });
        let shown = &lines[..lines.len().min(self.rows)];
        let columns = [
            Column::name("costs"),
            Column::number("work"),
            Column::number("loop depth"),
            Column::name("what"),
            Column::name("source").dispensable(1),
        ];
        let rows = shown.iter().map(|costs| {
            let (first, count) = (costs[0], costs.iter().map(|cost| cost.count as usize).sum());
            let tone = if first.slow_path { Tone::Faint } else { Tone::Plain };
            [
                place(first.location.as_ref(), first.offset).into(),
                self.cost_share(costs).map(share).unwrap_or_default().into(),
                depth(first.loop_depth),
                tone.on(describe(first, count)),
                self.source(first.location.as_ref()),
            ]
        });
        page.table(columns, rows);
        chains(page, shown.iter().map(|costs| costs[0].location.as_ref()));
        self.more(page, lines.len(), "line");
    }

    pub(super) fn source(&self, location: Option<&CodeLocation>) -> Cell {
        let text =
            location.and_then(|at| (self.sources)(&self.row.kernel.artifact, &at.own_line()));
        text.unwrap_or_default().into()
    }
}

/// Groups the items whose chains start at one line of the user's, and whose other keys agree.
/// Those with no line stay apart.
fn by_own_line<'a, T, K: Hash + Eq>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&T) -> (Option<&CodeLocation>, K),
) -> Vec<Vec<&'a T>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (at, item) in items.into_iter().enumerate() {
        let (location, rest) = key(item);
        let line = location.map(CodeLocation::own_line).ok_or(at);
        groups.entry((line, rest)).or_default().push(item);
    }
    groups.into_values().collect()
}

/// Where the user's lines lead, for those that call inlined library code.
fn chains<'a>(page: &mut Page, locations: impl Iterator<Item = Option<&'a CodeLocation>>) {
    let all = locations.flatten().map(CodeLocation::own_frames).filter(|frames| frames.len() > 1);
    page.list(all.take(CHAINS_SHOWN).map(|frames| {
        let mut inner: Vec<_> = frames[1..].iter().map(Location::short).collect();
        if inner.len() > FRAMES_SHOWN {
            inner.splice(FRAMES_SHOWN / 2..inner.len() - FRAMES_SHOWN / 2, ["…".to_owned()]);
        }
        (Tone::Faint.on(format!("{} inlines", frames[0].short())), inner.join(" → "))
    }));
}

fn describe(cost: &Cost, count: usize) -> String {
    let mut text = match (cost.kind, &cost.detail) {
        (CostKind::Fp64, _) => counted(count, "FP64 instruction"),
        (CostKind::Division, Some(operands)) => {
            format!("{} ({operands})", counted(count, "division"))
        }
        (CostKind::Division, None) => counted(count, "division"),
        (CostKind::LocalArray, _) => format!("{} of a local array", counted(count, "indexed use")),
        (CostKind::Call, Some(callee)) => format!("{} to {callee}", counted(count, "call")),
        (CostKind::Call, None) => counted(count, "call"),
    };
    if cost.slow_path {
        text += match cost.kind {
            CostKind::Division => ", each with a slow path",
            _ => ", in a library's slow path",
        };
    }
    text
}

pub(super) fn depth(depth: u32) -> Cell {
    if depth == 0 { Tone::Faint.on("no loop") } else { metric_value(Some(depth)) }
}

fn spill_pair(stores: Option<u64>, loads: Option<u64>) -> Cell {
    match stores.zip(loads) {
        None => metric_value(None::<u64>),
        Some((0, 0)) => "0".into(),
        Some((stores, loads)) => Tone::Warning.on(format!("{stores}/{loads}")),
    }
}
