//! The operands of arithmetic, logic and moves.

use super::instruction::Instruction;
use super::opcode::Opcode;
use super::operand::{Operand, Predicate, SpecialRegister};
use super::word::Word;

/// How `ISETP` combines its comparison with a predicate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BooleanOp {
    And,
    Or,
    Xor,
}

impl Word {
    /// A test quick enough for every word. It passes each `LEA` with this shift, and a few others.
    #[inline]
    pub(crate) fn may_be_lea_by(self, shift: u32) -> bool {
        (self.bits(0, 7) == 0x11) & (self.bits(75, 5) == shift)
    }
}

impl Instruction {
    /// Which of the second and third sources is an immediate, a constant or a uniform register.
    #[inline]
    fn layout(&self) -> u32 {
        self.word.bits(9, 3)
    }

    /// Bits 32 to 63 hold the second source, unless the third needs their room.
    #[inline]
    fn in_source_order<T>(&self, [first, middle, last]: [T; 3]) -> [T; 3] {
        if matches!(self.layout(), 2 | 3 | 7) {
            [first, last, middle]
        } else {
            [first, middle, last]
        }
    }

    /// A, B and C. An opcode of one source, such as `MOV` or `MUFU`, has it in B. What the opcode
    /// does not use means nothing.
    #[inline]
    pub(crate) fn sources(&self) -> [Operand; 3] {
        let middle = match self.layout() {
            2 | 4 => Operand::Immediate(self.word.bits(32, 32)),
            3 | 5 if self.word.has_uniform_operand() => Operand::BindlessConstant,
            3 | 5 => self.constant(),
            6 | 7 => self.uniform(32),
            _ => self.register(32),
        };
        let first =
            if self.opcode() == Opcode::R2UR { self.general(24) } else { self.register(24) };
        self.in_source_order([first, middle, self.register(64)])
    }

    /// Which sources of an integer sum have a minus sign, or with a carry a `~`.
    pub(crate) fn negated_sources(&self) -> [bool; 3] {
        let is_immediate = matches!(self.layout(), 2 | 4);
        let bit = |at| self.word.bit(at);
        self.in_source_order([bit(72), bit(63) && !is_immediate, bit(75)])
    }

    /// True for the 64-bit forms of moves, sums and comparisons, and where a form may be one.
    pub(crate) fn is_64_bit(&self) -> bool {
        let may_be = self.form.target.encoding.has_wide_integers;
        match self.opcode() {
            Opcode::CS2R => self.word.bit(80),
            Opcode::IADD => self.word.bit(73),
            Opcode::IADD3 => self.word.bits(0, 8) == 0x97,
            Opcode::MOV | Opcode::ISETP => may_be && self.word.bit(80),
            Opcode::IMNMX => may_be,
            Opcode::SEL => match self.layout() {
                1 | 4 => false,
                6 => may_be && self.form.uniformity.is_uniform,
                _ => may_be,
            },
            _ => false,
        }
    }

    /// For a `MOV` of a 64-bit immediate, its lower and upper halves.
    pub(crate) fn wide_immediate(&self) -> Option<[u32; 2]> {
        (self.layout() == 2).then(|| [self.word.bits(24, 32), self.word.bits(56, 32)])
    }

    /// Of `S2R` and `CS2R`.
    pub(crate) fn special_register(&self) -> SpecialRegister {
        SpecialRegister::numbered(self.word.register(72))
    }

    /// The second carry that `IADD3.X` adds.
    pub(crate) fn second_carry(&self) -> Predicate {
        self.predicate(77)
    }

    /// How far `LEA` shifts its first source left.
    pub(crate) fn shift_count(&self) -> u32 {
        self.word.bits(75, 5)
    }

    /// Of `LOP3` and `PLOP3`.
    pub(crate) fn truth_table(&self) -> u8 {
        match self.opcode() {
            Opcode::PLOP3 => (self.word.bits(64, 3) | self.word.bits(72, 5) << 3) as u8,
            _ => self.word.bits(72, 8) as u8,
        }
    }

    /// The inputs of `PLOP3`, unless some are the signs of registers.
    pub(crate) fn predicate_sources(&self) -> Option<[Predicate; 3]> {
        let is_uniform = self.word.bit(67) || self.form.uniformity.is_uniform;
        let third = self.word.predicate(68, is_uniform);
        (self.layout() == 4).then(|| [self.predicate_source(), self.predicate(77), third])
    }

    /// For `ISETP`: whether less, equal and greater pass, as a mask in that order.
    pub(crate) fn comparison(&self) -> u8 {
        self.word.bits(76, 3) as u8
    }

    pub(crate) fn boolean_op(&self) -> Option<BooleanOp> {
        [BooleanOp::And, BooleanOp::Or, BooleanOp::Xor].get(self.word.bits(74, 2) as usize).copied()
    }

    /// For `ISETP.EX`, the outcome of comparing the lower halves.
    pub(crate) fn lower_comparison(&self) -> Predicate {
        self.predicate(68)
    }

    /// The byte of its register that `P2R` or `R2P` moves.
    pub(crate) fn predicate_byte(&self) -> u32 {
        self.word.bits(76, 2)
    }

    /// The lane that a `SHFL.IDX` over the whole warp reads, if it writes no predicate.
    pub(crate) fn shuffled_lane(&self) -> Option<Operand> {
        let (word, [result, _]) = (self.word, self.predicate_destinations());
        let is_whole_warp = word.bit(10) && word.bits(40, 13) == 0x1f;
        let lane =
            if word.bit(11) { Operand::Immediate(word.bits(53, 5)) } else { self.general(32) };
        (word.bits(58, 2) == 0 && is_whole_warp && result.number == Predicate::TRUE).then_some(lane)
    }
}
