//! How alike the template arguments of two instances are.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

/// The least share of telling words that a pair has in common.
const MIN_LIKENESS: f64 = 0.75;

/// With less than this in common, one instance cannot be what became of another.
const MIN_RESEMBLANCE: f64 = 0.5;

/// In a sorted list, an instance is compared with this many around its own place, which keeps the
/// time linear. One whose match lies farther off stays in doubt.
pub(super) const NEIGHBOURS: usize = 1024;

/// The places around `at` in a list of `length`.
pub(super) fn around(at: usize, length: usize) -> Range<usize> {
    let end = (at + NEIGHBOURS / 2).max(NEIGHBOURS).min(length);
    end.saturating_sub(NEIGHBOURS)..end
}

/// The words that both sides use, and that tell the instances of each apart. Any other came or went
/// with the template's new form.
pub(super) fn telling_words([old, new]: &[Vec<Vec<u64>>; 2]) -> HashSet<u64> {
    varying_words(old).intersection(&varying_words(new)).copied().collect()
}

/// The words that some names hold more often than others do.
fn varying_words(names: &[Vec<u64>]) -> HashSet<u64> {
    // How many names hold each word, and the least and the most that any of those does.
    let mut counts = HashMap::<u64, (usize, usize, usize)>::default();
    for name in names {
        let mut words = name.clone();
        words.sort_unstable();
        for run in words.chunk_by(PartialEq::eq) {
            let (holders, least, most) = counts.entry(run[0]).or_insert((0, usize::MAX, 0));
            (*holders, *least, *most) = (*holders + 1, run.len().min(*least), run.len().max(*most));
        }
    }
    counts.retain(|_, &mut (holders, least, most)| holders < names.len() || least < most);
    counts.into_keys().collect()
}

/// Which telling words a name has, and in what order.
pub(super) struct Features {
    words: Vec<u64>,
    /// Each word with the one before it.
    steps: Vec<u64>,
}

impl Features {
    pub(super) fn of(telling: &[u64]) -> Features {
        let mut words = telling.to_vec();
        let before = std::iter::once(&0).chain(&words);
        let mut steps: Vec<_> = before.zip(&words).map(|(a, b)| a.rotate_left(32) ^ b).collect();
        words.sort_unstable();
        words.dedup();
        steps.sort_unstable();
        Features { words, steps }
    }

    /// The words decide, and their order breaks ties. `None` if they are not alike enough.
    pub(super) fn likeness(&self, other: &Features) -> Option<(f64, f64)> {
        let words = overlap(&self.words, &other.words);
        (words >= MIN_LIKENESS).then(|| (words, overlap(&self.steps, &other.steps)))
    }

    /// True if both have telling words, and too few in common.
    pub(super) fn rules_out(&self, other: &Features) -> bool {
        !self.words.is_empty()
            && !other.words.is_empty()
            && overlap(&self.words, &other.words) < MIN_RESEMBLANCE
    }
}

/// What two sorted lists have in common, over what either has.
fn overlap(a: &[u64], b: &[u64]) -> f64 {
    let (mut i, mut j, mut common) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        let (x, y) = (a[i], b[j]);
        common += usize::from(x == y);
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    common as f64 / (a.len() + b.len() - common).max(1) as f64
}
