//! How a kernel's warps reach shared and global memory.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CodeLocation, Dim3};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    Shared,
    Global,
}

/// Why the cost of an access is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AccessUnknown {
    /// It depends on the block's shape, which is not known.
    BlockShape,
    /// The address depends on a parameter's value.
    Parameter,
    /// Each thread is in a row of its own, and the rows' stride is a parameter.
    ParameterStride,
    /// The address depends on loaded data.
    Data,
    /// The pattern changes between warps, blocks or passes, in a way that is not known.
    Varies,
    /// Which lanes take part is only known at run time.
    Lanes,
    /// The cost of a request is known, but not what share of them a predicate turns off.
    Skipped,
    /// Rows may have any length, which decides how they lie in sectors and end in warps.
    Ragged,
    /// The pattern is known, but not where in a sector or a word it starts.
    Alignment,
    /// With this block, no warp makes it but at the edge of the data.
    Unreached,
    /// Its space is only known at run time.
    Generic,
    /// It lies in a function that is not inlined.
    Subroutine,
    /// The address comes from an instruction that is not followed.
    Instruction,
    /// The hardware's rule for this pattern is not known.
    Irregular,
    /// The kernel is past the limit of work.
    TooLarge,
}

impl fmt::Display for AccessUnknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            AccessUnknown::BlockShape => "the block's shape is not known",
            AccessUnknown::Parameter => "the address depends on a parameter",
            AccessUnknown::ParameterStride => "the stride between threads is a parameter",
            AccessUnknown::Data => "the address depends on loaded data",
            AccessUnknown::Varies => "the pattern changes between warps, blocks or iterations",
            AccessUnknown::Lanes => "the active threads are decided at run time",
            AccessUnknown::Skipped => "it is predicated off for an unknown share of its requests",
            AccessUnknown::Ragged => "the row length is unknown",
            AccessUnknown::Alignment => "the alignment is decided at run time",
            AccessUnknown::Unreached => {
                "only reached at the edge of the data, or by another block shape"
            }
            AccessUnknown::Generic => "the pointer is generic",
            AccessUnknown::Subroutine => "in a function that is not inlined",
            AccessUnknown::Instruction => {
                "the address comes from an instruction that is not modelled"
            }
            AccessUnknown::Irregular => "the hardware's behaviour for this pattern is unknown",
            AccessUnknown::TooLarge => "the kernel is too complex to analyse",
        })
    }
}

/// If the lanes step through rows of `row_bytes`, `bytes` more in each row remove or reduce the conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Padding {
    pub row_bytes: u32,
    pub bytes: u32,
    /// The ways of the conflict that is left: 1 for none, as is null.
    pub ways: Option<u32>,
}

/// Means for one warp's request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccessCost {
    pub transactions: f64,
    pub ideal: f64,
}

/// One instruction's load or store. `cp.async` is one of each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    pub offset: u32,
    pub space: Space,
    pub store: bool,
    /// For each lane; for `ldmatrix` and `stmatrix`, each row.
    pub bytes: u8,
    /// The mean for one warp's request: wavefronts, or sectors of 32 bytes.
    pub transactions: Option<f64>,
    /// The fewest that as many bytes could take.
    pub ideal: Option<f64>,
    /// Why both are null.
    pub unknown: Option<AccessUnknown>,
    /// For the causes `skipped` and `ragged`: both, for requests that are whole and aligned.
    pub nominal: Option<AccessCost>,
    /// True for a bank conflict, or an uncoalesced access. It may be false though the cost is unknown.
    pub wasteful: Option<bool>,
    /// For shared memory, the most words that one bank serves in turn, in the worst request.
    pub ways: Option<u32>,
    /// From each lane to the next in the worst request, if that is even.
    pub stride_bytes: Option<i32>,
    pub padding: Option<Padding>,
    pub loop_depth: u32,
    pub location: Option<CodeLocation>,
}

impl Access {
    /// What tells whether it is wasteful.
    pub fn cost(&self) -> Option<AccessCost> {
        let mean = self.transactions.zip(self.ideal);
        mean.map(|(transactions, ideal)| AccessCost { transactions, ideal }).or(self.nominal)
    }

    /// Transactions over the ideal; 1 if unknown.
    pub fn ratio(&self) -> f64 {
        self.cost().map_or(1.0, |cost| cost.transactions / cost.ideal)
    }

    pub fn kind(&self) -> &'static str {
        match (self.space, self.store) {
            (Space::Shared, false) => "shared load",
            (Space::Shared, true) => "shared store",
            (Space::Global, false) => "global load",
            (Space::Global, true) => "global store",
        }
    }
}

/// What a report keeps of a kernel's accesses. Rules read nothing else of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccessSummary {
    /// The shape that it holds for. Null if that is not known.
    pub block: Option<Dim3>,
    /// True if the kernel reads `threadIdx.y` or `threadIdx.z`.
    pub has_rows: bool,
    /// The accesses whose cost is known, or at least their nominal one.
    pub judged: u32,
    /// The others, the most common cause first.
    pub unjudged: Vec<Unjudged>,
    /// Conflicts and uncoalesced accesses by line: the deepest first, then those that waste most.
    pub wasteful: Vec<Waste>,
}

impl AccessSummary {
    pub fn wasteful_in(&self, space: Space) -> impl Iterator<Item = &Waste> + Clone {
        self.wasteful.iter().filter(move |waste| waste.worst.space == space)
    }

    /// Those that are not judged and may be wasteful.
    pub fn doubtful_in(&self, space: Space) -> impl Iterator<Item = &Unjudged> {
        let is_doubtful =
            move |each: &&Unjudged| each.space == Some(space) && each.count > each.harmless;
        self.unjudged.iter().filter(is_doubtful)
    }
}

/// The accesses to one space that are unknown for one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unjudged {
    pub cause: AccessUnknown,
    /// Null for generic addresses.
    pub space: Option<Space>,
    pub count: u32,
    /// How many of them are sure not to be wasteful.
    pub harmless: u32,
}

/// The wasteful loads, or stores, of one line at one loop depth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waste {
    pub count: u32,
    /// Transactions over the ideal, for one request of each.
    pub excess: f64,
    pub worst: Access,
}
