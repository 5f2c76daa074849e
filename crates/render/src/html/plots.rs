//! What `trend.js` is given.

use cubinspect_analysis::trend::Trend;
use cubinspect_model::Caveats;
use cubinspect_model::units::{counted, listed};
use serde::Serialize;

use super::cells::{Block, Cells, Head};
use crate::views;

const MOVERS_LISTED: usize = 25;

#[derive(Serialize)]
pub(super) struct Data<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    labels: Vec<&'a str>,
    plots: Vec<Plot>,
    tables: Vec<Block>,
    cells: Cells,
}

#[derive(Serialize)]
struct Plot {
    title: &'static str,
    /// A cell for each build, whose rank is its value.
    points: Vec<usize>,
}

impl<'a> Data<'a> {
    pub(super) fn of(trend: &'a Trend, top: Option<usize>, caveats: &'a Caveats) -> Data<'a> {
        let (mut cells, mut plots) = (Cells::default(), Vec::new());
        for series in views::trend::series(trend) {
            let points = trend
                .points
                .iter()
                .map(|point| cells.ranked(series.cell(point), (series.value)(point)));
            plots.push(Plot { title: series.title, points: points.collect() });
        }
        let (files, builds) =
            (listed(trend.files.iter().cloned(), 3), counted(trend.points.len(), "build"));
        Data {
            head: Head::new(format!("trend of {files} over {builds}"), caveats),
            labels: trend.points.iter().map(|point| point.label.as_str()).collect(),
            plots,
            tables: cells.blocks(views::trend(trend, top.or(Some(MOVERS_LISTED)))),
            cells,
        }
    }
}
