//! A section with its control-flow graph and loops: what every analysis starts from.

use std::cell::OnceCell;

use cubinspect_model::{CodeLocation, CodeUnknown};

use crate::cfg::{BlockId, Cfg, Dominators, Loops};
use crate::decode::{Instruction, Role, Table, Word};
use crate::section::{Section, Subroutine};

pub(crate) struct Program<'a> {
    pub(crate) section: &'a Section<'a>,
    pub(crate) table: &'static Table,
    pub(crate) cfg: Cfg,
    pub(crate) loops: Loops,
    dominators: OnceCell<Dominators>,
    /// True if every cycle has one entry, so that depth-first ancestors tell the loops.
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
    pub(crate) fn new(section: &'a Section<'a>) -> Result<Program<'a>, CodeUnknown> {
        let table = Table::of(section.sm)?;
        let cfg = Cfg::new(section, table)?;
        let loops = Loops::new(&cfg, |above, below| cfg.is_ancestor(above, below));
        let mut program = Program {
            section,
            table,
            deepest_calls: vec![None; cfg.functions.len()],
            cfg,
            is_reducible: loops.is_some(),
            loops: loops.unwrap_or_default(),
            notable: OnceCell::new(),
            dominators: OnceCell::new(),
        };
        if !program.is_reducible {
            let dominates = |above, below| program.dominators().dominates(above, below);
            program.loops = Loops::new(&program.cfg, dominates).unwrap_or_default();
        }
        if program.cfg.functions.len() > 1 {
            program.find_deepest_calls();
        }
        Ok(program)
    }

    #[inline]
    pub(crate) fn instruction(&self, index: u32) -> Instruction {
        self.section.decode(self.table, index)
    }

    pub(crate) fn instructions(
        &self,
        block: BlockId,
    ) -> impl Iterator<Item = Instruction> + use<'a> {
        let (section, table) = (self.section, self.table);
        self.cfg.block(block).instructions.clone().map(move |index| section.decode(table, index))
    }

    pub(crate) fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(&self.cfg))
    }

    /// True if the edge from `tail` to `header` is a back edge.
    pub(crate) fn is_back_edge(&self, tail: BlockId, header: BlockId) -> bool {
        self.cfg.is_ancestor(header, tail)
            && (self.is_reducible || self.dominators().dominates(header, tail))
    }

    /// The indexes of the instructions whose role is not [`Role::Plain`].
    pub(crate) fn notable(&self) -> &[u32] {
        self.notable.get_or_init(|| self.section.find(self.table, |role| role != Role::Plain))
    }

    /// How many loops hold a block, with those around the calls that lead to its function.
    pub(crate) fn loop_depth(&self, block: BlockId) -> u32 {
        let function = self.cfg.block(block).function;
        let call = function.and_then(|function| self.deepest_calls[function as usize]);
        self.loops.depth(block) + call.map_or(0, |call| call.loop_depth)
    }

    /// For a block of a subroutine, the block that calls it from deepest in loops.
    pub(crate) fn caller(&self, block: BlockId) -> Option<BlockId> {
        Some(self.deepest_calls[self.cfg.block(block).function? as usize]?.block)
    }

    /// The block at an offset from the input, if an instruction starts there.
    pub(crate) fn block_at(&self, offset: u32) -> Option<BlockId> {
        ((offset as usize) < self.section.code.len())
            .then(|| self.cfg.block_of(offset / Word::BYTES))
    }

    /// ptxas's own routines have no lines, so their call stands for them.
    pub(crate) fn location(&self, offset: u32) -> Option<CodeLocation> {
        self.section.lines?;
        let block = self.block_at(offset)?;
        let entry = self.cfg.functions[self.cfg.block(block).function? as usize].entry;
        let symbol = self.section.subroutine_at(self.cfg.block(entry).offset());
        let call = self.caller(block).filter(|_| symbol.is_some_and(Subroutine::is_internal));
        self.section.location(call.map_or(offset, |call| self.cfg.block(call).last() * Word::BYTES))
    }

    /// The indexes of the instructions that have a role and can be reached.
    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = u32> {
        let candidates =
            if role.affects_control() { &self.cfg.control_instructions } else { self.notable() };
        candidates.iter().copied().filter(move |&index| {
            self.table.role(self.section.word(index)) == role
                && self.cfg.block(self.cfg.block_of(index)).function.is_some()
        })
    }

    fn find_deepest_calls(&mut self) {
        let mut is_done = vec![false; self.cfg.functions.len()];
        for &caller in self.cfg.callees_first.iter().rev() {
            is_done[caller as usize] = true;
            for &block in self.cfg.postorder(caller) {
                let Some(callee) = self.cfg.called_function(block) else { continue };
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
