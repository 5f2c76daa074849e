//! The facts that inputs state, and the table of metrics.
//!
//! This crate is internal to cubinspect and has no stable API.

/// Gives a type with `Display` and `FromStr` the JSON form of a string.
macro_rules! string_form {
    ($type:ty, $pattern:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "pattern": $pattern })
            }
        }
    };
}

mod arch;
mod arch_filter;
mod artifact;
mod banks;
mod caveats;
mod code;
mod diagnostic;
mod evidence;
mod facts;
mod globs;
pub mod graph;
mod ids;
mod kernel;
mod kernel_list;
mod launch;
pub mod metric;
mod missing;
mod module;
mod needs;
mod problem_size;
mod profile;
mod text;
pub mod units;
mod work;
mod work_change;

pub use arch::{Arch, Capability, Variant};
pub use arch_filter::ArchFilter;
pub use artifact::Artifact;
pub use banks::Banks;
pub use caveats::{Caveats, Unanswered, Unreadable};
pub use code::access::{
    Access, AccessCost, AccessSummary, AccessUnknown, Padding, Space, Unjudged, Waste,
};
pub use code::analysis::{
    Code, CodeSpill, CodeUnknown, Cost, CostCount, CostKind, CostTotal, Instruction, LivePoint,
    Loop, LoopKind, ParameterCopy, RegisterCap,
};
pub use code::asynchrony::{EarlyLoad, SerializationCause, WgmmaSerialization};
pub use code::digest::{BankSet, CodeDigest, ConstantRead};
pub use code::facts::{CodeFacts, SharedCodeFacts};
pub use code::inlining::CodeLocation;
pub use code::loop_choice::LoopChoice;
pub use code::mix::{Class, CodeHash, InstructionMix, Location, SOURCE_EXTENSIONS, SpillSite};
pub use code::opcodes::{OpcodeCount, OpcodeSummary, Opcodes, UNKNOWN_MODIFIERS};
pub use code::request::{CodeAnalysis, CodeDepth, CodeRequest};
pub use cubinspect_names::{KernelName, Name, Names, Pattern, PatternSet};
pub use diagnostic::{Diagnostic, DiagnosticKind};
pub use evidence::{Compilation, PairingEvidence};
pub use facts::{Facts, InputCounts};
pub use globs::{GlobError, PathGlobs};
pub use ids::{ImageId, KernelId, ModuleId};
pub use kernel::{Kernel, KernelKind, Reporter, Spills, labelled};
pub use kernel_list::Kernels;
pub use launch::{Dim3, Launch, LaunchSource, Limiter, Occupancy, Specialization, TritonOptions};
pub use missing::Missing;
pub use module::{
    Filtered, Function, Host, Module, ModuleKind, Unit, UnsupportedInstruction, Variable,
};
pub use needs::Needs;
pub use problem_size::{Argument, ProblemSize};
pub use profile::{
    Loss, Profile, ProfiledLaunch, Profiler, RecordedGpu, Rounded, Run, Shape, Totals,
    add_durations,
};
pub use text::Text;
pub use work::{
    Arguments, Assumption, Atomics, CostWork, LoopWork, OpcodeWork, TooManyArguments, UnitWork,
    Work, WorkSummary, WorkUnit, WorkUnknown,
};
pub use work_change::{DEFAULT_WORK_TOLERANCE, WorkChange, WorkRegression, overlapped};
