//! Drops the operations that no address or branch needs, and numbers the remaining slots densely.

use super::ir::{self, Kind, NOWHERE, Op, SLOTS, Slot, Source};
use super::slice::{BasicBlock, Slice, SlotSet, Terminator};

/// Needs cross one loop's back edge in each round. Past this many, everything is kept.
const MAX_ROUNDS: usize = 64;

/// A guard's slot and sense, with the count of its writes so far. 0 is always.
type Condition = u32;

/// Walks a basic block backwards, keeping the slots whose values are still to be read.
struct Needs {
    slots: SlotSet,
    /// For a needed slot, the one guard under which it is read.
    conditions: [Condition; SLOTS],
    versions: [u32; SLOTS],
    clock: u32,
    /// When the walk entered the basic block. Older conditions mean always.
    entered: u32,
}

impl Needs {
    fn new() -> Needs {
        Needs {
            slots: SlotSet::default(),
            conditions: [0; SLOTS],
            versions: [0; SLOTS],
            clock: 0,
            entered: 0,
        }
    }

    fn read(&mut self, slot: Slot, condition: Condition) {
        let known = &mut self.conditions[usize::from(slot)];
        *known = if self.slots.contains(slot) && *known != condition { 0 } else { condition };
        self.slots.insert(slot);
    }

    fn condition(&mut self, op: &Op) -> Condition {
        if op.guard == NOWHERE {
            return 0;
        }
        let version = &mut self.versions[usize::from(op.guard)];
        if *version <= self.entered {
            self.clock += 1;
            *version = self.clock;
        }
        *version << 1 | u32::from(op.is_guard_inverted)
    }

    /// Returns the operation if it is needed, without its guard if only guarded code reads it.
    #[inline]
    fn step(&mut self, op: &Op) -> Option<Op> {
        let writes = !matches!(op.kind, Kind::Access);
        if writes {
            self.versions[usize::from(op.to)] = 0;
            if !self.slots.contains(op.to) {
                return None;
            }
        }
        let (mut op, condition) = (*op, self.condition(op));
        if writes {
            let needed = &mut self.conditions[usize::from(op.to)];
            if condition == 0 || *needed == condition {
                self.slots.remove(op.to);
                op.guard = NOWHERE;
            } else if *needed >> 1 <= self.entered {
                // The old value only stays where the guard fails.
                *needed = condition ^ 1;
            }
        }
        // Other lanes' values are read whatever their guard is.
        let condition = if matches!(op.kind, Kind::Broadcast) { 0 } else { condition };
        op.sources
            .iter()
            .filter_map(|source| source.slot())
            .for_each(|slot| self.read(slot, condition));
        if op.guard != NOWHERE {
            self.read(op.guard, 0);
        }
        Some(op)
    }

    fn enter(&mut self, block: &BasicBlock, at_starts: &[SlotSet]) {
        (self.slots, self.entered) = (SlotSet::default(), self.clock);
        block.end.targets().for_each(|target| self.slots.add(&at_starts[target as usize]));
        if let Terminator::Branch { condition: Source::Slot(slot, _), .. }
        | Terminator::Table { index: Source::Slot(slot, _), .. } = block.end
        {
            self.read(slot, 0);
        }
    }
}

pub(crate) fn eliminate(slice: &mut Slice) {
    let mut needs = Needs::new();
    let mut at_starts = vec![SlotSet::default(); slice.blocks.len()];
    // For each basic block, backwards: the operations that its last visit kept.
    let (mut kept, mut ranges) = (Vec::new(), vec![0..0; slice.blocks.len()]);
    // When each basic block's needs last grew, and when it was last visited.
    let (mut grown, mut visited) = (vec![0; slice.blocks.len()], vec![0; slice.blocks.len()]);
    let mut time = 0;
    for round in 0.. {
        if round == MAX_ROUNDS {
            at_starts.fill(SlotSet::below(NOWHERE));
            visited.fill(0);
        }
        let started = time;
        for (at, block) in slice.blocks.iter().enumerate().rev() {
            if visited[at] > 0 && block.end.targets().all(|to| grown[to as usize] < visited[at]) {
                continue;
            }
            time += 1;
            visited[at] = time;
            needs.enter(block, &at_starts);
            let start = kept.len();
            kept.extend(slice.ops_of(block).iter().rev().filter_map(|op| needs.step(op)));
            if kept.len() - start == ranges[at].len() {
                kept.copy_within(start.., ranges[at].start);
                kept.truncate(start);
            } else {
                ranges[at] = start..kept.len();
            }
            needs.slots.add(&at_starts[at]);
            if needs.slots != at_starts[at] {
                (at_starts[at], grown[at]) = (needs.slots, time);
            }
        }
        if time == started {
            break;
        }
    }
    slice.ops = Vec::with_capacity(ranges.iter().map(|range| range.len()).sum());
    for (block, range) in slice.blocks.iter_mut().zip(ranges) {
        let start = slice.ops.len() as u32;
        slice.ops.extend(kept[range].iter().rev());
        block.ops = start..slice.ops.len() as u32;
    }
    let places = renumber(slice);
    list_live(slice, &at_starts, &places);
}

fn list_live(slice: &mut Slice, at_starts: &[SlotSet], places: &[Slot; SLOTS]) {
    for (block, needed) in slice.blocks.iter_mut().zip(at_starts) {
        let start = slice.live.len() as u32;
        let live = needed.iter().map(|slot| places[usize::from(slot)]);
        slice.live.extend(live.filter(|&place| place != NOWHERE));
        block.live = start..slice.live.len() as u32;
    }
    slice.live.shrink_to_fit();
}

/// Returns each slot's new number.
fn renumber(slice: &mut Slice) -> [Slot; SLOTS] {
    let mut places = [NOWHERE; SLOTS];
    let mut place = |slot: &mut Slot| {
        let place = &mut places[usize::from(*slot)];
        if *place == NOWHERE {
            *place = slice.is_uniform.len() as Slot;
            slice.is_uniform.push(ir::is_uniform(*slot));
        }
        *slot = *place;
    };
    let ends = slice.blocks.iter_mut().filter_map(|block| match &mut block.end {
        Terminator::Branch { condition: source, .. } | Terminator::Table { index: source, .. } => {
            Some(source)
        }
        Terminator::Trap => None,
    });
    for source in ends.chain(slice.ops.iter_mut().flat_map(|op| &mut op.sources)) {
        if let Source::Slot(slot, _) = source {
            place(slot);
        }
    }
    for op in &mut slice.ops {
        if !matches!(op.kind, Kind::Access) {
            place(&mut op.to);
        }
        if op.guard != NOWHERE {
            place(&mut op.guard);
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_under_a_guard_and_its_opposite_need_no_older_value() {
        let write = |is_guard_inverted| Op {
            kind: Kind::Move,
            to: 4,
            guard: ir::PREDICATES,
            is_guard_inverted,
            sources: [Source::ZERO; 3],
        };
        for (earlier, is_needed) in [(false, false), (true, true)] {
            let mut needs = Needs::new();
            needs.read(4, 0);
            needs.step(&write(true));
            needs.step(&write(earlier));
            assert_eq!(needs.slots.contains(4), is_needed);
        }
    }
}
