//! When a comparison that finds no regression would mean nothing.

use cubinspect_analysis::diff::{Comparison, Lacking, Overlap, Side, compare};
use cubinspect_analysis::{Answer, Survey};
use cubinspect_model::Unanswered;
use cubinspect_model::units::{counted, grouped};

use crate::policy::Policy;
use crate::registry::RuleId;
use crate::unknown_values::{self, Gap};
use crate::unused_settings::{self, Occasion};

/// What the old side is, in the words of messages about it.
#[derive(Clone, Copy)]
pub(crate) struct OldSide {
    name: &'static str,
    if_unrelated: &'static str,
    if_lacking: &'static str,
}

impl OldSide {
    pub(crate) const BASELINE: OldSide = OldSide {
        name: "the baseline",
        if_unrelated: "check that the build is whole and the baseline is this project's; if the change is intended, add --update-baseline",
        if_lacking: "the baseline lacks it: record it from a binary, with --update-baseline",
    };
    pub(crate) const BUILD: OldSide = OldSide {
        name: "the old build",
        if_unrelated: "check that the two are whole builds of one project; name other people's kernels in `third-party`",
        if_lacking: "the old build does not state it: read its binary, or its log as well",
    };
}

/// Compares two builds. If `is_gate`, what cannot be compared makes the answer incomplete.
pub fn diff(old: &Survey, new: &Survey, policy: &Policy, is_gate: bool) -> Answer<Comparison> {
    let (old_side, new_side) = rayon::join(|| Side::of_build(old), || Side::of_build(new));
    let value = compare(&old_side, &new_side, policy);
    let mut caveats = old.caveats_beside(Some(new)).and(&new.caveats_beside(Some(old)));
    caveats.unanswered.dedup();
    caveats.notes.extend_from_slice(&policy.settings.notes);
    if is_gate && caveats.is_complete() {
        let occasion = Occasion { has_rules: false, has_comparison: true };
        caveats = caveats.and(&unused_settings::sections(policy, &[old, new], occasion));
        caveats.unanswered.extend(unanswered(&value, new, policy, OldSide::BUILD));
    }
    Answer { value, caveats }
}

pub(crate) fn unanswered(
    comparison: &Comparison,
    new: &Survey,
    policy: &Policy,
    old: OldSide,
) -> Vec<Unanswered> {
    let mut lacking = Vec::new();
    for gap in &comparison.gaps {
        let kernel = new.row(gap.kernel).kernel;
        if !policy.for_kernel(kernel).allows_unknown {
            lacking.push(match gap.lacking {
                Lacking::New => Gap::new(RuleId::Regression, gap.missing, kernel),
                Lacking::Old => {
                    Gap::with_fix(RuleId::Regression, gap.missing, kernel, old.if_lacking)
                }
            });
        }
    }
    let mut all = Vec::from_iter(mismatch(comparison, old));
    all.extend(unknown_values::unanswered(lacking));
    all
}

/// A filter may well select only kernels that are new, or gone, of two builds that belong together.
pub(crate) fn mismatch(comparison: &Comparison, old: OldSide) -> Option<Unanswered> {
    poor_overlap(comparison.whole_overlap, old).and(poor_overlap(comparison.overlap, old))
}

fn poor_overlap(overlap: Overlap, old: OldSide) -> Option<Unanswered> {
    let part =
        |some: usize, all: usize| format!("{} of {}", grouped(some as u64), counted(all, "kernel"));
    let message = match overlap {
        Overlap { unmatched, new_kernels, .. } if unmatched * 2 > new_kernels => {
            format!("{} match nothing in {}", part(unmatched, new_kernels), old.name)
        }
        Overlap { vanished, old_kernels, .. } if vanished * 2 > old_kernels => {
            format!("{} of {} match nothing in this build", part(vanished, old_kernels), old.name)
        }
        Overlap { old_kernels: 0, new_kernels: 1.., .. } => {
            format!("{} has no kernel to compare with", old.name)
        }
        _ => return None,
    };
    Some(Unanswered::new(Some(RuleId::Regression.rule().name), message, old.if_unrelated))
}
