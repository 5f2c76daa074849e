//! What the lines of a log add up to, before linker records and warnings are matched to them.

use std::rc::Rc;

use cubinspect_model::{Arch, Banks, Diagnostic, Name, Spills, Unit};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// `16 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    pub(crate) bytes: u64,
    pub(crate) spills: Spills,
}

/// The items of a `Used` line or of a `gmem` line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Usage {
    pub(crate) registers: Option<u32>,
    pub(crate) barriers: Option<u32>,
    /// With callees.
    pub(crate) stack_bytes: Option<u64>,
    pub(crate) shared_bytes: Option<u64>,
    pub(crate) local_bytes: Option<u64>,
    pub(crate) global_bytes: Option<u64>,
    pub(crate) banks: Banks,
    /// Only the linker writes `N stack`.
    pub(crate) is_linkers: bool,
    /// True if the line stops in the middle of an item.
    pub(crate) is_cut: bool,
}

/// All that ptxas, or the linker, says of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    pub(crate) name: Option<Name>,
    pub(crate) arch: Option<Arch>,
    pub(crate) frame: Option<Frame>,
    pub(crate) usage: Option<Usage>,
    pub(crate) callees: Vec<(Name, Frame)>,
}

/// One run of a tool: the line on which it starts, and its `gmem` line if that is known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    pub(crate) line: u64,
    pub(crate) totals: Option<Rc<Usage>>,
}

/// Where a record first appeared.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub(crate) line: u64,
    pub(crate) run: Run,
}

/// A device function that is not known to be any one kernel's callee.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LooseFunction {
    pub(crate) name: Name,
    pub(crate) frame: Frame,
    /// True in `-G` and `-dc` builds, where each function is compiled on its own.
    pub(crate) is_separate: bool,
}

/// Each record counts once, however often the log repeats it.
pub(crate) type Distinct<K, V> = IndexMap<K, V, RandomState>;

#[derive(Default)]
pub(crate) struct Records {
    pub(crate) blocks: Distinct<Block, Origin>,
    pub(crate) linked: Distinct<Block, Origin>,
    pub(crate) functions: Distinct<LooseFunction, Origin>,
    /// Each with its line.
    pub(crate) diagnostics: Distinct<Diagnostic, u64>,
    /// The modules that cuobjdump listed.
    pub(crate) dumped: Vec<Unit>,
    pub(crate) interleaved_kernels: usize,
}
