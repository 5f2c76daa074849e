//! `rules` and `gpus`.

use cubinspect_gpu::Gpu;
use cubinspect_lint::Rule;

use super::metric_value;
use crate::Page;
use crate::page::{Cell, Column, Tone};

/// A table of the rules, what each means, or both.
pub fn rules(rules: &[&Rule], has_table: bool, has_details: bool) -> Page {
    let mut page = Page::default();
    let rows =
        rules.iter().map(|rule| [rule.name, rule.default.outcome(), rule.summary].map(Cell::from));
    if has_table {
        page.table(
            [Column::text("rule"), Column::text("default"), Column::name("what it finds")],
            rows,
        );
    }
    for rule in rules.iter().filter(|_| has_details) {
        page.heading(rule.name);
        page.paragraph(format!("{} Default: {}.", rule.summary, rule.default.outcome()));
        page.paragraph(rule.why);
        page.list([(Tone::Good.on("help:"), rule.remedy.to_owned())]);
    }
    page
}

pub fn gpus(gpus: &[Gpu]) -> Page {
    let mut page = Page::default();
    let rows = gpus.iter().map(|gpu| {
        [gpu.name.as_str().into(), gpu.arch().to_string().into(), metric_value(gpu.sm_count)]
    });
    page.table([Column::text("GPU"), Column::text("arch"), Column::number("SMs")], rows);
    page
}
