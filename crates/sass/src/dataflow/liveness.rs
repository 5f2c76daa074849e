//! Which registers hold a value that is still needed, as the machine has them: a call keeps
//! what its callee leaves alone, and reads what its callee reads.

use std::collections::VecDeque;

use cubinspect_model::CodeUnknown;

use super::transfer::{Effect, Steps};
use crate::cfg::{BlockId, Callee, Cfg};
use crate::decode::{RegisterSet, Role};
use crate::program::Program;

const STACK_POINTER: u8 = 1;
/// The ABI passes arguments and results from R4 to R15, and the return address in R20 and R21.
const FIRST_ARGUMENT: u8 = 4;
const FIRST_PRESERVED: u8 = 16;
const RETURN_ADDRESS: u8 = 20;

pub(crate) struct Liveness<'a> {
    cfg: &'a Cfg,
    program: &'a Program<'a>,
    steps: Steps<'a>,
    /// For each block: without the call that may end it.
    effects: Vec<Effect>,
    /// For each function, what a call of it does.
    calls: Vec<Effect>,
    live_out: Vec<RegisterSet>,
    /// For each block, the registers that some path to it writes.
    set_before: Vec<RegisterSet>,
    pending: Worklist,
}

impl<'a> Liveness<'a> {
    pub(crate) fn new(program: &'a Program<'a>) -> Result<Liveness<'a>, CodeUnknown> {
        let cfg = &program.cfg;
        let mut steps = Steps::decode(program)?;
        let effects = cfg.blocks.iter().map(|block| steps.effect(block.instructions.clone()));
        let count = cfg.blocks.len();
        let mut liveness = Liveness {
            cfg,
            program,
            effects: effects.collect(),
            steps,
            calls: vec![abi_call(); cfg.functions.len()],
            live_out: vec![RegisterSet::run(STACK_POINTER, 1); count],
            set_before: vec![RegisterSet::EMPTY; count],
            pending: Worklist { queue: VecDeque::with_capacity(count), holds: vec![false; count] },
        };
        liveness.add_outside_arguments();
        for &function in cfg.callees_first.iter().filter(|&&function| function != 0) {
            liveness.solve(function);
            liveness.calls[function as usize] = liveness.call_effect(function);
        }
        liveness.solve_callers_first();
        Ok(liveness)
    }

    /// The registers that are live where a block starts.
    pub(crate) fn live_in(&self, block: BlockId) -> RegisterSet {
        self.needed_before(block) & self.set_before[block as usize]
    }

    /// For each instruction, how many registers are live before it, live after it or written by
    /// it; 0 where no path leads.
    pub(crate) fn counts(&self) -> Vec<u8> {
        let mut counts = vec![0; self.program.section.words().len()];
        for block in self.cfg.preorder.iter().map(|visit| visit.block) {
            let (indexes, live) = (self.cfg.block(block).instructions.clone(), self.at_end(block));
            self.steps.count(indexes, live, |index, count| {
                counts[index as usize] = count.min(255) as u8;
            });
        }
        counts
    }

    /// The highest of [`Liveness::counts`], which is quicker.
    pub(crate) fn peak(&self) -> u32 {
        let mut peak = 0;
        for block in self.cfg.preorder.iter().map(|visit| visit.block) {
            let (live, effect) = (self.at_end(block), &self.effects[block as usize]);
            if (live | effect.reads | effect.writes).len() > peak {
                let indexes = self.cfg.block(block).instructions.clone();
                self.steps.count(indexes, live, |_, count| peak = peak.max(count));
            }
        }
        peak.min(255)
    }

    /// What is live after a block's last instruction, but before the callee that it may start.
    fn at_end(&self, block: BlockId) -> RegisterSet {
        let set = self.set_before[block as usize] | self.effects[block as usize].writes;
        self.needed_at_end(block) & set
    }

    #[inline]
    fn needed_at_end(&self, block: BlockId) -> RegisterSet {
        let after = self.live_out[block as usize];
        self.call_of(block).map_or(after, |call| call.live_before(after))
    }

    #[inline]
    fn needed_before(&self, block: BlockId) -> RegisterSet {
        self.effects[block as usize].live_before(self.needed_at_end(block))
    }

    #[inline]
    fn call_of(&self, block: BlockId) -> Option<Effect> {
        let last = self.cfg.block(block).last();
        self.cfg.block(block).callee?;
        let callee = self.cfg.called_function(block);
        let mut call = callee.map_or_else(abi_call, |callee| self.calls[callee as usize]);
        if self.program.instruction(last).is_conditional() {
            call.kills = RegisterSet::EMPTY;
        }
        Some(call)
    }

    /// A callee elsewhere reads the argument registers up to the last whose value is unused here.
    fn add_outside_arguments(&mut self) {
        for (at, block) in self.cfg.blocks.iter().enumerate() {
            if block.callee != Some(Callee::Outside) {
                continue;
            }
            let mut unused = RegisterSet::EMPTY;
            for registers in block.instructions.clone().map(|index| self.steps.registers(index)) {
                unused = (unused - registers.reads) | registers.writes;
            }
            let last = (unused & abi_call().writes).iter().last();
            let count = last.map_or(0, |last| last + 1 - FIRST_ARGUMENT);
            let arguments = RegisterSet::run(FIRST_ARGUMENT, count)
                | (unused & RegisterSet::run(RETURN_ADDRESS, 2));
            self.steps.add_reads(block.last(), arguments);
            self.effects[at] = self.steps.effect(block.instructions.clone());
        }
    }

    fn solve(&mut self, function: u32) {
        self.pending.extend(self.cfg.postorder(function).iter().copied());
        while let Some(block) = self.pending.pop() {
            let needed = self.needed_before(block);
            for &earlier in self.cfg.predecessors(block) {
                if grow(&mut self.live_out[earlier as usize], needed) {
                    self.pending.push(earlier);
                }
            }
        }
    }

    /// The compiler keeps no value in a register that a callee may write, so all such die.
    fn call_effect(&self, function: u32) -> Effect {
        let mut writes = RegisterSet::EMPTY;
        for &block in self.cfg.postorder(function) {
            writes |= self.writes(block);
        }
        let preserved = self.saved_and_restored(function) | RegisterSet::run(STACK_POINTER, 1);
        let reads = self.needed_before(self.cfg.functions[function as usize].entry);
        Effect { reads: reads - preserved, kills: writes - preserved, writes }
    }

    fn writes(&self, block: BlockId) -> RegisterSet {
        let by_callee = self.call_of(block).map_or(RegisterSet::EMPTY, |call| call.writes);
        self.effects[block as usize].writes | by_callee
    }

    /// A subroutine that follows the ABI stores the registers that it borrows, and loads them back.
    fn saved_and_restored(&self, function: u32) -> RegisterSet {
        let role = |index| self.program.instruction(index).role();
        let entry = self.cfg.block(self.cfg.functions[function as usize].entry);
        let (mut saved, mut written) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
        for index in entry.instructions.clone() {
            let registers = self.steps.registers(index);
            if role(index) == Role::LocalStore {
                saved |= registers.reads - written;
            }
            written |= registers.writes;
        }
        let mut restored = RegisterSet::EMPTY;
        for block in self.cfg.postorder(function).iter().map(|&block| self.cfg.block(block)) {
            for index in block.instructions.clone().filter(|_| block.returns) {
                if role(index) == Role::LocalLoad {
                    restored |= self.steps.registers(index).writes;
                }
            }
        }
        let not_preserved =
            RegisterSet::run(0, FIRST_PRESERVED) | RegisterSet::run(RETURN_ADDRESS, 2);
        (saved & restored) - not_preserved
    }

    /// A subroutine returns with every caller's results, and with what its fullest caller keeps.
    fn solve_callers_first(&mut self) {
        let mut results = vec![RegisterSet::EMPTY; self.calls.len()];
        let mut kept = results.clone();
        for &function in self.cfg.callees_first.iter().rev() {
            let at_return = results[function as usize] | kept[function as usize];
            for &block in self.cfg.postorder(function) {
                if self.cfg.block(block).returns {
                    self.live_out[block as usize] |= at_return;
                }
            }
            self.solve(function);
            self.find_set_registers(function);
            for &block in self.cfg.postorder(function) {
                let Some(callee) = self.cfg.called_function(block) else { continue };
                let (callee, after) = (callee as usize, self.live_out[block as usize]);
                let set = self.set_before[block as usize] | self.effects[block as usize].writes;
                self.set_before[self.cfg.functions[callee].entry as usize] |= set;
                results[callee] |= after & self.calls[callee].kills;
                let keeps = (after - self.calls[callee].kills) & self.at_end(block);
                if keeps.len() > kept[callee].len() {
                    kept[callee] = keeps;
                }
            }
        }
    }

    fn find_set_registers(&mut self, function: u32) {
        let entry = self.cfg.functions[function as usize].entry;
        if function != 0 && self.program.caller(entry).is_none() {
            self.set_before[entry as usize] = RegisterSet::ALL;
        }
        self.pending.extend(self.cfg.postorder(function).iter().rev().copied());
        while let Some(block) = self.pending.pop() {
            let set = self.set_before[block as usize] | self.writes(block);
            for &later in self.cfg.successors(block) {
                if grow(&mut self.set_before[later as usize], set) {
                    self.pending.push(later);
                }
            }
        }
    }
}

/// A call of which nothing is known but that it follows the ABI.
fn abi_call() -> Effect {
    let results = RegisterSet::run(FIRST_ARGUMENT, FIRST_PRESERVED - FIRST_ARGUMENT);
    Effect { reads: RegisterSet::EMPTY, kills: results, writes: results }
}

/// True if `set` grew. Sets only grow, so a block comes back at most 255 times.
#[inline]
fn grow(set: &mut RegisterSet, more: RegisterSet) -> bool {
    let is_new = !(more - *set).is_empty();
    *set |= more;
    is_new
}

struct Worklist {
    queue: VecDeque<BlockId>,
    holds: Vec<bool>,
}

impl Worklist {
    #[inline]
    fn push(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.holds[block as usize], true) {
            self.queue.push_back(block);
        }
    }

    fn extend(&mut self, blocks: impl Iterator<Item = BlockId>) {
        blocks.for_each(|block| self.push(block));
    }

    #[inline]
    fn pop(&mut self) -> Option<BlockId> {
        let block = self.queue.pop_front()?;
        self.holds[block as usize] = false;
        Some(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;
    use crate::decode::Word;
    use crate::section::Section;

    fn counts(words: &[Word]) -> Vec<u8> {
        let code = assemble(words);
        let section = Section::bare(&code, SM_90);
        let program = Program::new(&section).unwrap();
        let liveness = Liveness::new(&program).unwrap();
        let counts = liveness.counts();
        assert_eq!(Some(liveness.peak() as u8), counts.iter().copied().max());
        counts
    }

    /// Needs a register's value and writes none.
    fn uses(register: u8) -> Word {
        mov(RZ, register)
    }

    #[test]
    fn a_value_lives_from_its_write_to_its_last_read() {
        let code = [mov(2, RZ), mov(3, RZ), dadd(4, 2, 2), uses(5), exit()];
        assert_eq!(counts(&code), [1, 2, 4, 1, 0]);
    }

    #[test]
    fn a_loop_keeps_what_its_next_iteration_reads() {
        let code = [mov(2, RZ), uses(2), mov(3, RZ), when(0, bra(1)), exit()];
        assert_eq!(counts(&code), [1, 1, 2, 1, 0]);
    }

    #[test]
    fn a_guarded_write_needs_earlier_blocks_values_unless_it_covers_every_read() {
        let start = [mov(2, RZ), uses(RZ), bra(3)];
        let between = |middle: &[Word]| counts(&[&start, middle, &[exit()]].concat())[1];
        let (set, otherwise) = (when(0, mov(2, RZ)), when(8, mov(2, RZ)));
        assert_eq!(between(&[set, uses(2)]), 1);
        assert_eq!(between(&[set, when(0, uses(2))]), 0);
        assert_eq!(between(&[set, otherwise, uses(2)]), 0);
        assert_eq!(between(&[set, otherwise, bra(6), uses(2)]), 0);
        assert_eq!(between(&[set, isetp(0), otherwise, uses(2)]), 1);
        assert_eq!(between(&[set, isetp(1), when(0, uses(2))]), 0);
    }

    #[test]
    fn a_first_write_under_a_guard_holds_its_register_from_the_start_of_its_block() {
        let code = [bra(1), uses(RZ), when(0, mov(2, RZ)), uses(2), exit()];
        assert_eq!(counts(&code), [0, 1, 1, 1, 0]);
    }

    #[test]
    fn a_subroutine_runs_on_top_of_what_its_caller_keeps() {
        let kernel =
            [mov(8, RZ), mov(6, RZ), mov(4, RZ), mov(5, RZ), call(7), fadd(RZ, 8, 7), exit()];
        let subroutine = [mov(7, 6), ret(4)];
        assert_eq!(counts(&[&kernel[..], &subroutine].concat()), [1, 2, 3, 4, 4, 2, 0, 5, 4]);
    }

    #[test]
    fn a_call_elsewhere_reads_its_arguments_and_has_no_false_peak() {
        let code = [mov(16, RZ), mov(4, RZ), mov(5, 4), call_outside(), fadd(RZ, 16, 4), exit()];
        assert_eq!(counts(&code), [1, 2, 3, 3, 2, 0]);
    }

    #[test]
    fn registers_that_a_subroutine_saves_are_not_its_arguments() {
        let kernel = [mov(16, RZ), uses(RZ), call(4), exit()];
        let subroutine = [stl(1, 16), mov(16, RZ), ldl(16, 1), ret(RZ)];
        assert_eq!(counts(&[kernel, subroutine].concat())[1], 0);
    }
}
