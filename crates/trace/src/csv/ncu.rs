//! The pages of `ncu --csv`. The details page has a row for each metric of a launch, and so has
//! a summary by kernel. The raw page has a row for each launch, under a row of units.

use cubinspect_model::{Arch, Dim3, RecordedGpu, Shape};

use super::number::{Cell, fraction};
use super::nvtx::without_nvtx_range;
use super::row::Row;
use super::state::FileState;
use crate::Problem;
use crate::aggregate::{RunKey, Total};

/// What the details page prints. The raw page may print more.
const DECIMALS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Metric {
    Duration,
    Registers,
    StaticShared,
    DynamicShared,
    SmCount,
    GpuName,
    Major,
    Minor,
    Threads,
    Blocks,
    BlockAxis(usize),
    GridAxis(usize),
}

/// Each metric by its name, and by its label on the details page.
const METRICS: [(&str, &str, Metric); 20] = [
    ("gpu__time_duration.sum", "Duration", Metric::Duration),
    // A GPU is one unit, so every roll-up is the same.
    ("gpu__time_duration.avg", "", Metric::Duration),
    ("gpu__time_duration.min", "", Metric::Duration),
    ("gpu__time_duration.max", "", Metric::Duration),
    ("launch__registers_per_thread", "Registers Per Thread", Metric::Registers),
    ("launch__shared_mem_per_block_static", "Static Shared Memory Per Block", Metric::StaticShared),
    (
        "launch__shared_mem_per_block_dynamic",
        "Dynamic Shared Memory Per Block",
        Metric::DynamicShared,
    ),
    ("launch__sm_count", "# SMs", Metric::SmCount),
    ("launch__block_size", "Block Size", Metric::Threads),
    ("launch__grid_size", "Grid Size", Metric::Blocks),
    ("launch__block_dim_x", "", Metric::BlockAxis(0)),
    ("launch__block_dim_y", "", Metric::BlockAxis(1)),
    ("launch__block_dim_z", "", Metric::BlockAxis(2)),
    ("launch__grid_dim_x", "", Metric::GridAxis(0)),
    ("launch__grid_dim_y", "", Metric::GridAxis(1)),
    ("launch__grid_dim_z", "", Metric::GridAxis(2)),
    ("device__attribute_multiprocessor_count", "", Metric::SmCount),
    ("device__attribute_display_name", "", Metric::GpuName),
    ("device__attribute_compute_capability_major", "", Metric::Major),
    ("device__attribute_compute_capability_minor", "", Metric::Minor),
];

struct RawColumn {
    at: usize,
    metric: &'static str,
    kind: Metric,
    unit: String,
}

enum Page {
    /// `range` is the minimum and the maximum of a summary, whose `value` is the mean.
    Details {
        metric: usize,
        unit: Option<usize>,
        value: usize,
        range: Option<(usize, usize)>,
    },
    Raw {
        columns: Vec<RawColumn>,
        has_units: bool,
    },
}

pub(super) struct Table {
    page: Page,
    /// How many fields a row must have. Those of rules come after, and are left out when empty.
    fields: usize,
    /// The columns that are the same in all rows of one launch.
    identity: Vec<usize>,
    name: usize,
    /// Older versions lack these three, and only a summary has the fourth.
    block: Option<usize>,
    grid: Option<usize>,
    capability: Option<usize>,
    invocations: Option<usize>,
    decimals: Option<usize>,
    pending: Option<Pending>,
    /// The fewest metrics that a whole launch had.
    fewest_metrics: Option<usize>,
    /// True within a rule's advice that runs over several lines.
    is_in_advice: bool,
    /// The width of a section's own table, such as NUMA Affinity's, while its rows last.
    inner_table_fields: Option<usize>,
}

/// A launch whose rows are still coming.
#[derive(Default)]
struct Pending {
    identity: Vec<String>,
    name: String,
    count: u64,
    duration_ns: Option<u64>,
    shape: Shape,
    gpu: RecordedGpu,
    /// What the metrics say, for versions whose columns do not.
    version: [Option<u8>; 2],
    block: Axes,
    grid: Axes,
    metrics: usize,
    /// True in a summary of launches that differ in it. The shape then has the maximum.
    dynamic_shared_varies: bool,
}

#[derive(Default)]
struct Axes {
    each: [Option<u32>; 3],
    product: Option<u32>,
}

impl Axes {
    fn extents(&self) -> Option<Dim3> {
        match self.each {
            [Some(x), Some(y), Some(z)] => Dim3::new([x, y, z]),
            _ => self.product.map(Dim3::linear),
        }
    }
}

impl Table {
    pub(super) fn new(header: &Row) -> Option<Table> {
        let find = |title| header.position(title);
        let name = find("Kernel Name")?;
        let invocations = find("Invocations");
        find("ID").or(invocations)?;
        let (page, fields) = match find("Metric Name") {
            Some(metric) => {
                let value = find("Metric Value").or_else(|| find("Average"))?;
                let range = find("Minimum").zip(find("Maximum"));
                (Page::Details { metric, unit: find("Metric Unit"), value, range }, value + 1)
            }
            None => {
                find("Process ID")?;
                let column = |&(metric, _, kind)| {
                    Some(RawColumn { at: find(metric)?, metric, kind, unit: String::new() })
                };
                let columns = METRICS.iter().filter_map(column).collect();
                (Page::Raw { columns, has_units: false }, header.len())
            }
        };
        let identity = ["ID", "Process ID", "Kernel Name", "Block Size", "Grid Size", "Device"];
        // A summary by NVTX range lists a kernel once for each range.
        let range = header.iter().position(|title| title.starts_with("Range:"));
        Some(Table {
            page,
            fields,
            identity: identity.into_iter().filter_map(find).chain(range).collect(),
            name,
            block: find("Block Size"),
            grid: find("Grid Size"),
            capability: find("CC"),
            invocations,
            decimals: None,
            pending: None,
            fewest_metrics: None,
            is_in_advice: false,
            inner_table_fields: None,
        })
    }

    pub(super) fn row(
        &mut self,
        row: &Row,
        is_ended: bool,
        state: &mut FileState,
    ) -> Result<(), Problem> {
        if self.is_in_advice && row.len() < self.fields {
            self.is_in_advice = !row.is_open;
            return Ok(());
        }
        if is_ended && self.is_aside(row) {
            return Ok(());
        }
        self.is_in_advice = row.is_open && row.len() > self.fields;
        if row.len() < self.fields || (row.is_open && !(self.is_in_advice && is_ended)) {
            return Err(if is_ended { row.misfit(self.fields) } else { Problem::Cut });
        }
        if let Page::Raw { columns, has_units: has_units @ false } = &mut self.page {
            *has_units = true;
            if !row.get(self.name).is_empty() {
                return Err(Problem::Lacks("row of units above it"));
            }
            columns.iter_mut().for_each(|column| column.unit = row.get(column.at).to_owned());
            return Ok(());
        }
        let is_same = |pending: &Pending| {
            self.identity
                .iter()
                .map(|&at| row.get(at))
                .eq(pending.identity.iter().map(|each| &**each))
        };
        if !self.pending.as_ref().is_some_and(is_same) {
            let flushed = self.flush(state);
            self.pending = Some(self.start(row, state)?);
            flushed?;
        }
        self.metrics(row, state)
    }

    /// With `--print-details body` or `all`, some sections print a sentence or a table of their own.
    fn is_aside(&mut self, row: &Row) -> bool {
        let is_short = row.len() < self.fields;
        let is_title = |field: &str| field.starts_with(char::is_alphabetic);
        if is_short && row.len() > 1 && !row.is_open && row.iter().all(is_title) {
            self.inner_table_fields = Some(row.len());
        }
        self.inner_table_fields.take_if(|fields| *fields != row.len());
        self.inner_table_fields.is_some()
            || row.is_indented() && (is_short || row.get(self.fields - 1).is_empty())
    }

    fn start(&self, row: &Row, state: &mut FileState) -> Result<Pending, Problem> {
        let cell = |title, at: Option<usize>| {
            at.map(|at| Cell::unitless(title, row.get(at))).filter(|cell| !cell.text.is_empty())
        };
        let extents = |title, at| cell(title, at).map(|cell| cell.extents()).transpose();
        let count = cell("Invocations", self.invocations).map(|cell| state.numbers.count(cell));
        let arch =
            cell("CC", self.capability).map(|cell| arch(cell.text).ok_or(Problem::Lacks("CC")));
        Ok(Pending {
            identity: self.identity.iter().map(|&at| row.get(at).to_owned()).collect(),
            name: without_nvtx_range(row.get(self.name)).to_owned(),
            count: count.transpose()?.unwrap_or(1),
            shape: Shape {
                block: extents("Block Size", self.block)?,
                grid: extents("Grid Size", self.grid)?,
                ..Shape::default()
            },
            gpu: RecordedGpu { arch: arch.transpose()?, ..RecordedGpu::default() },
            ..Pending::default()
        })
    }

    fn metrics(&mut self, row: &Row, state: &mut FileState) -> Result<(), Problem> {
        let Some(pending) = &mut self.pending else { return Ok(()) };
        match &self.page {
            &Page::Details { metric, unit, value, range } => {
                let (title, mut text) = (row.get(metric), row.get(value));
                // `--print-metric-name label-name` gives `Duration (gpu__time_duration.sum)`.
                let both = title.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
                let title =
                    both.map(|(_, name)| name).filter(|name| name.contains("__")).unwrap_or(title);
                state.numbers.learn(text);
                let is_titled = |&&(name, label, _): &&(&str, &str, Metric)| {
                    title.eq_ignore_ascii_case(name)
                        || (!label.is_empty() && title.eq_ignore_ascii_case(label))
                };
                let Some(&(column, _, kind)) = METRICS.iter().find(is_titled) else {
                    return Ok(());
                };
                if let (Metric::DynamicShared, Some((minimum, maximum))) = (kind, range) {
                    text = row.get(maximum);
                    pending.dynamic_shared_varies = row.get(minimum) != text;
                }
                let cell = Cell { column, text, unit: unit.map_or("", |at| row.get(at)) };
                pending.set(kind, cell, DECIMALS, state)
            }
            Page::Raw { columns, .. } => {
                // A spreadsheet drops zeros, but some field of a row has none to drop.
                let decimals = *self.decimals.get_or_insert_with(|| {
                    row.iter().for_each(|text| state.numbers.learn(text));
                    row.iter().filter_map(fraction).map(str::len).fold(DECIMALS, usize::max)
                });
                columns.iter().try_for_each(|RawColumn { at, metric, kind, unit }| {
                    let cell = Cell { column: metric, text: row.get(*at), unit };
                    pending.set(*kind, cell, decimals, state)
                })
            }
        }
    }

    fn flush(&mut self, state: &mut FileState) -> Result<(), Problem> {
        let Some(mut pending) = self.pending.take() else { return Ok(()) };
        self.fewest_metrics = Some(self.fewest_metrics.unwrap_or(usize::MAX).min(pending.metrics));
        let shape = &mut pending.shape;
        shape.block = shape.block.or(pending.block.extents());
        shape.grid = shape.grid.or(pending.grid.extents());
        if let [Some(major), Some(minor)] = pending.version {
            pending.gpu.arch = Some(Arch::sm(u16::from(major) * 10 + u16::from(minor)));
        }
        let mut launch = RunKey { device: state.device(pending.gpu), shape: pending.shape };
        let mut total = Total { count: pending.count, duration_ns: pending.duration_ns };
        if pending.dynamic_shared_varies && total.count > 1 {
            // One launch is known to have had the maximum. It gets the mean duration.
            let mean = total.duration_ns.map(|sum| sum / total.count);
            state.aggregator.add(&pending.name, launch, Total::one(mean))?;
            launch.shape.dynamic_shared = None;
            total.count -= 1;
            total.duration_ns = total.duration_ns.zip(mean).map(|(sum, mean)| sum - mean);
        }
        state.aggregator.add(&pending.name, launch, total)
    }

    /// A last launch with fewer metrics than any other was cut between two rows.
    pub(super) fn close(mut self, state: &mut FileState) -> Result<(), Problem> {
        let last = self.pending.as_ref().map(|pending| pending.metrics);
        if last.zip(self.fewest_metrics).is_some_and(|(last, fewest)| last < fewest) {
            return Err(Problem::Cut);
        }
        self.flush(state)
    }
}

impl Pending {
    fn set(
        &mut self,
        kind: Metric,
        cell: Cell,
        decimals: usize,
        state: &mut FileState,
    ) -> Result<(), Problem> {
        self.metrics += 1;
        // A metric that could not be collected.
        if ["", "n/a", "nan", "(!) n/a"].iter().any(|text| cell.text.eq_ignore_ascii_case(text)) {
            return Ok(());
        }
        let (numbers, shape) = (&mut state.numbers, &mut self.shape);
        match kind {
            Metric::Duration => self.duration_ns = Some(numbers.nanoseconds(cell, self.count)?),
            Metric::Registers => shape.registers = Some(numbers.count(cell)?),
            Metric::StaticShared => shape.static_shared = Some(numbers.bytes(cell, decimals)?),
            Metric::DynamicShared => shape.dynamic_shared = Some(numbers.bytes(cell, decimals)?),
            Metric::SmCount => self.gpu.sm_count = self.gpu.sm_count.or(Some(numbers.count(cell)?)),
            Metric::GpuName => self.gpu.name = Some(cell.text.into()),
            Metric::Major => self.version[0] = Some(numbers.count(cell)?),
            Metric::Minor => self.version[1] = Some(numbers.count(cell)?),
            Metric::Threads => self.block.product = Some(numbers.count(cell)?),
            Metric::Blocks => self.grid.product = numbers.count::<u64>(cell)?.try_into().ok(),
            Metric::BlockAxis(axis) => self.block.each[axis] = Some(numbers.count(cell)?),
            Metric::GridAxis(axis) => self.grid.each[axis] = Some(numbers.count(cell)?),
        }
        Ok(())
    }
}

/// `9.0`, which a spreadsheet saves as `9` or `9,0`.
fn arch(text: &str) -> Option<Arch> {
    let (major, minor) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let (major, minor): (u8, u8) = (major.parse().ok()?, minor.parse().ok()?);
    (major < 50 && minor < 10).then(|| Arch::sm(u16::from(major) * 10 + u16::from(minor)))
}
