//! cubinspect's own JSON reports. Only their facts are read: findings are worked out anew.

use std::io::Read;

use cubinspect_store::report::Saved;

use crate::found::{Found, Group};
use crate::options::Scan;
use crate::source::Source;

/// The start of a JSON text, without its layout.
fn opening(head: &[u8]) -> String {
    let bytes = head.iter().filter(|byte| !byte.is_ascii_whitespace()).take(64);
    String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).into_owned()
}

/// True if the text opens as our JSON does. Among other files, its keys must be in our order or
/// sorted, since other programs' JSON has such keys too.
pub(crate) fn is_ours(head: &[u8], is_named: bool) -> bool {
    const KEYS: &str = "schema_version complete labels summary modules kernels findings \
        excluded newly_accepted improvements unreadable unanswered notes";
    let opening = opening(head);
    let keys = |first: &str, second: &str| {
        opening
            .strip_prefix(&format!("{{\"{first}\":"))
            .is_some_and(|rest| rest.contains(&format!(",\"{second}\":")))
    };
    let opens_with = |key| opening.starts_with(&format!("{{\"{key}\":"));
    keys("schema_version", "complete")
        || keys("complete", "findings")
        || keys("complete", "excluded")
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
    match cubinspect_store::report::read(text) {
        Ok(saved) => regroup(source, saved, scan),
        Err(cause) => source.fault(format!("not a report that can be read: {cause}")),
    }
}

fn regroup(source: &Source, saved: Saved, scan: &Scan) -> Found {
    let Saved {
        is_complete,
        labels,
        archive_bytes,
        images_filtered,
        excluded,
        mut units,
        profiles,
        unreadable,
    } = saved;
    let mut found = Found {
        profiles: profiles.into_iter().map(super::profile::saved).collect(),
        saved_excluded: excluded,
        saved_archive_bytes: archive_bytes,
        unreadable,
        ..Found::default()
    };
    if images_filtered > 0 {
        let files = units.iter().map(|unit| unit.module.artifact.clone()).collect();
        found.arch_shards.push((images_filtered.saturating_add(units.len()), files));
    }
    if !is_complete
        && found.unreadable.is_empty()
        && units.iter().all(|unit| unit.kernels.is_empty())
    {
        found.add_fault(&source.artifact, None, "this report is incomplete and holds no kernels");
    }
    for kernel in units.iter_mut().flat_map(|unit| &mut unit.kernels) {
        kernel.name.0 = kernel.symbol().map(|name| scan.names.get(name.symbol().as_bytes()));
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
                position: 0,
            }),
        }
        last_fatbin = fatbin;
    }
    let own = scan.options.splits_labels.then(|| found.clone().counted());
    found.labels.push((labels, own));
    found
}
