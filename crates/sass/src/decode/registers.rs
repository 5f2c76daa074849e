//! Sets of general registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// Some of R0 to R254.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; 4]);

/// Baseline x86-64 has no instruction that counts bits.
static ONES: [u8; 256] = {
    let mut ones = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        ones[byte] = byte.count_ones() as u8;
        byte += 1;
    }
    ones
};

/// Up to eight registers in a row, as a mask from the first. The compiler aligns them, so that
/// they lie in one word of a set.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Run {
    first: u8,
    mask: u8,
}

impl Run {
    pub(crate) const MAX_WIDTH: u8 = 8;

    pub(crate) const fn mask(width: u8) -> u8 {
        ((1u16 << width) - 1) as u8
    }

    /// From the lowest.
    #[inline]
    pub(crate) fn iter(self) -> std::ops::Range<u8> {
        self.first..self.first.saturating_add(ONES[usize::from(self.mask)])
    }

    #[inline]
    fn word(self) -> usize {
        usize::from(self.first >> 6)
    }

    #[inline]
    fn bits(self) -> u64 {
        u64::from(self.mask) << (self.first & 63)
    }

    #[inline]
    fn count_in(self, word: u64) -> u32 {
        ONES[usize::from(((word & self.bits()) >> (self.first & 63)) as u8)].into()
    }
}

/// Four runs, a byte each, so that they are made and copied as one.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    firsts: u32,
    masks: u32,
}

impl Runs {
    /// Those that start at RZ are empty.
    #[inline]
    pub(crate) fn new(firsts: u32, masks: u32) -> Runs {
        let is_all_ones = ((firsts & 0x7f7f_7f7f) + 0x0101_0101) & firsts & 0x8080_8080;
        Runs { firsts, masks: masks & !((is_all_ones >> 7) * 0xff) }
    }

    #[inline]
    pub(crate) fn get(self, at: u32) -> Run {
        Run { first: (self.firsts >> (8 * at)) as u8, mask: (self.masks >> (8 * at)) as u8 }
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.masks == 0
    }
}

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet([0; 4]);
    pub(crate) const ALL: RegisterSet = RegisterSet([u64::MAX; 4]);

    /// `width` registers from `first`; none from RZ.
    pub fn run(first: u8, width: u8) -> RegisterSet {
        let below = |end: u8, word: usize| {
            !u64::MAX.unbounded_shl(u32::from(end).saturating_sub(64 * word as u32))
        };
        let end = first.saturating_add(width);
        RegisterSet(std::array::from_fn(|word| below(end, word) & !below(first, word)))
    }

    #[inline]
    pub fn insert(&mut self, register: u8) {
        self.0[usize::from(register >> 6)] |= 1 << (register & 63);
    }

    #[inline]
    pub fn remove(&mut self, register: u8) {
        self.0[usize::from(register >> 6)] &= !(1 << (register & 63));
    }

    /// Removes it, and tells whether it was there.
    #[inline]
    pub(crate) fn take(&mut self, register: u8) -> bool {
        let was_there = self.contains(register);
        self.remove(register);
        was_there
    }

    /// True if it has a register from `first` on whose bit is set in `mask`.
    #[inline]
    pub(super) fn has_any(&self, first: u8, mask: u8) -> bool {
        let run = Run { first, mask };
        self.0[run.word()] & run.bits() != 0
    }

    #[inline]
    pub fn contains(&self, register: u8) -> bool {
        self.0[usize::from(register >> 6)] >> (register & 63) & 1 == 1
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0[0] | self.0[1] | self.0[2] | self.0[3] == 0
    }

    /// From the lowest.
    pub fn iter(mut self) -> impl Iterator<Item = u8> {
        let mut at = 0;
        std::iter::from_fn(move || {
            while *self.0.get(at)? == 0 {
                at += 1;
            }
            let bit = self.0[at].trailing_zeros() as u8;
            self.0[at] &= self.0[at] - 1;
            Some(at as u8 * 64 + bit)
        })
    }

    /// Returns how many of them are new.
    #[inline]
    pub(crate) fn insert_run(&mut self, run: Run) -> u32 {
        let word = &mut self.0[run.word()];
        let new = run.count_in(!*word);
        *word |= run.bits();
        new
    }

    /// Returns how many of them were there.
    #[inline]
    pub(crate) fn remove_run(&mut self, run: Run) -> u32 {
        let word = &mut self.0[run.word()];
        let old = run.count_in(*word);
        *word &= !run.bits();
        old
    }

    #[inline]
    pub(crate) fn count_missing(&self, run: Run) -> u32 {
        run.count_in(!self.0[run.word()])
    }

    #[inline]
    fn zip(self, other: RegisterSet, combine: impl Fn(u64, u64) -> u64) -> RegisterSet {
        let (a, b) = (self.0, other.0);
        RegisterSet([
            combine(a[0], b[0]),
            combine(a[1], b[1]),
            combine(a[2], b[2]),
            combine(a[3], b[3]),
        ])
    }
}

impl BitOr for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn bitor(self, other: RegisterSet) -> RegisterSet {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: RegisterSet) {
        *self = *self | other;
    }
}

impl BitAnd for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn bitand(self, other: RegisterSet) -> RegisterSet {
        self.zip(other, |a, b| a & b)
    }
}

impl Sub for RegisterSet {
    type Output = RegisterSet;

    #[inline]
    fn sub(self, other: RegisterSet) -> RegisterSet {
        self.zip(other, |a, b| a & !b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::Word;

    #[test]
    fn a_run_crosses_words_and_stops_before_rz() {
        assert_eq!(RegisterSet::run(62, 4).iter().collect::<Vec<_>>(), [62, 63, 64, 65]);
        assert_eq!(RegisterSet::run(252, 8).len(), 3);
        assert!(RegisterSet::run(Word::ZERO_REGISTER, 2).is_empty());
    }

    #[test]
    fn short_runs_count_what_they_change() {
        let mut set = RegisterSet::run(66, 1);
        let runs = Runs::new(u32::from_le_bytes([64, 66, Word::ZERO_REGISTER, 127]), 0x0103_0f0f);
        assert_eq!(set.insert_run(runs.get(0)), 3);
        assert_eq!(set.remove_run(runs.get(1)), 2);
        assert_eq!(set.insert_run(runs.get(2)), 0);
        assert_eq!(set, RegisterSet::run(64, 2));
        assert_eq!(set.count_missing(runs.get(3)), 1);
    }
}
