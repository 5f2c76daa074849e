//! What is kept of each kernel's machine code.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use crate::{
    AccessSummary, CodeDigest, CodeSpill, CostCount, CostKind, EarlyLoad, OpcodeSummary,
    ProblemSize, RegisterCap, Text, Work,
};

/// The values that a report keeps of a kernel's code. Rules read nothing else of it, so that a
/// saved report checks like its source. `None` is unknown, or was not asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeFacts {
    /// Only for a kernel whose code was followed: read it through `Kernel::loop_spill_bytes`.
    pub loop_spill_bytes: Option<u64>,
    pub peak_live_registers: Option<u32>,
    pub loop_count: Option<u32>,
    /// One for each kind of cost that the kernel has.
    pub cost_counts: Option<Vec<CostCount>>,
    /// From [`crate::CodeDepth::Costs`]: the global loads that can run before its `griddepcontrol.wait`.
    pub early_loads: Option<Vec<EarlyLoad>>,
    /// The line that spills most at the greatest loop depth.
    pub worst_spill: Option<Box<CodeSpill>>,
    pub register_caps: Option<Vec<RegisterCap>>,
    /// The FP64 instructions outside the slow paths of library functions. Goes with the mix.
    pub own_fp64_instructions: Option<u64>,
    /// Why something that was asked for is missing: a [`crate::CodeUnknown`].
    pub code_unknown: Option<Text>,
    /// From [`crate::CodeDepth::Accesses`].
    pub access_summary: Option<Box<AccessSummary>>,
    /// From [`crate::CodeDepth::Opcodes`].
    pub opcode_summary: Option<Box<OpcodeSummary>>,
    /// With [`crate::CodeRequest::work`]: equal for kernels whose code is equivalent.
    pub normalized_digest: Option<CodeDigest>,
    /// With the same: the estimate, or else a [`crate::WorkUnknown`].
    pub work: Option<Box<Work>>,
    pub work_unknown: Option<Text>,
    /// What was given for that estimate, if anything.
    pub problem_size: Option<Box<ProblemSize>>,
}

impl CodeFacts {
    /// `None` if it has none of this kind, or if its costs are unknown.
    pub fn cost(&self, kind: CostKind) -> Option<&CostCount> {
        self.cost_counts.as_ref()?.iter().find(|count| count.kind == kind)
    }
}

/// [`CodeFacts`] that are copied on write. Most kernels of a library have the same, and share them.
#[derive(Clone, Debug, Default)]
pub struct SharedCodeFacts(Option<Arc<CodeFacts>>);

impl From<CodeFacts> for SharedCodeFacts {
    fn from(facts: CodeFacts) -> SharedCodeFacts {
        SharedCodeFacts(Some(Arc::new(facts)))
    }
}

impl Deref for SharedCodeFacts {
    type Target = CodeFacts;

    fn deref(&self) -> &CodeFacts {
        static NONE: LazyLock<CodeFacts> = LazyLock::new(CodeFacts::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }
}

impl DerefMut for SharedCodeFacts {
    fn deref_mut(&mut self) -> &mut CodeFacts {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl PartialEq for SharedCodeFacts {
    fn eq(&self, other: &SharedCodeFacts) -> bool {
        **self == **other
    }
}
