//! Code without its register numbers, and without the offsets of its parameters and constants. Two
//! functions with one normal form compute the same, if the constants that they read are the same.

use std::ops::Range;

use cubinspect_model::ConstantRead;
use foldhash::HashMap;

use crate::decode::{ConstantAccess, Instruction, Opcode, Operand, Role, Table, Word};
use crate::section::Section;

/// Ends each part of an instruction's entry, so that no two lists run together.
const END: u8 = 0xff;

/// The caller must digest what `reads` refer to. Code that cannot be decoded is its own normal form.
pub fn normal_form(section: &Section, is_kernel: bool, reads: &[ConstantRead]) -> Vec<u8> {
    let (Ok(table), true) = (Table::of(section.sm), section.code.len().is_multiple_of(16)) else {
        return section.code.to_vec();
    };
    let instructions = || section.decode_from(table, 0);
    // A call between sections passes values in registers that no field names.
    let mut can_renumber = is_kernel;
    let mut indexes_parameters = false;
    for instruction in instructions() {
        can_renumber = can_renumber
            && !matches!(instruction.role(), Role::OutsideCall | Role::Unknown)
            && instruction.register_operands().all(|operand| operand.is_some());
        let is_load = matches!(instruction.opcode(), Opcode::LDC | Opcode::LDCU);
        indexes_parameters |= is_load
            && instruction.constant_access().is_some_and(|access| {
                access.bank == 0 && matches!(access.index, Some(index) if index != Operand::Zero)
            });
    }
    let parameters = Parameters::new(if indexes_parameters { &[] } else { section.parameters });
    let mut numbers = Renumbering::default();
    let slots: HashMap<_, _> =
        reads.iter().filter_map(|read| slot_move(section, table, read)).collect();
    let mut reads = reads.iter().peekable();
    let mut form = Vec::with_capacity(2 * section.code.len());
    for (index, instruction) in (0..).zip(instructions()) {
        let read = reads.next_if(|read| read.instruction == instruction.offset);
        let is_shared = read.is_some_and(|read| read.bytes.is_some());
        let is_parameter =
            instruction.constant_access().is_some_and(|access| parameters.write(access, &mut form));
        let slot = slots.get(&index).copied();
        form.extend([END, u8::from(is_shared), u8::from(slot.is_some())]);
        let mut word = match is_shared || is_parameter {
            true => instruction.without_constant_offset(),
            false => slot.unwrap_or(section.word(index)),
        };
        if can_renumber {
            word = numbers.write(instruction, word, &mut form);
        }
        form.push(END);
        form.extend(word.0.to_le_bytes());
    }
    form
}

/// A call of `vprintf` or `__assertfail` moves the offset of its address into a register, and loads
/// through that. Returns the index of such a move and its word without the offset, if only `read`
/// uses the value.
fn slot_move(section: &Section, table: &'static Table, read: &ConstantRead) -> Option<(u32, Word)> {
    const MAX_DISTANCE: usize = 64;
    // These hold no argument, and a call does not keep them.
    const SCRATCH: [u8; 3] = [0, 2, 3];
    // Its bounds came from the nearest definition, which every path takes.
    read.bytes.as_ref()?;
    let load = read.instruction / Word::BYTES;
    let Operand::Register(register) = section.decode(table, load).constant_access()?.index? else {
        return None;
    };
    let writes =
        |each: Instruction| each.registers().is_some_and(|all| all.writes.contains(register));
    let at = (0..load).rev().take(MAX_DISTANCE).find(|&at| writes(section.decode(table, at)))?;
    let word = section.decode(table, at).without_moved_immediate()?;
    for next in section.decode_from(table, at + 1).take(2 * MAX_DISTANCE) {
        let reads = next.registers()?.reads;
        if reads.contains(register) && next.offset != read.instruction {
            return None;
        }
        let is_clobbered = next.role() == Role::OutsideCall
            && !reads.is_empty()
            && !next.is_conditional()
            && SCRATCH.contains(&register);
        if is_clobbered || writes(next) && !next.is_guarded() {
            return Some((at, word));
        }
        if next.role().affects_control() {
            return None;
        }
    }
    None
}

/// Numbers registers in the order in which they first appear. It is one-to-one over the whole
/// section, and so keeps the dataflow.
struct Renumbering {
    numbers: [Option<u8>; 256],
    count: u8,
}

impl Default for Renumbering {
    fn default() -> Renumbering {
        Renumbering { numbers: [None; 256], count: 0 }
    }
}

impl Renumbering {
    /// Moves the registers out of `word`. Each of a pair or a fragment is written, since other
    /// instructions may name it alone.
    fn write(&mut self, instruction: Instruction, mut word: Word, form: &mut Vec<u8>) -> Word {
        for operand in instruction.register_operands().flatten() {
            word = word.without_register(operand);
            for register in operand.first..operand.first.saturating_add(operand.width) {
                form.push(*self.numbers[usize::from(register)].get_or_insert_with(|| {
                    self.count += 1;
                    self.count - 1
                }));
            }
        }
        word
    }
}

/// A parameter is known by its size and by its rank among those of that size, so that it stays
/// itself when others move it, and no two can change places. All structs count as one size.
struct Parameters(Vec<Parameter>);

struct Parameter {
    bytes: Range<u32>,
    size_class: u8,
    rank: u32,
}

impl Parameters {
    const STRUCT: u32 = 9;

    fn new(places: &[(u16, Range<u32>)]) -> Parameters {
        let mut counts = [0; Parameters::STRUCT as usize + 1];
        let parameters = places.iter().map(|(_, bytes)| {
            let size_class = bytes.len().min(Parameters::STRUCT as usize);
            counts[size_class] += 1;
            Parameter {
                bytes: bytes.clone(),
                size_class: size_class as u8,
                rank: counts[size_class],
            }
        });
        Parameters(parameters.collect())
    }

    /// Writes each parameter that an access overlaps, and where. False if there is none.
    fn write(&self, access: ConstantAccess, form: &mut Vec<u8>) -> bool {
        if access.bank != 0 || access.index != Some(Operand::Zero) {
            return false;
        }
        let first = self.0.partition_point(|each| each.bytes.end <= access.offset);
        let candidates = self.0[first..].iter().take(access.bytes as usize);
        let before = form.len();
        for each in candidates.take_while(|each| each.bytes.start < access.offset + access.bytes) {
            form.push(each.size_class);
            form.extend(each.rank.to_le_bytes());
            form.extend(access.offset.wrapping_sub(each.bytes.start).to_le_bytes());
        }
        form.len() > before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;

    fn form(words: &[Word], parameters: &[Range<u32>]) -> Vec<u8> {
        let (code, parameters) = (assemble(words), &Vec::from_iter((0..).zip(parameters.to_vec())));
        normal_form(&Section { parameters, ..Section::bare(&code, SM_90) }, true, &[])
    }

    /// `LDC R2, c[0x0][offset]`.
    fn load(offset: u128) -> Word {
        Word(0x00000800_00000000ff027b82 | offset << 38)
    }

    #[test]
    fn renumbering_keeps_the_dataflow() {
        let sum = |[a, b, c]: [u8; 3]| form(&[thread_x(a), mov(b, RZ), fadd(c, a, b)], &[]);
        assert_eq!(sum([2, 3, 4]), sum([9, 5, 0]));
        assert_ne!(sum([2, 3, 4]), sum([2, 3, 3]));
        assert_ne!(sum([2, 3, 4]), form(&[thread_x(2), mov(3, RZ), fadd(4, 3, 2)], &[]));
        let upper_half = |source| form(&[dadd(2, 4, 6), mov(0, source)], &[]);
        assert_ne!(upper_half(3), upper_half(9));
    }

    #[test]
    fn the_arguments_of_a_call_keep_their_registers() {
        let call = |argument| form(&[thread_x(argument), call_outside()], &[]);
        assert_ne!(call(4), call(5));
    }

    #[test]
    fn the_offset_of_a_slot_is_left_out_only_if_nothing_else_reads_it() {
        // `MOV R2, offset` and `LDC.64 R2, c[0x4][R2]`.
        let form = |offset: u128, between: Word| {
            let code = assemble(&[
                Word(0x0f00_00000000_00027802 | offset << 32),
                between,
                Word(0x0a00_01000000_02027b82),
            ]);
            let section = Section::bare(&code, SM_90);
            let banks = [4].into_iter().collect();
            let census = crate::Census::take(&code, SM_90, banks);
            normal_form(&section, true, &crate::constant_reads(&section, census.as_ref(), banks))
        };
        assert_eq!(form(8, mov(4, 5)), form(16, mov(4, 5)));
        assert_ne!(form(8, mov(4, 2)), form(16, mov(4, 2)));
    }

    #[test]
    fn a_parameter_may_move_but_not_stand_for_another() {
        let two = [0x210..0x214, 0x214..0x218];
        let moved = [0x210..0x218, 0x218..0x21c, 0x21c..0x220];
        assert_eq!(form(&[load(0x214)], &two), form(&[load(0x21c)], &moved));
        assert_ne!(form(&[load(0x214)], &two), form(&[load(0x218)], &moved));
        assert_ne!(form(&[load(0x214)], &two), form(&[load(0x210)], &two));
    }
}
