//! The changes to one kernel that would pay. Followed to the letter, none may slow or break it;
//! `docs/advice.md` has the timings behind each threshold.

mod block;
pub mod caps;
mod costs;
pub mod latency;
pub mod memory;
mod occupancy;
mod spills;
mod suggestion;
mod warpgroups;

use cubinspect_model::KernelKind;

pub use block::block_dependence;
pub use occupancy::{fits_under, more_blocks_at, more_warps};
pub use spills::{SpillWeight, fewer_spills};
pub use suggestion::{Advice, DEBUG_BUILD_FIX, Suggestion};

use crate::Row;

/// All the advice for one build of a kernel, in no order.
pub fn suggestions(row: Row) -> Vec<Suggestion> {
    if row.kernel.debug == Some(true) {
        return vec![Suggestion::new(Advice::DebugBuild)];
    }
    if row.kernel.kind == KernelKind::Ptx {
        return vec![Suggestion::new(Advice::NotCompiled)];
    }
    let mut all = Vec::new();
    for (advice, share, depth) in costs::advice(row) {
        all.push(Suggestion::ranked(Advice::Cost(advice), share, depth));
    }
    for (advice, share, depth) in memory::advice(row) {
        all.push(Suggestion::ranked(Advice::Access(advice), share, depth));
    }
    all.extend(fewer_spills(row).map(|advice| {
        let depth = advice.site.loop_depth;
        Suggestion::ranked(Advice::Spills(advice), row.share_of(&["LDL", "STL"]), depth)
    }));
    if row.is_dynamic_shared_unknown() {
        all.push(Suggestion::new(Advice::UnknownDynamicShared));
    } else if let Some(latency) = row.exposed_latency().filter(|_| !row.kernel.spills()) {
        let advice = more_warps(row).map(Advice::Occupancy);
        all.extend(advice.map(|advice| Suggestion::ranked(advice, Some(latency), 0)));
    }
    all
}

#[cfg(test)]
mod tests;
