//! The instructions that end a basic block, and where they lead.

use cubinspect_model::CodeUnknown;

use crate::decode::{Role, Table, Word};
use crate::section::Section;

pub(super) fn index_at(section: &Section, offset: u32) -> Option<u32> {
    let is_instruction =
        offset.is_multiple_of(Word::BYTES) && (offset as usize) < section.code.len();
    is_instruction.then_some(offset / Word::BYTES)
}

/// An instruction that ends a block.
pub(super) struct Terminator {
    pub(super) index: u32,
    pub(super) target: Target,
    pub(super) falls_through: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Jump(u32),
    /// An index into [`Section::jump_tables`].
    Table(u32),
    Call(u32),
    Outside,
    Caller,
    None,
}

impl Terminator {
    pub(super) fn decode(
        section: &Section,
        table: &'static Table,
        index: u32,
    ) -> Result<Option<Self>, CodeUnknown> {
        let instruction = section.decode(table, index);
        let offset = instruction.offset;
        let stray = CodeUnknown::StrayBranch { offset };
        let relative =
            || instruction.branch_target().and_then(|to| index_at(section, to)).ok_or(stray);
        let is_conditional = instruction.is_conditional();
        let (target, falls_through) = match instruction.role() {
            Role::Unknown => {
                return Err(CodeUnknown::Opcode { opcode: section.word(index).key(), offset });
            }
            Role::Branch => {
                (Target::Jump(relative()?), is_conditional || instruction.branch_test().is_some())
            }
            Role::IndirectBranch => {
                let at = section.jump_tables.binary_search_by_key(&offset, |table| table.offset);
                let at = at.map_err(|_| CodeUnknown::IndirectBranch { offset })?;
                let targets = &section.jump_tables[at].targets;
                if targets.iter().any(|&target| index_at(section, target).is_none()) {
                    return Err(stray);
                }
                (Target::Table(at as u32), is_conditional)
            }
            Role::Call => {
                let target = relative()?;
                let is_jump = table.target.encoding.jumps_by_call
                    && is_conditional
                    && section.subroutine_at(target * Word::BYTES).is_none();
                (if is_jump { Target::Jump(target) } else { Target::Call(target) }, true)
            }
            Role::OutsideCall => (Target::Outside, true),
            Role::Return => (Target::Caller, is_conditional),
            Role::Exit => (Target::None, is_conditional),
            _ => return Ok(None),
        };
        Ok(Some(Terminator { index, target, falls_through }))
    }
}
