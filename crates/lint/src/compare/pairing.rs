//! Decides which kernel of the new build is which kernel of the old.

use std::collections::BTreeMap;

use cubinspect_model::{Arch, Capability, Kernel, Name};
use foldhash::{HashMap, HashSet};

use super::Entry;

/// Indexes into the old and the new entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pair {
    Same(usize, usize),
    Renamed(usize, usize),
    /// A further kernel of a known name, and the old one that it is most like. It may be the old
    /// one itself, so it is held to the same standard.
    Joined(usize, usize),
    /// The old kernel is gone for one architecture, and the new one is it for another.
    LostArchitecture(usize, usize),
    Removed(usize),
    Added(usize),
}

/// `sm_90` and `sm_90a` are one slot, so that a build may move from one to the other.
type Slot = Option<(bool, Capability)>;

fn slot(arch: Option<Arch>) -> Slot {
    arch.map(|arch| (arch.is_virtual, arch.capability))
}

/// The old and the new entries of one name in one slot.
type Sides = (Vec<usize>, Vec<usize>);

/// Beyond this many changed namesakes, they are paired by rank and not by likeness.
const MAX_COMPARED: usize = 256;

pub(super) fn pair(old: &[Entry], new: &[Entry]) -> Vec<Pair> {
    let mut names = BTreeMap::<&str, BTreeMap<Slot, Sides>>::new();
    for (entries, is_old) in [(old, true), (new, false)] {
        for (index, entry) in entries.iter().enumerate() {
            let slots = names.entry(&entry.identity).or_default();
            let (olds, news) = slots.entry(slot(entry.kernel.arch)).or_default();
            if is_old { olds } else { news }.push(index);
        }
    }
    follow_renames(&mut names, old, new);

    let mut pairs = Vec::new();
    for slots in names.into_values() {
        // How many kernels have this name now, and one of them.
        let survivors = slots.values().map(|(_, new)| new).max_by_key(|new| new.len());
        let (remaining, survivor) =
            survivors.map_or((0, None), |new| (new.len(), new.first().copied()));
        let before = slots.values().map(|(old, _)| old.len()).max().unwrap_or(0);
        for (olds, news) in slots.values() {
            let (gone, extra) = pair_namesakes(old, new, olds, news, &mut pairs);
            // Kernels that left every architecture were removed. Any more have lost this one.
            let removed = before.saturating_sub(remaining);
            pairs.extend(gone.into_iter().enumerate().map(|(count, index)| match survivor {
                Some(survivor) if count >= removed => Pair::LostArchitecture(index, survivor),
                _ => Pair::Removed(index),
            }));
            pairs.extend(extra.into_iter().map(|index| {
                let alike = olds
                    .iter()
                    .take(MAX_COMPARED)
                    .filter(|&&at| !is_other_overload(&old[at], &new[index]));
                let nearest = alike.min_by_key(|&&at| distance(&old[at], &new[index]));
                nearest.map_or(Pair::Added(index), |&at| Pair::Joined(at, index))
            }));
        }
    }
    pairs
}

/// Pairs kernels of one name and slot. Returns the old and the new ones that are left over.
fn pair_namesakes(
    old: &[Entry],
    new: &[Entry],
    olds: &[usize],
    news: &[usize],
    pairs: &mut Vec<Pair>,
) -> Sides {
    let mut join = |a: usize, b: usize| {
        pairs.push(if old[a].identity == new[b].identity {
            Pair::Same(a, b)
        } else {
            Pair::Renamed(a, b)
        });
    };
    if let (&[a], &[b]) = (olds, news) {
        join(a, b);
        return Sides::default();
    }
    let mut unchanged = HashMap::<_, Vec<usize>>::default();
    olds.iter().for_each(|&a| {
        unchanged.entry((old[a].overload, figures(&old[a].kernel))).or_default().push(a)
    });
    let mut news = news.to_vec();
    news.retain(|&b| {
        let mut take = |overload| unchanged.get_mut(&(overload, figures(&new[b].kernel)))?.pop();
        take(new[b].overload).map(|a| join(a, b)).is_none()
    });
    let mut olds: Vec<_> = unchanged.into_values().flatten().collect();
    olds.sort_unstable();

    let mut candidates = Vec::new();
    if olds.len().max(news.len()) <= MAX_COMPARED {
        candidates.extend(olds.iter().flat_map(|&a| news.iter().map(move |&b| (a, b))));
        candidates.sort_by_cached_key(|&(a, b)| distance(&old[a], &new[b]));
    } else {
        olds.sort_by_key(|&a| figures(&old[a].kernel));
        news.sort_by_key(|&b| figures(&new[b].kernel));
        candidates.extend(olds.iter().copied().zip(news.iter().copied()));
    }
    let (mut taken_old, mut taken_new) = (HashSet::default(), HashSet::default());
    for (a, b) in candidates {
        if !taken_old.contains(&a) && taken_new.insert(b) {
            taken_old.insert(a);
            join(a, b);
        }
    }
    olds.retain(|a| !taken_old.contains(a));
    news.retain(|b| !taken_new.contains(b));
    (olds, news)
}

/// The figures that a baseline keeps, those that make a regression first.
fn figures(kernel: &Kernel) -> [Option<u64>; 8] {
    [
        kernel.spills().map(|spills| spills.total()),
        kernel.stack_bytes,
        kernel.registers.map(u64::from),
        kernel.shared_bytes,
        kernel.barriers.map(u64::from),
        kernel.max_threads.map(u64::from),
        kernel.param_bytes,
        kernel.code_bytes,
    ]
}

fn is_other_overload(old: &Entry, new: &Entry) -> bool {
    // The baseline names the overload only where there were several.
    old.kernel.param_bytes != new.kernel.param_bytes
        || new.overload.is_some() && overload(old) != new.overload
}

fn overload(entry: &Entry) -> Option<u32> {
    entry.overload.or_else(|| entry.kernel.symbol().and_then(Name::signature))
}

/// How unlike two namesakes are: first in what their source declares, then in what they use.
fn distance(old: &Entry, new: &Entry) -> (u32, u64) {
    let (a, b) = (&old.kernel, &new.kernel);
    let differences = [
        (8, old.overload.is_some() && old.overload != overload(new)),
        (4, a.arch != b.arch),
        (2, a.param_bytes != b.param_bytes),
        (1, a.max_threads != b.max_threads),
        (1, a.shared_bytes != b.shared_bytes),
        (1, a.barriers != b.barriers),
    ];
    let apart = |(a, b): (Option<u64>, Option<u64>)| {
        let (a, b) = (a.unwrap_or(0) as f64, b.unwrap_or(0) as f64);
        (1000.0 * (a - b).abs() / a.max(b).max(1.0)) as u64
    };
    let declared =
        differences.iter().filter(|(_, differs)| *differs).map(|(weight, _)| weight).sum();
    (declared, figures(a).into_iter().zip(figures(b)).map(apart).sum())
}

/// A name that is gone and one that is new are one kernel if nothing else could be: they have the
/// same figures, or they are the only such two with their parameter size and bounds.
fn follow_renames(names: &mut BTreeMap<&str, BTreeMap<Slot, Sides>>, old: &[Entry], new: &[Entry]) {
    type Trait = fn(&Kernel) -> Vec<Option<u64>>;
    let same_figures: Trait = |kernel| figures(kernel).to_vec();
    let same_interface: Trait =
        |kernel| vec![kernel.param_bytes, kernel.max_threads.map(u64::from)];
    for (describe, must_be_alone) in [(same_figures, false), (same_interface, true)] {
        let mut alike = BTreeMap::<_, (Vec<&str>, Vec<&str>)>::new();
        for (name, slots) in names.iter() {
            let Some((slot, (olds, news))) = slots.first_key_value() else { continue };
            match (olds.first(), news.first()) {
                (Some(&a), _) if slots.values().all(|(_, news)| news.is_empty()) => {
                    alike.entry((*slot, describe(&old[a].kernel))).or_default().0.push(name);
                }
                (_, Some(&b)) if slots.values().all(|(olds, _)| olds.is_empty()) => {
                    alike.entry((*slot, describe(&new[b].kernel))).or_default().1.push(name);
                }
                _ => {}
            }
        }
        let sure = alike
            .into_values()
            .filter(|(gone, come)| !must_be_alone || gone.len() == 1 && come.len() == 1);
        for (from, to) in sure.flat_map(|(gone, come)| gone.into_iter().zip(come)) {
            for (slot, (olds, _)) in names.remove(from).unwrap_or_default() {
                names.entry(to).or_default().entry(slot).or_default().0 = olds;
            }
        }
    }
}
