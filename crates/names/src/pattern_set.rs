//! Matches a name against all the patterns of a configuration at once.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;

use crate::kernel_name::KernelName;
use crate::pattern::{Pattern, forms};

/// Many patterns, tried in one pass over a name.
#[derive(Clone, Debug)]
pub struct PatternSet {
    patterns: Vec<Pattern>,
    /// A name must hold one of a pattern's literals to match it.
    literals: Option<AhoCorasick>,
    /// For each literal, its patterns.
    owners: Vec<Vec<usize>>,
}

impl PatternSet {
    pub fn new(patterns: Vec<Pattern>) -> PatternSet {
        let mut owners = BTreeMap::<&str, Vec<usize>>::new();
        for (index, pattern) in patterns.iter().enumerate() {
            for literal in pattern.literals() {
                owners.entry(literal).or_default().push(index);
            }
        }
        let literals = AhoCorasick::new(owners.keys()).ok();
        PatternSet { literals, owners: owners.into_values().collect(), patterns }
    }

    /// The indexes of the patterns that match, in order.
    pub fn matching(&self, name: &KernelName) -> Vec<usize> {
        let mut candidates = Vec::new();
        match &self.literals {
            _ if self.patterns.is_empty() => {}
            Some(literals) => {
                let mut is_new = vec![true; self.owners.len()];
                for found in forms(name).flat_map(|text| literals.find_overlapping_iter(text)) {
                    if std::mem::take(&mut is_new[found.pattern().as_usize()]) {
                        candidates.extend(&self.owners[found.pattern().as_usize()]);
                    }
                }
            }
            None => candidates.extend(0..self.patterns.len()),
        }
        candidates.sort_unstable();
        candidates.dedup();
        candidates.retain(|&at| self.patterns[at].matches(name));
        candidates
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Name;

    #[test]
    fn a_set_matches_as_its_patterns_do() {
        let patterns = ["cols", "rows", "*", "blur::*257>", "rows*", "", "rows"].map(Pattern::from);
        let name = Name::new("_ZN4blur4rowsIfLi257EEEvPT_").into();
        assert_eq!(PatternSet::new(patterns.into()).matching(&name), [1, 2, 3, 5, 6]);
    }
}
