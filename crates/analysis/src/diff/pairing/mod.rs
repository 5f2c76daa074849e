//! Decides which kernel of the new build is which kernel of the old, the surest evidence first.
//!
//! It uses only what a baseline keeps, and takes kernels in an order of its own, so that a build,
//! its saved report and its baseline pair alike.

mod arguments;
mod doubts;
mod families;
mod likeness;
mod matcher;
mod outcome;
mod renamed_templates;
mod renames;
mod same_name;
mod unchanged;
mod unpaired;

use foldhash::HashSet;

use self::families::Families;
use self::matcher::Matcher;
pub(super) use self::outcome::{Doubt, Pair, Pairing};
use super::changes::Basis;
use super::keys::{Both, Entry, Sides};
use super::side::Side;

pub(super) fn pair<'a>(sides: &mut Sides<'a>, old: &Side<'a>, new: &Side) -> Pairing {
    let by_name = |(old, new)| Pair { old, new, basis: Basis::Name };
    let pairs: Vec<_> = unchanged::pairs(sides).into_iter().map(by_name).collect();
    let taking_part = sides.old.iter().chain(&sides.new).filter(|entry| entry.takes_part);
    if taking_part.count() == 2 * pairs.len() {
        return Pairing { pairs, ..Pairing::default() };
    }
    sides.resolve_names(old, new);
    let mut matcher = Matcher::new(sides, pairs);
    within_files(&mut matcher);
    across_files(&mut matcher);
    let mut families = Families::new(&matcher);
    families.pair_instances(&mut matcher, |_| true);
    renames::by_same_code(&mut matcher, &families.hollow);
    let renamed = renamed_templates::find(&matcher, &families);
    families.rename(&mut matcher, renamed);
    renames::by_likeness(&mut matcher, &families.hollow);
    let doubts = doubts::of(&matcher, &families);
    unpaired::explain(matcher, &families, doubts)
}

fn within_files(matcher: &mut Matcher) {
    let sides = matcher.sides;
    let place = |entry: &Entry| (entry.home(), entry.slot);
    // A further kernel of a name may be most like one that is paired already.
    let new = matcher.free().new;
    let open: HashSet<_> = new.iter().map(|&id| place(sides.now(id))).collect();
    let old = matcher.all.old.iter().copied().filter(|&id| open.contains(&place(sides.was(id))));
    for mut group in matcher.matched(&Both { old: old.collect(), new }, place) {
        let (olds, first) = (group.old.clone(), matcher.pairs.len());
        group.old.retain(|&id| matcher.old.is_free(id));
        let further = matcher.join_same_name(group, Basis::Name).new;
        if further.is_empty() {
            continue;
        }
        let has_changed = |pair: &&Pair| {
            same_name::apart(sides.was(pair.old).kernel(), sides.now(pair.new).kernel()) > 0
        };
        let changed = matcher.pairs[first..].iter().filter(has_changed);
        let changed: HashSet<_> = changed.map(|pair| pair.old).collect();
        for new in further {
            if let Some(old) = same_name::nearest(sides, &olds, new, |id| !changed.contains(&id)) {
                matcher.join(old, new, Basis::SameName);
            }
        }
    }
}

/// A kernel has moved if it left one file and entered another that both builds have, or if no
/// file has it in both. A library that comes as its sibling goes is no move.
fn across_files(matcher: &mut Matcher) {
    let sides = matcher.sides;
    let place = |entry: &Entry| (entry.stem, entry.slot);
    let settled: HashSet<_> = matcher.pairs.iter().map(|pair| place(sides.was(pair.old))).collect();
    let may_move = |entry: &Entry, other: &matcher::Census| {
        !settled.contains(&place(entry)) || entry.paired_file().is_some() && !other.has_home(entry)
    };
    let mut movers = matcher.free();
    movers.old.retain(|&id| may_move(sides.was(id), &matcher.new));
    movers.new.retain(|&id| may_move(sides.now(id), &matcher.old));
    for group in matcher.matched(&movers, place) {
        matcher.join_same_name(group, Basis::Moved);
    }
}
