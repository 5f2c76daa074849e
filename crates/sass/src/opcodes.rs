//! Counts instructions by mnemonic and modifiers.

use cubinspect_model::{LoopKind, OpcodeCount, OpcodeSummary, Opcodes, UNKNOWN_MODIFIERS};

use crate::decode::Instruction;
use crate::loop_kinds;
use crate::program::Program;

/// The instructions with these indexes. The first of each opcode gives its line.
pub(crate) fn count(program: &Program, indexes: impl Iterator<Item = u32>) -> Opcodes {
    let mut found = Vec::<(Instruction, u32)>::new();
    let mut places = foldhash::HashMap::default();
    for index in indexes {
        let bits = program.table.opcode_bits(program.section.word(index));
        let at = *places.entry(bits).or_insert(found.len());
        match found.get_mut(at) {
            Some((_, count)) => *count += 1,
            None => found.push((program.instruction(index), 1)),
        }
    }
    let mut opcodes = Opcodes::default();
    for (first, count) in found {
        let location = program.location(first.offset).map(|at| at.own_line());
        opcodes.add(name(first).into(), OpcodeCount { count, class: first.class(), location });
    }
    opcodes
}

/// The whole section, with its subroutines and padding.
pub(crate) fn of_section(program: &Program) -> Opcodes {
    count(program, 0..program.section.words().len() as u32)
}

/// For each loop, with the loops inside it.
pub(crate) fn of_loops(program: &Program, bodies: &[Vec<u32>]) -> Vec<Opcodes> {
    let own = bodies.iter().map(|body| count(program, body.iter().copied()));
    let mut all: Vec<_> = own.collect();
    for (at, each) in program.loops.all.iter().enumerate() {
        if let Some(parent) = each.parent
            && let Ok([inner, outer]) = all.get_disjoint_mut([at, parent as usize])
        {
            outer.merge(inner);
        }
    }
    all
}

/// `opcodes` are those of the section.
pub(crate) fn summary(program: &Program, opcodes: &Opcodes) -> OpcodeSummary {
    let mut summary = OpcodeSummary::default();
    for (opcode, each) in opcodes.iter() {
        summary.opcodes.insert(opcode.clone(), each.count);
        summary.locations.extend(each.location.clone().map(|at| (opcode.clone(), at)));
    }
    summary.calls = program.cfg.blocks.iter().filter(|block| block.callee.is_some()).count() as u32;
    if summary.has_cas() {
        let kinds = loop_kinds::classify(program, &loop_kinds::bodies(program)).into_iter();
        summary.cas_loops = kinds.filter(|&kind| kind == LoopKind::CompareAndSwap).count() as u32;
        let in_subroutines = (0..).zip(&program.cfg.blocks).filter(|(_, at)| at.function > Some(0));
        let mut instructions = in_subroutines.flat_map(|(id, _)| program.instructions(id));
        summary.has_cas_in_callee = instructions.any(loop_kinds::is_compare_and_swap);
    }
    summary
}

fn name(instruction: Instruction) -> String {
    let mut parts = vec![instruction.mnemonic()];
    match instruction.modifiers() {
        Some(modifiers) => parts.extend(modifiers),
        None => parts.push(UNKNOWN_MODIFIERS),
    }
    parts.join(".")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::*;
    use crate::decode::Word;
    use crate::section::Section;

    #[test]
    fn a_loop_includes_its_inner_loops_and_keeps_modifiers_apart() {
        let lds = |size: u128| Word(0x7984 | size << 73);
        let inner = [lds(6), lds(6), lds(7), when(0, bra(1))];
        let code = assemble(&[&[lds(4)], &inner[..], &[when(1, bra(0)), exit()]].concat());
        let section = Section::bare(&code, SM_90);
        let program = Program::new(&section).unwrap();
        let text = |opcodes: &Opcodes| {
            let counts = opcodes.iter().map(|(opcode, each)| format!("{} {opcode}", each.count));
            counts.collect::<Vec<_>>().join(", ")
        };
        let loops = of_loops(&program, &loop_kinds::bodies(&program));
        assert_eq!(text(&loops[0]), "1 BRA, 2 LDS.128, 1 LDS.?");
        assert_eq!(text(&loops[1]), "2 BRA, 1 LDS, 2 LDS.128, 1 LDS.?");
    }
}
