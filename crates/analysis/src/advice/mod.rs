//! The changes to one kernel that would pay. Followed to the letter, none may slow or break it;
//! `docs/advice.md` has the timings behind each threshold.

mod block;
pub mod caps;
mod costs;
mod occupancy;
mod spills;
mod warpgroups;

use cubinspect_model::{CodeLocation, KernelKind};
use serde::Serialize;

pub use block::block_dependence;
pub use occupancy::{fits_under, more_blocks_at};
pub use spills::{SpillWeight, fewer_spills};

use crate::Row;
use block::better_block;
use occupancy::more_blocks;

/// What a suggestion is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// The help of a finding.
    Finding,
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
    /// The loop depth of what it cures, plus a fraction that orders those of one depth. It is
    /// never shown, since only a profiler can tell what a change is worth.
    #[serde(skip)]
    pub worth: f64,
}

impl Suggestion {
    pub fn new(kind: Topic, worth: f64, text: String) -> Suggestion {
        Suggestion { kind, text, register_cap: None, block_size: None, worth }
    }
}

/// All the advice for one build of a kernel, the best first.
pub fn suggestions(row: Row) -> Vec<Suggestion> {
    if row.kernel.kind == KernelKind::Ptx {
        let text = "The registers of PTX are not known until it is compiled: compile it and read \
            the cubin, or run `cubinspect tune`.";
        return vec![Suggestion::new(Topic::Unknown, 0.0, text.to_owned())];
    }
    let mut all = costs::cures(row);
    all.extend([fewer_spills(row), more_blocks(row), better_block(row)].into_iter().flatten());
    all.extend(crate::accesses::suggestions(row));
    all.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    all
}

/// The best way to a higher occupancy, or else what stands in its way.
pub fn more_warps(row: Row) -> Option<Suggestion> {
    let more_blocks = more_blocks_at(row, row.occupancy().ok()?.block_size);
    more_blocks.into_iter().chain(better_block(row)).max_by(|a, b| a.worth.total_cmp(&b.worth))
}

/// ` in a loop at k.cu:25`, with as much of that as is true and known.
pub(crate) fn place(loop_depth: u32, location: Option<&CodeLocation>) -> String {
    let mut words = match loop_depth {
        0 => String::new(),
        1 => " in a loop".to_owned(),
        depth => format!(" in a loop {depth} deep"),
    };
    if let Some(line) = location.map(CodeLocation::own_line) {
        let file = line.file.rsplit(['/', '\\']).next().unwrap_or_default();
        words += &format!(" at {file}:{}", line.line);
    }
    words
}

#[cfg(test)]
mod tests;
