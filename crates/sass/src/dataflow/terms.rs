//! The constant part of a sum. Instructions are taken in the order in which they stand, so a loop
//! counts with its first iteration, and no control-flow graph is needed.

use crate::decode::{Flag, Instruction, Opcode, Operand, RegisterSet, Table, Word};

/// Before sm_90, a generic pointer to shared memory is an offset from this.
pub(crate) const SHARED_WINDOW: Operand =
    Operand::Constant { bank: 0, offset: Table::SHARED_WINDOW_OFFSET };

/// Gives an operand's value.
pub(crate) type Read<'a> = dyn FnMut(Operand) -> Terms + 'a;

/// What `sum` makes of each instruction that it has an answer for, all of which pass `is_candidate`.
/// Only those and their backward slice are decoded.
pub(crate) fn sums(
    table: &'static Table,
    code: &[u8],
    is_candidate: impl Fn(Word) -> bool,
    sum: impl Fn(&Instruction, &mut Read) -> Option<Terms>,
) -> Vec<Terms> {
    let (mut needed, mut slice) = (Needed::default(), Vec::new());
    let mut words = code.as_chunks().0.iter().map(Word::from);
    loop {
        let Needed { general, uniform } = &needed;
        let next = match general.is_empty() && uniform.is_empty() {
            true => words.rfind(|&word| is_candidate(word)),
            false => {
                words.rfind(|&word| is_candidate(word) | table.may_write(word, general, uniform))
            }
        };
        let Some(instruction) = next.map(|word| table.decode(word, 0)) else { break };
        let is_needed = needed.take_result(&instruction);
        let need = &mut |operand| needed.add(operand);
        if is_needed {
            result(&instruction, need);
        }
        let is_asked = sum(&instruction, need).is_some();
        slice.extend((is_needed || is_asked).then_some((instruction, is_needed)));
    }
    let (mut registers, mut found) = (Registers::default(), Vec::new());
    for (instruction, is_needed) in slice.iter().rev() {
        let read = &mut |operand| registers.read(operand);
        found.extend(sum(instruction, read));
        if *is_needed {
            let result = result(instruction, read);
            registers.write(instruction, result);
        }
    }
    found
}

/// The registers whose values are still to be read.
#[derive(Default)]
struct Needed {
    general: RegisterSet,
    uniform: RegisterSet,
}

impl Needed {
    fn add(&mut self, operand: Operand) -> Terms {
        match operand {
            Operand::Register(number) => self.general.insert(number),
            Operand::UniformRegister(number) => self.uniform.insert(number),
            _ => {}
        }
        Terms::default()
    }

    /// True if the instruction writes one of them.
    fn take_result(&mut self, instruction: &Instruction) -> bool {
        let uniform =
            first_written_uniform(instruction).is_some_and(|first| self.uniform.take(first));
        instruction
            .first_written_registers()
            .fold(uniform, |any, each| any | self.general.take(each))
    }
}

fn first_written_uniform(instruction: &Instruction) -> Option<u8> {
    instruction.has_uniform_destination().then(|| instruction.written_uniform_registers().next())?
}

/// The known terms of a sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) constant: i32,
    /// True if it has no other term.
    pub(crate) is_constant: bool,
    pub(crate) has_window: bool,
}

impl Terms {
    /// Of a register, nothing is known.
    pub(crate) fn of(operand: Operand) -> Terms {
        let constant = |constant| Terms { constant, is_constant: true, has_window: false };
        match operand {
            Operand::Zero => constant(0),
            Operand::Immediate(value) => constant(value.cast_signed()),
            other => Terms { has_window: other == SHARED_WINDOW, ..Terms::default() },
        }
    }

    pub(crate) fn times(self, factor: i32) -> Terms {
        Terms { constant: self.constant.wrapping_mul(factor), ..self }
    }

    pub(crate) fn plus(self, other: Terms) -> Terms {
        let constant = self.constant.wrapping_add(other.constant);
        let is_constant = self.is_constant && other.is_constant;
        Terms { constant, is_constant, has_window: self.has_window || other.has_window }
    }
}

struct Registers {
    general: [Terms; 256],
    uniform: [Terms; 256],
}

impl Default for Registers {
    fn default() -> Registers {
        Registers { general: [Terms::default(); _], uniform: [Terms::default(); _] }
    }
}

impl Registers {
    fn write(&mut self, instruction: &Instruction, sum: Option<Terms>) {
        for number in instruction.first_written_registers() {
            self.general[usize::from(number)] = Terms::default();
        }
        if let Some(number) = first_written_uniform(instruction) {
            self.uniform[usize::from(number)] = Terms::default();
        }
        match (instruction.destination(), sum) {
            (Operand::Register(number), Some(sum)) => self.general[usize::from(number)] = sum,
            (Operand::UniformRegister(number), Some(sum)) => {
                self.uniform[usize::from(number)] = sum
            }
            _ => {}
        }
    }

    fn read(&self, operand: Operand) -> Terms {
        match operand {
            Operand::Register(number) => self.general[usize::from(number)],
            Operand::UniformRegister(number) => self.uniform[usize::from(number)],
            other => Terms::of(other),
        }
    }
}

/// `None` for an operation that keeps no term of its sources.
pub(crate) fn result(
    instruction: &Instruction,
    read: &mut (impl FnMut(Operand) -> Terms + ?Sized),
) -> Option<Terms> {
    let mut signed = || {
        let (sources, negated) = (instruction.sources(), instruction.negated_sources());
        [0, 1, 2].map(|at| read(sources[at]).times(if negated[at] { -1 } else { 1 }))
    };
    let is_low_word = !instruction.has(Flag::CARRY_IN);
    Some(match instruction.opcode() {
        Opcode::MOV => read(instruction.sources()[1]),
        Opcode::R2UR => read(instruction.sources()[0]),
        Opcode::LDC | Opcode::LDCU => read(instruction.loaded_constant()?),
        Opcode::IADD | Opcode::VIADD if is_low_word => {
            let [a, b, _] = signed();
            a.plus(b)
        }
        Opcode::IADD3 if is_low_word => signed().into_iter().reduce(Terms::plus)?,
        Opcode::LEA if is_low_word && !instruction.has(Flag::HIGH) => {
            let [a, b, _] = signed();
            a.times(1 << instruction.shift_count()).plus(b)
        }
        Opcode::IMAD if is_low_word && instruction.has(Flag::IMAD_LOW) => {
            let ([a, factor, _], [.., addend]) = (instruction.sources(), signed());
            let factor = if let Operand::Immediate(factor) = factor { factor } else { 0 };
            read(a).times(factor.cast_signed()).plus(addend)
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::assemble::{SM_90, assemble, seeded};

    /// `MOV`, `IADD3`, `IMAD` and `LEA` of registers and immediates, `UMOV`, `R2UR`, `MOV` from a
    /// uniform register, `FADD`, `DADD`, and `LDS.128`.
    const OPCODES: [u128; 12] = [
        0x202,
        0x802,
        0x210,
        0x810,
        0x824,
        0x211,
        0x882,
        0x2ca,
        0xc02 | 1 << 91,
        0x221,
        0x229,
        0x984 | 6 << 73,
    ];

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_slice_gives_what_the_whole_code_gives(
            fields in prop::collection::vec((0..OPCODES.len(), prop::array::uniform4(0..8u128)), 60),
        ) {
            let word = |(at, [to, a, b, c]): (usize, [u128; 4])| {
                Word(OPCODES[at] | 7 << 12 | to << 16 | a << 24 | b << 32 | c << 64)
            };
            let code = assemble(&Vec::from_iter(fields.into_iter().map(word)));
            let table = Table::of(SM_90).unwrap();
            let base = |each: &Instruction, read: &mut Read| {
                Some(read(each.address().filter(|_| each.opcode() == Opcode::LDS)?.base))
            };
            let (mut registers, mut expected) = (Registers::default(), Vec::new());
            for each in code.as_chunks().0.iter().map(|word| table.decode(word.into(), 0)) {
                let read = &mut |operand| registers.read(operand);
                expected.extend(base(&each, read));
                let sum = result(&each, read);
                registers.write(&each, sum);
            }
            prop_assert_eq!(sums(table, &code, |word| table.may_access_shared(word), base), expected);
        }
    }
}
