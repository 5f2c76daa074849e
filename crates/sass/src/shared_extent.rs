//! Whether code addresses shared memory past its static variables, where the dynamic array lies.
//! A linked cubin keeps no symbol of that array, but its offset is a constant part of each address.

use cubinspect_model::{Capability, Class};

use crate::dataflow::terms::{Read, SHARED_WINDOW, Terms, result, sums};
use crate::decode::{Address, Flag, Instruction, Opcode, Operand, Table, Word};

const FIRST_WITH_RANKS: Capability = Capability(90);

/// From then on, a shared address has the block's rank in its cluster from this bit up.
const RANK_SHIFT: u32 = 24;

/// Where variables start then, after the driver's reserved bytes.
const FIRST_BASE: i32 = 1024;

/// True if the code accesses shared memory, or takes an address in it. `None` without a table.
pub fn addresses_shared(code: &[u8], sm: Capability) -> Option<bool> {
    Some(candidates(Table::of(sm).ok()?, code).any(|instruction| match instruction.opcode() {
        Opcode::LDGSTS => true,
        Opcode::S2R => instruction.reads_shared_window(),
        Opcode::LDC | Opcode::LDCU => instruction.loaded_constant() == Some(SHARED_WINDOW),
        Opcode::MOV | Opcode::IMAD | Opcode::IADD3 | Opcode::LEA | Opcode::SEL => {
            instruction.sources().contains(&SHARED_WINDOW)
        }
        _ => instruction.class() == Class::Shared || is_tma(&instruction),
    }))
}

/// Decodes only the words that may address shared memory.
fn candidates(table: &'static Table, code: &[u8]) -> impl Iterator<Item = Instruction> {
    let words = code.as_chunks().0.iter().map(Word::from);
    words.filter(|&word| table.may_address_shared(word)).map(|word| table.decode(word, 0))
}

/// True if the constant part of some shared address is `start` or more.
pub fn addresses_shared_from(code: &[u8], sm: Capability, start: u64) -> Option<bool> {
    let beyond = i64::try_from(start).ok()?..1 << RANK_SHIFT;
    let is_beyond = |offset: i32| beyond.contains(&offset.into());
    let table = Table::of(sm).ok()?;
    if sm >= FIRST_WITH_RANKS {
        let bases = sums(table, code, |word| word.may_be_lea_by(RANK_SHIFT), ranked_base);
        // Bases are sums of the first one, which another path may have overwritten.
        let lost = |base: &Terms| if base.is_constant { 0 } else { FIRST_BASE };
        if bases.iter().any(|base| is_beyond(base.constant.saturating_add(lost(base)))) {
            return Some(true);
        }
        // Where each variable's base is formed apart, an access past the end is one that never runs.
        if !bases.is_empty() && bases.iter().all(|base| base.is_constant) {
            return Some(false);
        }
    } else {
        let mut has_window = false;
        for instruction in candidates(table, code) {
            // An access most often has the array's offset in it.
            if matches!(instruction.opcode(), Opcode::LDS | Opcode::STS)
                && instruction.address().is_some_and(|at| is_beyond(at.offset))
            {
                return Some(true);
            }
            has_window |= reads_window(&instruction);
        }
        let is_pointer = |sum: &Terms| sum.has_window && is_beyond(sum.constant);
        if has_window
            && sums(table, code, |_| true, |each, read| result(each, read)).iter().any(is_pointer)
        {
            return Some(true);
        }
    }
    let addresses = sums(table, code, |word| table.may_access_shared(word), shared_address);
    Some(addresses.iter().any(|address| is_beyond(address.constant)))
}

fn reads_window(instruction: &Instruction) -> bool {
    instruction.constant() == SHARED_WINDOW
        && result(instruction, &mut Terms::of).is_some_and(|sum| sum.has_window)
}

fn is_shared_atomic(instruction: &Instruction) -> bool {
    instruction.class() == Class::Shared && instruction.mnemonic() == "ATOMS"
}

fn is_tma(instruction: &Instruction) -> bool {
    instruction.class() == Class::Global && Table::TMA_COPIES.contains(&instruction.mnemonic())
}

/// For a `LEA` that may add the rank, the variable's base that it adds it to.
fn ranked_base(instruction: &Instruction, read: &mut Read) -> Option<Terms> {
    let adds_rank = instruction.opcode() == Opcode::LEA
        && instruction.shift_count() == RANK_SHIFT
        && !instruction.has(Flag::HIGH);
    adds_rank.then(|| read(instruction.sources()[1]))
}

fn shared_address(instruction: &Instruction, read: &mut Read) -> Option<Terms> {
    let Address { base, scale, uniform, offset } = match instruction.opcode() {
        Opcode::LDS | Opcode::STS | Opcode::LDSM | Opcode::STSM => instruction.address()?,
        Opcode::LDGSTS => instruction.copy_destination(),
        _ if is_shared_atomic(instruction) => instruction.approximate_address(),
        _ => return None,
    };
    let sum = read(base).times(scale.cast_signed()).plus(read(uniform.unwrap_or(Operand::Zero)));
    Some(sum.plus(Terms::of(Operand::Immediate(offset.cast_unsigned()))))
}
