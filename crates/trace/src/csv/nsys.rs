//! The reports of `nsys stats` that list kernels: `cuda_gpu_trace` and `cuda_kern_exec_trace`, with
//! a row for each launch, and the sums `cuda_gpu_kern_gb_sum`, `cuda_gpu_kern_sum`, `cuda_gpu_sum`.

use cubinspect_model::{Dim3, RecordedGpu, Shape};

use super::number::{Cell, NumberFormat};
use super::nvtx::without_nvtx_range;
use super::row::Row;
use super::state::FileState;
use crate::Problem;
use crate::aggregate::{RunKey, Total};

/// Sizes are printed to three decimals of their unit.
const DECIMALS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    SumsWithCopies,
    Sums,
    SumsByShape,
    Launches,
    LaunchesWithSharedMemory,
}

struct Column {
    title: &'static str,
    at: usize,
    unit: String,
}

impl Column {
    /// The unit follows the title: `Duration (ns)`, `Duration(ns)`.
    fn find(header: &Row, title: &'static str) -> Option<Column> {
        header.iter().enumerate().find_map(|(at, field)| {
            let (name, unit) = field.split_once(['(', ':']).unwrap_or((field, ""));
            let unit = unit.trim_end_matches(')').to_owned();
            name.trim().eq_ignore_ascii_case(title).then_some(Column { title, at, unit })
        })
    }

    fn cell<'a>(&'a self, row: &'a Row) -> Cell<'a> {
        Cell { column: self.title, text: row.get(self.at), unit: &self.unit }
    }
}

enum Extents {
    Apart([Column; 3]),
    Together(Column),
}

impl Extents {
    fn find(header: &Row, apart: [&'static str; 3], together: &'static str) -> Option<Extents> {
        match apart.map(|title| Column::find(header, title)) {
            [Some(x), Some(y), Some(z)] => Some(Extents::Apart([x, y, z])),
            _ => Column::find(header, together).map(Extents::Together),
        }
    }

    fn read(&self, row: &Row, numbers: &mut NumberFormat) -> Result<Dim3, Problem> {
        match self {
            Extents::Together(column) => column.cell(row).extents(),
            Extents::Apart(columns) => {
                let [x, y, z] = columns.each_ref().map(|column| numbers.count(column.cell(row)));
                Dim3::new([x?, y?, z?])
                    .ok_or_else(|| columns[0].cell(row).refuse("in a shape with an extent of 0"))
            }
        }
    }
}

pub(super) struct Table {
    fields: usize,
    name: Column,
    duration: Column,
    count: Option<Column>,
    category: Option<Column>,
    grid: Option<Extents>,
    block: Option<Extents>,
    registers: Option<Column>,
    static_shared: Option<Column>,
    dynamic_shared: Option<Column>,
    device: Option<Column>,
}

/// What `nsys stats` prints between two reports.
pub(super) fn ends_table(row: &Row) -> bool {
    let first = row.get(0);
    ["Processing [", "SKIPPED", "Generat", "**", "NOTICE"]
        .iter()
        .any(|mark| first.starts_with(mark))
}

impl Table {
    pub(super) fn new(header: &Row) -> Option<Table> {
        let find = |title| Column::find(header, title);
        let (count, category) = (find("Instances"), find("Category"));
        let grid = Extents::find(header, ["GrdX", "GrdY", "GrdZ"], "GridXYZ");
        let duration = match (&count, &grid) {
            (Some(_), _) => find("Total Time")?,
            (None, Some(_)) => find("Duration").or_else(|| find("Kernel Dur"))?,
            (None, None) => return None,
        };
        let operation = || category.as_ref().and(find("Operation"));
        Some(Table {
            fields: header.len(),
            name: find("Name").or_else(|| find("Kernel Name")).or_else(operation)?,
            block: Extents::find(header, ["BlkX", "BlkY", "BlkZ"], "BlockXYZ"),
            registers: find("Reg/Trd"),
            static_shared: find("StcSMem"),
            dynamic_shared: find("DymSMem"),
            device: find("Device"),
            duration,
            count,
            category,
            grid,
        })
    }

    pub(super) fn detail(&self) -> Detail {
        match (&self.count, &self.grid) {
            _ if self.category.is_some() => Detail::SumsWithCopies,
            _ if self.dynamic_shared.is_some() => Detail::LaunchesWithSharedMemory,
            (None, _) => Detail::Launches,
            (Some(_), Some(_)) => Detail::SumsByShape,
            (Some(_), None) => Detail::Sums,
        }
    }

    pub(super) fn row(
        &self,
        row: &Row,
        is_ended: bool,
        state: &mut FileState,
    ) -> Result<(), Problem> {
        let name = without_nvtx_range(self.name.cell(row).text);
        // The name comes last and may have no quotes, so nothing else shows that it is all there.
        let is_name_whole =
            row.ends_quoted || name.ends_with([')', ']']) || state.aggregator.has_kernel(name);
        if !is_ended && (row.is_open || row.len() < self.fields || !is_name_whole) {
            return Err(Problem::Cut);
        }
        if row.is_open || row.len() != self.fields {
            return Err(row.misfit(self.fields));
        }
        if !self.is_kernel(row) {
            return Ok(());
        }
        let numbers = &mut state.numbers;
        let shape = self.shape(row, numbers)?;
        let count = self.count.as_ref().map(|column| numbers.count(column.cell(row)));
        let duration_ns = Some(numbers.nanoseconds(self.duration.cell(row), 1)?);
        let total = Total { count: count.transpose()?.unwrap_or(1), duration_ns };
        let device = state.device(self.gpu(row));
        state.aggregator.add(name, RunKey { device, shape }, total)
    }

    /// Copies and fills have rows too, with no grid.
    fn is_kernel(&self, row: &Row) -> bool {
        let is_copy =
            matches!(&self.grid, Some(Extents::Apart([x, ..])) if row.get(x.at).is_empty());
        !is_copy && self.category.as_ref().is_none_or(|column| row.get(column.at) == "CUDA_KERNEL")
    }

    fn shape(&self, row: &Row, numbers: &mut NumberFormat) -> Result<Shape, Problem> {
        let mut extents = |columns: &Option<Extents>| {
            columns.as_ref().map(|columns| columns.read(row, numbers)).transpose()
        };
        let (grid, block) = (extents(&self.grid)?, extents(&self.block)?);
        let mut size = |column: &Option<Column>| {
            column.as_ref().map(|column| numbers.bytes(column.cell(row), DECIMALS)).transpose()
        };
        let (static_shared, dynamic_shared) =
            (size(&self.static_shared)?, size(&self.dynamic_shared)?);
        let registers = self.registers.as_ref().map(|column| numbers.count(column.cell(row)));
        let registers = registers.transpose()?;
        Ok(Shape {
            grid,
            block,
            registers,
            static_shared,
            dynamic_shared,
            total_shared_bytes: None,
        })
    }

    /// `NVIDIA H100 80GB HBM3 (0)`
    fn gpu(&self, row: &Row) -> RecordedGpu {
        let device = self.device.as_ref().map(|column| row.get(column.at));
        let name = device.map(|text| text.rsplit_once(" (").map_or(text, |(name, _)| name));
        RecordedGpu { name: name.map(Into::into), ..RecordedGpu::default() }
    }
}
