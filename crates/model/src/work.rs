//! The work that a launch does, as estimated from machine code. `docs/reference/work.md` has the method.
//! Counts are for the whole launch, and cycles are those of one SM doing all of it.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CodeLocation, CodeUnknown, Cost, CostKind, Dim3, Text};

/// The values given for a kernel's integer parameters, which count from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arguments {
    count: u8,
    /// In rising order.
    indexes: [u16; Arguments::MAX],
    values: [i64; Arguments::MAX],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at most {} arguments can be given for a kernel", Arguments::MAX)]
pub struct TooManyArguments;

impl Arguments {
    pub const MAX: usize = 16;

    /// Replaces an earlier value of the same parameter.
    pub fn set(&mut self, index: u16, value: i64) -> Result<(), TooManyArguments> {
        let count = usize::from(self.count);
        match self.indexes[..count].binary_search(&index) {
            Ok(at) => self.values[at] = value,
            Err(_) if count == Arguments::MAX => return Err(TooManyArguments),
            Err(at) => {
                self.indexes.copy_within(at..count, at + 1);
                self.values.copy_within(at..count, at + 1);
                (self.indexes[at], self.values[at]) = (index, value);
                self.count += 1;
            }
        }
        Ok(())
    }

    pub fn get(&self, index: u16) -> Option<i64> {
        self.iter().find(|&(each, _)| each == index).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u16, i64)> + use<> {
        self.indexes.into_iter().zip(self.values).take(self.count.into())
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// A part of the GPU that a kernel can keep busy.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum WorkUnit {
    /// The warp schedulers, which every instruction passes.
    Issue,
    Alu,
    Fma,
    Fp64,
    Xu,
    Lsu,
    Adu,
    Uniform,
    Tensor,
    /// The half of the FMA pipe that multiplies integers.
    FmaHeavy,
    /// The banks of shared memory.
    Shared,
    L1,
    L2,
    Dram,
    /// L2's atomic units.
    Atomics,
    /// The warps' stalls and waits for memory, shared among as many warps as an SM can hold.
    Latency,
    /// The scheduler that hands blocks to the SMs.
    Launch,
}

impl WorkUnit {
    /// Each unit with its JSON name, in declaration order.
    pub const ALL: [(WorkUnit, &str); 17] = [
        (WorkUnit::Issue, "issue"),
        (WorkUnit::Alu, "alu"),
        (WorkUnit::Fma, "fma"),
        (WorkUnit::Fp64, "fp64"),
        (WorkUnit::Xu, "xu"),
        (WorkUnit::Lsu, "lsu"),
        (WorkUnit::Adu, "adu"),
        (WorkUnit::Uniform, "uniform"),
        (WorkUnit::Tensor, "tensor"),
        (WorkUnit::FmaHeavy, "fmaheavy"),
        (WorkUnit::Shared, "shared"),
        (WorkUnit::L1, "l1"),
        (WorkUnit::L2, "l2"),
        (WorkUnit::Dram, "dram"),
        (WorkUnit::Atomics, "atomics"),
        (WorkUnit::Latency, "latency"),
        (WorkUnit::Launch, "launch"),
    ];

    pub fn as_str(self) -> &'static str {
        WorkUnit::ALL[self as usize].1
    }

    /// What a sentence calls it.
    pub fn noun(self) -> &'static str {
        match self {
            WorkUnit::Issue => "instruction issue",
            WorkUnit::Alu => "the ALU pipe",
            WorkUnit::Fma => "the FMA pipe",
            WorkUnit::Fp64 => "the FP64 pipe",
            WorkUnit::Xu => "the XU pipe",
            WorkUnit::Lsu => "the load/store pipe",
            WorkUnit::Adu => "the ADU pipe",
            WorkUnit::Uniform => "the uniform pipe",
            WorkUnit::Tensor => "the tensor cores",
            WorkUnit::FmaHeavy => "the integer multiplier",
            WorkUnit::Shared => "shared memory bandwidth",
            WorkUnit::L1 => "L1 bandwidth",
            WorkUnit::L2 => "L2 bandwidth",
            WorkUnit::Dram => "DRAM bandwidth",
            WorkUnit::Atomics => "global atomics",
            WorkUnit::Latency => "latency",
            WorkUnit::Launch => "block launch overhead",
        }
    }

    pub fn named(name: &str) -> Option<WorkUnit> {
        WorkUnit::ALL.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }
}

impl fmt::Display for WorkUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// All that a comparison needs of a kernel's work. Each number has three significant digits, so
/// that it is short in a baseline and reads back the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkSummary {
    /// The value assumed for parameters; 0 if none was needed. Only equal ones compare.
    pub nominal: u32,
    pub bottleneck: WorkUnit,
    /// The busiest unit other than DRAM and latency. Shared memory and L1 count as one.
    pub chip_cycles: f64,
    /// At full occupancy.
    pub latency_cycles: f64,
    pub dram_cycles: f64,
    pub issue_cycles: f64,
    /// Distinct bytes of global memory: the units of output. Atomics count as neither.
    pub loaded_bytes: f64,
    pub stored_bytes: f64,
    /// Floating-point operations, counted by warp. They tell a larger job from wider data.
    pub operations: f64,
    /// How often a warp waits for global memory.
    pub waits: f64,
    /// The share of loaded bytes that asynchronous copies fetch while other work goes on.
    pub prefetched: f64,
    /// Executed fences, of the GPU's scope or wider, that lie in loops.
    pub loop_fences: f64,
    /// How many assumed parameters bound its loops.
    pub loop_parameters: u32,
    /// The stack that only a `printf` uses that is assumed not to run.
    pub printf_stack_bytes: u32,
}

/// One launch's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    #[serde(flatten)]
    pub summary: WorkSummary,
    /// The launch that it holds for, given or assumed.
    pub grid: Dim3,
    pub block: Dim3,
    /// Warp instructions.
    pub instructions: f64,
    /// Warp instructions by pipe, from `alu` to `tensor`.
    pub pipes: BTreeMap<WorkUnit, f64>,
    pub shared_wavefronts: f64,
    /// Sectors of global and local memory that are asked of L1.
    pub sectors: f64,
    pub atomics: Atomics,
    /// The units that have any work, the busiest first.
    pub units: Vec<UnitWork>,
    /// The loops that run, the busiest first.
    pub loops: Vec<LoopWork>,
    /// Each cost that `code.costs` lists and that runs. Empty below `CodeDepth::Detail`.
    pub costs: Vec<CostWork>,
    pub assumptions: Vec<Assumption>,
}

impl Work {
    /// A cost's cycles over the bottleneck's; 0 if it is assumed not to run.
    pub fn share_of(&self, cost: &Cost) -> f64 {
        let own =
            self.costs.iter().find(|each| (each.kind, each.offset) == (cost.kind, cost.offset));
        own.map_or(0.0, |each| each.share)
    }
}

/// Atomic operations, counted by thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Atomics {
    pub shared: f64,
    pub global: f64,
    /// Those of `global` that the whole grid makes on one address.
    pub contended: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnitWork {
    pub unit: WorkUnit,
    pub cycles: f64,
    /// Its cycles over the bottleneck's.
    pub share: f64,
    /// The few opcodes that take most of its cycles.
    pub opcodes: Vec<OpcodeWork>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpcodeWork {
    /// nvdisasm's mnemonic.
    pub opcode: Text,
    /// Warp instructions.
    pub count: f64,
    pub cycles: f64,
    /// Of the instruction that takes most of these cycles.
    pub offset: u32,
    pub location: Option<CodeLocation>,
}

/// A loop's values include the loops inside it and the subroutines that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoopWork {
    /// The offset of its first instruction, as in `code.loops`.
    pub header: u32,
    /// The mean number of iterations of a warp that enters it.
    pub trip_count: f64,
    /// Of the bottleneck's cycles.
    pub share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostWork {
    /// These two name an item of `code.costs`.
    pub kind: CostKind,
    pub offset: u32,
    /// Its cycles on the unit that it loads, over the bottleneck's.
    pub share: f64,
}

/// What the estimate takes for granted where neither the code nor the launch says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Assumption {
    Grid {
        grid: Dim3,
    },
    Block {
        block: Dim3,
    },
    /// The parameters that bear on a branch or an address. In a struct, each word has the value.
    Parameters {
        indexes: Vec<u16>,
        value: u32,
    },
    /// Each word of `__constant__` memory.
    Constants {
        value: u32,
    },
    /// Loaded integers, where they bound a loop, rise by `step` from one word to the next.
    LoadedBounds {
        step: u32,
    },
    /// Loops whose end is not known make this many tests.
    TripCount {
        iterations: u32,
    },
    /// A compare-and-swap loop takes this many tries, and one more for each lane that is ahead of it.
    Retries {
        tries: u32,
    },
    /// A wait for a barrier or a flag ends at once.
    Waits,
    /// Threads diverge at a branch on data, so that a warp runs both sides.
    DataBranches,
    /// Addresses that depend on each thread's data are random.
    DataAddresses,
    /// A check of assumed values that would end the block before any output passes.
    ChecksPass,
    /// Library slow paths, failed asserts and branches that only print do not run.
    ColdPaths,
    /// Bulk copies load what their mbarriers expect, and store what is written to shared memory.
    BulkCopies,
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Assumption::Grid { grid } => write!(f, "a grid of {grid} blocks"),
            Assumption::Block { block } => write!(f, "blocks of {block} threads"),
            Assumption::Parameters { indexes, value } => {
                let list = Vec::from_iter(indexes.iter().map(u16::to_string)).join(", ");
                match indexes.len() {
                    1 => write!(f, "parameter {list} is {value}"),
                    _ => write!(f, "parameters {list} are {value}"),
                }
            }
            Assumption::Constants { value } => write!(f, "`__constant__` words are {value}"),
            Assumption::LoadedBounds { step } => write!(f, "loaded loop bounds lie {step} apart"),
            Assumption::TripCount { iterations } => {
                write!(f, "loops with an unknown trip count run {iterations} times")
            }
            Assumption::Retries { tries } => {
                write!(f, "a compare-and-swap takes at least {tries} tries")
            }
            Assumption::Waits => f.write_str("spin-waits end at once"),
            Assumption::DataBranches => f.write_str("both sides of a branch on data run"),
            Assumption::DataAddresses => f.write_str("addresses that depend on data are random"),
            Assumption::ChecksPass => f.write_str("checks of the arguments pass"),
            Assumption::ColdPaths => f.write_str("slow paths, asserts and printf do not run"),
            Assumption::BulkCopies => {
                f.write_str("bulk copies load from L2, and store what is written to shared memory")
            }
        }
    }
}

/// Why a kernel's work has no estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorkUnknown {
    #[error(transparent)]
    Code(#[from] CodeUnknown),
    #[error("the call at offset {offset:#x} leads out of the kernel's code")]
    OutsideCall { offset: u32 },
    #[error("its loops or calls nest too deeply to follow")]
    TooIntricate,
    #[error("it writes no output with the assumed arguments; give them with --argument")]
    NoOutput,
    #[error("it has no integer parameter {index}")]
    NoSuchParameter { index: u16 },
    #[error("a block has at most 1024 threads")]
    BlockTooLarge,
}
