//! Scans of raw code, quick enough for every kernel of a library.

use std::sync::OnceLock;

use cubinspect_model::{Capability, Class, InstructionMix};

use super::opcode::Role;
use super::table::Table;
use super::target::Target;
use super::word::Word;

/// A count for each class, in four bits.
type Tally = u64;

/// An opcode's class does not depend on its uniform bit.
const OPCODES: usize = 1 << 12;

const fn one(class: Class) -> Tally {
    1 << (4 * class as u32)
}

/// In the last four bits: `HFMA2`. With RZ as its first source, it loads a constant.
const HALF_FMA: Tally = 1 << 60;

/// For each opcode, one of its class.
fn tallies(sm: Capability) -> Option<&'static [Tally; OPCODES]> {
    static TALLIES: [OnceLock<Box<[Tally; OPCODES]>>; Target::COUNT] =
        [const { OnceLock::new() }; _];
    let table = Table::of(sm).ok()?;
    Some(TALLIES[table.target.index].get_or_init(|| {
        Box::new(std::array::from_fn(|key| {
            let is_known = table.form(key).role != Role::Unknown;
            let form = table.form(if is_known { key } else { key + OPCODES });
            one(form.class) + if form.mnemonic == "HFMA2" { HALF_FMA } else { 0 }
        }))
    }))
}

#[inline(always)]
fn sum(tallies: &[Tally; OPCODES], run: &[[u8; 16]]) -> Tally {
    let tally = |word: &[u8; 16]| tallies[Word::from(word).0 as usize % OPCODES];
    let sum: Tally = run.iter().map(tally).sum();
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
            add(sum(tallies, run));
        }
        add(sum(tallies, rest));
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
    fn an_unlisted_target_borrows_no_table() {
        for sm in [61, 91, 130].map(Capability) {
            assert_eq!(mix(&[], sm), None);
        }
    }
}
