//! When a comparison that finds no regression would mean nothing.

use cubinspect_analysis::Answer;
use cubinspect_analysis::diff::{Comparison, Lacking, LeftOut, Overlap, Timing, WithoutWork};
use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{Caveats, Kernel, KernelId, Missing, Unanswered};

use super::snapshot::Snapshot;
use crate::policy::Policy;
use crate::registry::RuleId;
use crate::unknown_values::{self, Gap};
use crate::unused_settings::{self, Occasion};

/// What the old side is, in the words of messages about it.
#[derive(Clone, Copy)]
struct OldSide {
    name: &'static str,
    if_unrelated: &'static str,
    if_lacking: &'static str,
    if_no_digest: &'static str,
}

impl OldSide {
    const BASELINE: OldSide = OldSide {
        name: "the baseline",
        if_unrelated: "check that the build is complete and the baseline belongs to this project; if the change is intended, run `cubinspect check` with --update-baseline",
        if_lacking: "the baseline lacks it: record it from a binary, with --update-baseline",
        if_no_digest: "the baseline lacks it: record the old build's linked binary with --update-baseline",
    };
    const BUILD: OldSide = OldSide {
        name: "the old build",
        if_unrelated: "check that both are complete builds of one project; list kernels from other projects in `third-party`",
        if_lacking: "the old build does not state it: read its binary, or its log as well",
        if_no_digest: "the old build does not state it: read its linked binary, or save its report again with --code",
    };

    fn of(comparison: &Comparison) -> OldSide {
        if comparison.is_with_baseline { OldSide::BASELINE } else { OldSide::BUILD }
    }
}

/// The rules that `diff` is asked to fail on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gates {
    pub regression: bool,
    pub code_change: bool,
}

/// Judges the comparison of two builds. What a gate cannot compare makes the answer incomplete. With
/// it goes the number of kernels that `code-change` fails, if that is a gate.
pub fn diff(
    value: Comparison,
    [old, new]: [&Snapshot; 2],
    policy: &Policy,
    gates: Gates,
) -> (Answer<Comparison>, Option<usize>) {
    let caveats_of = |own: &Snapshot, other: &Snapshot| -> Caveats {
        own.survey().map_or_else(|| own.caveats(), |own| own.caveats_beside(other.survey()))
    };
    let mut caveats = caveats_of(old, new).and(&caveats_of(new, old));
    caveats.unanswered.dedup();
    caveats.notes.dedup();
    caveats.notes.extend_from_slice(&policy.settings.notes);
    let is_outdated = old.is_outdated() || new.is_outdated();
    caveats.notes.extend(without_work(&value, gates.regression && !is_outdated));
    let surveys = Vec::from_iter([old, new].into_iter().filter_map(Snapshot::survey));
    let Overlap { old_kernels, new_kernels, third_party, .. } = value.overlap;
    if surveys.is_empty() && old_kernels + new_kernels + third_party == 0 {
        let message = "the filter selects no kernel of either baseline".to_owned();
        caveats.unanswered.push(Unanswered::new(
            None,
            message,
            "see the names and architectures in the baseline files",
        ));
    }
    let kernels = new.kernels();
    if !gates.regression && !gates.code_change {
        caveats.notes.extend(left_out(value.left_out).into_iter().map(|each| each.message));
    } else if caveats.is_complete() {
        let occasion = Occasion { has_rules: false, has_comparison: true };
        caveats = caveats.and(&unused_settings::sections(policy, &surveys, occasion));
        caveats.unanswered.extend(mismatch(&value));
        if gates.regression {
            caveats.unanswered.extend(uncompared_values(&value, &kernels, policy));
        }
        if gates.code_change {
            caveats.unanswered.extend(uncompared_code(&value, &kernels, policy));
        }
    }
    let is_allowed =
        |id: KernelId| policy.for_kernel(kernels[id.index()]).allowed.contains(&RuleId::CodeChange);
    let changed = value.changes.iter().filter(|change| change.breaks_equivalence());
    let count =
        gates.code_change.then(|| changed.filter(|c| !c.kernel.is_some_and(is_allowed)).count());
    (Answer { value, caveats }, count)
}

/// Counts the kernels whose work a gate could not compare.
pub(crate) fn without_work(comparison: &Comparison, is_gate: bool) -> Option<String> {
    let WithoutWork { unmodelled, outdated } = comparison.without_work;
    let why = match outdated {
        0 => "work cannot be estimated for logs, PTX, old targets and some code (`show` says why)",
        _ => "a report from an earlier release records no work; save it again with --code",
    };
    let count = Some(unmodelled + outdated).filter(|&count| is_gate && count > 0)?;
    Some(format!("{} compared by resources only: {why}", counted(count, "kernel")))
}

/// The kernels of which `code-change` cannot tell.
pub(crate) fn uncompared_code(
    comparison: &Comparison,
    new: &[&Kernel],
    policy: &Policy,
) -> Vec<Unanswered> {
    let (rule, old) = (RuleId::CodeChange, OldSide::of(comparison));
    let gaps = comparison.code_gaps.iter().filter_map(|gap| {
        let kernel = new[gap.kernel.index()];
        let settings = policy.for_kernel(kernel);
        (!settings.allows_unknown && !settings.allowed.contains(&rule)).then(|| match gap.lacking {
            Lacking::New => Gap::new(rule, gap.missing, kernel),
            Lacking::Old => Gap::with_fix(rule, gap.missing, kernel, old.if_no_digest),
        })
    });
    unknown_values::unanswered(gaps.collect())
}

/// The values that only one side states.
pub(crate) fn uncompared_values(
    comparison: &Comparison,
    new: &[&Kernel],
    policy: &Policy,
) -> Vec<Unanswered> {
    let (mut lacking, old) = (Vec::new(), OldSide::of(comparison));
    for gap in &comparison.gaps {
        let kernel = new[gap.kernel.index()];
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
    unknown_values::unanswered(lacking)
}

/// Why too little was compared. A filter may well select only kernels that are new, or gone, of two
/// builds that belong together.
pub(crate) fn mismatch(comparison: &Comparison) -> Vec<Unanswered> {
    let (mut causes, old) = (left_out(comparison.left_out), OldSide::of(comparison));
    causes.extend(only_third_parties(comparison));
    let profiles = comparison.timing.as_ref().filter(|timing| timing.has_only_profiles);
    causes.extend(profiles.and_then(Timing::different_gpus).map(|[was, now]| {
        let message = format!("a profile from {now} cannot be judged by one from {was}");
        let help = "record both on one kind of GPU, or compare the binaries";
        Unanswered::new(Some(RuleId::Regression.rule().name), message, help)
    }));
    if causes.is_empty() {
        let whole = poor_overlap(comparison.whole_overlap, old);
        causes.extend(whole.and(poor_overlap(comparison.overlap, old)));
    }
    causes
}

pub(crate) fn left_out(LeftOut { of_old, of_new }: LeftOut) -> Vec<Unanswered> {
    let sides = [("old", of_old), ("new", of_new)].into_iter().filter(|&(_, count)| count > 0);
    let unanswered = sides.map(|(side, count)| {
        let count = counted(count, "kernel");
        Unanswered::new(
            Some(RuleId::Regression.rule().name),
            format!("the {side} side is a report that was saved with a filter, which may have left out {count} of the other"),
            "give the same filter here, or save the report without --kernel, --exclude-kernel, --exclude, --arch, --gpu and --launched",
        )
    });
    unanswered.collect()
}

pub(crate) fn only_third_parties(comparison: &Comparison) -> Option<Unanswered> {
    let Overlap { new_kernels: 0, third_party: count @ 1.., .. } = comparison.whole_overlap else {
        return None;
    };
    Some(Unanswered::new(
        Some(RuleId::Regression.rule().name),
        format!(
            "`third-party` leaves nothing to compare: it matches all {}",
            counted(count, "kernel")
        ),
        "narrow its patterns to kernels from other projects",
    ))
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
