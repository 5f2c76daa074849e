//! A section with its flow and loops: what every analysis starts from.

use std::cell::OnceCell;

use cubinspect_model::{CodeLocation, CodeUnknown};

use crate::dominators::Dominators;
use crate::flow::{BlockId, Flow};
use crate::loops::Loops;
use crate::section::{Section, Subroutine};
use crate::table::{Role, Table};
use crate::word::Word;

pub struct Program<'a> {
    pub section: &'a Section<'a>,
    pub table: &'static Table,
    pub flow: Flow,
    pub loops: Loops,
    dominators: OnceCell<Dominators>,
    /// True if every cycle has one way in, so that the search's ancestors tell the loops.
    is_reducible: bool,
    notable: OnceCell<Vec<u32>>,
    /// For each function, the block that calls it from deepest in loops, and that depth.
    deepest_calls: Vec<Option<Call>>,
}

#[derive(Clone, Copy)]
struct Call {
    block: BlockId,
    loop_depth: u32,
}

impl<'a> Program<'a> {
    pub fn new(section: &'a Section<'a>) -> Result<Program<'a>, CodeUnknown> {
        let table = Table::of(section.sm)?;
        let flow = Flow::new(section, table)?;
        let loops = Loops::new(&flow, |above, below| flow.is_ancestor(above, below));
        let mut program = Program {
            section,
            table,
            deepest_calls: vec![None; flow.functions.len()],
            flow,
            is_reducible: loops.is_some(),
            loops: loops.unwrap_or_default(),
            notable: OnceCell::new(),
            dominators: OnceCell::new(),
        };
        if !program.is_reducible {
            let dominates = |above, below| program.dominators().dominates(above, below);
            program.loops = Loops::new(&program.flow, dominates).unwrap_or_default();
        }
        if program.flow.functions.len() > 1 {
            program.find_deepest_calls();
        }
        Ok(program)
    }

    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(&self.flow))
    }

    /// True if the edge from `tail` leads back to the header of a loop.
    pub(crate) fn closes_loop(&self, tail: BlockId, header: BlockId) -> bool {
        self.flow.is_ancestor(header, tail)
            && (self.is_reducible || self.dominators().dominates(header, tail))
    }

    /// The indexes of the instructions whose role is not [`Role::Plain`].
    pub(crate) fn notable(&self) -> &[u32] {
        self.notable.get_or_init(|| self.section.find(self.table, |role| role != Role::Plain))
    }

    /// How many loops hold a block, with those around the calls that lead to its function.
    pub fn loop_depth(&self, block: BlockId) -> u32 {
        let function = self.flow.block(block).function;
        let call = function.and_then(|function| self.deepest_calls[function as usize]);
        self.loops.depth(block) + call.map_or(0, |call| call.loop_depth)
    }

    /// For a block of a subroutine, the block that calls it from deepest in loops.
    pub(crate) fn caller(&self, block: BlockId) -> Option<BlockId> {
        Some(self.deepest_calls[self.flow.block(block).function? as usize]?.block)
    }

    /// The block at an offset from the input, if an instruction starts there.
    pub fn block_at(&self, offset: u32) -> Option<BlockId> {
        ((offset as usize) < self.section.code.len())
            .then(|| self.flow.block_of(offset / Word::BYTES))
    }

    /// ptxas's own routines have no lines, so their call stands for them.
    pub fn location(&self, offset: u32) -> Option<CodeLocation> {
        self.section.lines?;
        let block = self.block_at(offset)?;
        let entry = self.flow.functions[self.flow.block(block).function? as usize].entry;
        let symbol = self.section.subroutine_at(self.flow.block(entry).offset());
        let call = self.caller(block).filter(|_| symbol.is_some_and(Subroutine::is_internal));
        self.section
            .location(call.map_or(offset, |call| self.flow.block(call).last() * Word::BYTES))
    }

    /// The indexes of the instructions that have a role and can be reached.
    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = u32> {
        let candidates = if role.steers() { &self.flow.steering } else { self.notable() };
        candidates.iter().copied().filter(move |&index| {
            self.table.role(self.section.word(index)) == role
                && self.flow.block(self.flow.block_of(index)).function.is_some()
        })
    }

    fn find_deepest_calls(&mut self) {
        let mut is_done = vec![false; self.flow.functions.len()];
        for &caller in self.flow.callees_first.iter().rev() {
            is_done[caller as usize] = true;
            for &block in self.flow.postorder(caller) {
                let Some(callee) = self.flow.called_function(block) else { continue };
                let call = Call { block, loop_depth: self.loop_depth(block) };
                let deepest = &mut self.deepest_calls[callee as usize];
                // Recursion adds no depth, and the kernel has no caller.
                let is_new = callee != 0 && !is_done[callee as usize];
                if is_new && deepest.is_none_or(|known| call.loop_depth >= known.loop_depth) {
                    *deepest = Some(call);
                }
            }
        }
    }
}
