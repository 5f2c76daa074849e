//! What proves that two builds of a kernel run the same code.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// A digest of a kernel's code, its callees and the data that they refer to. It has 48 bits, since a
/// baseline holds two for each kernel and architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeDigest(u64);

impl CodeDigest {
    pub fn from_hash(hash: u64) -> CodeDigest {
        CodeDigest(hash >> 16)
    }
}

impl fmt::Display for CodeDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for CodeDigest {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<CodeDigest, Self::Err> {
        u64::from_str_radix(text, 16).map(CodeDigest)
    }
}

string_form!(CodeDigest, "^[0-9a-f]{12}$");

/// A set of constant banks, a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BankSet(u32);

impl BankSet {
    #[inline]
    pub fn contains(self, bank: u8) -> bool {
        self.0.unbounded_shr(bank.into()) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..u32::BITS as u8).filter(move |&bank| self.contains(bank))
    }
}

impl FromIterator<u8> for BankSet {
    fn from_iter<I: IntoIterator<Item = u8>>(banks: I) -> BankSet {
        BankSet(banks.into_iter().fold(0, |set, bank| set | 1u32.unbounded_shl(bank.into())))
    }
}

/// What one instruction may read of a constant bank that the functions of a module share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConstantRead {
    /// The offset of the instruction.
    pub instruction: u32,
    pub bank: u8,
    /// `None` if it may be any of the bank's bytes.
    pub bytes: Option<Range<u32>>,
}
