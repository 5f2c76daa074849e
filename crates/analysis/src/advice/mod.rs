//! The changes to one kernel that would pay. Followed to the letter, none may slow or break it;
//! `docs/advice.md` has the timings behind each threshold.

mod block;
pub mod caps;
mod costs;
mod occupancy;
mod spills;
pub(crate) mod suggestion;
mod warpgroups;

use cubinspect_model::KernelKind;

pub use block::block_dependence;
pub use occupancy::{fits_under, more_blocks_at};
pub use spills::{SpillWeight, fewer_spills};
pub use suggestion::{Suggestion, Topic};

use crate::Row;
use block::better_block;
use occupancy::more_blocks;

pub const DEBUG_BUILD_FIX: &str = "Build without -G (in CMake, as Release or RelWithDebInfo). For \
    source lines in a profiler, use -lineinfo.";

/// All the advice for one build of a kernel, the best first.
pub fn suggestions(row: Row) -> Vec<Suggestion> {
    // It comes even before the fix for an error, which it may have caused.
    if row.kernel.debug == Some(true) {
        let text = format!("This is a debug build, which is not optimized. {DEBUG_BUILD_FIX}");
        return vec![Suggestion::new(Topic::DebugBuild, f64::MAX, text)];
    }
    if row.kernel.kind == KernelKind::Ptx {
        let text = "The registers of PTX are not known until it is compiled: compile it and read \
            the cubin, or run `cubinspect tune`.";
        return vec![Suggestion::new(Topic::Unknown, 0.0, text.to_owned())];
    }
    let mut all = costs::fixes(row);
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

#[cfg(test)]
mod tests;
