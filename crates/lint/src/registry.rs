//! Every rule, the most important first. A published name is permanent.

use std::borrow::Cow;
use std::ops::Deref;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use crate::did_you_mean::suggestion;
use crate::rule::Rule;
use crate::rules;

macro_rules! registry {
    ($($id:ident => $module:ident,)*) => {
        /// Ids sort by importance.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum RuleId {
            $($id,)*
        }

        impl RuleId {
            pub const ALL: &[RuleId] = &[$(RuleId::$id,)*];

            pub fn rule(self) -> &'static Rule {
                match self {
                    $(RuleId::$id => &rules::$module::RULE,)*
                }
            }
        }
    };
}

registry! {
    DebugBuild => debug_build,
    CompilerError => compiler_error,
    InvalidPtx => invalid_ptx,
    InstructionLimit => instruction_limit,
    RegisterLimit => register_limit,
    SharedLimit => shared_limit,
    TensorMemoryLimit => tensor_memory_limit,
    ConstantLimit => constant_limit,
    LocalLimit => local_limit,
    ParameterLimit => parameter_limit,
    BlockSizeLimit => block_size_limit,
    ClusterLimit => cluster_limit,
    RegisterPool => register_pool,
    Regression => regression,
    CodeChange => code_change,
    StaleBaseline => stale_baseline,
    Budget => budget,
    Instruction => instruction,
    MissingTarget => missing_target,
    EarlyLoad => early_load,
    SerializedWgmma => serialized_wgmma,
    LoopSpill => loop_spill,
    RegisterSpill => register_spill,
    UnboundedStack => unbounded_stack,
    SharedOptIn => shared_opt_in,
    LaunchBoundsIgnored => launch_bounds_ignored,
    CompilerAdvisory => compiler_advisory,
    UnlinkedCode => unlinked_code,
    UnknownArchitecture => unknown_architecture,
    JitOnly => jit_only,
    LocalMemory => local_memory,
    LowOccupancy => low_occupancy,
    OccupancyCliff => occupancy_cliff,
    UnderfilledGrid => underfilled_grid,
    DoublePrecision => double_precision,
    SlowDivision => slow_division,
    BankConflict => bank_conflict,
    UncoalescedAccess => uncoalesced_access,
    EmptyKernel => empty_kernel,
}

impl Deref for RuleId {
    type Target = Rule;

    fn deref(&self) -> &Rule {
        self.rule()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("there is no rule `{0}`{hint}", hint = suggestion(.0, RuleId::ALL.iter().map(|id| id.name)))]
pub struct UnknownRule(String);

impl FromStr for RuleId {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<RuleId, UnknownRule> {
        let wanted = name.trim().to_ascii_lowercase().replace('_', "-");
        let found = RuleId::ALL.iter().copied().find(|id| id.name == wanted);
        found.ok_or_else(|| UnknownRule(name.to_owned()))
    }
}

impl Serialize for RuleId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl JsonSchema for RuleId {
    fn schema_name() -> Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
