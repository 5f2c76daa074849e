//! Which bytes of its module's constant banks a function may read.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use cubinspect_model::{BankSet, Banks, ConstantRead};

use crate::decode::{Census, Flag, Instruction, Opcode, Operand, Role, Table, Word};
use crate::section::Section;

/// How far back the definition of an index is looked for, in instructions and in definitions.
const MAX_DISTANCE: usize = 64;
const MAX_DEPTH: u32 = 3;

/// In the order of the code. `census` is that of the section for the same `banks`. Without one, the
/// code cannot be decoded, and may read all of them.
pub fn constant_reads(
    section: &Section,
    census: Option<&Census>,
    banks: BankSet,
) -> Vec<ConstantRead> {
    let Some((table, census)) = Table::of(section.sm).ok().zip(census) else {
        let whole = |bank| ConstantRead { instruction: 0, bank, bytes: None };
        return banks.iter().map(whole).collect();
    };
    let bounds = IndexBounds { section, table, joins: OnceCell::new() };
    let reads = census.constant_readers.iter().filter_map(|&at| bounds.read(at, banks));
    reads.collect()
}

/// Bounds an index by its definition in straight-line code.
struct IndexBounds<'a> {
    section: &'a Section<'a>,
    table: &'static Table,
    /// For each instruction, whether a branch leads to it.
    joins: OnceCell<Vec<bool>>,
}

impl IndexBounds<'_> {
    fn read(&self, at: u32, banks: BankSet) -> Option<ConstantRead> {
        let access = self.section.decode(self.table, at).constant_access()?;
        let instruction = at * Word::BYTES;
        if access.bank == 0 {
            // With the bank's generic address, any load may read it.
            let window = self.table.target.encoding.constant_window_offset;
            let whole = ConstantRead { instruction, bank: Banks::USER, bytes: None };
            return (access.offset == u32::from(window) && banks.contains(Banks::USER))
                .then_some(whole);
        }
        let bytes = || {
            let index = self.of(access.index?, at, 0)?;
            let end = index.end().checked_add(access.offset + access.bytes)?;
            Some(index.start() + access.offset..end)
        };
        let read = || ConstantRead { instruction, bank: access.bank, bytes: bytes() };
        banks.contains(access.bank).then(read)
    }

    /// The values that an operand of the instruction `at` may have.
    fn of(&self, operand: Operand, at: u32, depth: u32) -> Option<RangeInclusive<u32>> {
        const A_AND_B: u8 = 0xc0;
        let definition = match operand {
            Operand::Zero => return Some(0..=0),
            Operand::Immediate(value) => return Some(value..=value),
            Operand::Register(_) | Operand::UniformRegister(_) if depth < MAX_DEPTH => {
                self.definition(operand, at)?
            }
            _ => return None,
        };
        let of = |source| self.of(source, definition.offset / Word::BYTES, depth + 1);
        let product = |a: RangeInclusive<u32>, b: RangeInclusive<u32>, c: RangeInclusive<u32>| {
            let high = a.end().checked_mul(*b.end())?.checked_add(*c.end())?;
            Some(a.start() * b.start() + c.start()..=high)
        };
        let has = |flag| definition.has(flag);
        match (definition.opcode(), definition.sources()) {
            (Opcode::MOV, [_, source, _]) if definition.wide_immediate().is_none() => of(source),
            (Opcode::LOP3, [_, Operand::Immediate(mask), _]) => {
                (definition.truth_table() == A_AND_B).then_some(0..=mask)
            }
            (Opcode::SHF, [source, Operand::Immediate(count), _])
                if !has(Flag::SHF_RIGHT) && !has(Flag::HIGH) =>
            {
                let factor = 1u32.checked_shl(count)?;
                product(of(source)?, factor..=factor, 0..=0)
            }
            (Opcode::IMAD, [a, b, c])
                if has(Flag::IMAD_LOW)
                    && !has(Flag::CARRY_IN)
                    && definition.negated_sources() == [false; 3] =>
            {
                product(of(a)?, of(b)?, of(c)?)
            }
            _ => None,
        }
    }

    /// The one instruction whose result a register holds at the instruction `at`.
    fn definition(&self, register: Operand, at: u32) -> Option<Instruction> {
        let joins = self.joins.get_or_init(|| self.find_joins());
        for index in (0..at).rev().take(MAX_DISTANCE) {
            let instruction = self.section.decode(self.table, index);
            let falls_through = match instruction.role() {
                Role::Branch | Role::Exit => instruction.is_conditional(),
                role => !role.affects_control(),
            };
            if !falls_through || joins[index as usize + 1] {
                return None;
            }
            let is_written = match register {
                Operand::Register(number) => instruction.registers()?.writes.contains(number),
                Operand::UniformRegister(number) => {
                    instruction.written_uniform_registers().contains(&number)
                }
                _ => return None,
            };
            if is_written {
                let is_sure = !instruction.is_guarded() && instruction.destination() == register;
                return is_sure.then_some(instruction);
            }
        }
        None
    }

    fn find_joins(&self) -> Vec<bool> {
        let jumps = self.section.find(self.table, |role| matches!(role, Role::Branch | Role::Call));
        let direct =
            jumps.iter().filter_map(|&at| self.section.decode(self.table, at).branch_target());
        let indirect = self.section.jump_tables.iter().flat_map(|table| &table.targets);
        let mut joins = vec![false; self.section.words().len()];
        for target in direct.chain(indirect.copied()) {
            if let Some(is_join) = joins.get_mut((target / Word::BYTES) as usize) {
                *is_join = true;
            }
        }
        joins
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;

    /// `LOP3.LUT R0, R0, 0xc, RZ, 0xc0` and `LDC R5, c[0x3][R0+0x20]`, by nvdisasm.
    const MASK: Word = Word(0x078ec0ff_0000000c00007812);
    const LOAD: Word = Word(0x00000800_00c0080000057b82);

    fn bytes_read(words: &[Word]) -> Option<std::ops::Range<u32>> {
        let code = assemble(words);
        let banks = BankSet::from_iter([3]);
        let census = Census::take(&code, SM_90, banks);
        let reads = constant_reads(&Section::bare(&code, SM_90), census.as_ref(), banks);
        assert_eq!(reads.len(), 1);
        reads[0].bytes.clone()
    }

    #[test]
    fn an_index_is_bounded_only_by_a_definition_that_every_path_takes() {
        assert_eq!(bytes_read(&[MASK, when(0, exit()), LOAD]), Some(0x20..0x30));
        assert_eq!(bytes_read(&[when(0, MASK), LOAD]), None);
        assert_eq!(bytes_read(&[when(0, bra(2)), MASK, LOAD]), None);
        assert_eq!(bytes_read(&[MASK, fadd(0, 0, 1), LOAD]), None);
    }
}
