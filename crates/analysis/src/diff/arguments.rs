//! Pairs the instances of a template whose arguments changed, by the words that they keep.

use cubinspect_names::argument_words;
use foldhash::{HashMap, HashSet};

/// The least share of telling words that a pair has in common.
const MIN_LIKENESS: f64 = 0.75;

/// With less than this in common, one instance cannot be what became of another.
const MIN_RESEMBLANCE: f64 = 0.5;

/// The code distance of two builds of much the same source, in thousandths of a value.
const NEAR: u64 = 100;

/// A family with more unpaired instances on a side is compared as a whole.
const MAX_INSTANCES: usize = 1000;
const MAX_WORDS: usize = 400;

/// One side of a family.
pub(super) struct Names {
    pub(super) unpaired: Vec<String>,
    /// All its instances, which tell what words this side uses.
    pub(super) all: Vec<String>,
}

/// Indexes into each side's `unpaired`.
#[derive(Default)]
pub(super) struct Matches {
    pub(super) pairs: Vec<(usize, usize)>,
    /// New instances that resemble none of the old ones left over, in a family that others show
    /// to be legible. They are simply new.
    pub(super) unmatched: Vec<usize>,
    /// New instances that are equally like several old ones, with those.
    pub(super) ties: Vec<(usize, Vec<usize>)>,
}

/// Two pair if each is more like the other than like any third. Where the words tie or tell
/// nothing, `code_distance` must be small, and clearly the least.
pub(super) fn pair(
    old: &Names,
    new: &Names,
    code_distance: impl Fn(usize, usize) -> u64,
) -> Matches {
    if old.unpaired.len().max(new.unpaired.len()) > MAX_INSTANCES {
        return Matches::default();
    }
    let telling = telling_words(old, new);
    let [olds, news] = [old, new]
        .map(|side| side.unpaired.iter().map(|name| features(name, &telling)).collect::<Vec<_>>());
    let (mut by_old, mut by_new) =
        (vec![Best::default(); olds.len()], vec![Best::default(); news.len()]);
    for (a, was) in olds.iter().enumerate() {
        for (b, now) in news.iter().enumerate() {
            let likeness = likeness(was, now);
            by_old[a].offer(b, likeness);
            by_new[b].offer(a, likeness);
        }
    }
    let has_kept_names = old.all.len() > old.unpaired.len();
    let mut pairs = Vec::new();
    for (a, best) in by_old.iter().enumerate() {
        let Some(b) = best.choice(|b| code_distance(a, b)) else { continue };
        let is_guess = has_kept_names && olds[a].words.is_empty() && code_distance(a, b) > NEAR;
        if !is_guess && by_new[b].choice(|a| code_distance(a, b)) == Some(a) {
            pairs.push((a, b));
        }
    }
    let paired: HashSet<_> = pairs.iter().map(|&(a, _)| a).collect();
    let left: Vec<_> = (0..olds.len()).filter(|a| !paired.contains(a)).map(|a| &olds[a]).collect();
    let is_unmatched = |now: &Features| {
        !now.words.is_empty()
            && left.iter().all(|was| {
                !was.words.is_empty() && overlap(&was.words, &now.words) < MIN_RESEMBLANCE
            })
    };
    let is_legible = has_kept_names || !pairs.is_empty();
    let unmatched = (0..news.len()).filter(|&b| is_legible && is_unmatched(&news[b])).collect();
    let ties = by_new.into_iter().map(|best| best.candidates).enumerate();
    Matches {
        pairs,
        unmatched,
        ties: ties.filter(|(b, olds)| !news[*b].words.is_empty() && !olds.is_empty()).collect(),
    }
}

/// What a baseline keeps of a long name's arguments: three letters for each word. Only numbers and
/// truth values stand more than once.
pub fn sketch(name: &str) -> String {
    const MAX_SKETCHED: usize = 96;
    let mut seen = HashSet::default();
    let is_value = |word: &str| {
        matches!(word, "true" | "false") || word.starts_with(|c: char| c.is_ascii_digit())
    };
    let mut sketch = String::new();
    for word in
        argument_words(name).filter(|word| is_value(word) || seen.insert(*word)).take(MAX_SKETCHED)
    {
        // Baselines hold the result, so a change to it needs a migration.
        let hash = twox_hash::XxHash3_64::oneshot(word.as_bytes());
        sketch.extend(
            [1, 36, 36 * 36]
                .iter()
                .filter_map(|place| char::from_digit((hash / place % 36) as u32, 36)),
        );
    }
    sketch
}

/// A sketch as a name whose words are its codes.
pub(super) fn spelt_out(sketch: &str) -> String {
    let mut name = "<".to_owned();
    for (at, letter) in sketch.chars().enumerate() {
        name.extend((at % 3 == 0).then_some(' ').into_iter().chain([letter]));
    }
    name
}

/// The words that both sides use, and that tell the instances of each apart, with a number each.
/// Any other came or went with the template's new form.
fn telling_words<'a>(old: &'a Names, new: &'a Names) -> HashMap<&'a str, u32> {
    let [was, now] = [old, new].map(|side| varying_words(&side.all));
    let mut shared: Vec<_> = was.intersection(&now).copied().collect();
    shared.sort_unstable();
    shared.into_iter().zip(1..).collect()
}

/// The words that some names hold more often than others do.
fn varying_words(names: &[String]) -> HashSet<&str> {
    let mut counts = HashMap::<&str, Vec<usize>>::default();
    for name in names {
        let mut own = HashMap::<&str, usize>::default();
        argument_words(name).for_each(|word| *own.entry(word).or_default() += 1);
        own.into_iter().for_each(|(word, count)| counts.entry(word).or_default().push(count));
    }
    let varies =
        |counts: &[usize]| counts.len() < names.len() || counts.iter().any(|&c| c != counts[0]);
    counts.into_iter().filter(|(_, counts)| varies(counts)).map(|(word, _)| word).collect()
}

/// Which telling words a name has, and in what order.
struct Features {
    words: Vec<u64>,
    /// Each word with the one before it.
    steps: Vec<u64>,
}

fn features(name: &str, telling: &HashMap<&str, u32>) -> Features {
    let numbers =
        argument_words(name).filter_map(|word| telling.get(word).map(|&number| u64::from(number)));
    let mut words: Vec<_> = numbers.take(MAX_WORDS).collect();
    let before = std::iter::once(&0).chain(&words);
    let mut steps: Vec<_> = before.zip(&words).map(|(before, word)| before << 32 | word).collect();
    words.sort_unstable();
    words.dedup();
    steps.sort_unstable();
    Features { words, steps }
}

/// What two sorted lists have in common, over what either has. Two empty ones are alike.
fn overlap(a: &[u64], b: &[u64]) -> f64 {
    let (mut i, mut j, mut common) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        let (x, y) = (a[i], b[j]);
        common += usize::from(x == y);
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    match a.len() + b.len() - common {
        0 => 1.0,
        either => common as f64 / either as f64,
    }
}

/// The words decide, and their order breaks ties. `None` if they are not alike enough.
fn likeness(a: &Features, b: &Features) -> Option<(f64, f64)> {
    let words = overlap(&a.words, &b.words);
    (words >= MIN_LIKENESS).then(|| (words, overlap(&a.steps, &b.steps)))
}

/// The candidates that are most like one name.
#[derive(Clone, Default)]
struct Best {
    likeness: Option<(f64, f64)>,
    candidates: Vec<usize>,
}

impl Best {
    fn offer(&mut self, candidate: usize, likeness: Option<(f64, f64)>) {
        if likeness > self.likeness {
            *self = Best { likeness, candidates: vec![candidate] };
        } else if likeness.is_some() && likeness == self.likeness {
            self.candidates.push(candidate);
        }
    }

    fn choice(&self, code_distance: impl Fn(usize) -> u64) -> Option<usize> {
        if let [only] = self.candidates[..] {
            return Some(only);
        }
        let mut ranked: Vec<_> =
            self.candidates.iter().map(|&at| (code_distance(at), at)).collect();
        ranked.sort_unstable();
        let [(least, at), (next, _), ..] = ranked[..] else { return None };
        (least <= NEAR && 2 * least < next).then_some(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn side(unpaired: &[&str], kept: &[&str]) -> Names {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>();
        Names { unpaired: owned(unpaired), all: [owned(unpaired), owned(kept)].concat() }
    }

    fn paired(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
        pair(&side(old, &[]), &side(new, &[]), |_, _| 500).pairs
    }

    #[test]
    fn an_instance_that_came_as_another_went_is_not_taken_for_it() {
        let side = |name| side(&[name], &["k<int>"]);
        assert_eq!(pair(&side("k<float>"), &side("k<half>"), |_, _| 500).pairs, []);
        assert_eq!(pair(&side("k<float>"), &side("k<Real>"), |_, _| 0).pairs, [(0, 0)]);
    }

    #[test]
    fn sketches_pair_as_their_names_do() {
        let names =
            ["k<add, 1, 2, 2>", "k<max, 1, 1, 2>", "k<Op<max>, 1, 1, 2>", "k<Op<add>, 1, 2, 2>"];
        let [a, b, c, d] = names.map(|name| spelt_out(&sketch(name)));
        assert_eq!(paired(&[&a, &b], &[&c, &d]), [(0, 1), (1, 0)]);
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
            "k<Pick<float, double>, false>",
        ];
        assert_eq!(paired(&old, &new), [(0, 2), (1, 1), (2, 0)]);
    }

    #[test]
    fn instances_that_nothing_tells_apart_stay_unpaired() {
        assert_eq!(paired(&["k<A>", "k<B>"], &["k<C>", "k<D>"]), []);
    }
}
