//! Why each kernel that is left without a pair came or went.

use cubinspect_model::KernelId;
use foldhash::{HashMap, HashSet};

use super::families::Families;
use super::matcher::Matcher;
use super::outcome::{Doubt, Pair, Pairing};
use crate::diff::changes::Basis;
use crate::diff::keys::{Both, FileKey, Stem};

pub(super) fn explain<'a>(
    matcher: Matcher<'_, 'a>,
    families: &Families<'a>,
    doubts: Vec<Doubt>,
) -> Pairing {
    let mut pairing = Pairing { doubts, ..Pairing::default() };
    let free = matcher.free();
    if !free.old.is_empty() {
        explain_old(&matcher, &free.old, &lost_by_families(&matcher, families), &mut pairing);
    }
    if !free.new.is_empty() {
        explain_new(&matcher, &free.new, &mut pairing);
    }
    Pairing { pairs: matcher.pairs, ..pairing }
}

/// The old instances whose family is in doubt and is no longer built for their architecture, each
/// with one that it may have become.
fn lost_by_families<'a>(
    matcher: &Matcher<'_, 'a>,
    families: &Families<'a>,
) -> HashMap<KernelId, KernelId> {
    let (sides, mut orphans, mut lost) = (matcher.sides, matcher.orphans(), HashMap::default());
    orphans.new.retain(|id| !families.unmatched.contains(id));
    let groups = matcher.matched(&orphans, |entry| families.key(entry));
    if groups.is_empty() {
        return lost;
    }
    let members = families.members(matcher);
    for Both { old, new } in groups {
        let built = members[&families.key(sides.was(old[0]))].new.iter();
        let slots: HashSet<_> = built.map(|&id| sides.now(id).slot).collect();
        let stranded = old.into_iter().filter(|&id| !slots.contains(&sides.was(id).slot));
        lost.extend(stranded.zip(new.into_iter().cycle()));
    }
    lost
}

/// For each old name in a file that has a pair: how many kernels of it have left every
/// architecture. Any more that are missing from one have lost that one.
fn departed_same_name(matcher: &Matcher) -> HashMap<(FileKey, Stem), usize> {
    let mut most = HashMap::<_, (usize, usize)>::default();
    let olds = Both { old: matcher.all.old.clone(), new: Vec::new() };
    for ((home, _), group) in matcher.grouped(&olds, |entry| (entry.home(), entry.slot)) {
        let paired = group.old.iter().filter(|&&id| !matcher.old.is_free(id)).count();
        let (before, after) = most.entry(home).or_default();
        (*before, *after) = (group.old.len().max(*before), paired.max(*after));
    }
    let remaining = most.into_iter().filter(|(_, (_, after))| *after > 0);
    remaining.map(|(home, (before, after))| (home, before - after)).collect()
}

fn explain_old(
    matcher: &Matcher,
    unpaired: &[KernelId],
    lost_by_families: &HashMap<KernelId, KernelId>,
    pairing: &mut Pairing,
) {
    let sides = matcher.sides;
    let in_doubt: HashSet<_> = pairing.doubts.iter().flat_map(|doubt| &doubt.old).collect();
    let (taking_part, passed_over): (Vec<_>, Vec<_>) =
        sides.new.iter().partition(|entry| entry.takes_part);
    let built: HashSet<_> = taking_part.iter().map(|entry| (entry.stem, entry.slot)).collect();
    let passed_over: HashSet<_> =
        passed_over.iter().map(|entry| (entry.home(), entry.kernel().arch)).collect();
    let (departed, mut missing) = (departed_same_name(matcher), HashMap::<_, usize>::default());
    for &old in unpaired {
        let was = sides.was(old);
        let heir = matcher.old.counterpart(was, &matcher.new);
        let heir = heir.or(lost_by_families.get(&old).copied());
        let stems = [Some(was.stem), heir.map(|new| sides.now(new).stem)];
        let is_built = stems.into_iter().flatten().any(|stem| built.contains(&(stem, was.slot)));
        let count =
            *missing.entry((was.home(), was.slot)).and_modify(|count| *count += 1).or_insert(1);
        let basis = match heir {
            None if matcher.old.is_copy(was) => Basis::File,
            None if in_doubt.contains(&old) => Basis::Family,
            None => Basis::Unpaired,
            // Of loose files a GPU takes the nearest, which a baseline cannot tell.
            Some(_) if is_built && passed_over.contains(&(was.home(), was.kernel().arch)) => {
                continue;
            }
            Some(_) if is_built && (was.paired_file().is_none() || sides.is_pooled) => Basis::File,
            Some(_) if count <= departed.get(&was.home()).copied().unwrap_or(0) => Basis::SameName,
            Some(new) => {
                pairing.lost.push(Pair { old, new, basis: Basis::Architecture });
                continue;
            }
        };
        pairing.removed.push((old, basis));
    }
}

fn explain_new(matcher: &Matcher, unpaired: &[KernelId], pairing: &mut Pairing) {
    let in_doubt: HashSet<_> = pairing.doubts.iter().flat_map(|doubt| &doubt.new).collect();
    let paired = matcher.pairs.iter().map(|pair| matcher.sides.now(pair.new));
    let paired: HashSet<_> = paired.map(|entry| (entry.home(), entry.slot)).collect();
    for &new in unpaired {
        let now = matcher.sides.now(new);
        let basis = match matcher.new.counterpart(now, &matcher.old) {
            None if matcher.new.is_copy(now) => Basis::File,
            None if in_doubt.contains(&new) => Basis::Family,
            None => Basis::Unpaired,
            Some(_) if now.paired_file().is_none() => Basis::File,
            Some(_) if paired.contains(&(now.home(), now.slot)) => Basis::SameName,
            Some(_) => Basis::Architecture,
        };
        pairing.added.push((new, basis));
    }
}
