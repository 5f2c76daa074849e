//! What `page.js` is given. A long table goes as one list for each column.

use std::collections::BTreeMap;

use cubinspect_analysis::Row;
use cubinspect_analysis::curves::CurveTable;
use cubinspect_analysis::diff::{Comparison, short_names};
use cubinspect_analysis::order::{Sort, sorted};
use cubinspect_analysis::size::Size;
use cubinspect_gpu::Step;
use cubinspect_lint::kernel_detail::KernelDetail;
use cubinspect_model::{KernelId, KernelName, Location, Name, metric};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;

use super::cells::{Block, Cells, Head, WebColumn};
use crate::page::Tone;
use crate::views::{self, Outcome, overview, size, tables};

/// All that the page shows.
pub struct Content<'a> {
    pub title: String,
    pub outcome: Outcome<'a>,
    /// The options that left something out.
    pub options: &'a [String],
    pub sort: Option<Sort>,
    pub size: &'a Size,
    pub curves: &'a CurveTable,
    /// For some of the kernels, what `show` says of that one build.
    pub kernel_details: &'a [(KernelId, KernelDetail<'a>)],
    /// Gives the text of a source line, if the file that an artifact names is at hand.
    pub sources: &'a dyn Fn(&str, &Location) -> Option<String>,
}

#[derive(Serialize)]
pub(super) struct Data<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    verdict: usize,
    reasons: Vec<Reason>,
    scope: Vec<Block>,
    /// The key of the column that the kernels come sorted by.
    sort: Option<&'static str>,
    kernels: Sheet,
    findings: Sheet,
    changes: Option<Sheet>,
    /// For each change, an index into the comparison's causes.
    causes: Vec<Option<usize>>,
    other_changes: Vec<Block>,
    unmatched: Vec<Block>,
    architectures: Vec<Block>,
    size: Option<Sizes>,
    /// By row of `kernels`.
    kernel_details: BTreeMap<usize, Shown>,
    #[serde(flatten)]
    occupancy: Occupancies,
    /// The end of each file's path that tells it from the others.
    files: BTreeMap<&'a str, &'a str>,
    /// Cells of the forms that `--kernel` matches: display, symbol, readable, id and family.
    names: Vec<[usize; 5]>,
    cells: Cells,
}

#[derive(Serialize)]
struct Reason {
    text: String,
    cause: Option<usize>,
    rule: Option<&'static str>,
}

#[derive(Serialize)]
struct Sheet {
    columns: Vec<WebColumn>,
    /// For each row, an index into `names`.
    name: Vec<Option<usize>>,
    /// For each finding or change, a row of `kernels`.
    kernel: Vec<Option<usize>>,
}

#[derive(Serialize)]
struct Sizes {
    headline: String,
    lists: Vec<SizeList>,
    notes: Vec<Block>,
}

#[derive(Serialize)]
struct SizeList {
    key: &'static str,
    title: &'static str,
    columns: Vec<WebColumn>,
    weights: Vec<u64>,
    /// In the list of files, their whole paths.
    artifacts: Vec<String>,
}

#[derive(Serialize)]
struct Shown {
    advice: Vec<Block>,
    metrics: Vec<Block>,
    /// Fours: an offset, the live registers, the loop depth, and the spill instructions.
    live: Vec<u32>,
}

#[derive(Default, Serialize)]
struct Occupancies {
    /// For each row of `kernels`, an index into `launches`.
    launch: Vec<Option<usize>>,
    launches: Vec<Plot>,
    /// Each is a flat list of pairs: the end of a step, and its resident warps.
    curves: Vec<Vec<u64>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Plot {
    /// Both by block size, registers and shared memory. A curve is an index into `curves`.
    values: [u64; 3],
    curves: [usize; 3],
    warps: u32,
    max_warps: u32,
}

/// What the parts of the document refer to.
#[derive(Default)]
struct Tables {
    cells: Cells,
    names: IndexSet<KernelName, RandomState>,
    rows: HashMap<KernelId, usize>,
}

impl<'a> Data<'a> {
    pub(super) fn of(content: &Content<'a>) -> Data<'a> {
        let outcome @ Outcome { report, comparison, .. } = content.outcome;
        let marks = tables::marks(report, comparison);
        let sort = content.sort.or(report.survey.workload().map(|_| Sort::Time));
        let is_failing = |id| marks.get(&id).is_some_and(|mark| mark.tone == Tone::Error);
        let rows = sorted(&report.survey, sort.unwrap_or(Sort::Attention), is_failing);
        let mut tables =
            Tables { rows: rows.iter().map(|row| row.id).zip(0..).collect(), ..Tables::default() };
        let kernels = Sheet {
            columns: tables.cells.sheet(tables::kernels(report, &rows, &marks)),
            name: rows.iter().map(|row| Some(tables.name(&row.kernel.name))).collect(),
            kernel: Vec::new(),
        };
        let (changes, causes) = comparison.map(|comparison| tables.changes(comparison)).unzip();
        let reason = |overview::Reason { text, cause, rule }| Reason { text, cause, rule };
        Data {
            head: Head::new(content.title.clone(), outcome.caveats),
            verdict: tables.cells.add(outcome.verdict()),
            reasons: outcome.reasons().into_iter().map(reason).collect(),
            scope: tables.cells.blocks(outcome.scope(content.options)),
            sort: Sort::named().find(|(_, named)| Some(*named) == sort).map(|(key, _)| key),
            kernels,
            findings: tables.findings(content),
            changes,
            causes: causes.unwrap_or_default(),
            other_changes: tables.cells.blocks(outcome.other_changes()),
            unmatched: tables.cells.blocks(outcome.unmatched()),
            architectures: tables.cells.blocks(outcome.architectures()),
            size: (content.size.total.stored_bytes > 0).then(|| tables.sizes(content.size)),
            kernel_details: tables.kernel_details(content),
            occupancy: occupancies(content, &rows),
            files: files(content.outcome),
            names: tables
                .names
                .iter()
                .map(|name| forms(name).map(|form| tables.cells.add(form)))
                .collect(),
            cells: tables.cells,
        }
    }
}

fn files<'a>(Outcome { report, comparison, .. }: Outcome<'a>) -> BTreeMap<&'a str, &'a str> {
    let gone = comparison.iter().flat_map(|comparison| &comparison.files.removed);
    let all = report.survey.facts().modules.iter().map(|module| &module.artifact).chain(gone);
    short_names(all).into_iter().collect()
}

fn forms(name: &KernelName) -> [&str; 5] {
    let [symbol, readable] =
        [Name::symbol, Name::readable].map(|form| name.0.as_ref().map_or("", form));
    [name.display(), symbol, readable, name.identity(), name.family()]
}

impl Tables {
    fn name(&mut self, name: &KernelName) -> usize {
        self.names.insert_full(name.clone()).0
    }

    fn row(&self, id: Option<KernelId>) -> Option<usize> {
        self.rows.get(&id?).copied()
    }

    fn findings(&mut self, content: &Content) -> Sheet {
        let findings: Vec<_> = content.outcome.report.findings.iter().collect();
        Sheet {
            columns: self.cells.sheet(tables::findings(&findings)),
            name: findings
                .iter()
                .map(|each| Some(self.name(&each.kernel.clone()?.into())))
                .collect(),
            kernel: findings.iter().map(|each| self.row(each.row)).collect(),
        }
    }

    fn changes(&mut self, comparison: &Comparison) -> (Sheet, Vec<Option<usize>>) {
        let changes = tables::ordered(comparison);
        let sheet = Sheet {
            columns: self.cells.sheet(tables::changes(&changes, &comparison.files)),
            name: changes.iter().map(|each| Some(self.name(&each.name))).collect(),
            kernel: changes
                .iter()
                .map(|each| self.row(each.kernel.filter(|_| each.new.is_some())))
                .collect(),
        };
        (sheet, changes.iter().map(|each| each.cause).collect())
    }

    fn sizes(&mut self, measured: &Size) -> Sizes {
        let mut lists = Vec::new();
        for list in size::lists(measured).into_iter().filter(|list| !list.entries.is_empty()) {
            let entries = || list.entries.iter();
            lists.push(SizeList {
                key: list.key,
                title: list.title,
                columns: self
                    .cells
                    .table(list.columns(measured), entries().map(|each| each.cells(measured))),
                weights: entries().map(|each| each.weight(measured)).collect(),
                artifacts: entries().filter_map(|each| each.artifact.map(str::to_owned)).collect(),
            });
        }
        Sizes {
            headline: size::headline(measured),
            lists,
            notes: self.cells.blocks(overview::size_notes(measured)),
        }
    }

    fn kernel_details(&mut self, content: &Content) -> BTreeMap<usize, Shown> {
        let mut all = BTreeMap::new();
        for (id, kernel_detail) in content.kernel_details {
            let [advice, metrics] = views::detail_parts(kernel_detail, content.sources)
                .map(|part| self.cells.blocks(part));
            let points = kernel_detail
                .builds
                .iter()
                .filter_map(|build| build.code)
                .flat_map(|code| &code.live_profile);
            let live =
                points.flat_map(|at| [at.offset, at.live, at.loop_depth, at.spills]).collect();
            all.insert(self.rows[id], Shown { advice, metrics, live });
        }
        all
    }
}

fn occupancies(content: &Content, rows: &[Row]) -> Occupancies {
    let mut curves = IndexSet::<_, RandomState>::default();
    let mut index = |steps: &Vec<Step>| {
        let flat = steps.iter().flat_map(|step| [step.up_to, step.warps_per_sm.into()]);
        curves.insert_full(flat.collect::<Vec<_>>()).0
    };
    let distinct = content.curves.distinct.iter();
    let charts: Vec<_> = distinct
        .map(|each| [&each.block_size, &each.registers, &each.shared_bytes].map(&mut index))
        .collect();
    let selected = content.outcome.report.survey.selected();
    let mut launches = IndexSet::<_, RandomState>::default();
    let launch = rows.iter().map(|row| {
        let chart = content.curves.of_kernel[selected.binary_search(&row.id).ok()?]?;
        let occupancy = row.occupancy().ok()?;
        let [registers, shared] = [&metric::REGISTERS, &metric::SHARED]
            .map(|metric| row.read(metric).best_case().map(|value| value as u64));
        let launch = Plot {
            values: [occupancy.block_size.into(), registers?, shared?],
            curves: charts[chart],
            warps: occupancy.warps_per_sm,
            max_warps: row.limits().ok()?.warps_per_sm,
        };
        Some(launches.insert_full(launch).0)
    });
    Occupancies {
        launch: launch.collect(),
        launches: launches.into_iter().collect(),
        curves: curves.into_iter().collect(),
    }
}
