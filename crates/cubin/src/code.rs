//! A function's machine code, with what the cubin says about it.

use cubinspect_model::Capability;

use crate::bytes::words;
use crate::functions::Inner;
use crate::lines::SectionLines;
use crate::spills::Mark;

pub struct CodeSection<'a> {
    pub symbol: &'a [u8],
    pub code: &'a [u8],
    /// The contents of its banks other than 0, which holds only parameters.
    pub constants: &'a [&'a [u8]],
    pub sm: Capability,
    pub registers: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub sets_max_registers: bool,
    pub subroutines: &'a [Inner<'a>],
    /// The first few functions of other sections that it calls.
    pub callees: &'a [&'a [u8]],
    /// `None` if the toolkit did not mark them.
    pub spills: Option<&'a [Mark]>,
    pub lines: Option<SectionLines<'a>>,
    pub(crate) jump_tables: &'a [&'a [u8]],
}

impl CodeSection<'_> {
    /// The offset of each indirect branch and its targets, by offset.
    pub fn jump_tables(&self) -> Vec<(u32, Vec<u32>)> {
        jump_tables(self.jump_tables)
    }
}

/// Each record is the branch's offset, a zero, a count, and that many targets.
fn jump_tables(payloads: &[&[u8]]) -> Vec<(u32, Vec<u32>)> {
    let mut tables = Vec::new();
    for mut words in payloads.iter().map(|payload| words(payload)) {
        while let [Some(offset), Some(_), Some(count)] = [(); 3].map(|()| words.next()) {
            let targets: Vec<_> = words.by_ref().take(count as usize).collect();
            if targets.len() == count as usize {
                tables.push((offset, targets));
            }
        }
    }
    tables.sort_by_key(|(offset, _)| *offset);
    tables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::from_words;

    #[test]
    fn a_jump_table_that_is_cut_short_is_none() {
        let payload = from_words(&[64, 0, 2, 80, 96, 16, 0, 1, 32, 128, 0, u32::MAX, 144]);
        assert_eq!(jump_tables(&[&payload]), [(16, vec![32]), (64, vec![80, 96])]);
    }
}
