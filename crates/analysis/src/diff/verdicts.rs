//! Judges each kernel of a pairing that the filter keeps.

use std::cell::OnceCell;
use std::sync::Arc;

use cubinspect_model::{Arch, Capability, Kernel, KernelId, Missing, Variant, WorkChange};
use foldhash::{HashMap, HashSet};

use super::aspect::Aspect;
use super::changes::{Basis, Change, Draft};
use super::code_change::{CodeChange, Unknown, has_other_code};
use super::deltas::{self, Delta, Deltas};
use super::keys::{Entry, FileKey, Sides, Stem};
use super::pairing::{Doubt, Pair, Pairing};
use super::side::{Side, SideKernel};
use super::targets::{TargetLoss, stranded};
use super::terms::Terms;
use super::work::{self, WithoutWork};
use super::worst::Worst;

/// What a new kernel was.
#[derive(Clone, Debug)]
pub struct Former {
    /// Its pair, or the first of those in doubt that it may have been.
    pub kernel: KernelId,
    /// All of those. A pair allocates nothing.
    in_doubt: Option<Arc<Vec<KernelId>>>,
    /// Its spills or its stack have grown past their tolerance.
    pub has_grown: bool,
}

impl Former {
    pub fn kernels(&self) -> &[KernelId] {
        self.in_doubt.as_deref().map_or(std::slice::from_ref(&self.kernel), Vec::as_slice)
    }
}

/// A value that one side states of a kernel and the other does not.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub kernel: KernelId,
    pub missing: Missing,
    pub lacking: Lacking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lacking {
    Old,
    New,
}

/// How many kernels each side lacks that its report may have left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeftOut {
    pub of_old: usize,
    pub of_new: usize,
}

#[derive(Default)]
pub(super) struct Verdicts {
    pub(super) left_out: LeftOut,
    pub(super) changes: Vec<Change>,
    pub(super) unchanged: usize,
    pub(super) formers: HashMap<KernelId, Former>,
    pub(super) gaps: Vec<Gap>,
    pub(super) code_gaps: Vec<Gap>,
    pub(super) to_analyse: Vec<[KernelId; 2]>,
    pub(super) without_work: WithoutWork,
    /// The old kernels that the filter keeps, each with what stands for it in the new build.
    pub(super) kept_old: HashMap<KernelId, Option<KernelId>>,
}

/// True if the `other` side may lack this kernel only because of its report's filter.
fn may_be_left_out(entry: &Entry, other: &Side) -> bool {
    other.omissions.may_hide(entry.kernel().arch)
        || entry.paired_file().is_none() && other.omissions.may_hide_file(&entry.kernel().artifact)
}

pub(super) struct Judge<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    sides: &'a Sides<'a>,
    terms: &'a dyn Terms,
    /// A side is a profile, which does not tell what was built.
    is_profiled: bool,
    /// All that each name is built for in each new file.
    targets: OnceCell<HashMap<(FileKey, Stem), Vec<Arch>>>,
    /// The PTX that has been looked for, for each new name.
    seen_ptx: HashSet<(FileKey, &'a str, Arch)>,
    strandings: HashMap<(Arch, Vec<Arch>), Vec<Capability>>,
    verdicts: Verdicts,
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        [old, new]: [&'a Side; 2],
        sides: &'a Sides<'a>,
        terms: &'a dyn Terms,
    ) -> Judge<'a> {
        let (targets, seen_ptx, strandings, verdicts) = Default::default();
        let is_profiled = old.is_profile() || new.is_profile();
        Judge { old, new, sides, terms, is_profiled, targets, seen_ptx, strandings, verdicts }
    }

    fn targets_of(&self, now: &Entry) -> Vec<Arch> {
        let targets = self.targets.get_or_init(|| {
            let mut targets = HashMap::<_, Vec<Arch>>::default();
            for entry in &self.sides.new {
                let (all, ptx) = (targets.entry(entry.home()).or_default(), entry.ptx.as_deref());
                for &arch in entry.kernel().arch.iter().chain(ptx.unwrap_or_default()) {
                    all.extend((!all.contains(&arch)).then_some(arch));
                }
            }
            targets
        });
        targets[&now.home()].clone()
    }

    fn between(&self, old: &SideKernel, new: &SideKernel) -> Deltas {
        deltas::between(old, new, self.terms.of(new.kernel()), self.new.filter.capability())
    }

    pub(super) fn judge(mut self, pairing: &Pairing) -> Verdicts {
        self.verdicts.formers.reserve(pairing.pairs.len());
        self.verdicts.kept_old.reserve(pairing.pairs.len());
        pairing.pairs.iter().for_each(|&pair| self.pair(pair));
        pairing.lost.iter().for_each(|&lost| self.lost(lost));
        let judged: HashSet<_> =
            pairing.doubts.iter().flat_map(|doubt| self.doubt(doubt)).collect();
        for &(new, basis) in &pairing.added {
            let now = self.sides.now(new);
            if now.is_selected && !judged.contains(&new) {
                self.record(self.draft(None, now, basis));
            }
            let may_be_old = now.is_selected && may_be_left_out(now, self.old);
            self.verdicts.left_out.of_old += usize::from(may_be_old);
        }
        for &(old, basis) in &pairing.removed {
            if self.sides.was(old).is_selected {
                self.removed(self.sides.was(old), basis);
            }
        }
        self.verdicts
    }

    fn draft(
        &self,
        old: Option<&'a SideKernel<'a>>,
        now: &'a Entry<'a>,
        basis: Basis,
    ) -> Draft<'a> {
        Draft {
            old,
            new: Some(now),
            subject: now,
            basis,
            is_whole_family: false,
            deltas: Deltas::default(),
            is_exempt: self.terms.of(now.kernel()).is_exempt,
        }
    }

    /// Notes a pair whose code cannot be compared.
    fn compare_code(&mut self, old: &SideKernel, new: &SideKernel) {
        if let Err(Unknown { missing, is_of_old }) = CodeChange::between(old, new) {
            let lacking = if is_of_old { Lacking::Old } else { Lacking::New };
            self.verdicts.code_gaps.push(Gap { kernel: new.id, missing, lacking });
        }
    }

    fn compare_work(&mut self, old: &SideKernel, new: &SideKernel, deltas: &mut Deltas) {
        let digests = old.kernel().code_digest.zip(new.kernel().code_digest);
        if digests.is_some_and(|(was, now)| was == now) {
            deltas.work_ratio = Some(1.0);
            return;
        }
        let tolerances = self.terms.of(new.kernel()).tolerances;
        work::judge([old, new], tolerances, deltas, &mut self.verdicts.without_work);
        let occupancy = deltas.occupancy.unwrap_or([1.0; 2]);
        let untolerated =
            |(was, now)| WorkChange::between([was, now], occupancy, f64::INFINITY)?.regression;
        deltas.is_work_intolerable = old.work().zip(new.work()).and_then(untolerated).is_some();
    }

    fn record(&mut self, draft: Draft) {
        if let Some((old, new)) = draft.old.zip(draft.new)
            && draft.basis != Basis::Family
            && has_other_code(old, new)
        {
            self.verdicts.to_analyse.push([old.id, new.id]);
        }
        let (kernel, deltas) = (draft.subject.id, &draft.deltas);
        for (lacking, lacks) in
            [(Lacking::Old, &deltas.old_lacks), (Lacking::New, &deltas.new_lacks)]
        {
            let gaps = lacks.iter().filter(|_| !draft.is_exempt);
            self.verdicts.gaps.extend(gaps.map(|&missing| Gap { kernel, missing, lacking }));
        }
        match draft.into_change() {
            Some(change) => self.verdicts.changes.push(change),
            None => self.verdicts.unchanged += 1,
        }
    }

    fn remember(
        &mut self,
        [kernel, new]: [KernelId; 2],
        in_doubt: Option<Arc<Vec<KernelId>>>,
        deltas: &Deltas,
    ) {
        let grows = |delta: &Delta| {
            delta.is_worse && matches!(delta.aspect, Aspect::Spills | Aspect::Stack)
        };
        let former = Former { kernel, in_doubt, has_grown: deltas.moved.iter().any(grows) };
        self.verdicts.formers.insert(new, former);
    }

    fn stranded(&mut self, old: Arch, now: Vec<Arch>) -> Vec<Capability> {
        let known = self.strandings.entry((old, now));
        known.or_insert_with_key(|(old, now)| stranded(*old, now)).clone()
    }

    fn pair(&mut self, Pair { old, new, basis }: Pair) {
        let (was, now) = (self.sides.was(old), self.sides.now(new));
        let is_unchanged = basis == Basis::Name && was.is_unchanged_in(now);
        let mut deltas = if is_unchanged { Deltas::default() } else { self.between(was, now) };
        self.remember([old, new], None, &deltas);
        self.lost_ptx(was, now);
        if now.is_selected || was.is_selected && self.new.filter.names(&now.kernel().name) {
            self.verdicts.kept_old.insert(old, Some(new));
            if basis != Basis::SameName {
                self.compare_code(was, now);
                self.compare_work(was, now, &mut deltas);
            }
            if is_unchanged {
                self.verdicts.unchanged += 1;
                return;
            }
            if let Some(loss) = self.narrowed(was, now) {
                deltas.lose_target(loss);
            }
            self.record(Draft { deltas, ..self.draft(Some(was), now, basis) });
        }
    }

    /// A plain target that became an `a` or an `f` one.
    fn narrowed(&mut self, was: &Entry, now: &Entry) -> Option<TargetLoss> {
        let (before, after) = was.kernel().arch.zip(now.kernel().arch)?;
        if self.new.filter.gpu.is_some()
            || self.is_profiled
            || before.variant == after.variant
            || after.variant == Variant::Plain
        {
            return None;
        }
        let mut left = self.targets_of(now);
        left.retain(|arch| before.is_virtual || !arch.is_virtual);
        let stranded = Some(self.stranded(before, left)).filter(|gpus| !gpus.is_empty())?;
        Some(TargetLoss { arch: Some(before), narrowed_to: Some(after), stranded })
    }

    fn lost_ptx(&mut self, was: &Entry<'a>, now: &'a Entry<'a>) {
        let (Some(before), Some(after), None) = (&was.ptx, &now.ptx, &self.new.filter.gpu) else {
            return;
        };
        for &ptx in before.iter().filter(|ptx| !after.contains(ptx)) {
            // PTX whose kernels are listed has rows of its own.
            if was.kernel().arch.is_some_and(|arch| arch.is_virtual) {
                continue;
            }
            if self.seen_ptx.insert((now.file, now.stable_id(), ptx)) {
                self.report_loss(None, now, Some(ptx));
            }
        }
    }

    fn lost(&mut self, Pair { old, new, .. }: Pair) {
        let (was, now) = (self.sides.was(old), self.sides.now(new));
        let arch = was.kernel().arch;
        let is_said = arch.is_some_and(|arch| {
            arch.is_virtual && !self.seen_ptx.insert((now.file, now.stable_id(), arch))
        });
        if !is_said && self.report_loss(Some(was), now, arch) {
            self.verdicts.kept_old.insert(old, Some(new));
        }
    }

    /// `now` is still built, but not for `arch`. Returns whether the filter keeps that.
    fn report_loss(
        &mut self,
        old: Option<&'a SideKernel<'a>>,
        now: &'a Entry<'a>,
        arch: Option<Arch>,
    ) -> bool {
        let filter = self.new.filter;
        if !filter.archs.selects(arch) || !filter.names(&now.kernel().name) {
            return false;
        }
        let ptx = arch.filter(|arch| arch.is_virtual);
        let stranded = ptx.map(|ptx| self.stranded(ptx, self.targets_of(now)));
        let mut deltas = Deltas::default();
        self.verdicts.left_out.of_new += usize::from(self.new.omissions.may_hide(arch));
        // An image that was not read is the likely cause, and is said by itself.
        if self.is_built_nowhere(arch) && stranded.as_ref().is_none_or(|gpus| !gpus.is_empty()) {
            let stranded = stranded.unwrap_or_default();
            deltas.lose_target(TargetLoss { arch, narrowed_to: None, stranded });
        } else if old.is_none() {
            return true;
        }
        let draft = Draft {
            new: None,
            deltas,
            is_exempt: self.terms.of(&Kernel { arch, ..now.kernel().clone() }).is_exempt,
            ..self.draft(old, now, Basis::Architecture)
        };
        self.verdicts.changes.extend(draft.into_change().map(|change| Change { arch, ..change }));
        true
    }

    /// True if what the new side lacks for `arch` was not built.
    fn is_built_nowhere(&self, arch: Option<Arch>) -> bool {
        self.new.is_whole_for(arch) && !self.is_profiled
    }

    fn removed(&mut self, was: &'a Entry<'a>, basis: Basis) {
        /// Such a file holds one source's kernels, and goes when they do.
        const PIECES: [&str; 6] = [".o", ".obj", ".cubin", ".ptx", ".log", ".txt"];
        let file = was.kernel().artifact.to_ascii_lowercase();
        let is_left_out = may_be_left_out(was, self.new);
        let is_library_gone = basis == Basis::Unpaired
            && !is_left_out
            && self.is_built_nowhere(was.kernel().arch)
            && matches!(was.file, FileKey::Gone(_))
            && !PIECES.iter().any(|piece| file.ends_with(piece));
        let gone = || {
            Delta::grave(Aspect::File, "its file was removed, and no other file has it".to_owned())
        };
        self.verdicts.kept_old.insert(was.id, None);
        self.verdicts.left_out.of_new += usize::from(is_left_out);
        self.record(Draft {
            old: Some(was),
            new: None,
            subject: was,
            basis,
            is_whole_family: false,
            deltas: Deltas {
                moved: Vec::from_iter(is_library_gone.then(gone)),
                ..Deltas::default()
            },
            is_exempt: self.terms.of(was.kernel()).is_exempt,
        });
    }

    /// Holds each instance to the worst of those that it may have been. Returns the ones that it has
    /// recorded.
    fn doubt(&mut self, doubt: &Doubt) -> Vec<KernelId> {
        let (sides, formers) = (self.sides, Arc::new(doubt.old.clone()));
        let olds: Vec<_> = doubt.old.iter().map(|&id| &**sides.was(id)).collect();
        let (first, mut worst) = (sides.was(doubt.old[0]), Worst::of(&olds));
        let have_same_targets =
            olds.iter().all(|old| old.ptx == first.ptx && old.kernel().arch == first.kernel().arch);
        let mut compared = Vec::new();
        for now in doubt.new.iter().map(|&id| sides.now(id)) {
            let terms = self.terms.of(now.kernel());
            compared.push((now, worst.compare(now, terms, self.new.filter.capability())));
        }
        let worse = compared.iter().filter(|(_, (deltas, _))| !deltas.moved.is_empty()).count();
        let mut recorded = Vec::new();
        for (now, (mut deltas, standard)) in compared {
            self.remember([first.id, now.id], Some(formers.clone()), &deltas);
            if doubt.surplus > 0 && worse <= doubt.surplus {
                deltas = Deltas::default();
            }
            if have_same_targets {
                self.lost_ptx(first, now);
                self.narrowed(first, now).into_iter().for_each(|loss| deltas.lose_target(loss));
            }
            if now.is_selected && (!deltas.moved.is_empty() || deltas.partial_loss.is_some()) {
                recorded.push(now.id);
                let draft = self.draft(Some(standard), now, Basis::Family);
                self.record(Draft { deltas, is_whole_family: doubt.is_whole_family, ..draft });
            }
        }
        recorded
    }
}
