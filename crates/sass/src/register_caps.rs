//! `setmaxnreg`: which cap each instruction runs under.

use cubinspect_model::RegisterCap;

use crate::access::first_register_caps;
use crate::cfg::{BlockId, Cfg};
use crate::decode::{Flag, Role, Word};
use crate::program::Program;

/// The warpgroups of the largest block, and the threads of each.
const MAX_WARPGROUPS: u32 = 8;
const WARPGROUP_THREADS: u32 = 128;
const REGISTERS_PER_SM: u32 = 65_536;

pub(crate) struct Caps {
    /// By offset.
    pub(crate) all: Vec<RegisterCap>,
    /// For each block, the index of the cap in force where it starts.
    at_start: Vec<Option<usize>>,
}

impl Caps {
    pub(crate) fn find(program: &Program) -> Caps {
        let no_spills = program.section.spills.map(|_| 0);
        let all = program.with_role(Role::SetMaxRegisters).map(|index| {
            let instruction = program.instruction(index);
            let offset = instruction.offset;
            RegisterCap {
                offset,
                registers: instruction.register_cap(),
                increases: instruction.has(Flag::TRY_ALLOC),
                warpgroups: Vec::new(),
                spill_store_bytes: no_spills,
                spill_load_bytes: no_spills,
                location: program.section.location(offset),
            }
        });
        let mut caps = Caps { all: all.collect(), at_start: Vec::new() };
        if !caps.all.is_empty() {
            caps.propagate(program);
            caps.add_spills(program);
            caps.add_warpgroups(program);
        }
        caps
    }

    /// The index of the cap in force at an offset.
    pub(crate) fn at(&self, program: &Program, offset: u32) -> Option<usize> {
        self.all.first()?;
        let block = program.block_at(offset)?;
        let last = self.all.partition_point(|cap| cap.offset <= offset).checked_sub(1);
        let in_block = last.filter(|&at| self.all[at].offset >= program.cfg.block(block).offset());
        in_block.or(*self.at_start.get(block as usize)?)
    }

    /// Where paths meet, the code must fit the lowest of their caps.
    fn propagate(&mut self, program: &Program) {
        let cfg = &program.cfg;
        self.at_start = vec![None; cfg.blocks.len()];
        for &function in cfg.callees_first.iter().rev() {
            for &block in cfg.postorder(function).iter().rev() {
                let end = |from: BlockId| self.at(program, cfg.block(from).last() * Word::BYTES);
                let is_entry = block == cfg.functions[function as usize].entry;
                let caller = program.caller(block).filter(|_| is_entry);
                let entries = cfg
                    .predecessors(block)
                    .iter()
                    .filter(|&&from| !program.is_back_edge(from, block));
                let caps = entries.copied().chain(caller).filter_map(end);
                self.at_start[block as usize] = caps.min_by_key(|&at| self.all[at].registers);
            }
        }
    }

    /// All warps of a warpgroup must take the same `setmaxnreg`, so its first thread stands for it.
    fn add_warpgroups(&mut self, program: &Program) {
        let registers = program.section.registers.unwrap_or(1).max(1);
        let count = (REGISTERS_PER_SM / WARPGROUP_THREADS / registers).min(MAX_WARPGROUPS);
        let threads = (0..count).map(|warpgroup| warpgroup * WARPGROUP_THREADS);
        for (warpgroup, index) in (0..).zip(first_register_caps(program, threads)) {
            let kept = index.filter(|&index| is_last(program, index));
            if let Some(at) = kept.and_then(|index| self.at(program, index * Word::BYTES)) {
                self.all[at].warpgroups.push(warpgroup);
            }
        }
    }

    fn add_spills(&mut self, program: &Program) {
        for spill in program.section.spills.unwrap_or_default() {
            if let Some(at) = self.at(program, spill.offset) {
                let cap = &mut self.all[at];
                *cap.spill_store_bytes.get_or_insert(0) += u64::from(spill.store_bytes);
                *cap.spill_load_bytes.get_or_insert(0) += u64::from(spill.load_bytes);
            }
        }
    }
}

/// True if no other `setmaxnreg` can follow the one with this index.
fn is_last(program: &Program, cap: u32) -> bool {
    let cfg = &program.cfg;
    let is_reached = cfg.reachable([cfg.block_of(cap)], Cfg::successors);
    program.with_role(Role::SetMaxRegisters).all(|other| {
        let block = cfg.block_of(other);
        other == cap || (!is_reached[block as usize] && cfg.block(block).function == Some(0))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;
    use crate::section::{Section, Spill};

    /// For each cap, those of the first three warpgroups that are sure to keep it.
    fn warpgroups(after_test: Word, after_request: Word) -> Vec<Vec<u32>> {
        let test = [thread_x(2), is_above(0, 2, 127), after_test, when(0, bra(6))];
        let sides = [setmaxnreg(false, 40), exit(), setmaxnreg(true, 240), after_request, exit()];
        let code = assemble(&[&test[..], &sides].concat());
        let section = Section { registers: Some(168), ..Section::bare(&code, SM_90) };
        let caps = Caps::find(&Program::new(&section).unwrap()).all;
        caps.into_iter().map(|cap| cap.warpgroups).collect()
    }

    #[test]
    fn the_thread_index_leads_each_warpgroup_to_its_cap() {
        assert_eq!(warpgroups(mov(3, 4), mov(3, 4)), [vec![0], vec![1, 2]]);
    }

    #[test]
    fn nothing_is_sure_after_an_unknown_test_or_a_possible_exit() {
        assert_eq!(warpgroups(is_above(0, 3, 127), mov(3, 4)), [[0; 0]; 2]);
        assert_eq!(warpgroups(when(1, exit()), mov(3, 4)), [[0; 0]; 2]);
    }

    #[test]
    fn a_branch_that_rejoins_before_the_test_changes_nothing() {
        let detour = [is_above(1, 3, 9), when(1, bra(3)), mov(3, 4)];
        let test = [thread_x(2), is_above(0, 2, 127), when(0, bra(8))];
        let sides = [setmaxnreg(false, 40), exit(), setmaxnreg(true, 240), exit()];
        let code = assemble(&[&detour[..], &test, &sides].concat());
        let section = Section { registers: Some(168), ..Section::bare(&code, SM_90) };
        let caps = Caps::find(&Program::new(&section).unwrap()).all;
        assert_eq!(
            Vec::from_iter(caps.into_iter().map(|cap| cap.warpgroups)),
            [vec![0], vec![1, 2]]
        );
    }

    #[test]
    fn registers_that_may_be_given_back_do_not_count() {
        assert_eq!(warpgroups(mov(3, 4), setmaxnreg(false, 24)), [vec![0], vec![], vec![]]);
    }

    #[test]
    fn a_spill_counts_under_the_cap_on_its_path() {
        let consumer = [setmaxnreg(true, 240), when(0, bra(7)), exit()];
        let producer = [setmaxnreg(false, 24), stl(1, 2), exit()];
        let code = assemble(
            &[&[when(0, bra(4))], &consumer[..], &producer, &[ldl(2, 1), exit()]].concat(),
        );
        let spills = [
            Spill { offset: 5 * 16, store_bytes: 4, load_bytes: 0 },
            Spill { offset: 7 * 16, store_bytes: 0, load_bytes: 4 },
        ];
        let section = Section { spills: Some(&spills), ..Section::bare(&code, SM_90) };
        let caps = Caps::find(&Program::new(&section).unwrap()).all;
        let facts = |cap: &RegisterCap| {
            (cap.registers, cap.increases, cap.spill_store_bytes, cap.spill_load_bytes)
        };
        assert_eq!(facts(&caps[0]), (240, true, Some(0), Some(4)));
        assert_eq!(facts(&caps[1]), (24, false, Some(4), Some(0)));
    }
}
