//! Scans of raw code, quick enough for every kernel of a library.

use std::sync::OnceLock;

use cubinspect_model::{BankSet, Banks, Capability, Class, InstructionMix};

use super::opcode::Role;
use super::table::Table;
use super::target::Target;
use super::word::Word;
use crate::prefetch;

/// A count for each class, in four bits.
type Tally = u64;

/// An opcode's class does not depend on its uniform bit.
const OPCODES: usize = 1 << 12;

const fn one(class: Class) -> Tally {
    1 << (4 * class as u32)
}

/// In the last four bits: `HFMA2`. With RZ as its first source, it loads a constant.
const HALF_FMA: Tally = 1 << 60;

/// For each opcode, one of its class. A wait for a grid has none, and is known by what is missing.
fn tallies(sm: Capability) -> Option<&'static [Tally; OPCODES]> {
    static TALLIES: [OnceLock<Box<[Tally; OPCODES]>>; Target::COUNT] =
        [const { OnceLock::new() }; _];
    let table = Table::of(sm).ok()?;
    Some(TALLIES[table.target.index].get_or_init(|| {
        Box::new(std::array::from_fn(|key| {
            let is_known = table.form(key).role != Role::Unknown;
            let form = table.form(if is_known { key } else { key + OPCODES });
            match form.mnemonic {
                "ACQBULK" => 0,
                "HFMA2" => one(form.class) + HALF_FMA,
                _ => one(form.class),
            }
        }))
    }))
}

#[inline(always)]
fn sum(tallies: &[Tally; OPCODES], run: &[[u8; 16]], mut visit: impl FnMut(&[u8; 16])) -> Tally {
    let tally = |word: &[u8; 16]| tallies[Word::from(word).0 as usize % OPCODES];
    let sum: Tally = run.iter().inspect(|word| visit(word)).map(tally).sum();
    if sum < HALF_FMA {
        return sum;
    }
    let has_no_source = |word: &[u8; 16]| Word::from(word).register(24) == Word::ZERO_REGISTER;
    let moves: Tally =
        run.iter().filter(|word| has_no_source(word)).map(|word| tally(word) / HALF_FMA).sum();
    sum % HALF_FMA - moves * one(Class::Half) + moves * one(Class::Move)
}

/// Counts instructions by class. `None` for a target that has no table.
pub fn mix(code: &[u8], sm: Capability) -> Option<InstructionMix> {
    Some(Census::take(code, sm, BankSet::default())?.mix)
}

/// What one pass over a function's code finds. Fetching the code takes longer than either job.
pub struct Census {
    pub mix: InstructionMix,
    /// `None` for a target that has no `griddepcontrol.wait`.
    pub waits_for_grid: Option<bool>,
    /// The indexes of the instructions that may read one of the banks that it was taken for.
    pub(crate) constant_readers: Vec<u32>,
}

impl Census {
    /// `None` for a target that has no table.
    pub fn take(code: &[u8], sm: Capability, banks: BankSet) -> Option<Census> {
        let window = Target::of(sm).ok()?.encoding.constant_window_offset;
        let mut constant_readers = Vec::new();
        let mut note = |word: &[u8; 16], may_read: bool| {
            if may_read {
                std::hint::cold_path();
                let offset = word.as_ptr().addr() - code.as_ptr().addr();
                constant_readers.push(offset as u32 / Word::BYTES);
            }
        };
        let in_banks = |word: &[u8; 16]| Word::from(word).may_read_bank(banks);
        let at_window = |word: &[u8; 16]| Word::from(word).may_read_bank_0_at(window);
        let mut mix = match (banks.is_empty(), banks.contains(Banks::USER)) {
            (true, _) => count(code, sm, |_| {}),
            (_, false) => count(code, sm, |word| note(word, in_banks(word))),
            (_, true) => count(code, sm, |word| note(word, in_banks(word) || at_window(word))),
        }?;
        let counted: u64 = Class::ALL.iter().map(|&(class, _)| mix[class]).sum();
        let waits = code.len() as u64 / u64::from(Word::BYTES) - counted;
        mix[Class::Other] += waits;
        let waits_for_grid = (sm >= Word::FIRST_WITH_GRID_WAIT).then_some(waits > 0);
        Some(Census { mix, waits_for_grid, constant_readers })
    }

    pub fn may_read_constants(&self) -> bool {
        !self.constant_readers.is_empty()
    }
}

#[inline]
fn count(code: &[u8], sm: Capability, mut visit: impl FnMut(&[u8; 16])) -> Option<InstructionMix> {
    const LOW_HALVES: u64 = 0x0f0f_0f0f_0f0f_0f0f;
    let tallies = tallies(sm)?;
    let mut mix = InstructionMix::default();
    // The counters stay in registers: four bits hold 15 instructions, and a byte 17 times that.
    for stretch in code.as_chunks().0.chunks(15 * 17) {
        let mut wide = [0; 2];
        let mut add = |sum: Tally| {
            wide = [wide[0] + (sum & LOW_HALVES), wide[1] + (sum >> 4 & LOW_HALVES)];
        };
        let (runs, rest) = stretch.as_chunks::<15>();
        for run in runs {
            prefetch::ahead_of(run);
            add(sum(tallies, run, &mut visit));
        }
        add(sum(tallies, rest, &mut visit));
        let counts = wide.map(u64::to_le_bytes);
        for (at, (class, _)) in Class::ALL.into_iter().enumerate() {
            mix[class] += u64::from(counts[at % 2][at / 2]);
        }
    }
    Some(mix)
}

/// True if some instruction may have this 32-bit immediate.
pub(crate) fn has_immediate(code: &[u8], value: u32) -> bool {
    const IMMEDIATE_BYTE: usize = 4;
    memchr::memmem::find_iter(code, &value.to_le_bytes())
        .any(|at| at % Word::BYTES as usize == IMMEDIATE_BYTE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::{SM_90, assemble};

    #[test]
    fn a_half_precision_constant_is_a_move() {
        // HFMA2.MMA R15, -RZ, RZ, 0, 0; the same with R4 for -RZ; REDUX.
        let zero = Word(0x000fe200000001ff_00000000ff0f7435);
        let product = Word(0x000fe200000000ff_00000000040f7435);
        let code = assemble(&[[zero, product, Word(0x73c4)]; 100].concat());
        let mix = mix(&code, SM_90).unwrap();
        assert_eq!([mix[Class::Move], mix[Class::Half], mix[Class::Integer]], [100; 3]);
    }

    #[test]
    fn a_wait_for_a_grid_is_found_and_counted() {
        for (waits, expected) in [(0, false), (2, true)] {
            let code = assemble(&[vec![Word(0x73c4); 20], vec![Word(0x782e); waits]].concat());
            let census = Census::take(&code, SM_90, BankSet::default()).unwrap();
            assert_eq!(
                (census.waits_for_grid, census.mix[Class::Other]),
                (Some(expected), waits as u64)
            );
        }
    }

    #[test]
    fn an_unlisted_target_borrows_no_table() {
        for sm in [61, 91, 130].map(Capability) {
            assert_eq!(mix(&[], sm), None);
        }
    }
}
