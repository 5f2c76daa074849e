//! Some lanes of a warp at one point of the code, and how two such groups reconverge.

use super::algebra::Algebra;
use super::ir::{Slot, Source};
use super::predicates::{either_truth, logic};
use super::slice::SlotSet;
use super::value::{Mask, Number, Origin, Truth, Value};

/// The part of the data whose warps take this path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Region {
    Interior,
    /// The last tile, in which no bounds check can be trusted to pass.
    LastTile,
    /// The lanes that failed a bounds check.
    Edge,
}

/// The branches, a bit each, at which an unknown set of lanes diverged from these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Divergence {
    pub(super) taken: u64,
    pub(super) not_taken: u64,
    /// Those that compare the thread's index with a parameter.
    pub(super) by_size: u64,
    pub(super) origin: Origin,
}

impl Divergence {
    pub(super) fn all(self) -> u64 {
        self.taken | self.not_taken
    }

    pub(super) fn origin(self) -> Option<Origin> {
        (self.all() != 0).then_some(self.origin)
    }

    /// Forgets the branches whose lanes are all here again.
    pub(super) fn keep(&mut self, elsewhere: u64) {
        self.taken &= elsewhere;
        self.not_taken &= elsewhere;
        self.by_size &= elsewhere;
        if self.all() == 0 {
            self.origin = Origin::NONE;
        }
    }

    pub(super) fn add(&mut self, other: Divergence) {
        self.taken |= other.taken;
        self.not_taken |= other.not_taken;
        self.by_size |= other.by_size;
        self.origin = self.origin | other.origin;
    }
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) values: Vec<Value>,
    /// With `splits`, at most these.
    pub(super) lanes: Mask,
    pub(super) splits: Divergence,
    /// The undecided branches, a bit each, that other warps or iterations may decide otherwise.
    pub(super) choices: u64,
    /// The slots that are made from the thread's index.
    pub(super) from_thread: SlotSet,
    pub(super) region: Region,
    /// The lanes came by different paths, and nothing has made them wait for each other yet.
    pub(super) is_divergent: bool,
}

impl State {
    pub(super) fn new(slots: usize, lanes: Mask) -> State {
        let values = vec![Value::Number(Number::lost(Origin::NONE)); slots];
        State {
            values,
            lanes,
            splits: Divergence::default(),
            choices: 0,
            from_thread: SlotSet::default(),
            region: Region::Interior,
            is_divergent: false,
        }
    }

    pub(super) fn trusted(&self, truth: Truth) -> Truth {
        if self.region == Region::Interior { truth.usual() } else { truth.strict() }
    }

    pub(super) fn is_from_thread(&self, source: Source) -> bool {
        source.slot().is_some_and(|slot| self.from_thread.contains(slot))
    }

    pub(super) fn is_only_under_size(&self) -> bool {
        self.region == Region::Interior
            && !self.is_divergent
            && self.splits.all() == self.splits.by_size
    }

    /// Takes in lanes that reach the same point by another path. Only the `live` slots matter.
    pub(super) fn join(
        &mut self,
        mut other: State,
        algebra: &mut Algebra,
        live: &[Slot],
        is_uniform: &[bool],
    ) {
        if other.region < self.region {
            std::mem::swap(self, &mut other);
        }
        let (ours, theirs) = (self.splits, other.splits);
        let are_mingled = ours.taken & theirs.not_taken | ours.not_taken & theirs.taken != 0;
        let are_alternatives = self.lanes == other.lanes && !are_mingled;
        let (is_rare, both) = (other.region > self.region, self.lanes & other.lanes);
        let origin = ours.origin | theirs.origin;
        for slot in live.iter().map(|&slot| usize::from(slot)) {
            let value = &mut self.values[slot];
            if *value == other.values[slot] {
                continue;
            }
            let (new, is_uniform) = (other.values[slot], is_uniform[slot]);
            *value = match (*value, new) {
                (Value::Number(a), Value::Number(b)) if are_alternatives || is_uniform => {
                    Value::Number(if is_rare { a } else { algebra.either(a, b, Origin::NONE) })
                }
                (Value::Number(a), Value::Number(b)) => {
                    let blend = algebra.blend(self.lanes, a, b);
                    let known = blend.known & !(both & !algebra.equal_lanes(a, b));
                    Value::Number(Number { known, lost_to: blend.lost_to | origin, ..blend })
                }
                _ if is_rare => continue,
                _ if are_alternatives || is_uniform => {
                    Value::Truth(either_truth(value.truth(), new.truth()))
                }
                _ => {
                    let is_ours = Truth {
                        yes: self.lanes & !both,
                        maybe: both,
                        doubt: super::value::Doubt::Split,
                        origin,
                    };
                    Value::Truth(logic(0xca, [is_ours, value.truth(), new.truth()]))
                }
            };
        }
        self.is_divergent |= other.is_divergent && !is_rare || !are_alternatives;
        self.lanes |= other.lanes;
        self.splits.add(theirs);
        self.choices |= other.choices;
        self.from_thread.add(&other.from_thread);
    }

    /// Makes this state, at the start of an iteration, cover the next too. False if it did already.
    pub(super) fn widen(&mut self, next: &State, algebra: &mut Algebra, live: &[Slot]) -> bool {
        let mut grew = next.is_divergent && !self.is_divergent;
        self.is_divergent |= next.is_divergent;
        self.choices |= next.choices;
        self.from_thread.add(&next.from_thread);
        for slot in live.iter().map(|&slot| usize::from(slot)) {
            let (value, after) = (&mut self.values[slot], next.values[slot]);
            *value = match (*value, after) {
                _ if *value == after => continue,
                (Value::Number(before), Value::Number(after)) => {
                    let wide = algebra.widen(before, after);
                    grew |= !before.covers(wide);
                    Value::Number(wide)
                }
                _ => {
                    let wide = Value::Truth(either_truth(value.truth(), after.truth()));
                    grew |= wide != *value;
                    wide
                }
            };
        }
        grew
    }
}
