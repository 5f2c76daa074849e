//! A question about one kernel's machine code, and its answer.

use crate::{Arguments, Code, CodeFacts, Dim3};

/// How much to work out from machine code. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CodeDepth {
    /// What the scan works out: where a kernel spills, and under which `setmaxnreg`.
    #[default]
    Spills,
    /// The counts of loops and costs, for every kernel.
    Costs,
    /// The counts of opcodes and the normalized digest, callees included.
    Opcodes,
    /// The peak of live registers.
    Pressure,
    /// The bank conflicts and sectors of loads and stores.
    Accesses,
    /// All of [`Code`] but its instructions.
    Detail,
    /// Each instruction.
    Listing,
}

/// What to work out from one kernel's machine code, and for which launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CodeRequest {
    pub depth: CodeDepth,
    pub block: Option<Dim3>,
    /// True if `block` is a bare count of threads, which stands for any shape.
    pub is_bare_count: bool,
    /// The launch bounds, which stand in for a block that is not given.
    pub max_threads: Option<u32>,
    pub grid: Option<Dim3>,
    pub arguments: Arguments,
    /// True to estimate the launch's work, at any depth.
    pub work: bool,
}

impl CodeRequest {
    /// The block's shape, for a kernel that reads `threadIdx.y` or `threadIdx.z` if `has_rows`.
    pub fn block_shape(&self, has_rows: bool) -> Option<Dim3> {
        self.block.filter(|_| !(has_rows && self.is_bare_count))
    }
}

impl From<CodeDepth> for CodeRequest {
    fn from(depth: CodeDepth) -> CodeRequest {
        CodeRequest { depth, ..CodeRequest::default() }
    }
}

/// The answer to a [`CodeRequest`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeAnalysis {
    pub facts: CodeFacts,
    /// From [`CodeDepth::Detail`].
    pub detail: Option<Box<Code>>,
}
