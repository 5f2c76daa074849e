//! Self-contained pages. Their scripts draw, sort and filter; every value comes from here.

mod cells;
mod data;
mod plots;

use std::io::{self, Write};

use cubinspect_analysis::trend::Trend;
use cubinspect_model::Caveats;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

pub use data::Content;

const SHELL: &str = include_str!("shell.html");
const STYLE: &str = include_str!("page.css");
const COMMON: [&str; 4] = [
    include_str!("dom.js"),
    include_str!("cells.js"),
    include_str!("charts.js"),
    include_str!("shell.js"),
];
const REPORT: [&str; 6] = [
    include_str!("address.js"),
    include_str!("table.js"),
    include_str!("pattern.js"),
    include_str!("dialog.js"),
    include_str!("size.js"),
    include_str!("page.js"),
];

/// More data than this is compressed. Symbols are long and much alike.
const MAX_PLAIN_BYTES: usize = 2 << 20;

pub fn write(out: &mut dyn Write, content: &Content) -> io::Result<()> {
    document(out, include_str!("page.html"), &REPORT, &data::Data::of(content))
}

pub fn trend(
    out: &mut dyn Write,
    trend: &Trend,
    top: Option<usize>,
    caveats: &Caveats,
) -> io::Result<()> {
    let data = plots::Data::of(trend, top, caveats);
    document(out, include_str!("trend.html"), &[include_str!("trend.js")], &data)
}

fn document(
    out: &mut dyn Write,
    body: &str,
    scripts: &[&str],
    data: &impl Serialize,
) -> io::Result<()> {
    let mut json = serde_json::to_string(data)?;
    if json.len() > MAX_PLAIN_BYTES {
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(4));
        packer.write_all(json.as_bytes())?;
        json = format!("\"{}\"", data_encoding::BASE64.encode(&packer.finish()?));
    }
    let (before, after) = SHELL.split_once("{{data}}").unwrap_or_default();
    write!(
        out,
        "{}{}{}",
        before.replace("/* style */", STYLE).replace("{{body}}", body),
        // With no `<` in it, nothing in the data can end its element or open a comment.
        json.replace('<', "\\u003c"),
        after.replace("/* script */", &[&COMMON, scripts].concat().concat())
    )
}
