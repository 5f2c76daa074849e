//! Writes the current version: sorted, with one line for a kernel on all its architectures.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use cubinspect_model::Arch;

use super::fields::{FIELDS, write_acceptance};
use super::{Baseline, File, Record, TITLE, VERSION};

impl Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{TITLE} {VERSION}")?;
        let legend = "kernel | architectures | values";
        writeln!(f, "# Written by `cubinspect check --update-baseline`: {legend}")?;
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|file| &file.name);
        files.into_iter().try_for_each(|file| write_file(f, file))
    }
}

/// One architecture of a line, with the text of each field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Column {
    arch: Option<Arch>,
    values: Vec<Option<String>>,
}

fn write_file(f: &mut fmt::Formatter<'_>, file: &File) -> fmt::Result {
    let all: BTreeSet<_> = file.kernels.iter().map(|record| record.kernel.arch).collect();
    if let Some(name) = &file.name {
        let name = name.replace(char::is_control, "?");
        let heading = format!("[{name}] {}", labels(all.iter().copied()));
        writeln!(f, "\n{}", heading.trim_end())?;
        let compilation = &file.compilation;
        for (key, values) in [("toolkit", &compilation.toolkits), ("flags", &compilation.flags)] {
            for value in values {
                let value = value.replace(|c: char| c.is_control() || c == '|', "?");
                writeln!(f, "{}", format!("@{key} {value}").trim_end())?;
            }
        }
    }
    let mut same_name = BTreeMap::<_, Vec<&Record>>::new();
    for record in &file.kernels {
        same_name
            .entry((record.kernel.name.identity(), &record.evidence.mark))
            .or_default()
            .push(record);
    }
    for ((name, _), records) in same_name {
        for line in lines(&records) {
            let is_all = file.name.is_some() && all.len() > 1 && line.len() == all.len();
            let archs = line.iter().map(|column| column.arch);
            let archs = if is_all { "all".to_owned() } else { labels(archs) };
            writeln!(f, "{name} | {archs} | {}", metrics(&line))?;
        }
    }
    for finding in file.loose.iter().collect::<BTreeSet<_>>() {
        let (arch, accepted) = (Arch::label(finding.arch), write_acceptance(&finding.acceptance));
        writeln!(f, "{} | {arch} | finding accept={accepted}", finding.subject)?;
    }
    Ok(())
}

fn labels(archs: impl Iterator<Item = Option<Arch>>) -> String {
    archs.map(Arch::label).collect::<Vec<_>>().join(",")
}

/// A kernel that stands twice for one architecture takes a second line.
fn lines(records: &[&Record]) -> Vec<Vec<Column>> {
    let column = |record: &&Record| Column {
        arch: record.kernel.arch,
        values: FIELDS.iter().map(|field| (field.write)(record)).collect(),
    };
    let mut columns: Vec<_> = records.iter().map(column).collect();
    columns.sort_unstable();
    let mut lines = Vec::<Vec<Column>>::new();
    let (mut copy, mut previous) = (0, None);
    for column in columns {
        copy = if previous.replace(column.arch) == Some(column.arch) { copy + 1 } else { 0 };
        lines.resize_with(lines.len().max(copy + 1), Vec::new);
        lines[copy].push(column);
    }
    lines
}

/// A value that no architecture has is left out, and one that all share stands once.
fn metrics(line: &[Column]) -> String {
    let mut words = Vec::new();
    for (at, field) in FIELDS.iter().enumerate() {
        let mut values: Vec<_> =
            line.iter().map(|column| column.values[at].as_deref().unwrap_or(field.blank)).collect();
        if values.iter().all(|value| *value == values[0]) {
            values.truncate(1);
        }
        if values != [field.blank] {
            words.push(format!("{}={}", field.key, values.join(",")));
        }
    }
    if words.is_empty() { "-".to_owned() } else { words.join(" ") }
}
