//! One piece of advice, and the words for where it applies.

use cubinspect_model::{CodeLocation, Location};
use serde::Serialize;

/// What a suggestion is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// The help of a finding.
    Finding,
    DebugBuild,
    Spills,
    Occupancy,
    BlockSize,
    Fp64,
    Division,
    LocalArray,
    BankConflict,
    Coalescing,
    /// The input says too little.
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Suggestion {
    pub kind: Topic,
    pub text: String,
    /// The register cap that the text says to set, or that its launch bounds imply.
    pub register_cap: Option<u32>,
    /// The block that the text says to launch.
    pub block_size: Option<u32>,
    /// The loop depth of what it fixes, plus a fraction that orders those of one depth. It is
    /// never shown, since only a profiler can tell what a change is worth.
    #[serde(skip)]
    pub worth: f64,
}

impl Suggestion {
    pub fn new(kind: Topic, worth: f64, text: String) -> Suggestion {
        Suggestion { kind, text, register_cap: None, block_size: None, worth }
    }
}

/// ` in a loop at k.cu:25`, with as much of that as is true and known.
pub(crate) fn place(loop_depth: u32, location: Option<&CodeLocation>) -> String {
    let words = match loop_depth {
        0 => String::new(),
        1 => " in a loop".to_owned(),
        depth => format!(" in a loop {depth} deep"),
    };
    words + &at_line(location.map(CodeLocation::own_line).as_ref())
}

/// ` at k.cu:25`, if that is known.
pub(crate) fn at_line(location: Option<&Location>) -> String {
    location.map(|at| format!(" at {}:{}", at.file_name(), at.line)).unwrap_or_default()
}
