//! Which lanes take each side of a branch, also where the data or an assumed value decides.

use cubinspect_model::WorkUnknown;

use super::Interpreter;
use crate::access::ir::Source;
use crate::access::slice::BlockIndex;
use crate::access::value::{ALL, Mask, mask_where};
use crate::work::counts::ASSUMED_RETRIES;
use crate::work::kernel::Target;
use crate::work::lower::Polling;
use crate::work::state::State;
use crate::work::trip_count::ExitTest;
use crate::work::value::{Provenance, Taint, Truth};

/// Each copy of an unrolled body may have one.
const MAX_EXIT_TESTS: usize = 128;

impl Interpreter<'_> {
    /// The lanes that go to each target of a branch.
    pub(super) fn split(
        &mut self,
        lanes: Mask,
        truth: Truth,
        from: Provenance,
        targets: [Target; 2],
    ) -> [Mask; 2] {
        let innermost = self.frame.running.last().map(|running| running.id);
        let leaves = |target| innermost.is_some_and(|id| !self.kernel.is_inside(target, id));
        let exit = targets.into_iter().position(leaves);
        let open = lanes & truth.unknown;
        let mut sides = [truth.yes, !truth.yes].map(|side| side & lanes & !open);
        let Some(exit) = exit else {
            self.assumed.data_branches |= open != 0;
            sides = sides.map(|side| side | open);
            if self.fails_check(sides, from, targets) {
                self.assumed.checks_pass = true;
                sides.reverse();
            }
            return sides;
        };
        self.note_exit_tests(targets[exit], from);
        self.assumed.loaded_bounds |= from.taint.has(Taint::NOMINAL);
        self.assumed.loop_parameters |= from.parameters;
        let done = if open == 0 { 0 } else { open & self.done_trying() };
        sides[exit] |= done;
        sides[1 - exit] |= open & !done;
        if self.frame.running.last().is_some_and(|running| running.is_over) {
            (sides[exit], sides[1 - exit]) = (lanes, 0);
        }
        sides
    }

    /// True if only assumed values make the whole block leave before it has written anything.
    fn fails_check(&self, sides: [Mask; 2], from: Provenance, targets: [Target; 2]) -> bool {
        let Some(unused) = sides.iter().position(|&side| side == 0) else { return false };
        let is_assumed = from.parameters != 0 || from.taint.has(Taint::NOMINAL);
        is_assumed
            && !from.taint.has(Taint::THREAD_INDEX)
            && self.kernel.may_output(targets[unused])
            && !self.kernel.may_output(targets[1 - unused])
            && !self.caches.has_output
    }

    /// An indirect branch. `index` is in bytes.
    pub(super) fn switch(
        &mut self,
        state: State,
        index: Source,
        targets: &[BlockIndex],
    ) -> Result<(), WorkUnknown> {
        let index = self.evaluator.sum(&state, [index, Source::ZERO, Source::ZERO]);
        let is_data = index.from.taint.has(Taint::UNKNOWN);
        self.assumed.data_branches |= is_data;
        let entries = index.bits.lanes().map(|bytes| bytes as usize / 4 % targets.len().max(1));
        self.spend(targets.len())?;
        for (entry, &target) in targets.iter().enumerate() {
            let lanes = state.lanes & mask_where(|lane| is_data || entries[lane] == entry);
            if lanes != 0 {
                self.spend(state.values.len() + self.frame.waiting.len())?;
                self.send(Target::Block(target), State { lanes, ..state.clone() });
            }
        }
        Ok(())
    }

    fn note_exit_tests(&mut self, target: Target, from: Provenance) {
        let outwards = self.frame.running.iter_mut().rev();
        for running in outwards.take_while(|running| !self.kernel.is_inside(target, running.id)) {
            running.exits_passed += 1;
            for id in from.comparisons.iter() {
                let Some(comparison) = &self.evaluator.comparisons[usize::from(id)] else {
                    continue;
                };
                let is_new = running.tests.iter().all(|test| test.id != id);
                if is_new
                    && running.tests.len() < MAX_EXIT_TESTS
                    && !comparison.taint.has(Taint::UNKNOWN)
                {
                    let is_carried = comparison.clock < running.started;
                    running.tests.push(ExitTest { id, comparison: comparison.clone(), is_carried });
                }
            }
        }
    }

    /// At an exit that is not decided: the lanes that have polled often enough, if the loop polls.
    fn done_trying(&mut self) -> Mask {
        let Some(running) = self.frame.running.last_mut() else { return 0 };
        running.unknown_exits += 1;
        let (tries, assumed, lanes) = match self.kernel.polling[running.id as usize] {
            [Polling::CompareAndSwap, _] => {
                (ASSUMED_RETRIES, &mut self.assumed.retries, self.winners)
            }
            [Polling::Flag, _] => (1, &mut self.assumed.waits, ALL),
            [_, Polling::Flag] => (2, &mut self.assumed.waits, ALL),
            _ => return 0,
        };
        *assumed = true;
        if running.unknown_exits >= tries { lanes } else { 0 }
    }
}
