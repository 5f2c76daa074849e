//! One row for each kernel, or for each point of a trend. An empty cell is a value that is not known.

use std::io::{self, Write};

use cubinspect_analysis::Row;
use cubinspect_analysis::trend::{Point, Trend};
use cubinspect_lint::Report;
use cubinspect_model::metric::{self, Metric};
use cubinspect_model::{Limiter, Occupancy};

use crate::Listing;
use crate::text::inert;

/// A spreadsheet runs a cell that opens as a formula does, unless an apostrophe comes first.
fn text(text: &str) -> String {
    let text = inert(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text.into_owned()
    }
}

fn known(value: Option<impl ToString>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}

fn metric_cell(row: Row, metric: &Metric) -> String {
    known(row.read(metric).exact())
}

fn launched<T: ToString>(row: Row, metric: fn(&Occupancy) -> T) -> String {
    known(row.occupancy().ok().map(metric))
}

type Column = (&'static str, fn(Row) -> String);

/// The kernel's `id` follows these.
const COLUMNS: &[Column] = &[
    ("name", |row| known(row.kernel.symbol().map(|name| text(name.symbol())))),
    ("display_name", |row| text(row.kernel.display_name())),
    ("arch", |row| known(row.kernel.arch)),
    ("kind", |row| row.kernel.kind.as_str().to_owned()),
    ("artifact", |row| text(&row.kernel.artifact)),
    ("module", |row| row.kernel.module.index().to_string()),
    ("registers", |row| metric_cell(row, &metric::REGISTERS)),
    ("shared_bytes", |row| metric_cell(row, &metric::STATIC_SHARED)),
    ("constant_bytes", |row| metric_cell(row, &metric::CONSTANT)),
    ("stack_bytes", |row| {
        known(row.kernel.stack_bytes.filter(|_| !row.kernel.has_open_ended_stack()))
    }),
    ("stack_unbounded", |row| row.kernel.has_open_ended_stack().to_string()),
    ("local_bytes", |row| known(row.kernel.local_bytes)),
    ("spill_store_bytes", |row| known(row.kernel.spill_store_bytes)),
    ("spill_load_bytes", |row| known(row.kernel.spill_load_bytes)),
    ("callee_spill_store_bytes", |row| known(row.kernel.callee_spill_store_bytes)),
    ("callee_spill_load_bytes", |row| known(row.kernel.callee_spill_load_bytes)),
    ("barriers", |row| known(row.kernel.barriers)),
    ("param_bytes", |row| known(row.kernel.param_bytes)),
    ("instructions", |row| metric_cell(row, &metric::INSTRUCTIONS)),
    ("code_bytes", |row| metric_cell(row, &metric::CODE)),
    ("max_threads", |row| known(row.kernel.max_threads)),
    ("max_block_size", |row| known(row.max_block_size())),
    ("block_size", |row| launched(row, |fit| fit.block_size)),
    ("block_size_source", |row| launched(row, |fit| fit.block_size_source.as_str())),
    ("dynamic_shared_bytes", |row| launched(row, |fit| known(fit.dynamic_shared_bytes))),
    ("blocks_per_sm", |row| launched(row, |fit| fit.blocks_per_sm)),
    ("occupancy", |row| launched(row, |fit| fit.fraction)),
    ("limited_by", |row| launched(row, |fit| Limiter::join(&fit.limited_by))),
    ("location", |row| {
        known(
            row.kernel
                .worst_spill_site()
                .or(row.kernel.location.clone())
                .map(|at| text(&at.to_string())),
        )
    }),
    ("family", |row| text(row.kernel.name.family())),
];

/// These come last, so that the columns of release 0.1 keep their places.
const LATER: &[Column] = &[("occupancy_upper_bound", |row| launched(row, |fit| fit.upper_bound))];

/// With a profile, these follow the `id`.
const TIMED: &[Column] = &[
    ("launches", |row| known(row.launches.map(|_| row.totals().launches))),
    ("duration_ns", |row| known(row.totals().duration_ns.or(row.has_never_run().then_some(0)))),
    ("grid", |row| known(row.launches.and_then(|all| all.first()?.grid))),
    ("waves", |row| known(row.launches.and_then(|all| all.first()?.waves))),
];

/// A closed pipe must stay recognisable as one.
fn unwrapped(error: ::csv::Error) -> io::Error {
    match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

pub fn write(out: &mut dyn Write, report: &Report, listing: Listing) -> io::Result<()> {
    let timed = if report.survey.workload().is_some() { TIMED } else { &[] };
    let mut table = ::csv::Writer::from_writer(out);
    table
        .write_record(
            COLUMNS
                .iter()
                .map(|column| column.0)
                .chain(["id"])
                .chain(timed.iter().chain(LATER).map(|column| column.0)),
        )
        .map_err(unwrapped)?;
    for row in listing.first(report) {
        let id = text(report.survey.stable_id(row.id));
        table
            .write_record(
                COLUMNS
                    .iter()
                    .map(|column| column.1(row))
                    .chain([id])
                    .chain(timed.iter().chain(LATER).map(|column| column.1(row))),
            )
            .map_err(unwrapped)?;
    }
    table.flush()
}

type PointColumn = (&'static str, fn(&Point) -> String);

const POINT_COLUMNS: &[PointColumn] = &[
    ("label", |point| text(&point.label)),
    ("path", |point| text(&point.path)),
    ("complete", |point| point.complete.to_string()),
    ("kernels", |point| point.sums.kernels.to_string()),
    ("spilling_kernels", |point| point.sums.spilling_kernels.to_string()),
    ("unknown_spill_kernels", |point| point.sums.unknown_spill_kernels.to_string()),
    ("spill_bytes", |point| known(point.sums.spill_bytes)),
    ("unknown_loop_spill_kernels", |point| point.sums.unknown_loop_spill_kernels.to_string()),
    ("loop_spill_bytes", |point| known(point.sums.loop_spill_bytes)),
    ("min_occupancy", |point| known(point.sums.min_occupancy)),
    ("mean_occupancy", |point| known(point.sums.mean_occupancy)),
    ("code_bytes", |point| known(point.sums.code_bytes)),
    ("stored_bytes", |point| known(point.stored_bytes)),
    ("download_bytes", |point| known(point.download_bytes)),
    ("archive_bytes", |point| known(point.archive_bytes)),
];

pub fn trend(out: &mut dyn Write, trend: &Trend) -> io::Result<()> {
    let mut table = ::csv::Writer::from_writer(out);
    table.write_record(POINT_COLUMNS.iter().map(|column| column.0)).map_err(unwrapped)?;
    for point in &trend.points {
        table
            .write_record(POINT_COLUMNS.iter().map(|column| column.1(point)))
            .map_err(unwrapped)?;
    }
    table.flush()
}
