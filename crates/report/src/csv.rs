//! One row for each kernel. An empty cell is a figure that is not known.

use std::io::{self, Write};

use cubinspect_model::{Kernel, Limiter, Report};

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

fn known(figure: Option<impl ToString>) -> String {
    figure.map_or_else(String::new, |figure| figure.to_string())
}

type Column = (&'static str, fn(&Kernel) -> String);

const COLUMNS: &[Column] = &[
    ("name", |k| known(k.symbol().map(|name| text(name.symbol())))),
    ("display_name", |k| text(k.display_name())),
    ("arch", |k| known(k.arch)),
    ("kind", |k| k.kind.as_str().to_owned()),
    ("artifact", |k| text(&k.artifact)),
    ("module", |k| k.module.to_string()),
    ("registers", |k| known(k.registers)),
    ("shared_bytes", |k| known(k.shared_bytes)),
    ("constant_bytes", |k| known(k.constant_bytes.as_ref().map(|banks| banks.total()))),
    ("stack_bytes", |k| known(k.stack_bytes)),
    ("stack_unbounded", |k| k.stack_unbounded.to_string()),
    ("local_bytes", |k| known(k.local_bytes)),
    ("spill_store_bytes", |k| known(k.spill_store_bytes)),
    ("spill_load_bytes", |k| known(k.spill_load_bytes)),
    ("callee_spill_store_bytes", |k| known(k.callee_spill_store_bytes)),
    ("callee_spill_load_bytes", |k| known(k.callee_spill_load_bytes)),
    ("barriers", |k| known(k.barriers)),
    ("param_bytes", |k| known(k.param_bytes)),
    ("instructions", |k| known(k.instructions)),
    ("code_bytes", |k| known(k.code_bytes)),
    ("max_threads", |k| known(k.max_threads)),
    ("max_block_size", |k| known(k.max_block_size)),
    ("block_size", |k| known(k.occupancy.as_ref().map(|o| o.block_size))),
    ("block_size_source", |k| known(k.occupancy.as_ref().map(|o| o.block_size_source.as_str()))),
    ("dynamic_shared_bytes", |k| known(k.occupancy.as_ref().map(|o| o.dynamic_shared_bytes))),
    ("blocks_per_sm", |k| known(k.occupancy.as_ref().map(|o| o.blocks_per_sm))),
    ("occupancy", |k| known(k.occupancy.as_ref().map(|o| o.fraction))),
    ("limited_by", |k| known(k.occupancy.as_ref().map(|o| Limiter::join(&o.limited_by)))),
    ("location", |k| {
        known(k.worst_spill_site().or(k.location.clone()).map(|at| text(&at.to_string())))
    }),
];

pub fn write(out: &mut dyn Write, report: &Report, listing: Listing) -> io::Result<()> {
    // A closed pipe must stay recognisable as one.
    let unwrapped = |error: ::csv::Error| match error.into_kind() {
        ::csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut table = ::csv::Writer::from_writer(out);
    table.write_record(COLUMNS.iter().map(|column| column.0)).map_err(unwrapped)?;
    for kernel in listing.first(report) {
        table.write_record(COLUMNS.iter().map(|column| column.1(kernel))).map_err(unwrapped)?;
    }
    table.flush()
}
