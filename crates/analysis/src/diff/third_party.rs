//! Other people's kernels, compared as totals by family.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cubinspect_model::metric;
use schemars::JsonSchema;
use serde::Serialize;

use super::keys::Entry;

#[derive(Debug, Serialize, JsonSchema)]
pub struct FamilyTotals {
    pub family: String,
    /// Null for a baseline, which does not record them.
    pub old: Option<FamilyMetrics>,
    pub new: FamilyMetrics,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct FamilyMetrics {
    pub kernels: usize,
    pub max_spill_bytes: Option<u64>,
    pub min_occupancy: Option<f64>,
    pub code_bytes: Option<u64>,
}

impl FamilyMetrics {
    fn count(&mut self, entry: &Entry) {
        self.kernels += 1;
        self.max_spill_bytes = self.max_spill_bytes.max(entry.read(&metric::SPILLS).whole());
        let occupancy = entry.read(&metric::OCCUPANCY).exact();
        self.min_occupancy = self.min_occupancy.into_iter().chain(occupancy).reduce(f64::min);
        self.code_bytes = self
            .code_bytes
            .into_iter()
            .chain(entry.kernel().code_bytes)
            .reduce(u64::saturating_add);
    }
}

/// The families whose spills grew most come first, then those whose code moved most.
pub(super) fn totals(old: Option<&[&Entry]>, new: &[&Entry]) -> Vec<FamilyTotals> {
    let mut families = BTreeMap::<&str, [FamilyMetrics; 2]>::new();
    for (side, entries) in [old.unwrap_or_default(), new].into_iter().enumerate() {
        for &entry in entries {
            families.entry(entry.kernel().name.family()).or_default()[side].count(entry);
        }
    }
    let mut families: Vec<_> = families.into_iter().collect();
    families.sort_by_key(|(_, [was, now])| {
        let spilled =
            now.max_spill_bytes.unwrap_or(0).saturating_sub(was.max_spill_bytes.unwrap_or(0));
        Reverse((spilled, now.code_bytes.unwrap_or(0).abs_diff(was.code_bytes.unwrap_or(0))))
    });
    let totals = |(family, [was, new]): (&str, [FamilyMetrics; 2])| FamilyTotals {
        family: family.to_owned(),
        old: old.map(|_| was),
        new,
    };
    families.into_iter().map(totals).collect()
}
