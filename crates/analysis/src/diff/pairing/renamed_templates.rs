//! Finds the templates, and plain functions, whose names gained or lost a namespace, a prefix or a
//! suffix.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::families::Families;
use super::matcher::Matcher;
use super::renames::{Interface, function, interface, like_parts};
use crate::diff::files::sole_best;
use crate::diff::keys::{Entry, FileKey};

/// One that has left its file, or entered it.
#[derive(Default)]
struct Template {
    interfaces: HashSet<Interface>,
    /// `None` for a file that came or went.
    files: HashSet<Option<FileKey>>,
}

/// For each new template, the old one that its name is most like.
pub(super) fn find<'a>(
    matcher: &Matcher<'_, 'a>,
    families: &Families<'a>,
) -> HashMap<&'a str, &'a str> {
    let (mut gone, mut came) = (HashMap::default(), HashMap::default());
    let add = |all: &mut HashMap<&'a str, Template>, entry: &Entry<'a>| {
        let template = all.entry(entry.template()).or_default();
        template.interfaces.extend(interface(entry.kernel()));
        template.files.insert(entry.paired_file());
    };
    for ((file, _), group) in matcher.grouped(&matcher.orphans(), |entry| families.key(entry)) {
        if file.is_none() && (group.old.is_empty() || group.new.is_empty()) {
            group.old.iter().for_each(|&id| add(&mut gone, matcher.sides.was(id)));
            group.new.iter().for_each(|&id| add(&mut came, matcher.sides.now(id)));
        }
    }
    let (mut by_function, mut by_part) =
        (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
    for &old in gone.keys() {
        by_function.entry(function(old)).or_default().push(old);
        like_parts(function(old)).for_each(|part| by_part.entry(part).or_default().push(old));
    }
    let old_name = |(&new, now): (&&'a str, &Template)| {
        let shorter = like_parts(function(new)).filter_map(|part| by_function.get(part));
        let candidates: HashSet<_> =
            shorter.chain(by_part.get(function(new))).flatten().copied().collect();
        let scored = candidates.into_iter().filter(|old| is_same((old, &gone[old]), (new, now)));
        let scored = scored.map(|old| {
            let added_bytes = function(old).len().abs_diff(function(new).len());
            (
                (Reverse(added_bytes), is_nested(old, new), Reverse(old.len().abs_diff(new.len()))),
                old,
            )
        });
        Some((new, sole_best(scored.collect())?.1))
    };
    came.iter().filter_map(old_name).collect()
}

/// A namespace more or less is evidence enough. Anything else needs the same parameter size and
/// bounds, and a new function name needs the same file too.
fn is_same((old, was): (&str, &Template), (new, now): (&str, &Template)) -> bool {
    let has_same_interface = !was.interfaces.is_disjoint(&now.interfaces);
    let may_share_file = !was.files.is_disjoint(&now.files)
        || was.files.contains(&None)
        || now.files.contains(&None);
    is_nested(old, new) || has_same_interface && (may_share_file || function(old) == function(new))
}

/// True if one name is the other with more namespaces.
fn is_nested(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let mut scopes = long.split("::");
    function(a) == function(b) && short.split("::").all(|own| scopes.any(|scope| scope == own))
}
