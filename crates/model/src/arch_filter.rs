//! Choosing kernels by architecture.

use std::fmt;

use crate::{Arch, Variant};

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

    /// For an image that is not yet read. Its fatbin may say `sm_100` of a cubin for `sm_100a`.
    pub fn may_select(&self, listed: Arch) -> bool {
        let is_vague = listed.variant == Variant::Plain && !listed.is_virtual;
        self.selects(Some(listed))
            || is_vague && self.selects(Some(Arch { variant: Variant::Specific, ..listed }))
    }
}

impl fmt::Display for ArchFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Arch::to_string).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
