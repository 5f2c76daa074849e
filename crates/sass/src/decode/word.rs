//! The fields of an instruction word.

/// One instruction: 128 bits, little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u128);

/// The predicate that is always true. Bit 3 of a predicate field negates it.
pub(crate) const ALWAYS: u8 = 7;

impl From<&[u8; 16]> for Word {
    #[inline]
    fn from(bytes: &[u8; 16]) -> Word {
        Word(u128::from_le_bytes(*bytes))
    }
}

impl Word {
    pub const BYTES: u32 = 16;
    /// RZ, which reads as zero and ignores writes.
    pub const ZERO_REGISTER: u8 = 255;

    /// `size` bits, at most 32, from bit `at`.
    #[inline]
    pub fn bits(self, at: u32, size: u32) -> u32 {
        ((self.0 >> at) as u64 & ((1 << size) - 1)) as u32
    }

    /// Bits 0-11, and above them bit 91, which makes an operand uniform.
    #[inline]
    pub fn opcode(self) -> u16 {
        (self.bits(0, 12) | self.bits(91, 1) << 12) as u16
    }

    pub fn has_uniform_operand(self) -> bool {
        self.bits(91, 1) == 1
    }

    /// The register that the field at bit `at` names.
    #[inline]
    pub fn register(self, at: u32) -> u8 {
        self.bits(at, 8) as u8
    }

    /// The predicate that it runs under: its number, plus 8 if negated.
    #[inline]
    pub fn guard(self) -> u8 {
        self.bits(12, 4) as u8
    }

    pub fn is_guarded(self) -> bool {
        self.guard() != ALWAYS
    }

    /// Branches, calls, returns and exits have a second predicate.
    pub(crate) fn may_not_transfer(self) -> bool {
        self.is_guarded() || self.bits(87, 4) != u32::from(ALWAYS)
    }

    /// For a relative branch or call, the bytes from the next instruction to the target.
    pub(crate) fn displacement(self, has_low_byte: bool) -> i64 {
        let high = ((self.0 >> 34) as i64) << 16 >> 16;
        4 * if has_low_byte { high << 8 | i64::from(self.bits(16, 8)) } else { high }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn displacements_are_signed_in_both_layouts() {
        // As nvdisasm shows them on sm_90: a call from 0x140 to 0x23a0, and a branch to itself.
        assert_eq!(Word(0x000fea0003c00000_0000002000947944).displacement(true), 0x23a0 - 0x150);
        assert_eq!(Word(0x000fc0000383ffff_fffffffc00fc7947).displacement(true), -16);
        // The same branch on sm_80.
        assert_eq!(Word(0x000fc0000383ffff_fffffff000007947).displacement(false), -16);
    }
}
