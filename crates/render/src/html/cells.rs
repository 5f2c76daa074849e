//! Text as `cells.js` reads it. A library repeats its cells thousands of times, so each stands
//! once, and all else holds its index.

use cubinspect_model::Caveats;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Serialize, Serializer};

use crate::page::{self, Cell, Column, Page, Tone};
use crate::views::tables::Field;

#[derive(Default)]
pub(super) struct Cells(IndexSet<Entry, RandomState>);

#[derive(PartialEq, Eq, Hash)]
struct Entry {
    text: String,
    tone: &'static str,
    rank_bits: Option<u64>,
}

impl Serialize for Cells {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let triples =
            self.0.iter().map(|cell| (&cell.text, cell.tone, cell.rank_bits.map(f64::from_bits)));
        serializer.collect_seq(triples)
    }
}

#[derive(Serialize)]
pub(super) struct WebColumn {
    key: &'static str,
    title: String,
    kind: &'static str,
    dispensable: u8,
    cells: Vec<usize>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Block {
    Heading(usize),
    Paragraph(usize),
    List(Vec<[usize; 2]>),
    Table(Vec<WebColumn>),
    Code(usize),
}

/// What every page has.
#[derive(Serialize)]
pub(super) struct Head<'a> {
    title: String,
    failures: Vec<String>,
    notes: &'a [String],
}

impl Head<'_> {
    pub(super) fn new(title: String, caveats: &Caveats) -> Head<'_> {
        Head { title, failures: caveats.failures().collect(), notes: &caveats.notes }
    }
}

impl Cells {
    pub(super) fn add(&mut self, cell: impl Into<Cell>) -> usize {
        self.ranked(cell.into(), None)
    }

    pub(super) fn ranked(&mut self, Cell { text, tone }: Cell, rank: Option<f64>) -> usize {
        let tone = match tone {
            Tone::Plain => "",
            Tone::Strong => "strong",
            Tone::Faint => "faint",
            Tone::Good => "good",
            Tone::Warning => "warning",
            Tone::Error => "error",
        };
        self.0.insert_full(Entry { text, tone, rank_bits: rank.map(f64::to_bits) }).0
    }

    pub(super) fn sheet(&mut self, fields: Vec<Field>) -> Vec<WebColumn> {
        let column = |Field { key, column, distinct, cells }| {
            let add = |(cell, rank): (_, Option<_>)| self.ranked(cell, rank.map(f64::from_bits));
            let indexes: Vec<_> = distinct.into_iter().map(add).collect();
            let cells = cells.into_iter().map(|at| indexes[at]).collect();
            WebColumn { key, cells, ..WebColumn::empty(column) }
        };
        fields.into_iter().map(column).collect()
    }

    pub(super) fn table(
        &mut self,
        columns: Vec<Column>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Vec<WebColumn> {
        let mut columns: Vec<_> = columns.into_iter().map(WebColumn::empty).collect();
        for row in rows {
            for (column, cell) in columns.iter_mut().zip(row) {
                column.cells.push(self.add(cell));
            }
        }
        columns
    }

    pub(super) fn blocks(&mut self, page: Page) -> Vec<Block> {
        let block = |block| match block {
            page::Block::Heading(cell) => Block::Heading(self.add(cell)),
            page::Block::Paragraph(cell) => Block::Paragraph(self.add(cell)),
            page::Block::List(items) => Block::List(
                items.into_iter().map(|(lead, text)| [self.add(lead), self.add(text)]).collect(),
            ),
            page::Block::Table(columns, rows) => Block::Table(self.table(columns, rows)),
            page::Block::Code(_, text) => Block::Code(self.add(text)),
        };
        page.0.into_iter().map(block).collect()
    }
}

impl WebColumn {
    fn empty(Column { title, is_numeric, is_elastic, dispensable }: Column) -> WebColumn {
        let kind = match (is_numeric, is_elastic) {
            (true, _) => "number",
            (_, true) => "name",
            _ => "word",
        };
        WebColumn { key: "", title, kind, dispensable, cells: Vec::new() }
    }
}
