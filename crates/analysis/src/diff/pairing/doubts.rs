//! The instances that are left unpaired in a family which also lost some, and what each is held to.

use std::collections::BTreeMap;

use cubinspect_model::KernelId;
use foldhash::HashMap;

use super::families::Families;
use super::matcher::Matcher;
use super::outcome::Doubt;
use crate::diff::keys::{Both, Entry};

pub(super) fn of<'a>(matcher: &Matcher<'_, 'a>, families: &Families<'a>) -> Vec<Doubt> {
    let sides = matcher.sides;
    let groups = matcher.matched(&matcher.orphans(), |entry| (families.key(entry), entry.slot));
    if groups.is_empty() {
        return Vec::new();
    }
    let tie_of = |side: fn(&Both) -> &Vec<KernelId>| {
        let ties = families.ties.iter().enumerate();
        HashMap::from_iter(ties.flat_map(|(at, tie)| side(tie).iter().map(move |&id| (id, at))))
    };
    let (old_ties, new_ties) = (tie_of(|tie| &tie.old), tie_of(|tie| &tie.new));
    let is_stub = |entry: &Entry| entry.kernel().empty == Some(true);
    let (members, mut doubts) = (families.members(matcher), Vec::new());
    for Both { old, mut new } in groups {
        // While there are as many bodies as before, an empty instance is new, and empty on purpose.
        let old_bodies = old.iter().filter(|&&id| !is_stub(sides.was(id))).count();
        let keeps_bodies = new.iter().filter(|&&id| !is_stub(sides.now(id))).count() >= old_bodies;
        let has_old_stubs = old_bodies < old.len();
        new.retain(|&id| {
            let is_new_stub = keeps_bodies && !has_old_stubs && is_stub(sides.now(id));
            !is_new_stub && !families.unmatched.contains(&id)
        });

        let first = sides.was(old[0]);
        let mut parts = BTreeMap::<Option<usize>, Both>::new();
        old.iter().for_each(|id| parts.entry(old_ties.get(id).copied()).or_default().old.push(*id));
        new.iter().for_each(|id| parts.entry(new_ties.get(id).copied()).or_default().new.push(*id));
        let mut untied = parts.remove(&None).unwrap_or_default();
        for tie in parts.into_values() {
            match tie.new.is_empty() {
                true => untied.old.extend(tie.old),
                false if tie.old.is_empty() => {}
                false => doubts.push(doubt(tie, None)),
            }
        }
        if !untied.old.is_empty() && !untied.new.is_empty() {
            let mut family = members[&families.key(first)].old.clone();
            family.retain(|&id| sides.was(id).slot == first.slot);
            doubts.push(doubt(untied, Some(family)));
        }
    }
    doubts
}

/// Where more than twice as many instances came as went, most of them are new.
fn doubt(Both { old, new }: Both, family: Option<Vec<KernelId>>) -> Doubt {
    let surplus = if new.len() > 2 * old.len() { new.len() - old.len() } else { 0 };
    Doubt { is_whole_family: family.is_some(), old: family.unwrap_or(old), new, surplus }
}
