//! The lanes of a warp that follow one path, with their registers.

use super::stalls::InFlight;
use super::value::Value;
use crate::access::ir::Slot;
use crate::access::value::Mask;

#[derive(Clone)]
pub(super) struct State {
    pub(super) lanes: Mask,
    /// By slot. Lanes on other paths hold nothing of meaning.
    pub(super) values: Vec<Value>,
    pub(super) in_flight: InFlight,
}

impl State {
    pub(super) fn new(slots: usize, lanes: Mask) -> State {
        let values = vec![Value::literal(0); slots];
        State { lanes, values, in_flight: InFlight::default() }
    }

    /// Reconverges. A lane is on both paths if it took both sides of a branch on data.
    pub(super) fn join(&mut self, other: &State, live: impl Iterator<Item = Slot>) {
        let both = self.lanes & other.lanes;
        for slot in live.map(usize::from) {
            let (ours, theirs) = (&self.values[slot], &other.values[slot]);
            if ours != theirs {
                let unknown =
                    if both == 0 { 0 } else { both & ours.bits.differing_lanes(&theirs.bits) };
                self.values[slot] = ours.blend(self.lanes, theirs).doubted(unknown);
            }
        }
        self.lanes |= other.lanes;
        self.in_flight.join(&other.in_flight);
    }
}
