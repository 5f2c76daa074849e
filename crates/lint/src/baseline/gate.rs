//! When a comparison that finds no regression would mean nothing.

use cubinspect_analysis::diff::{Comparison, Lacking, Overlap, Side, WithoutWork, compare};
use cubinspect_analysis::{Answer, Survey};
use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{Missing, Unanswered};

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
    if_no_digest: &'static str,
}

impl OldSide {
    pub(crate) const BASELINE: OldSide = OldSide {
        name: "the baseline",
        if_unrelated: "check that the build is whole and the baseline is this project's; if the change is intended, add --update-baseline",
        if_lacking: "the baseline lacks it: record it from a binary, with --update-baseline",
        if_no_digest: "the baseline lacks it: record the old build's linked binary with --update-baseline",
    };
    pub(crate) const BUILD: OldSide = OldSide {
        name: "the old build",
        if_unrelated: "check that the two are whole builds of one project; name other people's kernels in `third-party`",
        if_lacking: "the old build does not state it: read its binary, or its log as well",
        if_no_digest: "the old build does not state it: read its linked binary, or save its report again with --code",
    };
}

/// The rules that `diff` is asked to fail on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gates {
    pub regression: bool,
    pub code_change: bool,
}

pub fn compare_builds(old: &Survey, new: &Survey, policy: &Policy) -> Comparison {
    let (old, new) = rayon::join(|| Side::of_build(old), || Side::of_build(new));
    compare(&old, &new, policy)
}

/// Judges the comparison of two builds. What a gate cannot compare makes the answer incomplete. With
/// it goes the number of kernels that `code-change` fails, if that is a gate.
pub fn diff(
    value: Comparison,
    [old, new]: [&Survey; 2],
    policy: &Policy,
    gates: Gates,
) -> (Answer<Comparison>, Option<usize>) {
    let mut caveats = old.caveats_beside(Some(new)).and(&new.caveats_beside(Some(old)));
    caveats.unanswered.dedup();
    caveats.notes.extend_from_slice(&policy.settings.notes);
    caveats.notes.extend(without_work(&value, gates.regression));
    if (gates.regression || gates.code_change) && caveats.is_complete() {
        let occasion = Occasion { has_rules: false, has_comparison: true };
        caveats = caveats.and(&unused_settings::sections(policy, &[old, new], occasion));
        match gates.regression {
            true => caveats.unanswered.extend(unanswered(&value, new, policy, OldSide::BUILD)),
            false => caveats.unanswered.extend(mismatch(&value, OldSide::BUILD)),
        }
        if gates.code_change {
            caveats.unanswered.extend(uncompared_code(&value, new, policy, OldSide::BUILD));
        }
    }
    let is_allowed =
        |id| policy.for_kernel(new.row(id).kernel).allowed.contains(&RuleId::CodeChange);
    let changed = value.changes.iter().filter(|change| change.breaks_equivalence());
    let count =
        gates.code_change.then(|| changed.filter(|c| !c.kernel.is_some_and(is_allowed)).count());
    (Answer { value, caveats }, count)
}

/// Counts the kernels whose work a gate could not compare.
pub(crate) fn without_work(comparison: &Comparison, is_gate: bool) -> Option<String> {
    let WithoutWork { unmodelled, outdated } = comparison.without_work;
    let why = match outdated {
        0 => {
            "the work model has no answer for logs, PTX, old targets and some code (`show` says why)"
        }
        _ => "a report from an earlier release records no work; save it again with --code",
    };
    let count = Some(unmodelled + outdated).filter(|&count| is_gate && count > 0)?;
    Some(format!("{} judged on resources alone: {why}", counted(count, "kernel")))
}

/// The kernels of which `code-change` cannot tell.
pub(crate) fn uncompared_code(
    comparison: &Comparison,
    new: &Survey,
    policy: &Policy,
    old: OldSide,
) -> Vec<Unanswered> {
    let rule = RuleId::CodeChange;
    let gaps = comparison.code_gaps.iter().filter_map(|gap| {
        let kernel = new.row(gap.kernel).kernel;
        let settings = policy.for_kernel(kernel);
        (!settings.allows_unknown && !settings.allowed.contains(&rule)).then(|| match gap.lacking {
            Lacking::New => Gap::new(rule, gap.missing, kernel),
            Lacking::Old => Gap::with_fix(rule, gap.missing, kernel, old.if_no_digest),
        })
    });
    unknown_values::unanswered(gaps.collect())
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
            lacking.push(match (gap.lacking, gap.missing) {
                (Lacking::New, _) | (_, Missing::Work | Missing::WorkAtSize) => {
                    Gap::new(RuleId::Regression, gap.missing, kernel)
                }
                (Lacking::Old, _) => {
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
