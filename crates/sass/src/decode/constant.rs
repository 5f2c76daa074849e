//! Constant operands and register fields, as places in a word that a digest may rewrite.

use cubinspect_model::BankSet;

use super::instruction::Instruction;
use super::opcode::{Opcode, Role};
use super::operand::Operand;
use super::word::Word;

/// `c[bank][index + offset]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ConstantAccess {
    pub(crate) bank: u8,
    pub(crate) offset: u32,
    /// `None` for a form whose address is not understood.
    pub(crate) index: Option<Operand>,
    /// A 64-bit operand of arithmetic counts as its first half: both lie in one variable.
    pub(crate) bytes: u32,
}

/// A field that names `width` general registers from `first`.
#[derive(Clone, Copy)]
pub(crate) struct RegisterOperand {
    at: u32,
    pub(crate) first: u8,
    pub(crate) width: u8,
}

impl Word {
    /// A test quick enough for every word. It passes all that name one of `banks`, and a few others.
    #[inline]
    pub(super) fn may_read_bank(self, banks: BankSet) -> bool {
        banks.contains(self.bits(54, 5) as u8)
    }

    /// The same for those that name `offset` in bank 0.
    #[inline]
    pub(super) fn may_read_bank_0_at(self, offset: u16) -> bool {
        // The field is twice the offset or, since `LDCU` has it one bit lower, the offset itself.
        let offset = u32::from(offset);
        self.bits(37, 27).wrapping_sub(offset) & ((1 << 22) - 1) & !offset == 0
    }

    pub(crate) fn without_register(self, operand: RegisterOperand) -> Word {
        Word(self.0 & !(0xff << operand.at))
    }
}

impl Instruction {
    pub(crate) fn constant_access(&self) -> Option<ConstantAccess> {
        /// Opcodes from here on, such as `TEX` and `BAR`, each read the field in their own way.
        const ARITHMETIC_END: u32 = 0x114;
        let Operand::Constant { bank, offset } = self.constant() else { return None };
        let (index, bytes) = if matches!(self.opcode(), Opcode::LDC | Opcode::LDCU) {
            let is_usual = matches!(self.word.key(), 0xab9 | 0xb82 | 0x17ac);
            (is_usual.then(|| self.constant_index()), self.access_bytes().into())
        } else if matches!(
            self.sources(),
            [_, Operand::Constant { .. }, _] | [.., Operand::Constant { .. }]
        ) {
            let is_arithmetic =
                self.role() != Role::Unknown && self.word.bits(0, 9) < ARITHMETIC_END;
            (is_arithmetic.then_some(Operand::Zero), 4)
        } else {
            return None;
        };
        Some(ConstantAccess { bank, offset: offset.into(), index, bytes })
    }

    /// For an instruction with a [`ConstantAccess`] whose index is understood.
    pub(crate) fn without_constant_offset(&self) -> Word {
        let at = if self.opcode() == Opcode::LDCU { 37 } else { 38 };
        Word(self.word.0 & !(0xffff << at))
    }

    /// For a move of a 32-bit immediate into a general register, the word with 0 in its place.
    pub(crate) fn without_moved_immediate(&self) -> Option<Word> {
        let is_move = matches!(
            (self.opcode(), self.sources()),
            (Opcode::MOV, [_, Operand::Immediate(_), _])
                | (Opcode::IMAD, [Operand::Zero, Operand::Zero, Operand::Immediate(_)])
        );
        (is_move && self.registers()?.writes.len() == 1)
            .then_some(Word(self.word.0 & !(0xffff_ffff << 32)))
    }

    /// The fields that name general registers. An item is `None` where the table cannot tell.
    pub(crate) fn register_operands(&self) -> impl Iterator<Item = Option<RegisterOperand>> {
        let operands = self.form.register_fields.iter().map(|field| {
            let first = self.word.register(field.at);
            let width =
                if first == Word::ZERO_REGISTER { 0 } else { field.width.get(self.word)? };
            Some(RegisterOperand { at: field.at, first, width })
        });
        // These forms of `MOV` add a uniform register to a register's number.
        let is_indexed = matches!(self.word.key(), 0x1202 | 0x1802);
        let named = operands.filter(|operand| operand.is_none_or(|operand| operand.width > 0));
        named.chain(is_indexed.then_some(None))
    }
}
