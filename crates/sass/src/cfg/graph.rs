//! Basic blocks, edges and functions. Instructions go by their index: their offset over 16.

use std::ops::Range;

use cubinspect_model::CodeUnknown;

use super::edges::Edges;
use super::leaders::Leaders;
use super::terminator::{Target, Terminator, index_at};
use crate::decode::{Opcode, Role, Table, Word};
use crate::section::Section;

/// An index into [`Cfg::blocks`].
pub(crate) type BlockId = u32;

/// Reading more would page in gigabytes.
const MAX_CODE_BYTES: usize = 256 << 20;

/// A basic block. A call ends one.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) instructions: Range<u32>,
    /// An index into [`Cfg::functions`]; `None` if no path leads here.
    pub(crate) function: Option<u32>,
    /// What its last instruction calls.
    pub(crate) callee: Option<Callee>,
    pub(crate) returns: bool,
}

impl Block {
    pub(crate) fn offset(&self) -> u32 {
        self.instructions.start * Word::BYTES
    }

    pub(crate) fn last(&self) -> u32 {
        self.instructions.end - 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Callee {
    /// The subroutine that starts at this block.
    Inside(BlockId),
    Outside,
}

/// The kernel's own function, which is the first, or a subroutine.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) entry: BlockId,
    /// Its part of the postorder.
    pub(super) blocks: Range<usize>,
}

/// A block, as the depth-first search came upon it.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) block: BlockId,
    /// The place in the preorder of the block that led here; its own for an entry.
    pub(crate) parent: u32,
}

/// The control-flow graph of a section. Edges stay within a function.
#[derive(Default)]
pub(crate) struct Cfg {
    /// By offset.
    pub(crate) blocks: Vec<Block>,
    pub(crate) functions: Vec<Function>,
    /// The functions, each before its callers unless they recurse.
    pub(crate) callees_first: Vec<u32>,
    /// The instructions whose role [affects control flow](Role::affects_control).
    pub(crate) control_instructions: Vec<u32>,
    pub(crate) preorder: Vec<Visit>,
    /// The targets of retreating edges, in reverse preorder. Every cycle has one.
    pub(crate) retreating_targets: Vec<BlockId>,
    /// For each block, the preorder numbers of its subtree in the depth-first tree.
    pub(super) spans: Vec<Range<u32>>,
    pub(super) postorder: Vec<BlockId>,
    pub(super) successors: Edges,
    pub(super) predecessors: Edges,
    leaders: Leaders,
}

impl Cfg {
    pub(crate) fn new(section: &Section, table: &'static Table) -> Result<Cfg, CodeUnknown> {
        if section.code.len() > MAX_CODE_BYTES {
            return Err(CodeUnknown::TooLarge);
        }
        if section.code.is_empty() || !section.code.len().is_multiple_of(Word::BYTES as usize) {
            return Err(CodeUnknown::Ragged);
        }
        let mut cfg = Cfg {
            control_instructions: section.find(table, Role::affects_control),
            ..Cfg::default()
        };
        let mut terminators = Vec::with_capacity(cfg.control_instructions.len());
        for &index in &cfg.control_instructions {
            terminators.extend(Terminator::decode(section, table, index)?);
        }
        let entries = cfg.cut(section, &terminators);
        cfg.link(section, table, &terminators);
        cfg.search(&entries);
        cfg.order_functions();
        Ok(cfg)
    }

    #[inline]
    pub(crate) fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block as usize]
    }

    /// The block of the instruction with this index.
    #[inline]
    pub(crate) fn block_of(&self, index: u32) -> BlockId {
        self.leaders.block_of(index)
    }

    #[inline]
    pub(crate) fn successors(&self, block: BlockId) -> &[BlockId] {
        self.successors.of(block)
    }

    #[inline]
    pub(crate) fn predecessors(&self, block: BlockId) -> &[BlockId] {
        self.predecessors.of(block)
    }

    /// A function's blocks in postorder.
    pub(crate) fn postorder(&self, function: u32) -> &[BlockId] {
        &self.postorder[self.functions[function as usize].blocks.clone()]
    }

    /// True if `above` is an ancestor of `below` in the depth-first tree, as any dominator is.
    #[inline]
    pub(crate) fn is_ancestor(&self, above: BlockId, below: BlockId) -> bool {
        self.spans[above as usize].contains(&self.spans[below as usize].start)
    }

    /// For each block, whether it is one of `starts` or `edges` lead to it from one.
    pub(crate) fn reachable(
        &self,
        starts: impl IntoIterator<Item = BlockId>,
        edges: impl Fn(&Cfg, BlockId) -> &[BlockId],
    ) -> Vec<bool> {
        let mut is_reached = vec![false; self.blocks.len()];
        let mut pending = Vec::from_iter(starts);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block as usize], true) {
                pending.extend(edges(self, block));
            }
        }
        is_reached
    }

    /// The subroutine that a block calls.
    #[inline]
    pub(crate) fn called_function(&self, block: BlockId) -> Option<u32> {
        match self.block(block).callee? {
            Callee::Inside(entry) => self.block(entry).function,
            Callee::Outside => None,
        }
    }

    /// Makes the blocks, and returns those that start functions.
    fn cut(&mut self, section: &Section, terminators: &[Terminator]) -> Vec<BlockId> {
        let count = section.words().len() as u32;
        let symbols = section.subroutines.iter().filter_map(|each| index_at(section, each.offset));
        let mut entries: Vec<u32> = std::iter::once(0).chain(symbols).collect();
        self.leaders = Leaders::new(count);
        for terminator in terminators {
            self.leaders.insert(terminator.index + 1);
            match terminator.target {
                Target::Jump(target) => self.leaders.insert(target),
                Target::Call(target) => entries.push(target),
                Target::Table(at) => {
                    let targets = &section.jump_tables[at as usize].targets;
                    targets.iter().for_each(|offset| self.leaders.insert(offset / Word::BYTES));
                }
                Target::Outside | Target::Caller | Target::None => {}
            }
        }
        entries.sort_unstable();
        entries.dedup();
        entries.iter().for_each(|&entry| self.leaders.insert(entry));
        self.leaders.insert(count);
        self.blocks.reserve(self.leaders.rank() as usize);
        let mut start = 0;
        for end in self.leaders.iter().skip(1) {
            let instructions = std::mem::replace(&mut start, end)..end;
            self.blocks.push(Block { instructions, function: None, callee: None, returns: false });
        }
        entries.iter().map(|&entry| self.leaders.block_of(entry)).collect()
    }

    fn link(&mut self, section: &Section, table: &'static Table, terminators: &[Terminator]) {
        let count = self.blocks.len() as u32;
        // The compiler ends a section with a branch to itself, which never runs.
        let closing = section
            .words()
            .iter()
            .rposition(|word| table.decode(word.into(), 0).opcode() != Opcode::NOP);
        let mut terminators = terminators.iter().peekable();
        let Edges { starts, ends } = &mut self.successors;
        starts.reserve(count as usize + 1);
        ends.reserve(count as usize * 2);
        for (id, block) in (0..count).zip(&mut self.blocks) {
            let start = ends.len();
            starts.push(start as u32);
            let terminator = terminators.next_if(|terminator| terminator.index == block.last());
            if terminator.is_none_or(|terminator| terminator.falls_through) && id + 1 < count {
                ends.push(id + 1);
            }
            match terminator.map_or(Target::None, |terminator| terminator.target) {
                Target::Jump(to) if to == block.last() && Some(to as usize) == closing => {}
                Target::Jump(to) => {
                    let to = self.leaders.block_of(to);
                    if ends[start..] != [to] {
                        ends.push(to);
                    }
                }
                Target::Table(at) => {
                    let offsets = section.jump_tables[at as usize].targets.iter();
                    let mut targets = ends.split_off(start);
                    targets.extend(offsets.map(|to| self.leaders.block_of(to / Word::BYTES)));
                    targets.sort_unstable();
                    targets.dedup();
                    ends.append(&mut targets);
                }
                Target::Call(to) => block.callee = Some(Callee::Inside(self.leaders.block_of(to))),
                Target::Outside => block.callee = Some(Callee::Outside),
                Target::Caller => block.returns = true,
                Target::None => {}
            }
        }
        starts.push(ends.len() as u32);
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Capability;

    use super::*;
    use crate::assemble::*;
    use crate::section::JumpTable;

    fn cfg(section: &Section) -> Result<Cfg, CodeUnknown> {
        Cfg::new(section, Table::of(section.sm)?)
    }

    fn successors(cfg: &Cfg) -> Vec<Vec<BlockId>> {
        (0..cfg.blocks.len() as u32).map(|block| cfg.successors(block).to_vec()).collect()
    }

    #[test]
    fn only_conditional_transfers_fall_through() {
        let code = assemble(&[when(0, bra(2)), bra(3), when(1, exit()), exit(), bra(4)]);
        let cfg = cfg(&Section::bare(&code, SM_90)).unwrap();
        assert_eq!(successors(&cfg), [vec![1, 2], vec![3], vec![3], vec![], vec![]]);
        assert_eq!(cfg.predecessors(3), [1, 2]);
        assert_eq!(cfg.block(4).function, None);
    }

    #[test]
    fn callees_come_before_their_callers() {
        let code = assemble(&[call(2), exit(), call(4), ret(4), ret(6)]);
        let cfg = cfg(&Section::bare(&code, SM_90)).unwrap();
        assert_eq!(cfg.callees_first, [2, 1, 0]);
        assert_eq!(cfg.called_function(0), Some(1));
    }

    #[test]
    fn a_guarded_call_to_no_symbol_is_a_jump_on_ampere() {
        let call_next_but_one = when(0, Word(0x0000000003c00000_0000001000007944));
        let code = [call_next_but_one, exit(), exit()].map(|word| word.0.to_le_bytes()).concat();
        let cfg = cfg(&Section::bare(&code, Capability(80))).unwrap();
        assert_eq!((cfg.functions.len(), cfg.successors(0)), (1, &[1, 2][..]));
    }

    #[test]
    fn an_indirect_branch_needs_its_table() {
        let code = assemble(&[brx(), exit(), exit()]);
        let mut section = Section::bare(&code, SM_90);
        assert_eq!(cfg(&section).err(), Some(CodeUnknown::IndirectBranch { offset: 0 }));
        section.jump_tables.push(JumpTable { offset: 0, targets: vec![32, 16, 32] });
        assert_eq!(cfg(&section).unwrap().successors(0), [1, 2]);
        section.jump_tables[0].targets.push(48);
        assert_eq!(cfg(&section).err(), Some(CodeUnknown::StrayBranch { offset: 0 }));
    }

    #[test]
    fn damaged_code_says_where() {
        let error = |words: &[Word]| cfg(&Section::bare(&assemble(words), SM_90)).err();
        assert_eq!(error(&[exit(), Word(0)]), Some(CodeUnknown::Opcode { opcode: 0, offset: 16 }));
        assert_eq!(error(&[exit(), bra(2)]), Some(CodeUnknown::StrayBranch { offset: 16 }));
        assert_eq!(cfg(&Section::bare(&[0; 24], SM_90)).err(), Some(CodeUnknown::Ragged));
    }
}
