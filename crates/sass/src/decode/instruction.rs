//! A decoded instruction: what all opcodes have, and control flow. `alu.rs` and `memory.rs` add
//! the operands of those two families.

use cubinspect_model::Class;

use super::flags::Flag;
use super::form::{Form, Registers};
use super::modifiers::Modifiers;
use super::opcode::{Opcode, Role};
use super::operand::{BranchTest, Operand, Predicate};
use super::word::Word;

/// A word with its row of the table. Fields are extracted when they are asked for.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(super) word: Word,
    pub(super) form: &'static Form,
    /// From the start of its section.
    pub(crate) offset: u32,
}

impl Instruction {
    /// nvdisasm's name for it, without modifiers; empty if unknown.
    pub fn mnemonic(&self) -> &'static str {
        self.form.mnemonic
    }

    #[inline]
    pub(crate) fn opcode(&self) -> Opcode {
        self.form.opcode
    }

    pub(crate) fn class(&self) -> Class {
        self.form.class
    }

    #[inline]
    pub(crate) fn role(&self) -> Role {
        self.form.role
    }

    /// Those that bear on cost, as nvdisasm spells them. `None` if the table lacks their setting.
    pub(crate) fn modifiers(&self) -> Option<impl Iterator<Item = &'static str> + use<>> {
        let load = || Modifiers::load(self.form.target, self.word.key());
        self.form.modifiers.get_or_init(load).of(self.word)
    }

    #[inline]
    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.word.0 & flag.mask == flag.value
    }

    /// The predicate that it runs under.
    #[inline]
    pub(crate) fn guard(&self) -> Predicate {
        self.predicate(12)
    }

    #[inline]
    pub(crate) fn is_guarded(&self) -> bool {
        !self.guard().is_always()
    }

    /// The predicate that it reads: a carry, a selector, or a branch's second condition.
    #[inline]
    pub(crate) fn predicate_source(&self) -> Predicate {
        self.predicate(87)
    }

    /// For an opcode that writes predicates. Their sign means nothing.
    pub(crate) fn predicate_destinations(&self) -> [Predicate; 2] {
        [81, 84].map(|at| self.predicate(at))
    }

    /// For an opcode that writes registers, the first.
    #[inline]
    pub(crate) fn destination(&self) -> Operand {
        if self.has_uniform_destination() { self.uniform(16) } else { self.general(16) }
    }

    pub(crate) fn has_uniform_destination(&self) -> bool {
        self.form.uniformity.has_uniform_destination
    }

    /// Every general register that it reads or writes. `None` if the opcode or the modifiers are
    /// unknown.
    pub fn registers(&self) -> Option<Registers> {
        self.form.registers(self.word)
    }

    /// The general registers of its first destination, which is quicker to tell than all.
    #[inline]
    pub(crate) fn first_written_registers(&self) -> std::ops::Range<u8> {
        let Some(field) = self.form.first_destination() else {
            return 0..0;
        };
        let first = self.word.register(field.at);
        first..first.saturating_add(field.width.get(self.word).unwrap_or(1))
    }

    /// The uniform registers that it may write. The table does not list them, so this errs
    /// towards more.
    pub(crate) fn written_uniform_registers(&self) -> std::ops::Range<u8> {
        let Operand::UniformRegister(first) = self.uniform(16) else { return 0..0 };
        // A pair starts at an even register.
        first..first.saturating_add(self.form.uniformity.written_registers.min(2 - first % 2))
    }

    /// The predicates that it writes, and the uniform ones that it may write.
    pub(crate) fn written_predicates(&self) -> impl Iterator<Item = Predicate> + use<> {
        let mask = |writes_all: bool, [first, second]: [u8; 2]| -> u8 {
            if writes_all { !0 } else { 1 << first | 1 << second }
        };
        let general =
            mask(self.form.predicates.writes_all, self.form.predicates.written(self.word));
        let writes_uniform =
            self.has_uniform_destination() && self.form.uniformity.written_registers > 0;
        let numbers = self.predicate_destinations().map(|predicate| predicate.number);
        let uniform = if writes_uniform { mask(self.opcode() == Opcode::R2UP, numbers) } else { 0 };
        [(general, false), (uniform, true)].into_iter().flat_map(|(mask, is_uniform)| {
            let written = (0..Predicate::TRUE).filter(move |number| mask >> number & 1 == 1);
            written.map(move |number| Predicate { number, is_negated: false, is_uniform })
        })
    }

    /// For a branch, call, return or exit: true if either of its predicates may be false.
    #[inline]
    pub(crate) fn is_conditional(&self) -> bool {
        self.is_guarded() || !self.predicate_source().is_always()
    }

    /// The offset that a relative branch or call leads to, unless that is out of any section.
    #[inline]
    pub(crate) fn branch_target(&self) -> Option<u32> {
        if !matches!(self.role(), Role::Branch | Role::Call) {
            return None;
        }
        let mut displacement = ((self.word.0 >> 34) as i64) << 16 >> 16;
        if self.form.target.encoding.has_split_displacement {
            displacement = displacement << 8 | i64::from(self.word.bits(16, 8));
        }
        u32::try_from(i64::from(self.offset) + i64::from(Word::BYTES) + 4 * displacement).ok()
    }

    #[inline]
    pub(crate) fn branch_test(&self) -> Option<BranchTest> {
        match (self.word.key(), self.word.bits(32, 2)) {
            _ if self.role() != Role::Branch => None,
            (0x1547, _) => Some(BranchTest::Uniform(self.word.predicate(24, true))),
            (_, 2) => Some(BranchTest::Divergent),
            (0x947, 0 | 1) => None,
            _ => Some(BranchTest::Other),
        }
    }

    /// True for `CALL.REL` with a register, which stays within the section.
    pub(crate) fn calls_subroutine_by_pointer(&self) -> bool {
        self.role() == Role::OutsideCall && self.word.bits(0, 8) == 0x44
    }

    /// What an indirect branch goes by.
    pub(crate) fn branch_register(&self) -> Operand {
        if self.mnemonic().ends_with('U') { self.uniform(24) } else { self.general(24) }
    }

    /// The registers for each thread that `USETMAXREG` asks for.
    pub(crate) fn register_cap(&self) -> u32 {
        self.word.bits(32, 10)
    }

    #[inline]
    pub(super) fn general(&self, at: u32) -> Operand {
        match self.word.register(at) {
            Word::ZERO_REGISTER => Operand::Zero,
            number => Operand::Register(number),
        }
    }

    #[inline]
    pub(super) fn uniform(&self, at: u32) -> Operand {
        let zero = self.form.target.encoding.zero_uniform_register;
        match self.word.register(at) & zero {
            number if number == zero => Operand::Zero,
            number => Operand::UniformRegister(number),
        }
    }

    /// A register of its own datapath.
    #[inline]
    pub(super) fn register(&self, at: u32) -> Operand {
        if self.form.uniformity.is_uniform { self.uniform(at) } else { self.general(at) }
    }

    /// A predicate of its own datapath.
    #[inline]
    pub(super) fn predicate(&self, at: u32) -> Predicate {
        self.word.predicate(at, self.form.uniformity.is_uniform)
    }

    pub(crate) fn constant(&self) -> Operand {
        let offset = self.word.bits(if self.opcode() == Opcode::LDCU { 37 } else { 38 }, 16) as u16;
        Operand::Constant { bank: self.word.bits(54, 5) as u8, offset }
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Capability;

    use super::super::table::Table;
    use super::*;

    fn decode(sm: u16, offset: u32, word: u128) -> Instruction {
        Table::of(Capability(sm)).unwrap().decode(Word(word), offset)
    }

    #[test]
    fn branch_targets_are_nvdisasms_in_both_layouts() {
        let target = |sm, word| decode(sm, 0x140, word).branch_target();
        assert_eq!(target(90, 0x000fea0003c00000_0000002000947944), Some(0x23a0));
        assert_eq!(target(90, 0x000fc0000383ffff_fffffffc00fc7947), Some(0x140));
        assert_eq!(target(80, 0x000fc0000383ffff_fffffff000007947), Some(0x140));
    }

    #[test]
    fn the_uniform_datapath_has_uniform_guards() {
        let guard = |key: u128| decode(90, 0, key | 9 << 12 | 1 << 91).guard().to_string();
        // LDS, UIADD3 and SYNCS.EXCH.
        assert_eq!([0x984, 0x290, 0x5b2].map(guard), ["!P1", "!UP1", "!UP1"]);
    }

    #[test]
    fn modifiers_that_nvdisasm_refuses_are_unknown() {
        let load = |size: u128| decode(90, 0, 0x7984 | size << 73).modifiers().map(Vec::from_iter);
        assert_eq!([load(4), load(6), load(7)], [Some(vec![]), Some(vec!["128"]), None]);
    }
}
