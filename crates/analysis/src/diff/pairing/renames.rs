//! Evidence that a name which is gone and one which is new are one kernel.

use std::hash::Hash;

use cubinspect_model::{Kernel, KernelId};
use cubinspect_names::argument_words;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::likeness::around;
use super::matcher::{Matcher, Orphan};
use super::same_name::{is_same_code, metrics};
use crate::diff::evidence::{MIN_TELLING_CODE_BYTES, is_near_mix};
use crate::diff::keys::{Both, Entry};

/// Within each file, and then wherever a kernel went. The `hollow` new kernels are left out.
pub(super) fn by_same_code(matcher: &mut Matcher, hollow: &HashSet<KernelId>) {
    let has_body = |kernel: &Kernel| kernel.empty != Some(true);
    for is_by_file in [true, false] {
        pair_names(matcher, hollow, is_by_file, |search| {
            search.by(|e| e.kernel().code_digest.filter(|_| has_body(e.kernel())), |_, _| true);
            search.by(
                |e| Some(metrics(e.kernel())).filter(|_| has_body(e.kernel())),
                |was, now| {
                    let (was, now) = (was.kernel(), now.kernel());
                    let is_telling = was.code_bytes >= Some(MIN_TELLING_CODE_BYTES);
                    is_same_code(was, now).unwrap_or(is_telling && was.registers.is_some())
                },
            );
        });
    }
}

/// Among the kernels of one file, or of all those that came or went.
pub(super) fn by_likeness(matcher: &mut Matcher, hollow: &HashSet<KernelId>) {
    pair_names(matcher, hollow, true, |search| {
        search.by(
            |e| Some((interface(e.kernel())?, Vec::from_iter(argument_words(e.identity())))),
            |was, now| have_like_names(was.template(), now.template()),
        );
        search.by(|e| Some((interface(e.kernel())?, e.kernel().shared_bytes)), is_near_code);
    });
}

fn pair_names<'b>(
    matcher: &mut Matcher<'_, 'b>,
    hollow: &HashSet<KernelId>,
    is_by_file: bool,
    run: impl Fn(&mut Search<'_, 'b>),
) {
    let (sides, mut orphans) = (matcher.sides, matcher.orphans());
    orphans.new.retain(|id| !hollow.contains(id));
    for group in matcher.matched(&orphans, |entry| entry.paired_file().filter(|_| is_by_file)) {
        let [old, new] = matcher.by_name(&group);
        let mut search = Search {
            old: stand_ins(matcher, &group, &sides.old, &old),
            new: stand_ins(matcher, &group, &sides.new, &new),
            pairs: Vec::new(),
        };
        run(&mut search);
        search.pairs.into_iter().for_each(|(a, b)| matcher.join_names(&old[a], &new[b]));
    }
}

/// One build of each name, if possible for an architecture that both sides have, and decoded.
fn stand_ins<'a, 'b>(
    matcher: &Matcher,
    group: &Both,
    entries: &'a [Entry<'b>],
    names: &[Orphan],
) -> Vec<&'a Entry<'b>> {
    let common = matcher.matched(group, |entry| entry.slot);
    let slots: HashSet<_> = common.iter().map(|g| matcher.sides.was(g.old[0]).slot).collect();
    let stand_in = |builds: &Orphan| {
        let each = builds.iter().map(|id| &entries[id.index()]);
        each.min_by_key(|entry| (!slots.contains(&entry.slot), entry.kernel().empty != Some(false)))
    };
    names.iter().filter_map(stand_in).collect()
}

struct Search<'a, 'b> {
    old: Vec<&'a Entry<'b>>,
    new: Vec<&'a Entry<'b>>,
    /// Indexes into the two lists.
    pairs: Vec<(usize, usize)>,
}

impl<'b> Search<'_, 'b> {
    /// Pairs two that share a key and pass the test, if neither does so with a third.
    fn by<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&Entry<'b>) -> Option<K>,
        test: impl Fn(&Entry, &Entry) -> bool,
    ) {
        let (taken_old, taken_new): (HashSet<_>, HashSet<_>) = self.pairs.iter().copied().unzip();
        let mut alike = IndexMap::<_, [Vec<usize>; 2], RandomState>::default();
        let sides = [(&self.old, taken_old), (&self.new, taken_new)];
        for (side, (entries, taken)) in sides.into_iter().enumerate() {
            for (at, entry) in entries.iter().enumerate().filter(|(at, _)| !taken.contains(at)) {
                if let Some(key) = key(entry) {
                    alike.entry((entry.slot, key)).or_default()[side].push(at);
                }
            }
        }
        for [mut olds, mut news] in alike.into_values() {
            olds.sort_by_key(|&a| self.old[a].kernel().code_bytes);
            news.sort_by_key(|&b| self.new[b].kernel().code_bytes);
            let mut choices = HashMap::default();
            for &a in &olds {
                let was = self.old[a];
                let Some(b) = sole(&news, &self.new, was, |now| test(was, now)) else { continue };
                let now = self.new[b];
                let choice = || sole(&olds, &self.old, now, |was| test(was, now));
                if *choices.entry(b).or_insert_with(choice) == Some(a) {
                    self.pairs.push((a, b));
                }
            }
        }
    }
}

/// The only one that passes, of those `candidates` whose code is nearest in size to `other`'s.
fn sole(
    candidates: &[usize],
    entries: &[&Entry],
    other: &Entry,
    test: impl Fn(&Entry) -> bool,
) -> Option<usize> {
    let size = other.kernel().code_bytes;
    let at = candidates.partition_point(|&at| entries[at].kernel().code_bytes < size);
    let near = &candidates[around(at, candidates.len())];
    let mut passing = near.iter().copied().filter(|&at| test(entries[at]));
    passing.next().filter(|_| passing.next().is_none())
}

/// The size of a kernel's parameters, and its launch bounds.
pub(super) type Interface = (u64, Option<u32>);

/// `None` unless the parameters' size is known: unknown never equals unknown.
pub(super) fn interface(kernel: &Kernel) -> Option<Interface> {
    Some((kernel.param_bytes?, kernel.max_threads))
}

/// Within an eighth in size, and with like instruction counts.
fn is_near_code(was: &Entry, now: &Entry) -> bool {
    let sizes = was.kernel().code_bytes.zip(now.kernel().code_bytes);
    sizes.is_some_and(|(was, now)| was.abs_diff(now) <= was / 8)
        && was.mix().zip(now.mix()).is_some_and(|(was, now)| is_near_mix(&was, &now))
}

/// A qualified name without its namespaces.
pub(super) fn function(template: &str) -> &str {
    template.rsplit("::").next().unwrap_or(template)
}

/// A function's name, and what is left of it without a prefix or a suffix: whole words, or most of it.
pub(super) fn like_parts(name: &str) -> impl Iterator<Item = &str> {
    const MIN_PART_BYTES: usize = 3;
    let splits = name.char_indices().skip(1).flat_map(move |(at, next)| {
        let (head, tail) = name.split_at(at);
        let is_between_words = head.ends_with('_')
            || next == '_'
            || head.ends_with(char::is_lowercase) && !next.is_lowercase();
        let is_part = move |part: &&str| is_between_words || 2 * part.len() > name.len();
        [head, tail].into_iter().filter(is_part)
    });
    splits.filter(|part| part.len() >= MIN_PART_BYTES).chain([name])
}

/// Two templates, of which one has a further namespace, prefix or suffix.
fn have_like_names(was: &str, now: &str) -> bool {
    let (a, b) = (function(was), function(now));
    was != now && (like_parts(a).any(|part| part == b) || like_parts(b).any(|part| part == a))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_gain_whole_words_or_a_few_letters() {
        for (now, is_alike) in [
            ("topk_rows_fast", true),
            ("ns::fused_topk", true),
            ("topkRowsFast", true),
            ("stopk", true),
            ("topkitchensink", false),
            ("sort", false),
        ] {
            assert_eq!(have_like_names("topk", now), is_alike, "{now}");
        }
    }
}
