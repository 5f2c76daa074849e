//! Spills under `setmaxnreg`, where warpgroups share out the registers that the block started with.

use cubinspect_model::Kernel;

use super::caps::registers_for;

const WARPGROUP_THREADS: u32 = 128;
/// What `setmaxnreg` takes: 24 to 256, in steps of 8.
const STEP: u32 = 8;
const LEAST: u32 = 24;
const MOST: u32 = 256;

/// The warpgroups under one cap.
#[derive(Clone, Copy)]
struct Side {
    cap: u32,
    groups: u32,
}

/// New caps for the two sides, within the block's pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NewSplit {
    /// For the side that spills.
    pub(super) raised: u32,
    /// The other side's cap as it is, and as it must become.
    pub(super) other: u32,
    pub(super) lowered: u32,
}

/// `spilling` is the cap under which the kernel spills.
pub(super) fn new_split(kernel: &Kernel, spilling: u32) -> Option<NewSplit> {
    let (low, high, pool) = sides(kernel)?;
    let most_beside = |side: Side, other_cap: u32, other: Side| {
        let left = pool.checked_sub(other_cap * other.groups)?;
        Some((left / side.groups / STEP * STEP).min(MOST))
    };
    if spilling == high.cap {
        // What the low side needs is not known, so only what lies idle is taken.
        let raised = most_beside(high, low.cap, low)?;
        return (raised > high.cap).then_some(NewSplit {
            raised,
            other: low.cap,
            lowered: low.cap,
        });
    }
    let needed = registers_for(kernel.code.peak_live_registers?).next_multiple_of(STEP);
    let spilled_values = u32::try_from(kernel.stack_bytes? / 4).ok()?.clamp(1, MOST);
    let wanted = (low.cap + spilled_values).next_multiple_of(STEP);
    let room = most_beside(high, wanted, low).unwrap_or(0);
    let lowered = room.max(needed).max(kernel.registers?).min(high.cap);
    let raised = most_beside(low, lowered, high)?.min(kernel.registers? / STEP * STEP);
    (raised > low.cap).then_some(NewSplit { raised, other: high.cap, lowered })
}

/// The two sides and their pool, in registers per thread of one warpgroup. The code does not say
/// how many warpgroups take which side, so the answer is given only if one way alone can be met.
fn sides(kernel: &Kernel) -> Option<(Side, Side, u32)> {
    let mut caps: Vec<_> =
        kernel.code.register_caps.as_ref()?.iter().map(|c| c.registers).collect();
    caps.sort_unstable();
    caps.dedup();
    let [low @ LEAST..=MOST, high @ LEAST..=MOST] = caps[..] else { return None };
    let groups = kernel.max_threads?.min(1024) / WARPGROUP_THREADS;
    let pool = kernel.registers?.min(MOST).next_multiple_of(STEP) * groups;
    let is_met = |highs: &u32| highs * high + (groups - highs) * low <= pool;
    // With fewer on the high side the caps are met too, but leave a whole share idle.
    let highs = (1..groups).rfind(is_met)?;
    let (low, high) =
        (Side { cap: low, groups: groups - highs }, Side { cap: high, groups: highs });
    let idle = pool - low.cap * low.groups - high.cap * high.groups;
    (highs == 1 || idle < STEP * groups).then_some((low, high, pool))
}
