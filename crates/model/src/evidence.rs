//! What a baseline keeps only to find a kernel again in a later build, and to explain a change.

use std::collections::BTreeSet;

/// All but `mark` are digests, which `docs/reference/baseline.md` describes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PairingEvidence {
    /// What tells it from other kernels of its name.
    pub mark: Option<String>,
    /// Of its parameter types.
    pub signature: Option<String>,
    /// Of each word of a long name's template arguments.
    pub arguments: Option<String>,
    /// The same without repeats, as format 2 has it.
    pub distinct_words: Option<String>,
    /// Of a long name without the numbers of its lambdas.
    pub stem: Option<String>,
    /// Of its instruction counts.
    pub mix: Option<String>,
}

/// How the kernels of a file, or one kernel, were compiled. What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Compilation {
    pub toolkits: BTreeSet<String>,
    /// Each distinct list of the ptxas options that shape code.
    pub flags: BTreeSet<String>,
}

impl Compilation {
    pub fn add(&mut self, other: &Compilation) {
        self.toolkits.extend(other.toolkits.iter().cloned());
        self.flags.extend(other.flags.iter().cloned());
    }
}
