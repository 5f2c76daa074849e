//! Hands a kernel's machine code to the decoder, with what the cubin says about it.

use cubinspect_model::{Capability, Class, CodeDepth, CodeFacts, InstructionMix};
use cubinspect_sass::{JumpTable, Section, SourceLines, Spill, Subroutine};

use crate::bytes::words;
use crate::functions::Function;
use crate::lines::SectionLines;
use crate::spills::Mark;

pub(crate) struct MachineCode<'a> {
    pub(crate) function: &'a Function<'a>,
    pub(crate) sm: Capability,
    pub(crate) marks: Option<&'a [Mark]>,
    pub(crate) lines: Option<SectionLines<'a>>,
}

impl MachineCode<'_> {
    /// At the least depth, the code is only followed where a rule may ask about this kernel.
    pub(crate) fn facts(&self, mix: Option<&InstructionMix>, mut depth: CodeDepth) -> CodeFacts {
        let spills = self.marks.map(sorted_spills);
        let section = || self.section(spills.as_deref());
        let own_fp64_instructions =
            mix.and_then(|mix| match (mix[Class::Fp64], mix[Class::Conversion]) {
                (0, _) => Some(0),
                // A slow path is a subroutine, or ends in a conversion.
                (all, 0) if self.function.inner.is_empty() => Some(all),
                (all, conversions) => Some(
                    all.saturating_sub(cubinspect_sass::slow_fp64(&section(), conversions > 0)?),
                ),
            });
        // With the mix go the line of its FP64 and the cause of its stack, so that a saved report
        // gives the same findings. Shipped libraries have no lines, and few stacks.
        let has_fp64_line = own_fp64_instructions > Some(0) && self.lines.is_some();
        let only_spills = |mix: &InstructionMix| {
            spills
                .as_ref()
                .is_some_and(|all| !all.is_empty() && all.len() as u64 == mix[Class::Local])
        };
        let has_other_stack =
            self.function.stack_bytes > Some(0) && mix.is_some_and(|mix| !only_spills(mix));
        if has_fp64_line || has_other_stack {
            depth = depth.max(CodeDepth::Costs);
        }
        let has_spills = spills.as_ref().is_some_and(|spills| !spills.is_empty());
        let mut facts = CodeFacts::default();
        if depth > CodeDepth::Spills || has_spills || self.function.sets_max_registers {
            facts = cubinspect_sass::summarize(&section(), depth);
        }
        if !self.function.sets_max_registers {
            facts.register_caps.get_or_insert_default();
        }
        CodeFacts { own_fp64_instructions, ..facts }
    }

    fn section<'a>(&'a self, spills: Option<&'a [Spill]>) -> Section<'a> {
        let subroutines = self.function.inner.iter().filter_map(|inner| {
            Some(Subroutine { offset: inner.range.start.try_into().ok()?, symbol: inner.symbol })
        });
        Section {
            code: self.function.code,
            sm: self.sm,
            registers: self.function.registers,
            subroutines: subroutines.collect(),
            jump_tables: jump_tables(&self.function.jump_tables),
            spills,
            outside_callees: &self.function.callees,
            lines: self.lines.as_ref().map(|lines| lines as &dyn SourceLines),
        }
    }
}

fn sorted_spills(marks: &[Mark]) -> Vec<Spill> {
    let spill = |mark: &Mark| Spill {
        offset: mark.offset,
        store_bytes: mark.bytes.stores as u8,
        load_bytes: mark.bytes.loads as u8,
    };
    let mut spills: Vec<_> = marks.iter().map(spill).collect();
    spills.sort_by_key(|spill| spill.offset);
    spills
}

/// Each record is the branch's offset, a zero, a count, and that many targets.
fn jump_tables(payloads: &[&[u8]]) -> Vec<JumpTable> {
    let mut tables = Vec::new();
    for mut words in payloads.iter().map(|payload| words(payload)) {
        while let [Some(offset), Some(_), Some(count)] = [(); 3].map(|()| words.next()) {
            let targets: Vec<_> = words.by_ref().take(count as usize).collect();
            if targets.len() == count as usize {
                tables.push(JumpTable { offset, targets });
            }
        }
    }
    tables.sort_by_key(|table| table.offset);
    tables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::from_words;

    #[test]
    fn a_jump_table_that_is_cut_short_is_none() {
        let payload = from_words(&[64, 0, 2, 80, 96, 16, 0, 1, 32, 128, 0, u32::MAX, 144]);
        let tables = jump_tables(&[&payload]);
        let found: Vec<_> = tables.iter().map(|table| (table.offset, &table.targets[..])).collect();
        assert_eq!(found, [(16, &[32][..]), (64, &[80, 96])]);
    }
}
