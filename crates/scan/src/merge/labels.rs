//! The labels of saved reports that are read together.

use std::collections::{BTreeMap, BTreeSet};

use cubinspect_model::units::listed;
use cubinspect_model::{Artifact, Facts};

/// A label stands if the reports that have it agree on it. Shards of one build may differ in one,
/// but so do two builds, whose sum means nothing.
pub(super) fn merge(reports: Vec<(Artifact, BTreeMap<String, String>)>, facts: &mut Facts) {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for (key, value) in reports.iter().flat_map(|(_, labels)| labels) {
        values.entry(key).or_default().insert(value);
    }
    let mut disputed = Vec::new();
    for (key, values) in values {
        match values.len() {
            1 => facts.labels.extend(values.into_iter().map(|value| (key.clone(), value.clone()))),
            _ => disputed.extend(values.into_iter().map(|value| format!("{key}={value}"))),
        }
    }
    if !disputed.is_empty() {
        facts.caveats.notes.push(format!(
            "reports with different labels ({}) are treated as one build, except in OpenMetrics. If they are different builds, check each on its own, or use \
             `cubinspect trend`",
            listed(&disputed, 4)
        ));
        facts.differing_reports = reports;
    }
}
