//! Decides which kernel of the new build is which kernel of the old, the surest evidence first.

use std::hash::Hash;

use cubinspect_model::{KernelId, Name};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::changes::Basis;
use super::keys::{Both, Entry, FileKey, Sides, Slot, Stem};
use super::side::Side;
use super::{arguments, renames, same_name, unchanged};

#[derive(Clone, Copy, Debug)]
pub(super) struct Pair {
    pub(super) old: KernelId,
    pub(super) new: KernelId,
    pub(super) basis: Basis,
}

/// New instances that could not be paired, and the old ones that they may be.
#[derive(Debug)]
pub(super) struct Doubt {
    pub(super) old: Vec<KernelId>,
    pub(super) new: Vec<KernelId>,
    /// False if `old` holds only those that are most like them.
    pub(super) is_whole_family: bool,
}

#[derive(Debug, Default)]
pub(super) struct Pairing {
    pub(super) pairs: Vec<Pair>,
    pub(super) families: Vec<Doubt>,
    /// Old kernels that are gone for their architecture, each with a build that is left.
    pub(super) lost: Vec<Pair>,
    pub(super) removed: Vec<(KernelId, Basis)>,
    pub(super) added: Vec<(KernelId, Basis)>,
}

pub(super) fn pair(sides: &mut Sides, old: &Side, new: &Side) -> Pairing {
    let by_name = |(old, new)| Pair { old, new, basis: Basis::Name };
    let pairs: Vec<_> = unchanged::pairs(sides).into_iter().map(by_name).collect();
    let taking_part = sides.old.iter().chain(&sides.new).filter(|entry| entry.takes_part);
    if taking_part.count() == 2 * pairs.len() {
        return Pairing { pairs, ..Pairing::default() };
    }
    sides.resolve_names(old, new);
    let mut matcher = Matcher {
        sides,
        old: Census::of(&sides.old, pairs.iter().map(|pair| pair.old)),
        new: Census::of(&sides.new, pairs.iter().map(|pair| pair.new)),
        pairs,
        unmatched: HashSet::default(),
        ties: HashMap::default(),
    };
    matcher.within_files();
    matcher.across_files();
    matcher.by_arguments();
    matcher.by_renames();
    matcher.finish()
}

/// What one side holds, and what of it is still to be paired.
struct Census {
    is_free: Vec<bool>,
    /// A build of each name: in a file, and anywhere.
    homes: HashMap<(FileKey, Stem), KernelId>,
    stems: HashMap<Stem, KernelId>,
    /// For each name in a file that has a pair, a build of it on the other side.
    partners: HashMap<(FileKey, Stem), KernelId>,
}

impl Census {
    fn of(entries: &[Entry], paired: impl Iterator<Item = KernelId>) -> Census {
        let mut is_free: Vec<_> = entries.iter().map(|entry| entry.takes_part).collect();
        paired.for_each(|id| is_free[id.index()] = false);
        let built = || entries.iter().rev().filter(|entry| !entry.is_third_party);
        Census {
            is_free,
            homes: built().map(|entry| (entry.home(), entry.id)).collect(),
            stems: built().map(|entry| (entry.stem, entry.id)).collect(),
            partners: HashMap::default(),
        }
    }

    /// A build on the `other` side of this entry's kernel, in its file or wherever it went.
    fn counterpart(&self, entry: &Entry, other: &Census) -> Option<KernelId> {
        let at_home = other.homes.get(&entry.home()).or(self.partners.get(&entry.home()));
        let is_homeless = !matches!(entry.file, FileKey::Paired(_));
        at_home.or(other.stems.get(&entry.stem).filter(|_| is_homeless)).copied()
    }
}

/// One name that the other side lacks, with its builds.
type Orphan = Vec<KernelId>;

/// Where an orphan's match is looked for: its own file, or else all those that came or went.
fn neighbourhood(entry: &Entry) -> Option<FileKey> {
    Some(entry.file).filter(|file| matches!(file, FileKey::Paired(_)))
}

fn family<'a>(entry: &Entry<'a>) -> (Option<FileKey>, &'a str) {
    (neighbourhood(entry), entry.kernel().name.family())
}

/// The most that both sides know of their names.
#[derive(Clone, Copy)]
enum Form {
    Whole,
    Sketched,
    Shortened,
}

fn names(entries: &[Entry], orphans: &[Orphan], all: &[KernelId], form: Form) -> arguments::Names {
    let text = |entry: &Entry| {
        let whole = entry.kernel().symbol().map_or("", Name::readable);
        match form {
            Form::Whole => whole.to_owned(),
            Form::Sketched => arguments::spelt_out(
                &entry.sketch().map_or_else(|| arguments::sketch(whole), str::to_owned),
            ),
            Form::Shortened => entry.identity().to_owned(),
        }
    };
    let distinct: HashMap<_, _> =
        all.iter().map(|id| &entries[id.index()]).map(|entry| (entry.identity(), entry)).collect();
    arguments::Names {
        unpaired: orphans.iter().map(|builds| text(&entries[builds[0].index()])).collect(),
        all: distinct.into_values().map(text).collect(),
    }
}

struct Matcher<'a, 'b> {
    sides: &'a Sides<'b>,
    old: Census,
    new: Census,
    pairs: Vec<Pair>,
    /// New instances of a known template that are plainly none of the old ones.
    unmatched: HashSet<KernelId>,
    /// By the first build of a new instance, the builds of the old ones that it is most like.
    ties: HashMap<KernelId, Vec<KernelId>>,
}

impl<'b> Matcher<'_, 'b> {
    fn free(&self) -> Both {
        let ids = |census: &Census| {
            let free = (0..census.is_free.len()).filter(|&at| census.is_free[at]);
            free.map(KernelId::at).collect()
        };
        Both { old: ids(&self.old), new: ids(&self.new) }
    }

    fn orphans(&self) -> Both {
        let mut all = self.free();
        all.old.retain(|&id| self.old.counterpart(self.sides.was(id), &self.new).is_none());
        all.new.retain(|&id| self.new.counterpart(self.sides.now(id), &self.old).is_none());
        all
    }

    fn grouped<K: Hash + Eq>(
        &self,
        all: &Both,
        key: impl Fn(&Entry<'b>) -> K,
    ) -> IndexMap<K, Both, RandomState> {
        let mut groups = IndexMap::<K, Both, RandomState>::default();
        all.old
            .iter()
            .for_each(|&id| groups.entry(key(self.sides.was(id))).or_default().old.push(id));
        all.new
            .iter()
            .for_each(|&id| groups.entry(key(self.sides.now(id))).or_default().new.push(id));
        groups
    }

    /// The groups that have kernels of both sides.
    fn matched<K: Hash + Eq>(&self, all: &Both, key: impl Fn(&Entry<'b>) -> K) -> Vec<Both> {
        let groups = self.grouped(all, key).into_values();
        groups.filter(|group| !group.old.is_empty() && !group.new.is_empty()).collect()
    }

    fn join(&mut self, old: KernelId, new: KernelId, basis: Basis) {
        (self.old.is_free[old.index()], self.new.is_free[new.index()]) = (false, false);
        self.old.partners.insert(self.sides.was(old).home(), new);
        self.new.partners.insert(self.sides.now(new).home(), old);
        self.pairs.push(Pair { old, new, basis });
    }

    fn join_same_name(&mut self, mut group: Both, basis: Basis) -> Both {
        for (old, new) in same_name::pair(self.sides, &mut group) {
            self.join(old, new, basis);
        }
        group
    }

    fn within_files(&mut self) {
        let place = |entry: &Entry| (entry.home(), entry.slot);
        // A further kernel of a name may be most like one that is paired already.
        let Both { new, .. } = self.free();
        let open: HashSet<_> = new.iter().map(|&id| place(self.sides.now(id))).collect();
        let old = self.sides.old.iter().filter(|was| was.takes_part && open.contains(&place(was)));
        for mut group in self.matched(&Both { old: old.map(|was| was.id).collect(), new }, place) {
            let olds = group.old.clone();
            group.old.retain(|id| self.old.is_free[id.index()]);
            for new in self.join_same_name(group, Basis::Name).new {
                if let Some(old) = same_name::nearest(self.sides, &olds, new) {
                    self.join(old, new, Basis::SameName);
                }
            }
        }
    }

    /// A kernel has moved if it left one file and entered another that both builds have, or if no
    /// file has it in both. A library that comes as its sibling goes is no move.
    fn across_files(&mut self) {
        let place = |entry: &Entry| (entry.stem, entry.slot);
        let settled: HashSet<_> =
            self.pairs.iter().map(|pair| place(self.sides.was(pair.old))).collect();
        let may_move = |entry: &Entry, other: &Census| {
            !settled.contains(&place(entry))
                || neighbourhood(entry).is_some() && !other.homes.contains_key(&entry.home())
        };
        let mut movers = self.free();
        movers.old.retain(|&id| may_move(self.sides.was(id), &self.new));
        movers.new.retain(|&id| may_move(self.sides.now(id), &self.old));
        for group in self.matched(&movers, place) {
            self.join_same_name(group, Basis::Moved);
        }
    }

    fn by_name(&self, group: &Both) -> [Vec<Orphan>; 2] {
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for builds in self.grouped(group, |entry| (entry.identity(), entry.mark)).into_values() {
            old.extend(Some(builds.old).filter(|builds| !builds.is_empty()));
            new.extend(Some(builds.new).filter(|builds| !builds.is_empty()));
        }
        [old, new]
    }

    fn join_names(&mut self, old: &Orphan, new: &Orphan, basis: Basis) {
        for group in self.matched(&Both { old: old.clone(), new: new.clone() }, |entry| entry.slot)
        {
            self.join_same_name(group, basis);
        }
    }

    fn everyone(&self) -> Both {
        let ids =
            |entries: &[Entry]| entries.iter().filter(|e| e.takes_part).map(|e| e.id).collect();
        Both { old: ids(&self.sides.old), new: ids(&self.sides.new) }
    }

    fn by_arguments(&mut self) {
        let families = self.matched(&self.orphans(), family);
        if families.is_empty() {
            return;
        }
        let members = self.grouped(&self.everyone(), family);
        let likenesses = |group: &Both| {
            let [old, new] = self.by_name(group);
            let all = &members[&family(self.sides.was(group.old[0]))];
            let form = self.form(&all.old);
            let matches = arguments::pair(
                &names(&self.sides.old, &old, &all.old, form),
                &names(&self.sides.new, &new, &all.new, form),
                |a, b| self.code_distance(&old[a], &new[b]),
            );
            (old, new, matches)
        };
        for (old, new, matches) in families.par_iter().map(likenesses).collect::<Vec<_>>() {
            matches
                .pairs
                .iter()
                .for_each(|&(a, b)| self.join_names(&old[a], &new[b], Basis::Arguments));
            self.unmatched.extend(matches.unmatched.iter().flat_map(|&b| &new[b]));
            for (b, candidates) in matches.ties {
                let olds: Vec<_> = candidates.into_iter().flat_map(|a| &old[a]).copied().collect();
                self.ties.insert(new[b][0], olds);
            }
        }
    }

    fn form(&self, olds: &[KernelId]) -> Form {
        let olds = olds.iter().map(|&id| self.sides.was(id));
        let long: Vec<_> =
            olds.filter(|was| was.kernel().symbol().is_some_and(Name::is_long)).collect();
        match long.iter().all(|was| was.sketch().is_some()) {
            _ if !self.sides.is_recorded || long.is_empty() => Form::Whole,
            true => Form::Sketched,
            false => Form::Shortened,
        }
    }

    /// How far apart two names' builds are, on an architecture that both have.
    fn code_distance(&self, old: &Orphan, new: &Orphan) -> u64 {
        let on_one_slot = old.iter().map(|&id| self.sides.was(id)).find_map(|was| {
            let now = new.iter().map(|&id| self.sides.now(id)).find(|now| now.slot == was.slot)?;
            let (was, now) = (was.kernel(), now.kernel());
            let is_same = was.code_hash.is_some() && was.code_hash == now.code_hash
                || was.code_digest.is_some() && was.code_digest == now.code_digest;
            was.code_bytes.and(Some(if is_same { 0 } else { 1 + same_name::apart(was, now) }))
        });
        on_one_slot.unwrap_or(u64::MAX / 2)
    }

    fn by_renames(&mut self) {
        for group in self.matched(&self.orphans(), neighbourhood) {
            let slots: HashSet<Slot> = self
                .matched(&group, |e| e.slot)
                .iter()
                .map(|g| self.sides.was(g.old[0]).slot)
                .collect();
            let [old, new] = self.by_name(&group);
            let stand_in = |entries: &'_ [Entry<'b>], builds: &Orphan| {
                let each = builds.iter().map(|id| &entries[id.index()]);
                each.min_by_key(|entry| (!slots.contains(&entry.slot), entry.kernel().arch))
                    .map_or(builds[0], |e| e.id)
            };
            let olds: Vec<_> = old
                .iter()
                .map(|builds| self.sides.was(stand_in(&self.sides.old, builds)))
                .collect();
            let news: Vec<_> = new
                .iter()
                .map(|builds| self.sides.now(stand_in(&self.sides.new, builds)))
                .collect();
            for (a, b) in renames::pair(&olds, &news) {
                let is_same_family = family(olds[a]) == family(news[b]);
                self.join_names(
                    &old[a],
                    &new[b],
                    if is_same_family { Basis::Arguments } else { Basis::Renamed },
                );
            }
        }
    }

    /// Each instance in doubt, with the unpaired old ones that it is equally like, or else all its
    /// family. Where those have pairs it may well be new, and must not be held to them.
    fn whole_families(&self) -> Vec<Doubt> {
        let key = |entry: &Entry<'b>| (family(entry), entry.slot);
        let mut doubtful = self.orphans();
        doubtful.new.retain(|id| !self.unmatched.contains(id));
        let groups = self.matched(&doubtful, key);
        if groups.is_empty() {
            return Vec::new();
        }
        let name = |id: KernelId| (family(self.sides.now(id)), self.sides.now(id).identity());
        let ties: HashMap<_, _> = self.ties.iter().map(|(&new, olds)| (name(new), olds)).collect();
        let (members, mut families) = (self.grouped(&self.everyone(), key), Vec::new());
        for group in groups {
            let mut whole = Doubt {
                is_whole_family: true,
                old: members[&key(self.sides.was(group.old[0]))].old.clone(),
                new: Vec::new(),
            };
            for new in group.new {
                let tied = ties.get(&name(new)).into_iter().copied().flatten().copied();
                let old: Vec<_> = tied
                    .filter(|&old| self.old.is_free[old.index()])
                    .filter(|&old| self.sides.was(old).slot == self.sides.now(new).slot)
                    .collect();
                if old.is_empty() {
                    whole.new.push(new)
                } else {
                    families.push(Doubt { old, new: vec![new], is_whole_family: false })
                }
            }
            families.extend((!whole.new.is_empty()).then_some(whole));
        }
        families
    }

    /// For each old name in a file that has a pair: how many kernels of it have left every
    /// architecture. Any more that are missing from one have lost that one.
    fn departed_same_name(&self) -> HashMap<(FileKey, Stem), usize> {
        let mut most = HashMap::<_, (usize, usize)>::default();
        let olds = Both { old: self.everyone().old, new: Vec::new() };
        for ((home, _), group) in self.grouped(&olds, |entry| (entry.home(), entry.slot)) {
            let paired = group.old.iter().filter(|id| !self.old.is_free[id.index()]).count();
            let (before, after) = most.entry(home).or_default();
            (*before, *after) = (group.old.len().max(*before), paired.max(*after));
        }
        let remaining = most.into_iter().filter(|(_, (_, after))| *after > 0);
        remaining.map(|(home, (before, after))| (home, before - after)).collect()
    }

    fn finish(self) -> Pairing {
        let mut pairing = Pairing { families: self.whole_families(), ..Pairing::default() };
        let free = self.free();
        if !free.old.is_empty() {
            self.explain_old(&free.old, &mut pairing);
        }
        if !free.new.is_empty() {
            self.explain_new(&free.new, &mut pairing);
        }
        Pairing { pairs: self.pairs, ..pairing }
    }

    fn explain_old(&self, unpaired: &[KernelId], pairing: &mut Pairing) {
        let in_families: HashSet<_> =
            pairing.families.iter().flat_map(|family| &family.old).collect();
        let (taking_part, passed_over): (Vec<_>, Vec<_>) =
            self.sides.new.iter().partition(|entry| entry.takes_part);
        let built: HashSet<_> = taking_part.iter().map(|entry| (entry.stem, entry.slot)).collect();
        let passed_over: HashSet<_> =
            passed_over.iter().map(|entry| (entry.home(), entry.kernel().arch)).collect();
        let (departed, mut missing) = (self.departed_same_name(), HashMap::<_, usize>::default());
        for &old in unpaired {
            let was = self.sides.was(old);
            let is_built = built.contains(&(was.stem, was.slot));
            let count =
                *missing.entry((was.home(), was.slot)).and_modify(|count| *count += 1).or_insert(1);
            let basis = match self.old.counterpart(was, &self.new) {
                None if in_families.contains(&old) => Basis::Family,
                None => Basis::Unpaired,
                // Of loose files a GPU takes the nearest, which a baseline cannot tell.
                Some(_) if is_built && passed_over.contains(&(was.home(), was.kernel().arch)) => {
                    continue;
                }
                Some(_) if is_built && (neighbourhood(was).is_none() || self.sides.is_pooled) => {
                    Basis::File
                }
                Some(_) if count <= departed.get(&was.home()).copied().unwrap_or(0) => {
                    Basis::SameName
                }
                Some(new) => {
                    pairing.lost.push(Pair { old, new, basis: Basis::Architecture });
                    continue;
                }
            };
            pairing.removed.push((old, basis));
        }
    }

    fn explain_new(&self, unpaired: &[KernelId], pairing: &mut Pairing) {
        let in_families: HashSet<_> =
            pairing.families.iter().flat_map(|family| &family.new).collect();
        let paired = self.pairs.iter().map(|pair| self.sides.now(pair.new));
        let paired: HashSet<_> = paired.map(|entry| (entry.home(), entry.slot)).collect();
        for &new in unpaired {
            let now = self.sides.now(new);
            let basis = match self.new.counterpart(now, &self.old) {
                None if in_families.contains(&new) => Basis::Family,
                None => Basis::Unpaired,
                Some(_) if neighbourhood(now).is_none() => Basis::File,
                Some(_) if paired.contains(&(now.home(), now.slot)) => Basis::SameName,
                Some(_) => Basis::Architecture,
            };
            pairing.added.push((new, basis));
        }
    }
}
