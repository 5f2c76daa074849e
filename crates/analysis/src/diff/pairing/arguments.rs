//! Pairs the instances of a template whose arguments changed, by the words that they keep.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::likeness::{Features, NEIGHBOURS, around, telling_words};

/// The code distance of two builds of much the same source, in thousandths of a value.
const NEAR: u64 = 100;

const OLD: usize = 0;
const NEW: usize = 1;

pub(super) struct Instance {
    /// Those of its template arguments, each as a number.
    pub(super) words: Vec<u64>,
    pub(super) code_bytes: u64,
    /// It is one of more instances than there were, and is empty where none of those was.
    pub(super) is_hollow: bool,
}

pub(super) struct Family {
    /// The instances that are unpaired.
    pub(super) old: Vec<Instance>,
    pub(super) new: Vec<Instance>,
    /// The words of all instances of each side.
    pub(super) vocabulary: [Vec<Vec<u64>>; 2],
    /// True if some instance has the name that it had, so that the template has its old form.
    pub(super) has_kept_names: bool,
}

/// Some old instances and some new ones, by index.
pub(super) type Group = [Vec<usize>; 2];

#[derive(Default)]
pub(super) struct Matches {
    pub(super) pairs: Vec<(usize, usize)>,
    /// New instances that are none of the old ones.
    pub(super) unmatched: Vec<usize>,
    /// Instances that are equally like each other.
    pub(super) ties: Vec<Group>,
}

/// Groups the instances that are most like each other. Within a group, near code makes the pairs.
pub(super) fn pair(
    family: &Family,
    code_distance: impl Fn(usize, usize) -> Option<u64>,
) -> Matches {
    let is_open = [&family.old, &family.new].map(|side| vec![true; side.len()]);
    let mut search = Search { family, code_distance, is_open, matches: Matches::default() };
    if let Some(groups) = extended(family) {
        groups.into_iter().for_each(|group| search.settle(group));
    }
    let telling = telling_words(&family.vocabulary);
    let mut classes = BTreeMap::<Vec<u64>, Group>::new();
    for (side, instances) in [&family.old, &family.new].into_iter().enumerate() {
        for (at, each) in instances.iter().enumerate() {
            if search.is_open[side][at] && !each.is_hollow {
                let words = each.words.iter().copied().filter(|word| telling.contains(word));
                classes.entry(words.collect()).or_default()[side].push(at);
            }
        }
    }
    for (words, group) in &classes {
        let is_sole = !family.has_kept_names && group.iter().all(|side| side.len() == 1);
        match words.is_empty() && !is_sole {
            true => search.pair_by_code(group),
            false => search.settle(group.clone()),
        }
    }
    let [olds, news] = search.open_classes(&classes);
    most_alike(&olds, &news).into_iter().for_each(|group| search.settle(group));

    let [olds, news] = search.open_classes(&classes);
    let mut matches = search.matches;
    if (family.has_kept_names || !matches.pairs.is_empty()) && olds.len() <= NEIGHBOURS {
        let is_unlike = |now: &Class| olds.iter().all(|was| was.features.rules_out(&now.features));
        matches.unmatched.extend(news.into_iter().filter(is_unlike).flat_map(|now| now.members));
    }
    matches
}

/// The groups of a template that gained or lost arguments at one end, if that explains every one of
/// the shorter names.
fn extended(family: &Family) -> Option<Vec<Group>> {
    fn cut(words: &[u64], length: usize, is_at_end: bool) -> Option<&[u64]> {
        let rest = words.len().checked_sub(length)?;
        Some(if is_at_end { &words[..length] } else { &words[rest..] })
    }
    let sides = [&family.old, &family.new];
    let attempt = |(short, long, is_at_end): (usize, usize, bool)| {
        let mut groups = BTreeMap::<&[u64], Group>::new();
        for (at, each) in sides[short].iter().enumerate() {
            groups.entry(&each.words).or_default()[short].push(at);
        }
        let lengths: BTreeSet<_> = groups.keys().map(|words| words.len()).collect();
        for (at, each) in sides[long].iter().enumerate() {
            let mut cuts = lengths.iter().rev().filter_map(|&n| cut(&each.words, n, is_at_end));
            if let Some(words) = cuts.find(|words| groups.contains_key(words)) {
                groups.entry(words).or_default()[long].push(at);
            }
        }
        let explains_all = groups.values().all(|group| !group[long].is_empty());
        explains_all.then(|| groups.into_values().collect())
    };
    let ways = [(OLD, NEW, true), (OLD, NEW, false), (NEW, OLD, true), (NEW, OLD, false)];
    ways.into_iter().filter(|_| !family.has_kept_names).find_map(attempt)
}

/// The instances of one side that have the same telling words.
struct Class<'a> {
    words: &'a [u64],
    features: Features,
    members: Vec<usize>,
}

/// Joins the classes of which each is as like the other as like any third. Both lists are sorted.
fn most_alike(olds: &[Class], news: &[Class]) -> Vec<Group> {
    let edges = || {
        olds.iter().enumerate().flat_map(|(a, was)| {
            let near = around(news.partition_point(|now| now.words < was.words), news.len());
            near.filter_map(move |b| {
                Some((a, olds.len() + b, was.features.likeness(&news[b].features)?))
            })
        })
    };
    let mut best = vec![(0.0, 0.0); olds.len() + news.len()];
    for (a, b, likeness) in edges() {
        for at in [a, b] {
            if likeness > best[at] {
                best[at] = likeness;
            }
        }
    }
    let mut parents = Vec::from_iter(0..best.len());
    for (a, b, _) in edges().filter(|&(a, b, likeness)| [best[a], best[b]] == [likeness; 2]) {
        let (a, b) = (root(&mut parents, a), root(&mut parents, b));
        parents[b] = a;
    }
    let mut groups = BTreeMap::<usize, Group>::new();
    for (at, class) in olds.iter().chain(news).enumerate() {
        let side = usize::from(at >= olds.len());
        groups.entry(root(&mut parents, at)).or_default()[side].extend(&class.members);
    }
    groups.into_values().collect()
}

/// The find of union-find, with path halving.
fn root(parents: &mut [usize], mut at: usize) -> usize {
    while parents[at] != at {
        parents[at] = parents[parents[at]];
        at = parents[at];
    }
    at
}

struct Search<'a, F> {
    family: &'a Family,
    code_distance: F,
    /// For each instance of each side, whether nothing has been decided of it.
    is_open: [Vec<bool>; 2],
    matches: Matches,
}

impl<F: Fn(usize, usize) -> Option<u64>> Search<'_, F> {
    fn open(&self, side: usize, all: &[usize]) -> Vec<usize> {
        all.iter().copied().filter(|&at| self.is_open[side][at]).collect()
    }

    fn open_classes<'a>(&self, classes: &'a BTreeMap<Vec<u64>, Group>) -> [Vec<Class<'a>>; 2] {
        [OLD, NEW].map(|side| {
            let open = classes.iter().map(|(words, group)| (words, self.open(side, &group[side])));
            let open = open.filter(|(_, members)| !members.is_empty());
            open.map(|(words, members)| Class { words, features: Features::of(words), members })
                .collect()
        })
    }

    fn join(&mut self, old: usize, new: usize) {
        (self.is_open[OLD][old], self.is_open[NEW][new]) = (false, false);
        self.matches.pairs.push((old, new));
    }

    /// Decides on instances that are equally like each other. Old ones that are left over stay open.
    fn settle(&mut self, group: Group) {
        match [&group[OLD][..], &group[NEW][..]] {
            [[], _] | [_, []] => return,
            [&[old], &[new]] => return self.join(old, new),
            _ => self.pair_by_code(&group),
        }
        let [olds, mut news] = [OLD, NEW].map(|side| self.open(side, &group[side]));
        news.iter().for_each(|&new| self.is_open[NEW][new] = false);
        self.set_aside_variants(&olds, &mut news);
        match [&olds[..], &news[..]] {
            [_, []] => {}
            [[], _] => self.matches.unmatched.extend(news),
            [&[old], &[new]] if !self.family.new[new].is_hollow => self.join(old, new),
            _ => {
                olds.iter().for_each(|&old| self.is_open[OLD][old] = false);
                self.matches.ties.push([olds, news]);
            }
        }
    }

    /// Where all the old ones have a word and enough new ones keep it, the others are new variants:
    /// `k<T, Ascending>` is not what became `k<T, Descending>` beside it.
    fn set_aside_variants(&mut self, olds: &[usize], news: &mut Vec<usize>) {
        let Family { old, new, .. } = self.family;
        let Some((&first, rest)) = olds.split_first() else { return };
        let mut kept = BTreeSet::from_iter(&old[first].words);
        kept.retain(|word| {
            rest.iter().all(|&a| old[a].words.contains(word))
                && news.iter().any(|&b| new[b].words.contains(word))
        });
        let keeps_all = |b: &usize| kept.iter().all(|word| new[*b].words.contains(word));
        if news.iter().filter(|b| keeps_all(b) && !new[**b].is_hollow).count() >= olds.len() {
            self.matches.unmatched.extend(news.extract_if(.., |b| !keeps_all(b)));
        }
    }

    /// Pairs two whose code is near, and clearly nearer than that of any third.
    fn pair_by_code(&mut self, [olds, news]: &Group) {
        let Family { old, new, .. } = self.family;
        let mut news: Vec<_> = news.iter().copied().filter(|&b| !new[b].is_hollow).collect();
        news.sort_by_key(|&b| new[b].code_bytes);
        let (mut by_old, mut by_new) = (Vec::new(), HashMap::<usize, Nearest>::default());
        for &a in olds {
            let at = news.partition_point(|&b| new[b].code_bytes < old[a].code_bytes);
            let mut nearest = Nearest::default();
            for &b in &news[around(at, news.len())] {
                let Some(distance) = (self.code_distance)(a, b) else { continue };
                nearest.offer(distance, b);
                by_new.entry(b).or_default().offer(distance, a);
            }
            by_old.extend(nearest.choice().map(|b| (a, b)));
        }
        for (a, b) in by_old.into_iter().filter(|&(a, b)| by_new[&b].choice() == Some(a)) {
            self.join(a, b);
        }
    }
}

/// The least distance with its candidate, and the next least.
#[derive(Default)]
struct Nearest {
    least: Option<(u64, usize)>,
    next: Option<u64>,
}

impl Nearest {
    fn offer(&mut self, distance: u64, candidate: usize) {
        let offered = (distance, candidate);
        let beaten = self.least.map(|least| least.max(offered).0);
        self.least = Some(self.least.map_or(offered, |least| least.min(offered)));
        self.next = self.next.into_iter().chain(beaten).min();
    }

    fn choice(&self) -> Option<usize> {
        let (least, candidate) = self.least?;
        (least <= NEAR && self.next.is_none_or(|next| 2 * least < next)).then_some(candidate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diff::evidence::hash;

    fn codes(name: &str) -> Vec<u64> {
        cubinspect_names::argument_words(name).map(hash).collect()
    }

    fn matches(old: &[&str], new: &[&str], kept: &[&str], distance: u64) -> Matches {
        let instance =
            |name: &&str| Instance { words: codes(name), code_bytes: 0, is_hollow: false };
        let family = Family {
            old: old.iter().map(instance).collect(),
            new: new.iter().map(instance).collect(),
            vocabulary: [old, new].map(|side| side.iter().chain(kept).map(|n| codes(n)).collect()),
            has_kept_names: !kept.is_empty(),
        };
        let mut matches = pair(&family, |_, _| Some(distance));
        matches.pairs.sort_unstable();
        matches
    }

    fn paired(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
        matches(old, new, &[], 500).pairs
    }

    #[test]
    fn an_instance_that_came_as_another_went_is_not_taken_for_it() {
        assert_eq!(matches(&["k<float>"], &["k<half>"], &["k<int>"], 500).pairs, []);
        assert_eq!(matches(&["k<float>"], &["k<Real>"], &["k<int>"], 0).pairs, [(0, 0)]);
    }

    #[test]
    fn an_argument_may_come_or_go_at_either_end_and_be_any_word() {
        let short = ["k<4>", "k<8>"];
        for long in [["k<8, 4>", "k<4, 8>"], ["k<4, 8>", "k<4, 4>"]] {
            assert_eq!(paired(&short, &long), [(0, 1), (1, 0)]);
            assert_eq!(paired(&long, &short), [(0, 1), (1, 0)]);
        }
        assert_eq!(paired(&["k<8>"], &["k<4, false>", "k<8, false>"]), [(0, 1)]);
    }

    #[test]
    fn what_all_instances_gained_or_lost_is_passed_over() {
        let old = [
            "k<Hub<float, double>::P900>",
            "k<Hub<double, float>::P900>",
            "k<Hub<int, int>::P900>",
        ];
        let new = [
            "k<Pick<int, int>, false>",
            "k<Pick<double, float>, false>",
            "k<Pick<float, double, double>, false>",
        ];
        assert_eq!(paired(&old, &new), [(0, 2), (1, 1), (2, 0)]);
    }

    #[test]
    fn a_variant_of_what_all_instances_had_is_new() {
        let new = ["k<Q<a>, Down>", "k<Q<a>, Up>", "k<Q<b>, Up>"];
        let found = matches(&["k<P<a>, Up>", "k<P<b>, Up>"], &new, &[], 500);
        assert_eq!((found.pairs, found.unmatched), (vec![(0, 1), (1, 2)], vec![0]));
    }

    #[test]
    fn instances_that_nothing_tells_apart_stay_unpaired() {
        assert_eq!(paired(&["k<A>", "k<B>"], &["k<C>", "k<D>"]), []);
        let tied = matches(&["k<8>"], &["k<8, A>", "k<8, B>"], &[], 0);
        assert_eq!((tied.pairs, tied.ties), (vec![], vec![[vec![0], vec![0, 1]]]));
    }
}
