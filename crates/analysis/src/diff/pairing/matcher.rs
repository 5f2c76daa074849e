//! The pairs that have been found so far, and the kernels that are left.

use std::hash::Hash;

use cubinspect_model::KernelId;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::outcome::Pair;
use super::same_name;
use crate::diff::changes::Basis;
use crate::diff::keys::{Both, Entry, FileKey, Sides, Stem};

/// What one side holds, and what of it is still to be paired.
pub(super) struct Census {
    is_free: Vec<bool>,
    /// A build of each name: in a file, and anywhere.
    homes: HashMap<(FileKey, Stem), KernelId>,
    stems: HashMap<Stem, KernelId>,
    /// The names in the files that both builds have.
    in_paired_files: HashSet<Stem>,
    /// For each name that has a pair, a build of it on the other side: by file, and in any.
    partners: HashMap<(FileKey, Stem), KernelId>,
    any_partners: HashMap<Stem, KernelId>,
}

impl Census {
    fn of(entries: &[Entry], order: &[KernelId], paired: impl Iterator<Item = KernelId>) -> Census {
        let mut is_free: Vec<_> = entries.iter().map(|entry| entry.takes_part).collect();
        paired.for_each(|id| is_free[id.index()] = false);
        let built = || order.iter().rev().map(|id| &entries[id.index()]);
        let in_paired_files = built().filter(|entry| entry.paired_file().is_some());
        Census {
            is_free,
            homes: built().map(|entry| (entry.home(), entry.id)).collect(),
            stems: built().map(|entry| (entry.stem, entry.id)).collect(),
            in_paired_files: in_paired_files.map(|entry| entry.stem).collect(),
            partners: HashMap::default(),
            any_partners: HashMap::default(),
        }
    }

    pub(super) fn is_free(&self, id: KernelId) -> bool {
        self.is_free[id.index()]
    }

    /// True if it has the name of the other side's `entry` in the same file.
    pub(super) fn has_home(&self, entry: &Entry) -> bool {
        self.homes.contains_key(&entry.home())
    }

    /// True for a kernel of a file that came or went, if a file that both builds have holds it too.
    pub(super) fn is_copy(&self, entry: &Entry) -> bool {
        entry.paired_file().is_none() && self.in_paired_files.contains(&entry.stem)
    }

    /// A build on the `other` side of this entry's kernel, in its file or wherever it went.
    pub(super) fn counterpart(&self, entry: &Entry, other: &Census) -> Option<KernelId> {
        let at_home = other.homes.get(&entry.home()).or(self.partners.get(&entry.home()));
        let anywhere = other.stems.get(&entry.stem).or(self.any_partners.get(&entry.stem));
        at_home.or(anywhere.filter(|_| entry.paired_file().is_none())).copied()
    }

    fn take(&mut self, entry: &Entry, partner: KernelId) {
        self.is_free[entry.id.index()] = false;
        self.partners.insert(entry.home(), partner);
        self.any_partners.insert(entry.stem, partner);
    }
}

/// One name that the other side lacks, with its builds.
pub(super) type Orphan = Vec<KernelId>;

pub(super) struct Matcher<'a, 'b> {
    pub(super) sides: &'a Sides<'b>,
    /// The kernels that take part, in an order that does not depend on the kind of input.
    pub(super) all: Both,
    pub(super) old: Census,
    pub(super) new: Census,
    pub(super) pairs: Vec<Pair>,
}

/// Third parties aside.
fn in_order<'a>(entries: &[Entry<'a>]) -> Vec<KernelId> {
    let mut own: Vec<_> = entries.iter().filter(|entry| !entry.is_third_party).collect();
    own.par_sort_by(|a, b| {
        let name = |e: &Entry<'a>| (e.kernel().arch, e.file, e.identity(), e.mark());
        let code = |e: &Entry| (same_name::metrics(e.kernel()), same_name::code_key(e.kernel()));
        name(a).cmp(&name(b)).then_with(|| code(a).cmp(&code(b)))
    });
    own.into_iter().map(|entry| entry.id).collect()
}

impl<'a, 'b> Matcher<'a, 'b> {
    pub(super) fn new(sides: &'a Sides<'b>, pairs: Vec<Pair>) -> Matcher<'a, 'b> {
        let mut all = Both { old: in_order(&sides.old), new: in_order(&sides.new) };
        let old = Census::of(&sides.old, &all.old, pairs.iter().map(|pair| pair.old));
        let new = Census::of(&sides.new, &all.new, pairs.iter().map(|pair| pair.new));
        all.old.retain(|&id| sides.was(id).takes_part);
        all.new.retain(|&id| sides.now(id).takes_part);
        Matcher { sides, all, old, new, pairs }
    }

    pub(super) fn free(&self) -> Both {
        let mut free = self.all.clone();
        free.old.retain(|&id| self.old.is_free(id));
        free.new.retain(|&id| self.new.is_free(id));
        free
    }

    /// The kernels whose names are still to be accounted for.
    pub(super) fn orphans(&self) -> Both {
        let is_orphan = |entry, own: &Census, other| {
            own.counterpart(entry, other).is_none() && !own.is_copy(entry)
        };
        let mut all = self.free();
        all.old.retain(|&id| is_orphan(self.sides.was(id), &self.old, &self.new));
        all.new.retain(|&id| is_orphan(self.sides.now(id), &self.new, &self.old));
        all
    }

    pub(super) fn grouped<K: Hash + Eq>(
        &self,
        all: &Both,
        key: impl Fn(&Entry<'b>) -> K,
    ) -> IndexMap<K, Both, RandomState> {
        let mut groups = IndexMap::<K, Both, RandomState>::default();
        for &id in &all.old {
            groups.entry(key(self.sides.was(id))).or_default().old.push(id);
        }
        for &id in &all.new {
            groups.entry(key(self.sides.now(id))).or_default().new.push(id);
        }
        groups
    }

    /// The groups that have kernels of both sides.
    pub(super) fn matched<K: Hash + Eq>(
        &self,
        all: &Both,
        key: impl Fn(&Entry<'b>) -> K,
    ) -> Vec<Both> {
        let groups = self.grouped(all, key).into_values();
        groups.filter(|group| !group.old.is_empty() && !group.new.is_empty()).collect()
    }

    /// The old names and the new ones.
    pub(super) fn by_name(&self, group: &Both) -> [Vec<Orphan>; 2] {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for builds in self.grouped(group, |entry| (entry.identity(), entry.mark())).into_values() {
            old.extend(Some(builds.old).filter(|builds| !builds.is_empty()));
            new.extend(Some(builds.new).filter(|builds| !builds.is_empty()));
        }
        [old, new]
    }

    pub(super) fn join(&mut self, old: KernelId, new: KernelId, basis: Basis) {
        let (was, now) = (self.sides.was(old), self.sides.now(new));
        self.old.take(was, new);
        self.new.take(now, old);
        let basis = if basis == Basis::Name && now.is_file_renamed { Basis::Moved } else { basis };
        self.pairs.push(Pair { old, new, basis });
    }

    /// Returns those that are left over.
    pub(super) fn join_same_name(&mut self, mut group: Both, basis: Basis) -> Both {
        for (old, new) in same_name::pair(self.sides, &mut group) {
            self.join(old, new, basis);
        }
        group
    }

    /// Pairs the builds of two names that are taken to be one kernel, each within its file if it can.
    pub(super) fn join_names(&mut self, old: &Orphan, new: &Orphan) {
        let (was, now) = (self.sides.was(old[0]), self.sides.now(new[0]));
        let basis = match was.template() == now.template() {
            true if was.identity() == now.identity() => Basis::Moved,
            true => Basis::Arguments,
            false => Basis::Renamed,
        };
        let mut builds = Both { old: old.clone(), new: new.clone() };
        for is_by_file in [true, false] {
            for group in self.matched(&builds, |e| (e.slot, is_by_file.then_some(e.file))) {
                self.join_same_name(group, basis);
            }
            builds.old.retain(|&id| self.old.is_free(id));
            builds.new.retain(|&id| self.new.is_free(id));
        }
        // They may have no architecture in common.
        for &id in &builds.old {
            self.old.partners.entry(self.sides.was(id).home()).or_insert(now.id);
        }
        for &id in &builds.new {
            self.new.partners.entry(self.sides.now(id).home()).or_insert(was.id);
        }
    }
}
