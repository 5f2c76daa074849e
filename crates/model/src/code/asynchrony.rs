//! Asynchronous instructions that wait too often, or too late.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Location, Text};

/// How ptxas came to wait after each of a kernel's `wgmma`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WgmmaSerialization {
    /// Of its wgmma instructions.
    pub count: u32,
    /// The likeliest one: only ptxas's log tells for sure.
    pub cause: SerializationCause,
    /// For a `call`, the first few functions that are called.
    pub callees: Vec<Text>,
    /// The line of the cause, or else of the first wgmma.
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SerializationCause {
    /// Any call to another module or the driver, or a wgmma in a function that is not inlined.
    Call,
    Registers,
    /// A group is split by a branch.
    Branch,
    /// Another instruction uses an accumulator before its wait.
    Accumulator,
}

impl WgmmaSerialization {
    /// The cause, as a noun.
    pub fn cause_in_words(&self) -> String {
        match self.cause {
            SerializationCause::Call if self.callees.is_empty() => "a function call".to_owned(),
            SerializationCause::Call => {
                let calls = self.callees.iter().map(|callee| match &**callee {
                    "__assertfail" => "an `assert`".to_owned(),
                    "vprintf" => "a `printf`".to_owned(),
                    other => format!("a call to {other}"),
                });
                calls.collect::<Vec<_>>().join(" and ")
            }
            SerializationCause::Registers => "too few registers".to_owned(),
            SerializationCause::Branch => "a branch within a wgmma group".to_owned(),
            SerializationCause::Accumulator => "a use of an accumulator before its wait".to_owned(),
        }
    }
}

/// A global load that can run before the kernel's `griddepcontrol.wait`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EarlyLoad {
    pub offset: u32,
    pub location: Option<Location>,
}
