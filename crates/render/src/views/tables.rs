//! The long tables of the HTML page, with the cells that the commands print.

use std::hash::Hash;

use cubinspect_analysis::Row;
use cubinspect_analysis::diff::{
    Aspect, Basis, Change, Comparison, FileChanges, Metrics, Status, short_names,
};
use cubinspect_lint::{Finding, Report, Severity};
use cubinspect_model::metric::{self, Metric};
use cubinspect_model::units::{grouped, percent};
use cubinspect_model::{Arch, Artifact, KernelId, labelled};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::kernels::{code, occupancy, spills};
use super::{code_changes, comparison, reading, workload};
use crate::page::{Cell, Column, Tone};

/// A column this dispensable is only shown once its row is opened.
const IN_DIALOG: u8 = 9;

/// A column with all its cells.
pub(crate) struct Field {
    /// Its name in the page's address, and in `--sort`.
    pub(crate) key: &'static str,
    pub(crate) column: Column,
    /// Each with the bits of the number that it sorts by. Without any, the column sorts by its text.
    pub(crate) distinct: IndexSet<(Cell, Option<u64>), RandomState>,
    /// For each row, an index into `distinct`.
    pub(crate) cells: Vec<usize>,
}

struct Sheet<'a, R> {
    rows: &'a [R],
    fields: Vec<Field>,
}

impl<'a, R: Copy> Sheet<'a, R> {
    fn of(rows: &'a [R]) -> Sheet<'a, R> {
        Sheet { rows, fields: Vec::new() }
    }

    fn ranked(
        &mut self,
        key: &'static str,
        column: Column,
        cell: impl Fn(R) -> (Cell, Option<f64>),
    ) {
        self.keyed(key, column, |_| None::<()>, cell);
    }

    /// Rows with the same `value` have the same cell, which is then written once.
    fn keyed<V: Hash + Eq>(
        &mut self,
        key: &'static str,
        column: Column,
        value: impl Fn(R) -> Option<V>,
        cell: impl Fn(R) -> (Cell, Option<f64>),
    ) {
        let (mut distinct, mut known) = (IndexSet::default(), HashMap::default());
        let mut index = |row| {
            let (cell, rank) = cell(row);
            distinct.insert_full((cell, rank.map(f64::to_bits))).0
        };
        let cells = self.rows.iter().map(|&row| match value(row) {
            Some(value) => *known.entry(value).or_insert_with(|| index(row)),
            None => index(row),
        });
        let cells = cells.collect();
        self.fields.push(Field { key, column, distinct, cells });
    }

    fn shared<'b>(&mut self, key: &'static str, column: Column, text: impl Fn(R) -> &'b str) {
        let address = |row| Some(std::ptr::from_ref(text(row)));
        self.keyed(key, column, address, |row| (text(row).into(), None));
    }

    fn text<C: Into<Cell>>(&mut self, key: &'static str, column: Column, cell: impl Fn(R) -> C) {
        self.ranked(key, column, |row| (cell(row).into(), None));
    }

    fn arch(&mut self, arch: impl Fn(R) -> Option<Arch>) {
        let mut all: Vec<_> = self.rows.iter().map(|&row| arch(row)).collect();
        all.sort_unstable();
        all.dedup();
        self.keyed(
            "arch",
            Column::text("arch"),
            |row| Some(arch(row)),
            |row| {
                (
                    Arch::label(arch(row)).into(),
                    all.binary_search(&arch(row)).ok().map(|at| at as f64),
                )
            },
        );
    }

    /// The end that tells a file from the others, if there are any, and its whole path.
    fn files<'b>(&mut self, artifact: impl Fn(R) -> &'b Artifact) {
        let short = short_names(self.rows.iter().map(|&row| artifact(row)));
        let path = |row| &**artifact(row);
        if short.len() > 1 {
            self.shared("file", Column::text("file").dispensable(4), |row| short[path(row)]);
        }
        self.shared("artifact", Column::text("found in").dispensable(IN_DIALOG), path);
    }
}

impl Sheet<'_, Row<'_>> {
    fn metric(&mut self, metric: &'static Metric, title: &str, dispensable: u8) {
        let column = Column::number(title).dispensable(dispensable);
        let exact = |row: Row| row.read(metric).exact().map(f64::to_bits);
        self.keyed(metric.name, column, exact, |row| (reading(row, metric), rank(row, metric)));
    }
}

/// JSON has no infinity.
fn rank(row: Row, metric: &Metric) -> Option<f64> {
    row.read(metric).best_case().map(|value| value.min(1e18))
}

fn level(severity: Severity) -> Cell {
    let tone = if severity == Severity::Error { Tone::Error } else { Tone::Warning };
    tone.on(severity.as_str())
}

/// The worst that is said of each kernel.
pub(crate) fn marks(report: &Report, comparison: Option<&Comparison>) -> HashMap<KernelId, Cell> {
    let mut marks = HashMap::default();
    let changes = comparison.iter().flat_map(|comparison| &comparison.changes);
    for change in changes.filter(|change| change.status == Status::Worse && change.new.is_some()) {
        marks.extend(change.kernel.map(|id| (id, Tone::Error.on("worse"))));
    }
    for finding in &report.findings {
        if let Some(id) = finding.row {
            marks.entry(id).or_insert_with(|| level(finding.severity));
        }
    }
    marks
}

pub(crate) fn kernels(
    report: &Report,
    rows: &[Row],
    marks: &HashMap<KernelId, Cell>,
) -> Vec<Field> {
    let mut sheet = Sheet::of(rows);
    sheet.shared("name", Column::name("kernel"), |row| row.kernel.display_name());
    sheet.arch(|row| row.kernel.arch);
    if let Some(recorded) = report.survey.workload() {
        for (at, key) in ["time", "duration", "launches"].into_iter().enumerate() {
            sheet.ranked(key, workload::time_columns()[at].clone(), |row| {
                let totals = row.totals();
                let weight =
                    totals.duration_ns.filter(|_| key != "launches").unwrap_or(totals.launches);
                match row.launches {
                    Some([]) => (Tone::Faint.on("-"), Some(0.0)),
                    Some(_) => (workload::time(recorded, totals)[at].clone(), Some(weight as f64)),
                    None => (workload::known(None), None),
                }
            });
        }
    }
    sheet.metric(&metric::REGISTERS, "registers", 0);
    sheet.metric(&metric::STATIC_SHARED, "shared", 3);
    sheet.metric(&metric::CONSTANT, "constant", 7);
    sheet.metric(&metric::STACK, "stack", 3);
    sheet.ranked("spills", Column::number("spills"), |row| {
        (spills(row), rank(row, &metric::SPILLS))
    });
    sheet.metric(&metric::LOOP_SPILLS, "in loops", 4);
    sheet.metric(&metric::INSTRUCTIONS, "instructions", 6);
    sheet.metric(&metric::CODE, "code", 7);
    sheet.ranked("block", Column::number("block").dispensable(4), |row| {
        let [block, ..] = occupancy(row);
        (block.tone.on(block.text.trim()), row.occupancy().ok().map(|fit| fit.block_size.into()))
    });
    sheet.ranked("occupancy", Column::number("occupancy").dispensable(1), |row| {
        let [_, share, _] = occupancy(row);
        (share, rank(row, &metric::OCCUPANCY))
    });
    sheet.text("limiter", Column::text("limited by").dispensable(2), |row| {
        occupancy(row)[2].clone()
    });
    sheet.metric(&metric::BLOCKS_PER_SM, "blocks per SM", IN_DIALOG);
    // Of a large build, only the kernels shown in detail have these, and their dialogs say so.
    if 2 * rows.iter().filter(|row| row.code().peak_live_registers.is_some()).count() > rows.len() {
        sheet.text("bottleneck", Column::text("bottleneck").dispensable(2), |row| {
            workload::known(
                row.code().work.as_ref().map(|work| work.summary.bottleneck.to_string()),
            )
        });
        sheet.metric(&metric::LIVE_REGISTERS, "live", 4);
        sheet.ranked("loops", Column::number("loops").dispensable(5), |row| {
            (code(row)[1].clone(), row.code().loop_count.map(f64::from))
        });
        sheet.text("costs", Column::text("costs in loops").dispensable(5), |row| {
            code(row)[3].clone()
        });
    }
    sheet.files(|row| &row.kernel.artifact);
    let hidden = |title| Column::text(title).dispensable(IN_DIALOG);
    sheet.shared("id", hidden("id"), |row| report.survey.stable_id(row.id));
    sheet.text("mark", hidden("status"), |row| marks.get(&row.id).cloned().unwrap_or_default());
    sheet.fields
}

pub(crate) fn findings(findings: &[&Finding]) -> Vec<Field> {
    let mut sheet = Sheet::of(findings);
    sheet.text("mark", Column::text("level").dispensable(IN_DIALOG), |each| level(each.severity));
    sheet.text("name", Column::name("kernel"), Finding::subject);
    sheet.arch(|each| each.arch);
    sheet.text("rule", Column::text("rule").dispensable(1), |each| each.rule.name);
    sheet.text("says", Column::text("finding"), |each| {
        let mut text = each.message.clone();
        text.extend(each.location.as_ref().map(|location| format!(", at {location}")));
        text + &workload::weight(each).unwrap_or_default()
    });
    sheet.text("help", Column::text("help").dispensable(IN_DIALOG), |each| each.help.as_str());
    sheet.files(|each| &each.artifact);
    sheet.fields
}

/// The many kernels that came or went with a file or a target stand after all others.
pub(crate) fn ordered(comparison: &Comparison) -> Vec<&Change> {
    let mut changes: Vec<_> = comparison.changes.iter().collect();
    changes.sort_by_key(|change| !comparison::is_listed(change));
    changes
}

pub(crate) fn changes(changes: &[&Change], files: &FileChanges) -> Vec<Field> {
    type Getter = fn(&Metrics) -> Option<f64>;
    const COLUMNS: [(&str, &str, u8, Getter); 7] = [
        ("registers", "registers", 1, |side| Some(side.registers? as f64)),
        ("shared", "shared", 4, |side| Some(side.shared_bytes? as f64)),
        ("stack", "stack", 3, |side| Some(side.stack_bytes? as f64)),
        ("spills", "spills", 1, |side| Some(side.spill_bytes? as f64)),
        ("occupancy", "occupancy", 1, |side| side.occupancy),
        ("blocks", "blocks per SM", IN_DIALOG, |side| Some(side.blocks_per_sm? as f64)),
        ("instructions", "instructions", IN_DIALOG, |side| Some(side.instructions? as f64)),
    ];
    let mut sheet = Sheet::of(changes);
    let hidden = |title| Column::text(title).dispensable(IN_DIALOG);
    sheet.text("mark", hidden("status"), |change| {
        let tone = match change.status {
            Status::Worse => Tone::Error,
            Status::Improved => Tone::Good,
            _ => Tone::Faint,
        };
        tone.on(change.status.as_str())
    });
    sheet.text("name", Column::name("kernel"), |change| {
        labelled(change.name.display(), change.variant.as_deref())
    });
    sheet.arch(|change| change.arch);
    sheet.ranked("work", Column::number("work"), |change| {
        let ratio = change.work_ratio;
        let tone = if change.aspect == Some(Aspect::Work) { Tone::Strong } else { Tone::Plain };
        let cell =
            ratio.map_or_else(|| Tone::Faint.on("?"), |ratio| tone.on(format!("{ratio:.2}×")));
        (cell, ratio.map(|ratio| ratio - 1.0))
    });
    for (key, title, dispensable, metric_value) in COLUMNS {
        let print = |value| if key == "occupancy" { percent(value) } else { grouped(value as u64) };
        sheet.ranked(key, Column::number(title).dispensable(dispensable), |change| {
            let [old, new] = [&change.old, &change.new].map(|side| side.as_ref().map(metric_value));
            let cell =
                comparison::moved(old.map(|old| old.map(print)), new.map(|new| new.map(print)));
            let is_residency = matches!(key, "occupancy" | "blocks");
            let cell = if is_residency { comparison::bounded(change, cell) } else { cell };
            (cell, old.flatten().zip(new.flatten()).map(|(old, new)| new - old))
        });
    }
    sheet.ranked("code", Column::number("code").dispensable(2), |change| {
        let bytes = change.code_bytes_change;
        (workload::known(bytes.map(|bytes| format!("{bytes:+}"))), bytes.map(|bytes| bytes as f64))
    });
    sheet.text("says", Column::text("why"), why);
    sheet.text("opcodes", hidden("instructions that changed"), code_changes::of_change);
    // A kernel that is gone is listed under its file's new name.
    sheet.files(|change| match change.new {
        Some(_) => &change.artifact,
        None => files.successors.get(&change.artifact).unwrap_or(&change.artifact),
    });
    sheet.text("old-artifact", hidden("was in"), |change| {
        change.old_artifact.as_deref().unwrap_or_default()
    });
    sheet.text("old-name", hidden("old symbol"), |change| {
        let renamed = change.old_name.as_ref().filter(|&old| Some(old) != change.name.0.as_ref());
        renamed.map_or("", |old| old.symbol())
    });
    sheet.text("id", hidden("id"), |change| change.id.as_str());
    sheet.fields
}

fn why(change: &Change) -> String {
    if !change.reasons.is_empty() {
        return change.reasons.join("; ");
    }
    let how = match change.basis {
        Basis::File => "with its file",
        Basis::Architecture => "with its target",
        Basis::SameName => "as one of several kernels of this name",
        Basis::Family => "in a family that is compared as a whole",
        _ => "with no match in the other build",
    };
    format!("{} {how}", change.status.as_str())
}
