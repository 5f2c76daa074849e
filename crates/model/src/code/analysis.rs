//! What the machine code of a kernel shows: its loops, live registers and costly instructions.
//! Offsets are bytes from the start of the kernel's section.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, Capability, CodeLocation, Location, Opcodes, Text};

/// Why machine code cannot be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodeUnknown {
    #[error("machine code is read from sm_70 on")]
    TooOld,
    #[error("this cubinspect does not know the instructions of sm_{}; upgrade it", .0.0)]
    Target(Capability),
    #[error("opcode {opcode:#x} at offset {offset:#x} is damaged, or newer than this cubinspect")]
    Opcode { opcode: u16, offset: u32 },
    #[error("the modifiers at offset {offset:#x} are damaged, or newer than this cubinspect")]
    Modifiers { offset: u32 },
    #[error("the branch at offset {offset:#x} leads out of the kernel's code")]
    StrayBranch { offset: u32 },
    #[error("the cubin does not say where the branch at offset {offset:#x} leads")]
    IndirectBranch { offset: u32 },
    #[error("the code size is not a multiple of the instruction size")]
    Ragged,
    #[error("the code is past the limit of 256 MiB")]
    TooLarge,
}

/// A kernel's machine code, summed up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Code {
    /// Peak live registers, across calls too.
    pub peak_live_registers: u32,
    pub peak_offset: u32,
    pub peak_loop_depth: u32,
    pub peak_location: Option<CodeLocation>,
    /// The natural loops of the kernel's own function, by offset.
    pub loops: Vec<Loop>,
    /// The header of the loop that likely takes most time.
    pub main_loop: Option<u32>,
    /// Of the whole section: subroutines and padding count too.
    pub opcodes: Opcodes,
    /// By line and loop: the deepest first, and slow paths last.
    pub costs: Vec<Cost>,
    /// By line and loop depth: the deepest first, then the largest. Null if the toolkit marked none.
    pub spills: Option<Vec<CodeSpill>>,
    pub register_caps: Vec<RegisterCap>,
    pub parameter_copy: Option<ParameterCopy>,
    /// Live registers along the code: the highest point of each of at most 200 equal stretches.
    pub live_profile: Vec<LivePoint>,
    /// Only with `--listing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Vec<Instruction>>,
    /// Each load and store at the kernel's launch, by offset.
    pub accesses: Vec<Access>,
}

impl Code {
    pub fn main_loop(&self) -> Option<&Loop> {
        self.loops.iter().find(|each| Some(each.header) == self.main_loop)
    }
}

/// A by-value parameter that each thread copies to its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct ParameterCopy {
    /// From 0.
    pub index: u16,
    pub bytes: u32,
}

/// A natural loop. Its values include the loops inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Loop {
    /// The offset of the instruction that starts each iteration.
    pub header: u32,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The header of the loop around it.
    pub parent: Option<u32>,
    pub instructions: u32,
    /// Those that lie in no inner loop.
    pub own_instructions: u32,
    pub opcodes: Opcodes,
    pub kind: LoopKind,
    /// Null if the toolkit did not mark spills.
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    /// The registers that hold a value from one iteration to the next.
    pub live_through: u32,
    /// True in the rarely taken branch of a library function.
    pub slow_path: bool,
    /// The line of the branch that closes it.
    pub location: Option<CodeLocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LoopKind {
    Plain,
    /// It only polls a barrier or a flag.
    SpinWait,
    /// It retries an atomic compare-and-swap.
    CompareAndSwap,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum CostKind {
    /// Double-precision arithmetic.
    Fp64,
    /// A division or remainder by a value that is only known at run time.
    Division,
    /// An access to local memory at an index that is only known at run time.
    LocalArray,
    Call,
}

impl CostKind {
    pub const ALL: [CostKind; 4] =
        [CostKind::Fp64, CostKind::Division, CostKind::LocalArray, CostKind::Call];
}

impl fmt::Display for CostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CostKind::Fp64 => "fp64",
            CostKind::Division => "division",
            CostKind::LocalArray => "local-array",
            CostKind::Call => "call",
        })
    }
}

/// The costly instructions of one kind that one line has in one loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub kind: CostKind,
    /// Of the first of them.
    pub offset: u32,
    pub count: u32,
    /// In a subroutine, the loops around its calls count too.
    pub loop_depth: u32,
    /// True in the rarely taken branch of a library function, such as `sinf` of a huge angle.
    pub slow_path: bool,
    /// What is divided, such as `64-bit integer`, or the function that is called.
    pub detail: Option<Text>,
    pub location: Option<CodeLocation>,
}

/// A kernel's costly instructions of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CostCount {
    pub kind: CostKind,
    /// Those outside slow paths, and how many of these lie in a loop.
    pub count: u32,
    pub in_loops: u32,
    pub in_slow_paths: u32,
    /// The deepest line that has most of them, or the first that divides; in a slow path only if all are.
    pub worst: Cost,
}

/// What a baseline keeps of a [`CostCount`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CostTotal {
    pub kind: CostKind,
    pub count: u32,
    pub in_loops: u32,
}

impl From<&CostCount> for CostTotal {
    fn from(&CostCount { kind, count, in_loops, .. }: &CostCount) -> CostTotal {
        CostTotal { kind, count, in_loops }
    }
}

impl Cost {
    /// The `detail` of the slowest kind of division.
    pub const WIDE_INTEGER: &str = "64-bit integer";

    pub fn is_wide_division(&self) -> bool {
        self.detail.as_deref() == Some(Cost::WIDE_INTEGER)
    }

    /// Its line as the kernel's author knows it.
    pub fn own_line(&self) -> Option<Location> {
        self.location.as_ref().map(CodeLocation::own_line)
    }
}

/// The spills of one line at one loop depth; without line tables, those of one loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CodeSpill {
    /// Of the first of them.
    pub offset: u32,
    /// In a subroutine, the loops around its calls count too.
    pub loop_depth: u32,
    pub store_bytes: u64,
    pub load_bytes: u64,
    /// The `setmaxnreg` in force there.
    pub register_cap: Option<u32>,
    pub location: Option<CodeLocation>,
}

/// What one `setmaxnreg` sets, and the spills of the code that runs under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RegisterCap {
    pub offset: u32,
    pub registers: u32,
    /// True if it takes registers from the block's pool; false if it gives some up.
    pub increases: bool,
    /// The warpgroups, of 0 to 7 in a one-dimensional block, that are sure to set and keep it.
    #[serde(default)]
    pub warpgroups: Vec<u32>,
    /// Null if the toolkit did not mark spills.
    pub spill_store_bytes: Option<u64>,
    pub spill_load_bytes: Option<u64>,
    pub location: Option<CodeLocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct LivePoint {
    pub offset: u32,
    pub live: u32,
    /// The deepest loop in its stretch, and the spill instructions that are marked there.
    pub loop_depth: u32,
    pub spills: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Instruction {
    pub offset: u32,
    /// nvdisasm's mnemonic, without modifiers.
    pub opcode: &'static str,
    /// Those that bear on cost, as nvdisasm spells them. Null if their setting is unknown.
    pub modifiers: Option<Vec<&'static str>>,
    /// The predicate that it runs under, such as `!P0`.
    pub guard: Option<String>,
    /// The offset that a branch or a call within the section leads to.
    pub target: Option<u32>,
    /// General registers, by number.
    pub reads: Vec<u8>,
    pub writes: Vec<u8>,
    /// Registers that are live before or after it, or that it writes. 0 where no path leads.
    pub live: u32,
    pub loop_depth: u32,
    /// The header of the innermost loop that holds it.
    pub loop_header: Option<u32>,
    /// Null if the toolkit did not mark spills.
    pub spill: Option<bool>,
    pub location: Option<CodeLocation>,
}
