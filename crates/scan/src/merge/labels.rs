//! The labels of saved reports that are read together.

use std::collections::{BTreeMap, BTreeSet};

use cubinspect_model::Facts;
use cubinspect_model::units::listed;

use crate::found::Found;

type Labels = BTreeMap<String, String>;

/// A label stands if the reports that have it agree on it. Shards of one build may differ in one,
/// but so do two builds, whose sum means nothing. Returns what each set of labels gave, if they differ.
pub(super) fn merge(
    reports: Vec<(Labels, Option<Found>)>,
    facts: &mut Facts,
) -> BTreeMap<Labels, Found> {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for (key, value) in reports.iter().flat_map(|(labels, _)| labels) {
        values.entry(key).or_default().insert(value);
    }
    let mut disputed = Vec::new();
    for (key, values) in values {
        match values.len() {
            1 => facts.labels.extend(values.into_iter().map(|value| (key.clone(), value.clone()))),
            _ => disputed.extend(values.into_iter().map(|value| format!("{key}={value}"))),
        }
    }
    let mut sets = BTreeMap::<_, Found>::new();
    if !disputed.is_empty() {
        facts.caveats.notes.push(format!(
            "reports with different labels ({}) are treated as one build, except in OpenMetrics. If they are different builds, check each on its own, or use \
             `cubinspect trend`",
            listed(&disputed, 4)
        ));
        for (mut labels, found) in reports {
            labels.extend(facts.labels.clone());
            found
                .into_iter()
                .for_each(|found| sets.entry(labels.clone()).or_default().append(found));
        }
    }
    sets
}
