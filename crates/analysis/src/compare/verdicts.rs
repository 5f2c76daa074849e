//! Judges each kernel of a pairing that the filter keeps.

use cubinspect_model::metric::{self, Metric};
use cubinspect_model::{Arch, Kernel, KernelId, Missing, Variant};
use foldhash::{HashMap, HashSet};

use super::changes::{Basis, Change, Draft};
use super::pairing::{Doubt, Pair, Pairing};
use super::shifts::{self, Aspect, Shift, Shifts};
use super::side::{Entry, FileKey, Sides, Stem};
use super::targets::stranded;
use super::terms::Terms;
use crate::{Row, Survey};

/// What a new kernel was.
#[derive(Clone, Debug)]
pub struct Former {
    /// One kernel, or all of its family.
    pub kernels: Vec<KernelId>,
    pub basis: Basis,
    /// Its spills or its stack have grown past their tolerance.
    pub has_grown: bool,
}

/// A figure that one side states of a kernel and the other does not.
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

#[derive(Default)]
pub(super) struct Verdicts {
    pub(super) changes: Vec<Change>,
    pub(super) unchanged: usize,
    pub(super) formers: HashMap<KernelId, Former>,
    pub(super) gaps: Vec<Gap>,
    /// The old kernels that the filter keeps, each with what stands for it in the new build.
    pub(super) kept_old: HashMap<KernelId, Option<KernelId>>,
}

pub(super) struct Judge<'a> {
    old: &'a Survey,
    new: &'a Survey,
    sides: &'a Sides<'a>,
    terms: &'a dyn Terms,
    /// All that each name is built for in each new file.
    targets: HashMap<(FileKey, Stem), Vec<Arch>>,
    /// The PTX that has been looked for, for each new name.
    seen_ptx: HashSet<(FileKey, &'a str, Arch)>,
    strandings: HashMap<(Arch, Vec<Arch>), Option<String>>,
    verdicts: Verdicts,
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        old: &'a Survey,
        new: &'a Survey,
        sides: &'a Sides<'a>,
        terms: &'a dyn Terms,
    ) -> Judge<'a> {
        let mut targets = HashMap::<_, Vec<Arch>>::default();
        for entry in &sides.new {
            let all = targets.entry(entry.home()).or_default();
            for &arch in entry.kernel().arch.iter().chain(entry.ptx.iter().flatten()) {
                all.extend((!all.contains(&arch)).then_some(arch));
            }
        }
        let (seen_ptx, strandings, verdicts) = Default::default();
        Judge { old, new, sides, terms, targets, seen_ptx, strandings, verdicts }
    }

    pub(super) fn judge(mut self, pairing: &Pairing) -> Verdicts {
        pairing.pairs.iter().for_each(|&pair| self.pair(pair));
        pairing.lost.iter().for_each(|&lost| self.lost(lost));
        let worse: HashSet<_> =
            pairing.families.iter().flat_map(|family| self.family(family)).collect();
        for &(new, basis) in &pairing.added {
            if self.new.is_selected(new) && !worse.contains(&new) {
                self.record(self.draft(None, self.sides.now(new), basis));
            }
        }
        for &(old, basis) in
            pairing.removed.iter().filter(|(old, _)| self.old.is_selected(*old)).collect::<Vec<_>>()
        {
            self.removed(self.sides.was(old), basis);
        }
        self.verdicts
    }

    fn draft(&self, old: Option<Row<'a>>, now: &Entry<'a>, basis: Basis) -> Draft<'a> {
        Draft {
            old,
            new: Some(now.row),
            subject: now.row,
            id: self.new.stable_id(now.row.id),
            basis,
            is_whole_family: false,
            shifts: Shifts::default(),
            is_exempt: now.terms.is_exempt,
        }
    }

    fn record(&mut self, draft: Draft) {
        let (kernel, shifts) = (draft.subject.id, &draft.shifts);
        for (lacking, lacks) in
            [(Lacking::Old, &shifts.old_lacks), (Lacking::New, &shifts.new_lacks)]
        {
            let gaps = lacks.iter().filter(|_| !draft.is_exempt);
            self.verdicts.gaps.extend(gaps.map(|&missing| Gap { kernel, missing, lacking }));
        }
        match draft.into_change() {
            Some(change) => self.verdicts.changes.push(change),
            None => self.verdicts.unchanged += 1,
        }
    }

    fn remember(&mut self, new: KernelId, kernels: Vec<KernelId>, basis: Basis, shifts: &Shifts) {
        let grows = |shift: &Shift| {
            shift.is_worse && matches!(shift.aspect, Aspect::Spills | Aspect::Stack)
        };
        let former = Former { kernels, basis, has_grown: shifts.moved.iter().any(grows) };
        self.verdicts.formers.insert(new, former);
    }

    fn stranded(&mut self, old: Arch, now: Vec<Arch>) -> Option<String> {
        let known = self.strandings.entry((old, now));
        known.or_insert_with_key(|(old, now)| stranded(*old, now)).clone()
    }

    fn pair(&mut self, Pair { old, new, basis }: Pair) {
        let (was, now) = (self.sides.was(old), self.sides.now(new));
        let mut shifts = shifts::between(was.row, now.row, now.terms, self.new.gpu());
        self.remember(new, vec![old], basis, &shifts);
        self.lost_ptx(was, now);
        if self.new.is_selected(new)
            || self.old.is_selected(old) && self.new.filter().names(&now.kernel().name)
        {
            self.verdicts.kept_old.insert(old, Some(new));
            shifts.moved.extend(self.narrowed(was, now));
            self.record(Draft { shifts, ..self.draft(Some(was.row), now, basis) });
        }
    }

    /// A plain target that became an `a` or an `f` one.
    fn narrowed(&mut self, was: &Entry, now: &Entry) -> Option<Shift> {
        let (before, after) = was.kernel().arch.zip(now.kernel().arch)?;
        if self.new.gpu().is_some()
            || before.variant == after.variant
            || after.variant == Variant::Plain
        {
            return None;
        }
        let mut left = self.targets[&now.home()].clone();
        left.retain(|arch| before.is_virtual || !arch.is_virtual);
        let message =
            format!("{before} became {after}, which strands {}", self.stranded(before, left)?);
        Some(Shift::grave(Aspect::Architecture, message))
    }

    fn lost_ptx(&mut self, was: &Entry<'a>, now: &Entry<'a>) {
        let (Some(before), Some(after), None) = (&was.ptx, &now.ptx, self.new.gpu()) else {
            return;
        };
        for &ptx in before.iter().filter(|ptx| !after.contains(ptx)) {
            // PTX whose kernels are listed has rows of its own.
            if was.kernel().arch.is_some_and(|arch| arch.is_virtual) {
                continue;
            }
            if self.seen_ptx.insert((now.file, self.new.stable_id(now.row.id), ptx)) {
                self.report_loss(None, now, Some(ptx));
            }
        }
    }

    fn lost(&mut self, Pair { old, new, .. }: Pair) {
        let (was, now) = (self.sides.was(old), self.sides.now(new));
        let arch = was.kernel().arch;
        let is_said = arch.is_some_and(|arch| {
            arch.is_virtual && !self.seen_ptx.insert((now.file, self.new.stable_id(new), arch))
        });
        if !is_said && self.report_loss(Some(was.row), now, arch) {
            self.verdicts.kept_old.insert(old, Some(new));
        }
    }

    /// `now` is still built, but not for `arch`. Returns whether the filter keeps that.
    fn report_loss(&mut self, old: Option<Row<'a>>, now: &Entry<'a>, arch: Option<Arch>) -> bool {
        let filter = self.new.filter();
        if !filter.archs.selects(arch) || !filter.names(&now.kernel().name) {
            return false;
        }
        let target = Arch::label(arch);
        let message = match arch.filter(|arch| arch.is_virtual) {
            Some(ptx) => self
                .stranded(ptx, self.targets[&now.home()].clone())
                .map(|gpus| format!("no longer built for {target}, which strands {gpus}")),
            None => Some(format!("no longer built for {target}")),
        };
        if message.is_none() && old.is_none() {
            return true;
        }
        let moved = message.map(|message| Shift::grave(Aspect::Architecture, message));
        let draft = Draft {
            new: None,
            shifts: Shifts { moved: Vec::from_iter(moved), ..Shifts::default() },
            is_exempt: self.terms.of(&Kernel { arch, ..now.kernel().clone() }).is_exempt,
            ..self.draft(old, now, Basis::Architecture)
        };
        self.verdicts.changes.extend(draft.into_change().map(|change| Change { arch, ..change }));
        true
    }

    fn removed(&mut self, was: &Entry<'a>, basis: Basis) {
        /// Such a file holds one source's kernels, and goes when they do.
        const PIECES: [&str; 6] = [".o", ".obj", ".cubin", ".ptx", ".log", ".txt"];
        let file = was.kernel().artifact.to_ascii_lowercase();
        let is_library_gone = basis == Basis::Unpaired
            && matches!(was.file, FileKey::Gone(_))
            && !PIECES.iter().any(|piece| file.ends_with(piece));
        let gone = || {
            Shift::grave(Aspect::File, "its file is gone, and nothing else builds it".to_owned())
        };
        self.verdicts.kept_old.insert(was.row.id, None);
        self.record(Draft {
            old: Some(was.row),
            new: None,
            subject: was.row,
            id: self.old.stable_id(was.row.id),
            basis,
            is_whole_family: false,
            shifts: Shifts {
                moved: Vec::from_iter(is_library_gone.then(gone)),
                ..Shifts::default()
            },
            is_exempt: was.terms.is_exempt,
        });
    }

    /// Holds each unpaired instance to the worst that its family was in each figure. Returns those
    /// that are worse.
    fn family(&mut self, family: &Doubt) -> Vec<KernelId> {
        let olds = || family.old.iter().map(|&id| self.sides.was(id).row);
        let worst = |metric: &Metric| {
            let sign = if metric.is_more_worse { 1.0 } else { -1.0 };
            let badness =
                |row: &Row| row.read(metric).least().map_or(f64::MIN, |value| sign * value);
            olds().max_by(|a, b| badness(a).total_cmp(&badness(b)))
        };
        let standards = [
            (Aspect::Spills, worst(&metric::SPILLS)),
            (Aspect::Occupancy, worst(&metric::OCCUPANCY)),
            (Aspect::Stack, worst(&metric::STACK)),
            (Aspect::Code, worst(&metric::CODE)),
        ];
        let had_empty_body = olds().any(|row| row.kernel.empty != Some(false));
        let mut worse = Vec::new();
        for now in family.new.iter().map(|&id| self.sides.now(id)) {
            let (mut all, mut standard) = (Shifts::default(), None);
            for (aspect, old) in
                standards.iter().filter_map(|(aspect, old)| Some((*aspect, (*old)?)))
            {
                let mut shifts = shifts::between(old, now.row, now.terms, self.new.gpu());
                let is_hollowed = |shift: &Shift| {
                    shift.aspect == Aspect::Body && aspect == Aspect::Code && !had_empty_body
                };
                shifts.moved.retain(|shift| {
                    shift.is_worse && (shift.aspect == aspect || is_hollowed(shift))
                });
                standard = standard.or((!shifts.moved.is_empty()).then_some(old));
                all.moved.append(&mut shifts.moved);
            }
            self.remember(now.row.id, family.old.clone(), Basis::Family, &all);
            if standard.is_some() && self.new.is_selected(now.row.id) {
                worse.push(now.row.id);
                let draft = self.draft(standard, now, Basis::Family);
                self.record(Draft {
                    shifts: all,
                    is_whole_family: family.is_whole_family,
                    ..draft
                });
            }
        }
        worse
    }
}
