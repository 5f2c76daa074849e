//! Counting instructions by class.

use std::sync::OnceLock;

use cubinspect_model::{Capability, Class, InstructionMix};

use crate::decode::{Table, Word};

/// A count for each class, in four bits.
type Tally = u64;

/// An opcode's class does not depend on its uniform bit.
const OPCODES: usize = 1 << 12;

const fn one(class: Class) -> Tally {
    1 << (4 * class as u32)
}

/// In the last four bits: `HFMA2`. With RZ as its first source, it loads a constant.
const HALF_FMA: Tally = 1 << 60;

/// For each opcode, one of its class. A target that is too new takes its predecessor's.
fn tallies(sm: Capability) -> Option<&'static [Tally; OPCODES]> {
    static TALLIES: [OnceLock<Box<[Tally; OPCODES]>>; Table::COUNT] =
        [const { OnceLock::new() }; _];
    let index = Table::nearest(sm)?;
    Some(TALLIES[index].get_or_init(|| {
        let table = Table::load(index);
        Box::new(std::array::from_fn(|opcode| {
            match table.form_of(opcode).or(table.form_of(opcode + OPCODES)) {
                Some(form) if form.mnemonic == "HFMA2" => one(form.class) + HALF_FMA,
                form => one(form.map_or(Class::Other, |form| form.class)),
            }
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

/// `None` before sm_70, whose encoding is another.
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

/// True if the code only sets its stack pointer, then traps or returns.
pub fn is_empty(code: &[u8], sm: Capability) -> Option<bool> {
    let table = Table::load(Table::nearest(sm)?);
    Some(code.as_chunks().0.iter().map(Word::from).all(|word| {
        table.form(word).is_some_and(|form| {
            let sets_stack_pointer =
                word.register(16) == 1 && matches!(form.class, Class::Move | Class::Integer);
            sets_stack_pointer || matches!(form.mnemonic, "NOP" | "EXIT" | "BRA" | "BPT")
        })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::{SM_90, assemble, exit, mov};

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
    fn only_the_stack_pointer_may_be_set_in_an_empty_kernel() {
        assert_eq!(is_empty(&assemble(&[mov(1, 255), exit()]), SM_90), Some(true));
        assert_eq!(is_empty(&assemble(&[mov(2, 255), exit()]), SM_90), Some(false));
        assert_eq!(is_empty(&[], Capability(61)), None);
    }
}
