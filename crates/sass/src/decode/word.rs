//! An instruction's bits, and the fields that all opcodes share.

use cubinspect_model::Capability;

use super::operand::Predicate;

/// One instruction: 128 bits, little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u128);

impl From<&[u8; 16]> for Word {
    #[inline]
    fn from(bytes: &[u8; 16]) -> Word {
        Word(u128::from_le_bytes(*bytes))
    }
}

impl Word {
    pub const BYTES: u32 = 16;
    /// How many values [`Word::key`] has.
    pub(super) const KEYS: usize = 1 << 13;
    pub(crate) const FIRST_WITH_GRID_WAIT: Capability = Capability(90);
    /// RZ, which reads as zero and ignores writes.
    pub(crate) const ZERO_REGISTER: u8 = 255;

    /// `size` bits, at most 32, from bit `at`.
    #[inline]
    pub(super) fn bits(self, at: u32, size: u32) -> u32 {
        ((self.0 >> at) as u64 & ((1 << size) - 1)) as u32
    }

    #[inline]
    pub(super) fn bit(self, at: u32) -> bool {
        self.bits(at, 1) == 1
    }

    pub(super) fn signed_bits(self, at: u32, size: u32) -> i32 {
        (self.bits(at, size) << (32 - size)).cast_signed() >> (32 - size)
    }

    /// What the tables go by: bits 0-11, and above them bit 91, which makes an operand uniform.
    #[inline]
    pub(crate) fn key(self) -> u16 {
        (self.bits(0, 12) | self.bits(91, 1) << 12) as u16
    }

    /// True for `ACQBULK`, on a target that has it.
    #[inline]
    pub(crate) fn is_grid_wait(self) -> bool {
        self.bits(0, 12) == 0x82e
    }

    pub(super) fn has_uniform_operand(self) -> bool {
        self.bit(91)
    }

    /// The register that the field at bit `at` names.
    #[inline]
    pub(super) fn register(self, at: u32) -> u8 {
        self.bits(at, 8) as u8
    }

    #[inline]
    pub(super) fn predicate(self, at: u32, is_uniform: bool) -> Predicate {
        Predicate { number: self.bits(at, 3) as u8, is_negated: self.bit(at + 3), is_uniform }
    }

    /// The guard of an instruction that is not on the uniform datapath.
    #[inline]
    pub(crate) fn guard(self) -> Predicate {
        self.predicate(12, false)
    }
}

/// A value that some of a word's bits select from a list.
#[derive(Debug)]
pub(super) struct Selector<T> {
    pub(super) bits: Vec<u32>,
    /// `None` for a setting that the disassembler refuses.
    pub(super) values: Vec<Option<T>>,
}

impl<T: Copy> Selector<T> {
    /// From `73,74` and `1,2,4,?`.
    pub(super) fn parse<'a>(
        bits: &str,
        values: &'a str,
        parse: impl Fn(&'a str) -> Option<T>,
    ) -> Selector<T> {
        Selector {
            bits: bits.split(',').filter_map(|bit| bit.parse().ok()).collect(),
            values: values.split(',').map(|text| parse(text).filter(|_| text != "?")).collect(),
        }
    }

    pub(super) fn get(&self, word: Word) -> Option<T> {
        let index = self.bits.iter().rfold(0, |index, &bit| index << 1 | word.bits(bit, 1));
        *self.values.get(index as usize)?
    }
}

/// The cells of each row of a learnt table.
pub(super) fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    table.lines().skip(1).map(|row| {
        let mut cells = row.split('\t');
        [(); N].map(|()| cells.next().unwrap_or_default())
    })
}
