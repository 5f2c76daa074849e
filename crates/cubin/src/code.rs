//! A function's machine code, with what the cubin says about it.

use std::ops::Range;

use cubinspect_model::{BankSet, Capability};

use crate::attributes;
use crate::bytes::words;
use crate::functions::Inner;
use crate::lines::SectionLines;
use crate::spills::Mark;

pub struct CodeSection<'a> {
    /// Its index among the functions of its cubin.
    pub function: usize,
    pub is_kernel: bool,
    pub symbol: &'a [u8],
    pub code: &'a [u8],
    /// The contents of its banks other than 0, which holds only parameters.
    pub constants: &'a [&'a [u8]],
    /// The constant banks that it shares with the other functions of its module.
    pub module_banks: BankSet,
    pub sm: Capability,
    pub registers: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub sets_max_registers: bool,
    /// Where a dynamic array would start in shared memory, if its static part is padded for one.
    pub dynamic_shared_start: Option<u64>,
    pub subroutines: &'a [Inner<'a>],
    /// The first few functions of other sections that it calls.
    pub callees: &'a [&'a [u8]],
    /// `None` if the toolkit did not mark them.
    pub spills: Option<&'a [Mark]>,
    pub lines: Option<SectionLines<'a>>,
    pub(crate) jump_tables: &'a [&'a [u8]],
    pub(crate) attributes: &'a [u8],
}

impl CodeSection<'_> {
    /// The offset of each indirect branch and its targets, by offset.
    pub fn jump_tables(&self) -> Vec<(u32, Vec<u32>)> {
        jump_tables(self.jump_tables)
    }

    /// Each parameter's index, and its bytes in constant bank 0.
    pub fn parameters(&self) -> Vec<(u16, Range<u32>)> {
        parameters(self.attributes)
    }
}

/// The second word of `EIATTR_PARAM_CBANK` has where parameters start. That of
/// `EIATTR_KPARAM_INFO` has an index and an offset, and its third has a size.
fn parameters(section: &[u8]) -> Vec<(u16, Range<u32>)> {
    let (mut first, mut found) = (0, Vec::new());
    for attribute in attributes::parse(section).flatten() {
        let [place, size] = [1, 2].map(|at| words(attribute.payload).nth(at).unwrap_or(0));
        match attribute.tag {
            attributes::PARAM_BANK => first = place & 0xffff,
            attributes::PARAM_INFO => found.push((place as u16, place >> 16, size >> 18)),
            attributes::LARGE_PARAM_INFO => found.push((place as u16, place >> 16, size & 0xffff)),
            _ => {}
        }
    }
    found.sort_by_key(|&(_, offset, _)| offset);
    let placed = |(index, offset, size)| (index, first + offset..first + offset + size);
    found.into_iter().map(placed).collect()
}

/// Each record is the branch's offset, a zero, a count, and that many targets.
fn jump_tables(payloads: &[&[u8]]) -> Vec<(u32, Vec<u32>)> {
    let mut tables = Vec::new();
    for mut rest in payloads.iter().copied() {
        while let Some((head, tail)) = rest.split_at_checked(12)
            && let [Some(offset), Some(count)] = [0, 2].map(|at| words(head).nth(at))
            && let Some((targets, tail)) = tail.split_at_checked((count as usize).saturating_mul(4))
        {
            tables.push((offset, words(targets).collect()));
            rest = tail;
        }
    }
    tables.sort_by_key(|(offset, _)| *offset);
    tables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::from_words;

    /// `scale(float*, int)` for sm_90, as `cuobjdump -elf` lists it.
    #[test]
    fn parameters_lie_where_their_bank_starts() {
        let second = [0x000c_1704, 0, 0x0008_0001, 0x0011_f000];
        let first = [0x000c_1704, 0, 0x0000_0000, 0x0021_f000];
        let section = from_words(&[&second[..], &first, &[0x0008_0a04, 9, 0x000c_0210]].concat());
        assert_eq!(parameters(&section), [(0, 0x210..0x218), (1, 0x218..0x21c)]);
    }

    #[test]
    fn a_jump_table_that_is_cut_short_is_none() {
        let payload = from_words(&[64, 0, 2, 80, 96, 16, 0, 1, 32, 128, 0, u32::MAX, 144]);
        assert_eq!(jump_tables(&[&payload]), [(16, vec![32]), (64, vec![80, 96])]);
    }
}
