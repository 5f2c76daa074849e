//! Reads kernels' names and values back from the output formats.

use std::collections::HashMap;

use serde_json::Value;

use crate::harness::items;

pub(crate) const FORMATS: [&str; 10] = [
    "json",
    "text",
    "markdown",
    "html",
    "csv",
    "openmetrics",
    "sarif",
    "github",
    "gitlab",
    "junit",
];

pub(crate) fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).into_deserialize().map(Result::unwrap).collect()
}

/// The columns of a page's table of kernels, by key. Each cell is its text, tone and rank.
pub(crate) fn page_columns(page: &str) -> HashMap<String, Vec<Value>> {
    let (_, data) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    let data: Value = serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    let cell = |index: &Value| data["cells"][index.as_u64().unwrap() as usize].clone();
    let column =
        |column: &Value| (text(&column["key"]), items(&column["cells"]).iter().map(cell).collect());
    items(&data["kernels"]["columns"]).iter().map(column).collect()
}

/// Every name and id in the list of kernels or, in a format that has none, in the findings.
pub(crate) fn names(format: &str, output: &str) -> Vec<String> {
    let json = || serde_json::from_str::<Value>(output).unwrap();
    let lines = output.lines();
    // A finding is labelled `name (sm_90)`.
    let before_arch = |label: &str| Some(label.split_once(" (sm_")?.0.to_owned());
    match format {
        "json" => {
            let keys = |kernel: &Value| ["display_name", "id"].map(|key| text(&kernel[key]));
            items(&json()["kernels"]).iter().flat_map(keys).collect()
        }
        "csv" => csv_rows(output)
            .iter()
            .flat_map(|row| ["display_name", "id"].map(|key| row[key].clone()))
            .collect(),
        "html" => {
            let columns = page_columns(output);
            columns["name"].iter().chain(&columns["id"]).map(|cell| text(&cell[0])).collect()
        }
        "text" => {
            let rows = lines.skip_while(|line| !line.starts_with("kernel  ")).skip(1);
            let first_cell = |row: &str| Some(row.split_once("  ")?.0.to_owned());
            rows.map_while(first_cell).collect()
        }
        "markdown" => {
            let rows = lines.skip_while(|line| !line.starts_with("| kernel |")).skip(2);
            let first_cell =
                |row: &str| Some(rendered(row.strip_prefix("| ")?.split_once(" | ")?.0));
            rows.map_while(first_cell).collect()
        }
        "openmetrics" => {
            let label =
                |line: &str| Some(line.split_once(",kernel=\"")?.1.split_once("\",")?.0.to_owned());
            lines.filter_map(label).collect()
        }
        "sarif" => {
            let name = |result: &Value| {
                result["locations"][0]["logicalLocations"][0]["name"].as_str().map(str::to_owned)
            };
            items(&json()["runs"][0]["results"]).iter().filter_map(name).collect()
        }
        "github" => lines.filter_map(|line| before_arch(line.splitn(3, "::").last()?)).collect(),
        "gitlab" => items(&json())
            .iter()
            .filter_map(|issue| before_arch(issue["description"].as_str()?))
            .collect(),
        "junit" => {
            let document = roxmltree::Document::parse(output).unwrap();
            document.descendants().filter_map(|node| before_arch(node.attribute("name")?)).collect()
        }
        _ => panic!("no reader for {format}"),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// What is copied from a browser.
fn rendered(markdown: &str) -> String {
    let escapes =
        [("\\", ""), ("&lt;", "<"), ("&gt;", ">"), ("&#8288;", "\u{2060}"), ("&amp;", "&")];
    escapes.iter().fold(markdown.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}
