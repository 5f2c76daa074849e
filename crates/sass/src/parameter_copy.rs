//! A by-value parameter that each thread copies to its stack, because its address is taken.

use cubinspect_model::ParameterCopy;

use crate::decode::{Opcode, Operand, Role, Word};
use crate::program::Program;

/// Smaller parameters are scalars, which a kernel may well store in a local array.
const MIN_BYTES: usize = 16;

/// The largest parameter of which at least half goes unchanged to local memory, or which a loop
/// copies there. The copy is straight-line code, so registers are followed in the order of the code.
pub(crate) fn find(program: &Program) -> Option<ParameterCopy> {
    let section = program.section;
    let last_store = program.with_role(Role::LocalStore).last()?;
    let parameter_at = |offset: u32| {
        let at = section.parameters.partition_point(|(_, bytes)| bytes.end <= offset);
        section.parameters.get(at).filter(|(_, bytes)| bytes.contains(&offset)).map(|_| at)
    };
    // For each register, the parameter that it holds a part of, and whether an index chose that.
    let (mut general, mut uniform) = ([None::<(usize, bool)>; 256], [None; 256]);
    let mut stored = vec![0; section.parameters.len()];
    for index in 0..=last_store {
        let instruction = program.instruction(index);
        let held = |operand| match operand {
            Operand::Register(number) => general[usize::from(number)],
            Operand::UniformRegister(number) => uniform[usize::from(number)],
            Operand::Constant { bank: 0, offset } => Some((parameter_at(offset.into())?, false)),
            _ => None,
        };
        let value = match (instruction.opcode(), instruction.sources()) {
            (Opcode::LDC | Opcode::LDCU, _) => {
                let access = instruction.constant_access().filter(|access| access.bank == 0);
                access.and_then(|at| {
                    Some((parameter_at(at.offset)?, at.index != Some(Operand::Zero)))
                })
            }
            (Opcode::MOV, [_, source, _])
            | (Opcode::IMAD, [Operand::Zero, Operand::Zero, source]) => held(source),
            _ => None,
        };
        if instruction.role() == Role::LocalStore
            && section.is_spill(index * Word::BYTES) != Some(true)
            && let Some((at, is_indexed)) = held(instruction.stored_register())
        {
            let is_loop = is_indexed && program.loop_depth(program.cfg.block_of(index)) > 0;
            stored[at] += if is_loop {
                section.parameters[at].1.len()
            } else {
                instruction.access_bytes().into()
            };
        }
        for register in instruction.registers().into_iter().flat_map(|used| used.writes.iter()) {
            general[usize::from(register)] = value;
        }
        instruction.written_uniform_registers().for_each(|at| uniform[usize::from(at)] = value);
    }
    let copies = section.parameters.iter().zip(stored);
    let copies =
        copies.filter(|((_, bytes), stored)| bytes.len() >= MIN_BYTES && 2 * stored >= bytes.len());
    let ((index, bytes), _) = copies.max_by_key(|((_, bytes), _)| bytes.len())?;
    Some(ParameterCopy { index: *index, bytes: bytes.len() as u32 })
}
