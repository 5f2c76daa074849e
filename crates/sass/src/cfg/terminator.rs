//! The instructions that steer, and where they lead.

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
        table: &Table,
        index: u32,
    ) -> Result<Option<Self>, CodeUnknown> {
        let (word, offset) = (section.word(index), index * Word::BYTES);
        let stray = CodeUnknown::StrayBranch { offset };
        let relative = || {
            let target = i64::from(offset + Word::BYTES) + word.displacement(section.sm.0 >= 90);
            u32::try_from(target).ok().and_then(|target| index_at(section, target)).ok_or(stray)
        };
        let is_conditional = word.may_not_transfer();
        let (target, falls_through) = match table.role(word) {
            Role::Unknown => return Err(CodeUnknown::Opcode { opcode: word.opcode(), offset }),
            Role::Branch => {
                // The other forms test a uniform operand, or whether the warp has diverged.
                let is_plain = word.opcode() == 0x947 && word.bits(32, 2) < 2;
                (Target::Jump(relative()?), is_conditional || !is_plain)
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
                // Ampere and Ada leave a long loop by a call that never returns.
                let is_jump = section.sm.major() == 8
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
