//! Choosing kernels by architecture and by name.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::{Arch, Name, Variant};

/// The architectures asked for. Empty selects all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArchFilter(pub Vec<Arch>);

impl ArchFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Plain `sm_90` selects `sm_90a` and `compute_90` too; a suffix or `compute_` narrows it.
    pub fn selects(&self, arch: Option<Arch>) -> bool {
        let matches = |wanted: &Arch, arch: Arch| {
            wanted.capability == arch.capability
                && (wanted.variant == Variant::Plain || wanted.variant == arch.variant)
                && (arch.is_virtual || !wanted.is_virtual)
        };
        self.is_empty() || arch.is_some_and(|arch| self.0.iter().any(|want| matches(want, arch)))
    }
}

impl fmt::Display for ArchFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Arch::to_string).collect::<Vec<_>>().join(","))
    }
}

/// A substring of a kernel's name or, with `*`, a wildcard for the whole name.
///
/// `*` is the only special character: globs would misread `[4]` and `{lambda}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

impl Pattern {
    /// Tries the symbol, then the readable name in full and as it is displayed.
    pub fn matches(&self, name: &Name) -> bool {
        self.matches_text(name.symbol())
            || self.matches_text(name.display())
            || self.matches_text(name.readable())
    }

    pub fn matches_text(&self, text: &str) -> bool {
        if text.contains(&self.0) {
            return true;
        }
        let Some((first, others)) = self.0.split_once('*') else { return false };
        let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
        let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        inner.is_some_and(|inner| {
            middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        })
    }

    /// True if the pattern is this kernel's whole name.
    pub fn is_exactly(&self, name: &Name) -> bool {
        [name.symbol(), name.display(), name.readable()].contains(&self.0.as_str())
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
        Pattern(text.to_owned())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_substrings_or_wildcards() {
        let name = Name::new("_ZN4blur4rowsIfLi257EEEvPT_");
        for text in ["rows", "blur::rows<float", "blur::*257>", "*rows*", "_ZN4blur*", "*"] {
            assert!(Pattern::from(text).matches(&name), "{text}");
        }
        for text in ["cols", "rows*", "*float*blur*", "blur::rows<f*ble*"] {
            assert!(!Pattern::from(text).matches(&name), "{text}");
        }
        assert!(Pattern::from("k<int [4], float*>").matches_text("ns::k<int [4], float*>"));
    }

    #[test]
    fn a_plain_architecture_selects_its_variants() {
        let selects = |filter: &str, arch: &str| {
            ArchFilter(vec![filter.parse().unwrap()]).selects(arch.parse().ok())
        };
        assert!(selects("sm_90", "sm_90a") && selects("90", "compute_90"));
        assert!(!selects("sm_90a", "sm_90") && !selects("compute_90", "sm_90"));
        assert!(!selects("sm_90", "sm_89") && !selects("sm_90", "none"));
    }
}
