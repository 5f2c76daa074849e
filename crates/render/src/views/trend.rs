//! `trend`: a row for each build, and the families that moved most.

use cubinspect_analysis::totals::Sums;
use cubinspect_analysis::trend::{Point, Trend};
use cubinspect_model::units::{grouped, percent, size};

use super::more;
use super::workload::known;
use crate::Page;
use crate::page::{Cell, Column, Tone};

const MOVERS_LISTED: usize = 10;

/// One value of a build.
pub(crate) struct Series {
    pub(crate) title: &'static str,
    pub(crate) value: fn(&Point) -> Option<f64>,
    print: fn(f64) -> String,
    /// How many kernels do not state their part of it.
    unknown: fn(&Sums) -> usize,
    dispensable: u8,
}

impl Series {
    pub(crate) fn cell(&self, point: &Point) -> Cell {
        let unknown = (self.unknown)(&point.sums);
        known((self.value)(point).map(|value| partial((self.print)(value), unknown, &point.sums)))
    }
}

/// A sum that leaves out the kernels which do not state their part.
fn partial(sum: String, unknown: usize, sums: &Sums) -> String {
    match [unknown, sums.kernels].map(|count| grouped(count as u64)) {
        _ if unknown == 0 => sum,
        [unknown, all] => format!("{sum} ({unknown} of {all} unknown)"),
    }
}

const COUNT: Series = Series {
    title: "",
    value: |_| None,
    print: |count| grouped(count as u64),
    unknown: |_| 0,
    dispensable: 0,
};
const BYTES: Series = Series { print: |bytes| size(bytes as u64), ..COUNT };

const SERIES: [Series; 8] = [
    Series { title: "kernels", value: |at| Some(at.sums.kernels as f64), ..COUNT },
    Series {
        title: "spill bytes",
        value: |at| Some(at.sums.spill_bytes? as f64),
        unknown: |sums| sums.unknown_spill_kernels,
        ..COUNT
    },
    Series {
        title: "in loops",
        value: |at| Some(at.sums.loop_spill_bytes? as f64),
        unknown: |sums| sums.unknown_loop_spill_kernels,
        dispensable: 2,
        ..COUNT
    },
    Series {
        title: "mean occupancy",
        value: |at| at.sums.mean_occupancy,
        print: percent,
        dispensable: 1,
        ..COUNT
    },
    Series { title: "code", value: |at| Some(at.sums.code_bytes? as f64), ..BYTES },
    Series { title: "stored", value: |at| Some(at.stored_bytes? as f64), dispensable: 3, ..BYTES },
    Series {
        title: "≈ download",
        value: |at| Some(at.download_bytes? as f64),
        dispensable: 5,
        ..BYTES
    },
    Series {
        title: "archive",
        value: |at| Some(at.archive_bytes? as f64),
        dispensable: 4,
        ..BYTES
    },
];

/// Those that some build states.
pub(crate) fn series(trend: &Trend) -> impl Iterator<Item = &'static Series> {
    SERIES.iter().filter(|series| trend.points.iter().any(|point| (series.value)(point).is_some()))
}

pub fn trend(trend: &Trend, top: Option<usize>) -> Page {
    let mut page = Page::default();
    let series: Vec<_> = series(trend).collect();
    let mut columns = vec![Column::name("build")];
    columns
        .extend(series.iter().map(|each| Column::number(each.title).dispensable(each.dispensable)));
    let row = |point: &Point| {
        let mut cells = vec![match point.complete {
            true => point.label.as_str().into(),
            false => Tone::Error.on(format!("{} (incomplete)", point.label)),
        }];
        cells.extend(series.iter().map(|series| series.cell(point)));
        cells
    };
    page.table(columns, trend.points.iter().map(row));
    movers(&mut page, trend, top.unwrap_or(MOVERS_LISTED));
    page
}

fn movers(page: &mut Page, trend: &Trend, most: usize) {
    if trend.movers.is_empty() {
        if trend.points.len() > 1 {
            page.paragraph("No family moved.");
        }
        return;
    }
    page.heading("The families that moved most, from the first build to the last");
    let columns = [
        Column::name("family"),
        Column::number("kernels").dispensable(2),
        Column::number("spill bytes"),
        Column::number("occupancy").dispensable(3),
        Column::number("code"),
        Column::name("largest step at").dispensable(1),
    ];
    let rows = trend.movers.iter().take(most).map(|mover| {
        let step = &mover.largest_step;
        // What came and went shows at neither end, so the step stands between them.
        let mut stations = vec![&mover.first, &mover.last];
        if mover.first == mover.last {
            stations = vec![&mover.first, &step.before, &step.after, &mover.last];
        }
        let change = |metric_value: fn(&Sums) -> Option<String>| {
            let text = |sums: &&Sums| match sums.kernels {
                0 => "-".to_owned(),
                _ => metric_value(sums).unwrap_or_else(|| "?".to_owned()),
            };
            let mut texts: Vec<_> = stations.iter().map(text).collect();
            texts.dedup();
            (if texts.len() > 1 { Tone::Strong } else { Tone::Plain }).on(texts.join(" → "))
        };
        [
            mover.family.as_str().into(),
            change(|sums| Some(grouped(sums.kernels as u64))),
            change(|sums| {
                Some(partial(grouped(sums.spill_bytes?), sums.unknown_spill_kernels, sums))
            }),
            change(|sums| sums.mean_occupancy.map(percent)),
            change(|sums| sums.code_bytes.map(size)),
            trend.points[step.point].label.as_str().into(),
        ]
    });
    page.table(columns, rows);
    more(page, trend.movers.len(), most, "family");
}
