//! What a cubin knows of one kernel's code.

use std::ops::Range;

use cubinspect_model::{Arguments, Capability, CodeLocation, Text};

use crate::decode::{Instruction, Role, Table, Word};
use crate::prefetch;

/// A kernel's code section: its own function, then the subroutines that ptxas placed there.
pub struct Section<'a> {
    pub code: &'a [u8],
    pub sm: Capability,
    /// What each thread starts with.
    pub registers: Option<u32>,
    /// By offset.
    pub subroutines: Vec<Subroutine<'a>>,
    /// By offset.
    pub jump_tables: Vec<JumpTable>,
    /// By offset; `None` if the toolkit did not mark them.
    pub spills: Option<&'a [Spill]>,
    /// The names of what it calls outside the section.
    pub outside_callees: &'a [&'a [u8]],
    pub lines: Option<&'a dyn SourceLines>,
    /// Each parameter's index and its bytes in constant bank 0, by offset.
    pub parameters: &'a [(u16, Range<u32>)],
}

pub struct Subroutine<'a> {
    pub offset: u32,
    /// `$kernel$callee`, or `$__internal_0_$__cuda_sm20_div_s64` for one of ptxas's own.
    pub symbol: &'a [u8],
}

/// Where the indirect branch at `offset` can lead.
pub struct JumpTable {
    pub offset: u32,
    pub targets: Vec<u32>,
}

/// One instruction that spills to local memory, or refills from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spill {
    pub offset: u32,
    pub store_bytes: u8,
    pub load_bytes: u8,
}

/// The line table of a section.
pub trait SourceLines {
    /// A number that two offsets share if their lines and inlining chains are equal.
    fn id(&self, offset: u32) -> Option<u32>;

    fn location(&self, id: u32) -> CodeLocation;
}

impl<'a> Section<'a> {
    /// Code that comes with no symbols, marks or lines.
    pub fn bare(code: &'a [u8], sm: Capability) -> Section<'a> {
        Section {
            code,
            sm,
            registers: None,
            subroutines: Vec::new(),
            jump_tables: Vec::new(),
            spills: None,
            outside_callees: &[],
            lines: None,
            parameters: &[],
        }
    }

    #[inline]
    pub fn words(&self) -> &'a [[u8; 16]] {
        self.code.as_chunks().0
    }

    /// The instruction with this index, which must be one of the section's.
    #[inline]
    pub fn word(&self, index: u32) -> Word {
        Word::from(&self.words()[index as usize])
    }

    /// The instructions from an index on.
    pub(crate) fn decode_from(
        &self,
        table: &'static Table,
        first: u32,
    ) -> impl Iterator<Item = Instruction> {
        (first..self.words().len() as u32).map(move |index| self.decode(table, index))
    }

    #[inline]
    pub(crate) fn decode(&self, table: &'static Table, index: u32) -> Instruction {
        table.decode(self.word(index), index * Word::BYTES)
    }

    /// The indexes of the instructions that have a wanted role.
    pub(crate) fn find(&self, table: &Table, is_wanted: impl Fn(Role) -> bool) -> Vec<u32> {
        let mut found = Vec::with_capacity(self.words().len() / 4);
        for (first, words) in (0..).step_by(64).zip(self.words().chunks(64)) {
            prefetch::ahead_of(words);
            // Which are wanted is too irregular for a branch.
            let bit = |word: &[u8; 16]| u64::from(is_wanted(table.role(word.into())));
            let mut bits = words.iter().rev().fold(0, |bits, word| bits << 1 | bit(word));
            while bits != 0 {
                found.push(first + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        found
    }

    pub fn line_id(&self, offset: u32) -> Option<u32> {
        self.lines?.id(offset)
    }

    pub fn location(&self, offset: u32) -> Option<CodeLocation> {
        Some(self.lines?.location(self.line_id(offset)?))
    }

    /// The words of constant bank 0 that the given arguments fill, each after its offset.
    pub(crate) fn argument_words(&self, arguments: Arguments) -> Vec<(u32, u32)> {
        let integers = self.parameters.iter().filter(|(_, bytes)| matches!(bytes.len(), 4 | 8));
        let given = integers.filter_map(|(index, bytes)| Some((bytes, arguments.get(*index)?)));
        let words = |value: i64| [value as u32, (value >> 32) as u32];
        given.flat_map(|(bytes, value)| bytes.clone().step_by(4).zip(words(value))).collect()
    }

    pub(crate) fn subroutine_at(&self, offset: u32) -> Option<&Subroutine<'a>> {
        let found = self.subroutines.binary_search_by_key(&offset, |each| each.offset);
        Some(&self.subroutines[found.ok()?])
    }

    pub(crate) fn is_spill(&self, offset: u32) -> Option<bool> {
        Some(self.spills?.binary_search_by_key(&offset, |spill| spill.offset).is_ok())
    }
}

impl<'a> Subroutine<'a> {
    /// True for one of ptxas's own.
    pub(crate) fn is_internal(&self) -> bool {
        self.name().starts_with(b"__cuda_")
    }

    /// Without its caller's name.
    pub(crate) fn name(&self) -> &'a [u8] {
        self.symbol.rsplit(|&byte| byte == b'$').next().unwrap_or_default()
    }
}

pub(crate) fn readable(symbol: &[u8]) -> Text {
    cubinspect_model::Name::new(&String::from_utf8_lossy(symbol)).display().into()
}
