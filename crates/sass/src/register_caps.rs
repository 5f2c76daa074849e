//! `setmaxnreg`: which cap each instruction runs under.

use cubinspect_model::RegisterCap;

use crate::cfg::BlockId;
use crate::decode::{Role, Word};
use crate::program::Program;
use crate::warpgroups::{most_warpgroups, only_cap};

pub(crate) struct Caps {
    /// By offset.
    pub(crate) all: Vec<RegisterCap>,
    /// For each block, the index of the cap in force where it starts.
    at_start: Vec<Option<usize>>,
}

impl Caps {
    pub(crate) fn find(program: &Program) -> Caps {
        const TRY_ALLOC: u32 = 2;
        let no_spills = program.section.spills.map(|_| 0);
        let all = program.with_role(Role::SetMaxRegisters).map(|index| {
            let (word, offset) = (program.section.word(index), index * Word::BYTES);
            RegisterCap {
                offset,
                registers: word.bits(32, 10),
                increases: word.bits(72, 2) == TRY_ALLOC,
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
                    .filter(|&&from| !program.closes_loop(from, block));
                let caps = entries.copied().chain(caller).filter_map(end);
                self.at_start[block as usize] = caps.min_by_key(|&at| self.all[at].registers);
            }
        }
    }

    fn add_warpgroups(&mut self, program: &Program) {
        for warpgroup in 0..most_warpgroups(program.section.registers) {
            let Some(index) = only_cap(program, warpgroup) else { continue };
            if let Some(at) = self.at(program, index * Word::BYTES) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;
    use crate::section::{Section, Spill};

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
