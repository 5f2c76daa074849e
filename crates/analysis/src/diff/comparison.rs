//! What changed between two builds.

use std::cmp::Reverse;

use cubinspect_model::{Artifact, KernelId, Missing};
use foldhash::HashMap;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::causes::{self, Cause};
use super::changes::{Basis, Change, Status};
use super::deltas::code_growth;
use super::keys::{Entry, Sides};
use super::pairing::{Pairing, pair};
use super::side::Side;
use super::terms::Terms;
use super::third_party::{self, FamilyTotals};
use super::timing::{self, Timing};
use super::verdicts::{Former, Gap, Judge, Lacking, LeftOut, Verdicts};
use super::work::WithoutWork;

/// What `cubinspect diff` prints.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub summary: Totals,
    pub files: FileChanges,
    /// What makes it a regression, the worst first.
    pub causes: Vec<Cause>,
    /// The worst first. Kernels that did not change are not listed.
    pub changes: Vec<Change>,
    pub third_party: Vec<FamilyTotals>,
    /// Null unless both sides have a profile.
    pub timing: Option<Timing>,
    #[serde(skip)]
    pub left_out: LeftOut,
    /// True if the old side is a committed baseline.
    #[serde(skip)]
    pub is_with_baseline: bool,
    /// For every new kernel that has one, whether or not the filter keeps it.
    #[serde(skip)]
    pub formers: HashMap<KernelId, Former>,
    /// The old kernels that the filter keeps, each with what stands for it in the new build.
    #[serde(skip)]
    pub kept_old: HashMap<KernelId, Option<KernelId>>,
    #[serde(skip)]
    pub gaps: Vec<Gap>,
    /// The pairs whose code could not be compared.
    #[serde(skip)]
    pub code_gaps: Vec<Gap>,
    /// The old and the new id of each pair that an analysis of machine code would say more of.
    #[serde(skip)]
    pub to_analyse: Vec<[KernelId; 2]>,
    #[serde(skip)]
    pub without_work: WithoutWork,
    #[serde(skip)]
    pub overlap: Overlap,
    /// The same, as if the filter chose no kernels by name.
    #[serde(skip)]
    pub whole_overlap: Overlap,
    #[serde(skip)]
    pub has_several_files: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub worse: usize,
    pub improved: usize,
    pub added: usize,
    pub removed: usize,
    pub changed: usize,
    pub unchanged: usize,
    /// Null if no kernel of that side states its size.
    pub old_code_bytes: Option<u64>,
    pub new_code_bytes: Option<u64>,
    /// The size of the wheels or other archives that were read. Null if there were none.
    pub old_archive_bytes: Option<u64>,
    pub new_archive_bytes: Option<u64>,
    /// Set if code together grew past the configured limit.
    pub code_regression: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct FileChanges {
    pub added: Vec<Artifact>,
    pub removed: Vec<Artifact>,
    /// For each old file that has a pair, its name in the new build.
    #[serde(skip)]
    pub successors: HashMap<Artifact, Artifact>,
}

/// How much the two builds have to do with each other, third parties aside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overlap {
    pub old_kernels: usize,
    pub new_kernels: usize,
    /// Old kernels that are built nowhere now.
    pub vanished: usize,
    /// New kernels that nothing ties to the old build.
    pub unmatched: usize,
    /// The new kernels that none of the above count.
    pub third_party: usize,
}

impl Comparison {
    pub fn has_regression(&self) -> bool {
        !self.causes.is_empty()
    }
}

pub fn compare(old: &Side, new: &Side, terms: &dyn Terms) -> Comparison {
    let mut sides = Sides::new(old, new, terms);
    let pairing = pair(&mut sides, old, new);
    let mut verdicts = Judge::new([old, new], &sides, terms).judge(&pairing);
    let (old_foreign, new_foreign) = (foreign(&sides.old), foreign(&sides.new));
    let mut limits = code_limits(&sides, terms, &mut verdicts);

    let Verdicts {
        mut changes,
        unchanged,
        formers,
        gaps,
        code_gaps,
        to_analyse,
        without_work,
        kept_old,
        left_out,
    } = verdicts;
    let unpaired = changes.iter().filter(|change| change.basis == Basis::Unpaired);
    let (unmatched, vanished): (Vec<_>, Vec<_>) = unpaired.partition(|change| change.new.is_some());
    let overlap = Overlap {
        old_kernels: kept_old.len(),
        new_kernels: selected(&sides.new).count() - new_foreign.len(),
        vanished: vanished.len(),
        unmatched: unmatched.len(),
        third_party: new_foreign.len(),
    };
    // A kernel that a profile lacks may be built all the same.
    let (lacks_old, lacks_new) = (old.is_profile(), new.is_profile());
    changes.retain(|change| match change.status {
        Status::Added => !lacks_old,
        Status::Removed => !lacks_new,
        _ => true,
    });
    changes.sort_by_key(|c| (c.status, Reverse((c.weight, c.code_bytes_change.map(i64::abs)))));
    let mut causes = causes::fold(&mut changes);
    // A debug build explains any growth.
    limits
        .retain(|_| causes.first().is_none_or(|first| first.kind != causes::CauseKind::DebugBuild));
    let code_regression = limits.first().map(|cause| cause.message.clone());
    causes.extend(limits);

    let count = |status| changes.iter().filter(|change| change.status == status).count();
    // A baseline holds no third party, so the other side's total leaves them out too.
    let is_counted = |entry: &&Entry| !sides.is_recorded || !entry.is_third_party;
    let olds = kept_old.keys().map(|&id| sides.was(id)).chain(old_foreign.iter().copied());
    let summary = Totals {
        worse: count(Status::Worse),
        improved: count(Status::Improved),
        added: count(Status::Added),
        removed: count(Status::Removed),
        changed: count(Status::Changed),
        unchanged,
        old_code_bytes: code_bytes(olds.filter(is_counted)),
        new_code_bytes: code_bytes(selected(&sides.new).filter(is_counted)),
        old_archive_bytes: old.archive_bytes(),
        new_archive_bytes: new.archive_bytes(),
        code_regression,
    };
    Comparison {
        summary,
        files: match lacks_old || lacks_new {
            true => FileChanges::default(),
            false => FileChanges {
                added: unpaired_files(&sides.new),
                removed: unpaired_files(&sides.old),
                successors: successors(&sides),
            },
        },
        causes,
        changes,
        third_party: third_party::totals(
            (!old.is_baseline()).then_some(&old_foreign),
            &new_foreign,
        ),
        timing: timing::of(old, new, &sides, &pairing),
        left_out,
        is_with_baseline: old.is_baseline(),
        formers,
        kept_old,
        gaps,
        code_gaps,
        to_analyse,
        without_work,
        overlap,
        whole_overlap: whole_overlap(&sides, &pairing, new),
        has_several_files: sides.has_several_files,
    }
}

fn whole_overlap(sides: &Sides, pairing: &Pairing, new: &Side) -> Overlap {
    let counts = |entry: &&Entry| entry.takes_part && new.filter.archs.selects(entry.kernel().arch);
    let unpaired = |entries: &[Entry], kernels: &[(KernelId, Basis)]| {
        let unpaired = kernels.iter().filter(|(_, basis)| *basis == Basis::Unpaired);
        unpaired.map(|(id, _)| &entries[id.index()]).filter(counts).count()
    };
    Overlap {
        old_kernels: sides.old.iter().filter(counts).count(),
        new_kernels: sides.new.iter().filter(counts).count(),
        vanished: unpaired(&sides.old, &pairing.removed),
        unmatched: unpaired(&sides.new, &pairing.added),
        third_party: sides.new.iter().filter(|entry| entry.is_third_party).count(),
    }
}

fn selected<'a, 'b>(entries: &'a [Entry<'b>]) -> impl Iterator<Item = &'a Entry<'b>> {
    entries.iter().filter(|entry| entry.is_selected)
}

fn code_bytes<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Option<u64> {
    entries.filter_map(|entry| entry.kernel().code_bytes).reduce(u64::saturating_add)
}

fn foreign<'a, 'b>(entries: &'a [Entry<'b>]) -> Vec<&'a Entry<'b>> {
    selected(entries).filter(|entry| entry.is_third_party).collect()
}

fn unpaired_files(entries: &[Entry]) -> Vec<Artifact> {
    let unpaired = selected(entries).filter(|entry| {
        entry.takes_part && (entry.paired_file().is_none() || entry.is_file_renamed)
    });
    let names: IndexSet<_> = unpaired.map(|entry| &entry.kernel().artifact).collect();
    names.into_iter().cloned().collect()
}

fn successors(sides: &Sides) -> HashMap<Artifact, Artifact> {
    let [old, new] = [&sides.old, &sides.new].map(|entries| {
        let files = entries.chunk_by(|a, b| a.file == b.file).map(|run| &run[0]);
        HashMap::from_iter(files.map(|entry| (entry.file, &entry.kernel().artifact)))
    });
    old.into_iter()
        .filter_map(|(key, old)| Some((old.clone(), (*new.get(&key)?).clone())))
        .collect()
}

/// The limits on total code that are broken. A size that is not stated is a gap, and not zero.
fn code_limits(sides: &Sides, terms: &dyn Terms, verdicts: &mut Verdicts) -> Vec<Cause> {
    let mut causes = Vec::new();
    for limit in terms.code_limits() {
        let is_covered = |entry: &&Entry| {
            let is_machine_code = entry.kernel().arch.is_none_or(|arch| !arch.is_virtual);
            is_machine_code && entry.takes_part && (limit.covers)(entry.kernel())
        };
        let now: Vec<_> = selected(&sides.new).filter(is_covered).collect();
        let mut was = Vec::new();
        for (&old, heir) in &verdicts.kept_old {
            let old = sides.was(old);
            let is_machine_code = old.kernel().arch.is_none_or(|arch| !arch.is_virtual);
            let stand_in = heir.map_or(old.kernel(), |heir| sides.now(heir).kernel());
            was.extend((is_machine_code && (limit.covers)(stand_in)).then_some(old));
        }
        let is_old_known = was.iter().all(|entry| entry.kernel().code_bytes.is_some());
        let gaps_before = verdicts.gaps.len();
        for entry in &now {
            let lacking = match entry.kernel().code_bytes {
                None => Lacking::New,
                Some(_) if !is_old_known => Lacking::Old,
                Some(_) => continue,
            };
            verdicts.gaps.push(Gap { kernel: entry.id, missing: Missing::Code, lacking });
        }
        let totals = code_bytes(was.into_iter()).zip(code_bytes(now.into_iter()));
        if let Some((was, now)) = totals.filter(|_| verdicts.gaps.len() == gaps_before) {
            let growth = code_growth(&limit.subject, was, now, limit.growth);
            causes.extend(growth.map(|delta| Cause::total_code(limit.subject, delta.message)));
        }
    }
    causes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Filter;
    use crate::diff::KernelTerms;
    use crate::survey::testing::survey;

    fn compared(old: &[&str], new: &[&str]) -> Comparison {
        let [old, new] = [old, new].map(|lines| survey(lines, Filter::default()));
        compare(&Side::of_build(&old), &Side::of_build(&new), &KernelTerms::default())
    }

    fn causes(old: &[&str], new: &[&str]) -> Vec<String> {
        compared(old, new).causes.into_iter().map(|cause| cause.message).collect()
    }

    #[test]
    fn a_sibling_excuses_nothing_and_is_said_once() {
        let old = ["a118.so sm_90 k 32 8", "a130.so sm_90 k 32 0"];
        let found = compared(&old, &["a130.so sm_90 k 32 8", "a134.so sm_90 k 32 0"]);
        assert_eq!((found.causes.len(), &*found.causes[0].artifacts[0]), (1, "a130.so"));
        assert_eq!([&*found.files.removed[0], &*found.files.added[0]], ["a118.so", "a134.so"]);
    }

    #[test]
    fn a_kernel_that_moved_is_still_compared() {
        let old = ["a.so sm_90 f 32 0", "a.so sm_90 k 32 0", "b.so sm_90 g 32 0"];
        let new = ["a.so sm_90 f 32 0", "b.so sm_90 k 32 8", "b.so sm_90 g 32 0"];
        assert_eq!(causes(&old, &new), ["k (sm_90): spills appeared: 0 → 8 bytes; it was in a.so"]);
    }

    #[test]
    fn a_dropped_target_is_one_cause() {
        let old =
            ["a sm_80 f 8 0", "a sm_80 g 8 0", "a sm_90 f 8 0", "a sm_90 g 8 0", "a compute_90"];
        assert_eq!(
            causes(&old, &old[2..]),
            ["sm_80 dropped (2 kernels): no longer built for sm_80"]
        );
        assert!(causes(&old, &old[..4])[0].starts_with("compute_90 dropped (2 kernels)"));
    }

    #[test]
    fn a_library_that_takes_its_kernels_along_is_a_regression() {
        let kept = ["a.so sm_90 f 8 0", "c.so sm_90 h 8 0"];
        assert_eq!(causes(&[kept[0], kept[1], "b.so sm_90 g 8 0"], &kept).len(), 1);
        assert!(causes(&[kept[0], kept[1], "b.o sm_90 g 8 0"], &kept).is_empty());
    }

    #[test]
    fn instances_in_doubt_are_held_to_the_worst_of_their_family() {
        let old = ["a sm_90 k<A> 20 0", "a sm_90 k<B> 26 16"];
        assert!(causes(&old, &["a sm_90 k<C> 23 12", "a sm_90 k<D> 30 0"]).is_empty());
        let found = causes(&old, &["a sm_90 k<C> 23 64", "a sm_90 k<D> 30 0"]);
        assert!(
            found.len() == 1 && found[0].contains("16 → 64") && found[0].contains("whole family")
        );
    }

    #[test]
    fn a_new_instance_is_not_held_to_one_that_has_its_pair() {
        let old = ["a sm_90 k<f32,P> 20 0", "a sm_90 k<f64,P> 90 64", "a sm_90 k<i8,P> 9 0"];
        let kept = ["a sm_90 k<f32,Q> 20 0", "a sm_90 k<f64,Q> 90 64"];
        assert!(causes(&old, &[kept[0], kept[1], "a sm_90 k<f32,Q,Down> 80 16"]).is_empty());
    }

    #[test]
    fn fewer_copies_of_an_instance_are_no_lost_architecture() {
        let old = ["a sm_90 k<1> 8 0", "a sm_90 k<1> 8 0", "a sm_90 k<2> 9 0"];
        assert!(causes(&old, &["a sm_90 k<1,true> 8 0", "a sm_90 k<2,true> 9 0"]).is_empty());
    }

    #[test]
    fn lambdas_may_swap_places() {
        let old = ["a sm_90 k<{lambda#1}> 8 0", "a sm_90 k<{lambda#2}> 99 16"];
        assert!(
            causes(&old, &["a sm_90 k<{lambda#1}> 100 16", "a sm_90 k<{lambda#2}> 9 0"]).is_empty()
        );
        assert_eq!(causes(&old, &["a sm_90 k<{lambda#1}> 99 16", old[1]]).len(), 1);
    }
}
