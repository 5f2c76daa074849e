//! `report`: every kernel of a small input, or a screenful about a large one.

use cubinspect_analysis::Row;
use cubinspect_analysis::order::Sort;
use cubinspect_lint::Report;
use cubinspect_model::units::{counted, grouped, percent, size};
use cubinspect_model::{Arch, Limiter, metric};

use super::{check, metric_value, reading};
use crate::page::{Cell, Column, Tone};
use crate::{Listing, Page};

/// An input with more kernels than this is summed up.
const MAX_LISTED: usize = 60;
const WORTH_A_LOOK: usize = 10;

pub fn kernels(report: &Report, listing: Listing) -> Page {
    let mut page = Page::default();
    let total = report.survey.selected().len();
    let is_summed_up = total > MAX_LISTED && listing.top.is_none();
    if is_summed_up {
        architectures(&mut page, report);
    }
    let default = if is_summed_up || listing.top.is_some_and(|top| top < total) {
        Sort::Attention
    } else {
        Sort::Name
    };
    let mut rows = Listing { sort: listing.sort.or(Some(default)), ..listing }.first(report);
    if is_summed_up {
        // One row for each template, or the builds of a single one would fill the list.
        let mut seen = foldhash::HashSet::default();
        rows = rows
            .into_iter()
            .filter(|row| seen.insert(row.kernel.name.family()))
            .take(WORTH_A_LOOK)
            .collect();
        page.heading(if listing.sort.is_none() {
            "Most worth a look"
        } else {
            "The first kernels in this order"
        });
    }
    table(&mut page, report, &rows);
    if rows.iter().any(|row| row.occupancy().is_ok_and(|fit| fit.upper_bound)) {
        page.paragraph(Tone::Faint.on(
            "≤: an upper bound, without dynamic shared memory of unknown size. Give it with --dynamic-shared.",
        ));
    }
    if rows.len() < total {
        page.paragraph(Tone::Faint.on(format!(
            "{} of {} shown. For others: --top N, --all, --sort, --kernel, --arch, or --format html.",
            rows.len(),
            counted(total, "kernel")
        )));
    }
    if total > MAX_LISTED {
        check::counts(&mut page, report);
    } else {
        check::findings(
            &mut page,
            &report.findings,
            None,
            report.survey.facts().has_several_files(),
        );
    }
    page.paragraph(check::verdict(report));
    page
}

pub(super) fn architectures(page: &mut Page, report: &Report) {
    let columns = [
        Column::text("arch"),
        Column::number("kernels"),
        Column::number("spilling"),
        Column::number("max regs"),
        Column::number("max shared").dispensable(1),
        Column::number("max stack").dispensable(2),
        Column::number("min occupancy").dispensable(3),
        Column::number("code").dispensable(4),
    ];
    let rows = report.summary().architectures.into_iter().map(|arch| {
        let spilling = match (arch.sums.spilling_kernels, arch.sums.unknown_spill_kernels) {
            (known, 0) => grouped(known as u64),
            (known, unknown) => {
                format!("{} ({} unknown)", grouped(known as u64), grouped(unknown as u64))
            }
        };
        let at_most = if arch.sums.unknown_dynamic_shared_kernels > 0 { "≤ " } else { "" };
        [
            Arch::label(arch.arch).into(),
            metric_value(Some(arch.sums.kernels as u64)),
            spilling.into(),
            metric_value(arch.max_registers),
            metric_value(arch.max_shared_bytes),
            metric_value(arch.max_stack_bytes),
            arch.sums
                .min_occupancy
                .map_or_else(unknown, |fraction| format!("{at_most}{}", percent(fraction)).into()),
            arch.sums.code_bytes.map_or_else(unknown, |bytes| size(bytes).into()),
        ]
    });
    page.table(columns, rows);
}

fn unknown() -> Cell {
    metric_value(None::<u64>)
}

/// Stores and loads, callees included.
pub(super) fn spills(row: Row) -> Cell {
    let Some(spills) = row.kernel.stated_spills().filter(|spills| spills.any()) else {
        return reading(row, &metric::SPILLS);
    };
    let at_least = if row.read(&metric::SPILLS).exact().is_some() { "" } else { "≥ " };
    Tone::Warning.on(format!("{at_least}{}/{}", spills.stores, spills.loads))
}

/// The block size with its source, the occupancy, and what limits it.
pub(super) fn occupancy(row: Row) -> [Cell; 3] {
    let Ok(occupancy) = row.occupancy() else { return [unknown(), unknown(), "".into()] };
    [
        format!("{:>4} {}", occupancy.block_size, occupancy.block_size_source.as_str()).into(),
        if occupancy.blocks_per_sm == 0 {
            Tone::Error.on("fails")
        } else {
            occupancy.percent().into()
        },
        Limiter::join(&occupancy.limited_by).into(),
    ]
}

/// What `--code` adds to a row.
pub(super) fn code(row: Row) -> [Cell; 4] {
    let code = row.code();
    let costs = code.cost_counts.as_ref().map_or_else(unknown, |counts| {
        let in_loops = counts.iter().filter(|count| count.in_loops > 0);
        let texts: Vec<_> =
            in_loops.map(|count| format!("{} {}", count.in_loops, count.kind)).collect();
        texts.join(", ").into()
    });
    [
        metric_value(code.peak_live_registers),
        metric_value(code.loop_count),
        reading(row, &metric::LOOP_SPILLS),
        costs,
    ]
}

fn table(page: &mut Page, report: &Report, rows: &[Row]) {
    let mut columns = vec![
        Column::name("kernel"),
        Column::text("arch"),
        Column::number("regs"),
        Column::number("shared").dispensable(2),
        Column::number("const").dispensable(7),
        Column::number("stack").dispensable(3),
        Column::number("spills").dispensable(1),
        Column::number("instrs").dispensable(6),
        Column::text("block").dispensable(4),
        Column::number("occup."),
        Column::text("limited by").dispensable(5),
    ];
    let has_code = rows.iter().any(|row| row.code().peak_live_registers.is_some());
    if has_code {
        columns.extend([
            Column::number("live"),
            Column::number("loops"),
            Column::number("loop spills"),
        ]);
        columns.push(Column::name("costs in loops").dispensable(1));
    }
    // A variant's label says more than the hashed folder that Triton keeps it in.
    let has_files = report.survey.facts().has_several_files()
        && rows.iter().any(|row| row.kernel.triton.is_none());
    columns.extend(has_files.then(|| Column::name("file").dispensable(8)));
    let rows = rows.iter().map(|&row| {
        let mut cells = vec![row.kernel.label().into(), Arch::label(row.kernel.arch).into()];
        let memory = [&metric::REGISTERS, &metric::SHARED, &metric::CONSTANT, &metric::STACK];
        cells.extend(memory.map(|metric| reading(row, metric)));
        cells.extend([spills(row), reading(row, &metric::INSTRUCTIONS)]);
        cells.extend(occupancy(row));
        cells.extend(has_code.then(|| code(row)).into_iter().flatten());
        cells.extend(has_files.then(|| (&*row.kernel.artifact).into()));
        cells
    });
    page.table(columns, rows);
}
