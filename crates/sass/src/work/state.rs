//! The lanes of a warp that follow one path, with their registers.

use super::value::Value;
use crate::access::ir::Slot;
use crate::access::value::Mask;
use crate::decode::Instruction;

/// A load from global memory that has not been waited for.
#[derive(Clone, Copy, Default)]
pub(super) struct PendingLoad {
    pub(super) site: u16,
    /// The share of a trip to DRAM that it takes; 0 if there is no load.
    pub(super) latency: f32,
}

impl PendingLoad {
    pub(super) fn slower(self, other: PendingLoad) -> PendingLoad {
        if other.latency > self.latency { other } else { self }
    }
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) lanes: Mask,
    /// By slot. Lanes on other paths hold nothing of meaning.
    pub(super) values: Vec<Value>,
    /// The slowest on each scoreboard.
    pub(super) pending: [PendingLoad; Instruction::SCOREBOARDS],
    /// The asynchronous copies issued since shared memory was last read, and the last one's site.
    pub(super) fresh_copies: u32,
    pub(super) last_copy: Option<u16>,
}

impl State {
    pub(super) fn new(slots: usize, lanes: Mask) -> State {
        let values = vec![Value::literal(0); slots];
        State { lanes, values, pending: Default::default(), fresh_copies: 0, last_copy: None }
    }

    /// Reconverges. A lane is on both paths if it took both sides of a branch on data.
    pub(super) fn join(&mut self, other: &State, live: impl Iterator<Item = Slot>) {
        let both = self.lanes & other.lanes;
        for slot in live.map(usize::from) {
            let (ours, theirs) = (&self.values[slot], &other.values[slot]);
            if ours != theirs {
                let unknown =
                    if both == 0 { 0 } else { both & ours.bits.differing_lanes(&theirs.bits) };
                self.values[slot] = ours.blend(self.lanes, theirs).doubted(0, unknown);
            }
        }
        self.lanes |= other.lanes;
        for (ours, theirs) in self.pending.iter_mut().zip(other.pending) {
            *ours = ours.slower(theirs);
        }
        self.fresh_copies = self.fresh_copies.max(other.fresh_copies);
        self.last_copy = self.last_copy.or(other.last_copy);
    }
}
