//! cubinspect's own JSON reports. Only their facts are read: findings are worked out anew.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use cubinspect_model::{Kernel, Module, SCHEMA_VERSION, Unit, Unreadable};
use serde::Deserialize;

use crate::Scan;
use crate::found::{Found, Group};
use crate::source::Source;

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "schema_version", deserialize_with = "known_version")]
    _version: (),
    complete: bool,
    labels: BTreeMap<String, String>,
    modules: Vec<Module>,
    kernels: Vec<Kernel>,
    unreadable: Vec<Unreadable>,
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    match u32::deserialize(deserializer)? {
        SCHEMA_VERSION => Ok(()),
        other => Err(serde::de::Error::custom(format!(
            "it has schema_version {other} and this cubinspect reads {SCHEMA_VERSION}; upgrade cubinspect"
        ))),
    }
}

/// The start of a JSON text, without its layout.
fn opening(head: &[u8]) -> String {
    let bytes = head.iter().filter(|byte| !byte.is_ascii_whitespace()).take(64);
    String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into_owned()
}

/// True if the text opens as our JSON does. Among other files, its keys must be in our order or
/// sorted, since other programs' JSON has such keys too.
pub(crate) fn is_ours(head: &[u8], is_named: bool) -> bool {
    const KEYS: &str = "schema_version complete labels summary modules kernels findings \
        improvements unreadable unanswered notes";
    let opening = opening(head);
    let keys = |first: &str, second: &str| {
        opening
            .strip_prefix(&format!("{{\"{first}\":"))
            .is_some_and(|rest| rest.contains(&format!(",\"{second}\":")))
    };
    let opens_with = |key| opening.starts_with(&format!("{{\"{key}\":"));
    keys("schema_version", "complete")
        || keys("complete", "findings")
        || is_named && KEYS.split(' ').any(opens_with)
}

/// What `diff`, `size` and the others print differs from a report in its third key.
fn is_another_answer(head: &[u8]) -> bool {
    let opening = opening(head);
    matches!(
        opening.split('"').collect::<Vec<_>>()[..],
        ["{", "schema_version", ":1,", "complete", _, third, _, ..] if third != "labels"
    )
}

pub(crate) fn read(source: &Source, head: &[u8], text: impl Read, scan: &Scan) -> Found {
    if is_another_answer(head) {
        return source.refuse("only the JSON of `report` and `check` can be read back");
    }
    let document = serde_json::from_reader(BufReader::new(text)).map_err(|error| error.to_string());
    document
        .and_then(|document| regroup(source, document, scan))
        .unwrap_or_else(|cause| source.fault(format!("not a report that can be read: {cause}")))
}

fn regroup(source: &Source, document: Document, scan: &Scan) -> Result<Found, String> {
    let mut found = Found {
        labels: document.labels.into_iter().collect(),
        unreadable: document.unreadable,
        ..Found::default()
    };
    if !document.complete && document.kernels.is_empty() && found.unreadable.is_empty() {
        found.add_fault(&source.artifact, None, "this report is incomplete and holds no kernels");
    }
    let unit = |module| Unit { module, kernels: Vec::new() };
    let mut units: Vec<_> = document.modules.into_iter().map(unit).collect();
    for mut kernel in document.kernels {
        let missing = || format!("a kernel refers to module {}, which is not there", kernel.module);
        let unit = units.get_mut(kernel.module).ok_or_else(missing)?;
        kernel.name.0 = kernel.symbol().map(|name| scan.names.get(name.symbol().as_bytes()));
        unit.kernels.push(kernel);
    }
    let mut last_fatbin = None;
    for unit in units {
        let fatbin = unit.module.fatbin;
        match found.groups.last_mut() {
            Some(group) if fatbin.is_some() && fatbin == last_fatbin => group.units.push(unit),
            _ => found.groups.push(Group {
                units: vec![unit],
                is_fatbin: fatbin.is_some(),
                is_saved: true,
            }),
        }
        last_fatbin = fatbin;
    }
    Ok(found)
}
