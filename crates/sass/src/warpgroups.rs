//! Which `setmaxnreg` a warpgroup comes to, by following its thread index to the branches.
//! All of its warps must take the same one, so its first thread stands for it.

use std::collections::BTreeMap;

use crate::cfg::BlockId;
use crate::decode::{ALWAYS, RegisterSet, Role, Word};
use crate::program::Program;

/// The most warpgroups of a block, and the threads of each.
const WARPGROUPS: u32 = 8;
const THREADS: u32 = 128;
/// Warps part ways early, so a longer search is given up.
const MAX_STEPS: usize = 20_000;

/// How many fit in an SM's 65,536 registers.
pub(crate) fn most_warpgroups(registers: Option<u32>) -> u32 {
    (65_536 / THREADS / registers.unwrap_or(1).max(1)).min(WARPGROUPS)
}

/// The index of the `setmaxnreg` that a warpgroup of a one-dimensional block meets on every path,
/// if it meets no other before or after.
pub(crate) fn only_cap(program: &Program, warpgroup: u32) -> Option<u32> {
    let cfg = &program.cfg;
    let mut at_start = BTreeMap::from([(cfg.functions[0].entry, Known::default())]);
    let mut pending = vec![cfg.functions[0].entry];
    let (mut found, mut steps) = (None, 0);
    'blocks: while let Some(id) = pending.pop() {
        let (block, mut known) = (cfg.block(id), at_start[&id].clone());
        steps += block.instructions.len() + cfg.successors(id).len();
        if steps > MAX_STEPS || block.callee.is_some() {
            return None;
        }
        for index in block.instructions.clone() {
            let word = program.section.word(index);
            match program.table.role(word) {
                Role::SetMaxRegisters if word.is_guarded() => return None,
                Role::SetMaxRegisters if *found.get_or_insert(index) != index => return None,
                Role::SetMaxRegisters => continue 'blocks,
                Role::Exit if known.predicate(word.guard()) != Some(false) => return None,
                _ => known.run(program, word, warpgroup * THREADS)?,
            }
        }
        for next in successors(program, id, &known) {
            let before = at_start.get(&next);
            let merged = before.map_or_else(|| known.clone(), |before| before.shared_with(&known));
            if before != Some(&merged) {
                at_start.insert(next, merged);
                pending.push(next);
            }
        }
    }
    found.filter(|&cap| is_last(program, cap))
}

fn successors(program: &Program, block: BlockId, known: &Known) -> Vec<BlockId> {
    const PLAIN_BRANCH: u16 = 0x947;
    let word = program.section.word(program.cfg.block(block).last());
    let mut ways = program.cfg.successors(block).to_vec();
    let only_guard_decides = word.bits(87, 4) == u32::from(ALWAYS) && word.bits(32, 2) < 2;
    if word.opcode() == PLAIN_BRANCH
        && only_guard_decides
        && ways.iter().any(|&next| next != block + 1)
        && let Some(is_taken) = known.predicate(word.guard())
    {
        ways.retain(|&next| (next != block + 1) == is_taken);
    }
    ways
}

/// True if no other `setmaxnreg` can follow this one.
fn is_last(program: &Program, cap: u32) -> bool {
    let cfg = &program.cfg;
    let mut is_reached = vec![false; cfg.blocks.len()];
    let mut pending = vec![cfg.block_of(cap)];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block as usize], true) {
            pending.extend(cfg.successors(block));
        }
    }
    program.with_role(Role::SetMaxRegisters).all(|other| {
        let block = cfg.block_of(other);
        other == cap || (!is_reached[block as usize] && cfg.block(block).function == Some(0))
    })
}

/// The values that follow from the thread index alone.
#[derive(Clone, Default, PartialEq)]
struct Known {
    /// A handful, each with its value.
    registers: Vec<(u8, u32)>,
    predicates: [Option<bool>; 8],
}

impl Known {
    fn register(&self, register: u8) -> Option<u32> {
        let known = self.registers.iter().find(|known| known.0 == register);
        known.map(|known| known.1).or((register == Word::ZERO_REGISTER).then_some(0))
    }

    fn predicate(&self, field: u8) -> Option<bool> {
        let (number, is_negated) = (field & 7, field > 7);
        let value = if number == ALWAYS { true } else { self.predicates[usize::from(number)]? };
        Some(value != is_negated)
    }

    fn shared_with(&self, other: &Known) -> Known {
        let mut shared = self.clone();
        shared.registers.retain(|known| other.registers.contains(known));
        for (ours, theirs) in shared.predicates.iter_mut().zip(other.predicates) {
            ours.take_if(|ours| Some(*ours) != theirs);
        }
        shared
    }

    /// `None` if the table does not know what the instruction writes.
    fn run(&mut self, program: &Program, word: Word, thread: u32) -> Option<()> {
        let (value, outcome) = (self.value(word, thread), self.comparison(word));
        let shortcuts = program.table.shortcuts();
        let shortcut = shortcuts.of(word);
        if !self.registers.is_empty() {
            let mut writes = RegisterSet::EMPTY;
            match shortcuts.runs(shortcut, word) {
                Some(runs) => _ = writes.insert_run(runs.get(0)),
                None => writes = program.table.operands(word)?.writes,
            }
            self.registers.retain(|&(register, _)| !writes.contains(register));
        }
        let predicates = shortcut.predicates;
        for predicate in predicates.written(word) {
            self.predicates[usize::from(predicate & 7)] = None;
        }
        if predicates.writes_all {
            self.predicates = [None; 8];
        }
        if word.is_guarded() {
            return Some(());
        }
        if let Some(value) = value.filter(|_| word.register(16) != Word::ZERO_REGISTER) {
            self.registers.push((word.register(16), value));
        }
        if outcome.is_some() {
            self.predicates[word.bits(81, 3) as usize] = outcome;
        }
        Some(())
    }

    /// The result of reading the thread index, shifting right, or taking the first lane's value.
    /// None is negative, so signs do not matter.
    fn value(&self, word: Word, thread: u32) -> Option<u32> {
        const THREAD_X: u32 = 0x21;
        let is_indexed = word.bits(58, 2) == 0;
        match word.opcode() {
            // S2R
            0x919 if word.bits(72, 8) == THREAD_X => Some(thread),
            // SHF.R.HI by a constant
            0x819 if word.bits(76, 1) == 1 && word.bits(80, 1) == 1 => {
                self.register(word.register(64))?.checked_shr(word.bits(32, 32))
            }
            // SHFL.IDX, with the lane in a register or as a constant
            0x589 if is_indexed && self.register(word.register(32))? == 0 => {
                self.register(word.register(24))
            }
            0xf89 if is_indexed && word.bits(53, 5) == 0 => self.register(word.register(24)),
            _ => None,
        }
    }

    /// The outcome of a 32-bit `ISETP` that combines it with no other predicate.
    fn comparison(&self, word: Word) -> Option<bool> {
        let right = match word.opcode() {
            0x20c => self.register(word.register(32))?,
            0x80c => word.bits(32, 32),
            _ => return None,
        };
        let is_wide = word.bits(72, 1) == 1 || word.bits(80, 1) == 1;
        let is_alone = word.bits(74, 2) == 0 && word.bits(87, 4) == u32::from(ALWAYS);
        if is_wide || !is_alone || right.cast_signed() < 0 {
            return None;
        }
        // Bits 76 to 78 say whether less, equal and greater pass.
        let order = self.register(word.register(24))?.cmp(&right) as i32;
        Some(word.bits(77u32.wrapping_add_signed(order), 1) == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;
    use crate::section::Section;

    fn caps(words: &[Word]) -> [Option<u32>; 3] {
        let code = assemble(words);
        let section = Section::bare(&code, SM_90);
        let program = Program::new(&section).unwrap();
        [0, 1, 2].map(|warpgroup| only_cap(&program, warpgroup))
    }

    fn split(after_test: Word, after_request: Word) -> Vec<Word> {
        let test = [thread_x(2), is_above(0, 2, 127), after_test, when(0, bra(6))];
        let sides = [setmaxnreg(false, 40), exit(), setmaxnreg(true, 240), after_request, exit()];
        [&test[..], &sides].concat()
    }

    #[test]
    fn the_thread_index_leads_each_warpgroup_to_its_cap() {
        assert_eq!(caps(&split(mov(3, 4), mov(3, 4))), [Some(4), Some(6), Some(6)]);
    }

    #[test]
    fn nothing_is_sure_after_an_unknown_test_or_a_possible_exit() {
        assert_eq!(caps(&split(is_above(0, 3, 127), mov(3, 4))), [None; 3]);
        assert_eq!(caps(&split(when(1, exit()), mov(3, 4))), [None; 3]);
    }

    #[test]
    fn registers_that_may_be_given_back_do_not_count() {
        assert_eq!(caps(&split(mov(3, 4), setmaxnreg(false, 24))), [Some(4), None, None]);
    }
}
