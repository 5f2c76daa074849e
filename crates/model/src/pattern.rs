//! Choosing kernels by name.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use aho_corasick::AhoCorasick;

use crate::{KernelName, Name, Spelling};

/// A substring of a kernel's name or, with `*`, a wildcard for the whole name.
///
/// `*` is the only special character: globs would misread `[4]` and `{lambda}`.
/// A whole name may also be written as a demangler or a profiler prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    /// What stands between its stars.
    parts: Vec<Box<str>>,
    pasted: Option<Spelling>,
}

impl Pattern {
    pub fn matches(&self, name: &KernelName) -> bool {
        spellings(name).any(|text| self.matches_text(text)) || self.is_pasted_from(name)
    }

    fn is_pasted_from(&self, name: &KernelName) -> bool {
        let (Some(pasted), Some(name)) = (&self.pasted, &name.0) else { return false };
        if !name.symbol().contains(pasted.function()) || !pasted.abbreviates(name.spelling()) {
            return false;
        }
        let mut overloads = vec![Spelling::of_symbol(name)];
        pasted.narrow(&mut overloads, |spelling| spelling);
        !overloads.is_empty()
    }

    fn matches_text(&self, text: &str) -> bool {
        self.fits_whole(text.as_bytes()).is_some() || text.contains(&self.text)
    }

    fn fits_whole(&self, text: &[u8]) -> Option<()> {
        let [first, middle @ .., last] = &self.parts[..] else { return None };
        let mut rest = text.strip_prefix(first.as_bytes())?.strip_suffix(last.as_bytes())?;
        for part in middle.iter().map(|part| part.as_bytes()) {
            let start = match *part {
                [only] => memchr::memchr(only, rest)?,
                _ => memchr::memmem::find(rest, part)?,
            };
            rest = &rest[start + part.len()..];
        }
        Some(())
    }

    /// True if the pattern is this kernel's whole name.
    pub fn is_exactly(&self, name: &KernelName) -> bool {
        spellings(name).any(|text| text == self.text) || self.is_pasted_from(name)
    }
}

impl FromStr for Pattern {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Pattern, Infallible> {
        Ok(Pattern::from(text))
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Pattern {
        let is_decorated =
            !text.starts_with('*') && (text.contains(['(', '<']) || text.starts_with("void "));
        let pasted =
            is_decorated.then(|| Spelling::of(text)).filter(|name| !name.function().is_empty());
        Pattern { text: text.to_owned(), parts: text.split('*').map(Box::from).collect(), pasted }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The symbol first, so that a match there demangles nothing.
fn spellings(name: &KernelName) -> impl Iterator<Item = &str> {
    const FORMS: [fn(&Name) -> &str; 5] =
        [Name::symbol, Name::readable, Name::shortened, Name::identity, Name::display];
    let forms = name.0.iter().flat_map(|name| FORMS.iter().map(move |form| form(name)));
    forms.chain(name.0.is_none().then(|| name.display()))
}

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
            let longest = pattern.parts.iter().map(|part| &**part).max_by_key(|part| part.len());
            for literal in
                longest.into_iter().chain(pattern.pasted.as_ref().map(Spelling::function))
            {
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
                for found in spellings(name).flat_map(|text| literals.find_overlapping_iter(text)) {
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

    #[test]
    fn patterns_are_substrings_or_wildcards() {
        let name = Name::new("_ZN4blur4rowsIfLi257EEEvPT_").into();
        for text in ["rows", "blur::rows<float", "blur::*257>", "*rows*", "_ZN4blur*", "*"] {
            assert!(Pattern::from(text).matches(&name), "{text}");
        }
        for text in ["cols", "rows*", "*float*blur*", "blur::rows<f*ble*"] {
            assert!(!Pattern::from(text).matches(&name), "{text}");
        }
        assert!(Pattern::from("k<int [4], float*>").matches_text("ns::k<int [4], float*>"));
    }

    #[test]
    fn a_name_may_be_pasted_from_any_tool_or_release() {
        let name = Name::new("_ZN4blur4rowsIfLm4EEEvPT_").into();
        let set = |text: &str| PatternSet::new(vec![text.into()]).matching(&name) == [0];
        for text in [
            "void blur::rows<float, 4ul>(float*)",
            "void rows<float, (unsigned long)4>(T1 *)",
            "*rows<float, (unsigned long)4>",
            "*rows<float, 4>",
        ] {
            assert!(set(text), "{text}");
        }
        assert!(!set("void blur::rows<float, 5ul>(float*)"));
        let overload = Name::new("_Z4pickPf").into();
        assert_eq!(
            ["pick(float*)", "pick(int*)"].map(|text| Pattern::from(text).matches(&overload)),
            [true, false]
        );
    }

    #[test]
    fn a_set_matches_as_its_patterns_do() {
        let patterns = ["cols", "rows", "*", "blur::*257>", "rows*", "", "rows"].map(Pattern::from);
        let name = Name::new("_ZN4blur4rowsIfLi257EEEvPT_").into();
        assert_eq!(PatternSet::new(patterns.into()).matching(&name), [1, 2, 3, 5, 6]);
    }
}
