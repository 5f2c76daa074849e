//! A kernel and its subroutines, cut down to what decides their branches and addresses.

use cubinspect_model::WorkUnknown;

use super::cold::{self, Heat};
use super::loop_bounds;
use super::lower::{Memory, Operation, Polling, Site, TABLE_INDEX, WorkLowering};
use super::stalls::Schedule;
use super::value::Taint;
use crate::access::dead_code;
use crate::access::ir::{Kind, Slot, Source};
use crate::access::lower::Lowering;
use crate::access::slice::{BasicBlock, BlockIndex, Loop, Slice, Terminator};
use crate::access::value::Origin;
use crate::cfg::{BlockId, Callee, LoopId};
use crate::decode::{Opcode, Role, SpecialRegister};
use crate::program::Program;
use crate::slow_paths::SlowPaths;

/// Where `printf` returns its result.
const RESULT_REGISTER: Slot = 4;
/// The calls of one function after which its results are followed. Real ones return them in the
/// same registers.
const MAX_CALLS: usize = 64;

/// Where the lanes go from a basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Block(BlockIndex),
    Return,
    Exit,
}

#[derive(Debug)]
pub(super) enum Transfer {
    Jump(Target),
    /// To `usual`, since the other side is assumed not to run.
    Avoid {
        usual: Target,
    },
    Branch {
        taken: Target,
        otherwise: Target,
    },
    /// The targets, by index.
    Table(Box<[BlockIndex]>),
    Call {
        entry: BlockIndex,
        next: Target,
    },
    OutsideCall {
        offset: u32,
        next: Target,
    },
}

pub(super) struct Block {
    pub(super) schedule: Schedule,
    /// True if some path from it writes global memory, or returns.
    pub(super) may_output: bool,
    pub(super) transfer: Transfer,
    pub(super) instructions: u32,
}

pub(super) struct Kernel {
    /// Each function's blocks, in reverse postorder. Their terminators only serve liveness.
    pub(super) slice: Slice,
    pub(super) blocks: Vec<Block>,
    pub(super) sites: Vec<Site>,
    /// For each loop: what its own blocks poll, and what its inner loops do.
    pub(super) polling: Vec<[Polling; 2]>,
    /// True if it writes global memory, and only at its sites.
    pub(super) has_output: bool,
    /// The axes of `blockIdx` that it reads.
    pub(super) block_axes: Taint,
    pub(super) printf_stack_bytes: u32,
}

impl Site {
    pub(super) fn is_output(&self) -> bool {
        matches!(self.memory, Memory::Global | Memory::Generic)
            && matches!(self.operation, Operation::Store | Operation::Atomic { .. })
    }
}

impl Kernel {
    pub(super) fn new(program: &Program) -> Result<Kernel, WorkUnknown> {
        let Program { cfg, loops, .. } = program;
        let functions = 0..cfg.functions.len() as u32;
        let order: Vec<BlockId> =
            functions.flat_map(|function| cfg.postorder(function).iter().rev().copied()).collect();
        let mut places = vec![0; cfg.blocks.len()];
        (0..).zip(&order).for_each(|(place, &block)| places[block as usize] = place);
        let slow_paths = SlowPaths::find(program);
        let mut builder = Builder {
            program,
            lowering: WorkLowering {
                base: Lowering::new(program),
                sites: Vec::new(),
                schedule: Schedule::default(),
                polling: Polling::None,
                has_bulk_store: false,
            },
            heats: cold::heats(program, &slow_paths),
            slow_paths,
            places,
            has_rows: false,
            block_axes: Taint::default(),
        };
        let mut polling = vec![[Polling::None; 2]; loops.all.len()];
        let (mut basic_blocks, mut blocks) = (Vec::new(), Vec::new());
        for &id in &order {
            let (basic_block, block) = builder.block(id)?;
            let polls = std::mem::take(&mut builder.lowering.polling);
            let around = |id: &LoopId| loops.all[*id as usize].parent;
            for (level, id) in
                std::iter::successors(loops.innermost(id), around).take(2).enumerate()
            {
                polling[id as usize][level] = polling[id as usize][level].max(polls);
            }
            basic_blocks.push(basic_block);
            blocks.push(block);
        }
        link_returns(program, &mut basic_blocks, &blocks);
        let Builder {
            lowering: WorkLowering { base, sites, has_bulk_store, .. },
            places,
            has_rows,
            block_axes,
            heats,
            ..
        } = builder;
        spread_output(&basic_blocks, &mut blocks);
        if sites.len() > usize::from(u16::MAX) {
            return Err(WorkUnknown::TooIntricate);
        }
        let each_loop = loops.all.iter();
        let mut slice = Slice {
            blocks: basic_blocks,
            loops: each_loop
                .map(|each| Loop { header: places[each.header as usize], parent: each.parent })
                .collect(),
            ops: base.ops,
            live: Vec::new(),
            sites: Vec::new(),
            is_uniform: Vec::new(),
            shape_offset: program.table.target.encoding.block_dim_offset,
            has_rows,
        };
        dead_code::eliminate(&mut slice);
        loop_bounds::mark(&mut slice);
        let has_output = sites.iter().any(Site::is_output) && !has_bulk_store;
        let printf_stack_bytes = cold::printf_stack_bytes(program, &heats);
        Ok(Kernel { slice, blocks, sites, polling, has_output, block_axes, printf_stack_bytes })
    }

    /// When the block's branch, call or exit is taken.
    pub(super) fn condition(&self, block: BlockIndex) -> Source {
        match self.slice.blocks[block as usize].end {
            Terminator::Table { index, .. } => index,
            _ => Source::TRUE,
        }
    }

    pub(super) fn may_output(&self, target: Target) -> bool {
        target.block().map_or(target == Target::Return, |at| self.blocks[at as usize].may_output)
    }

    pub(super) fn is_inside(&self, target: Target, id: LoopId) -> bool {
        let Target::Block(block) = target else { return false };
        let innermost = self.slice.blocks[block as usize].innermost;
        // Inner loops have lower numbers.
        let around = std::iter::successors(innermost, |&at| self.slice.loops[at as usize].parent);
        around.take_while(|&at| at <= id).any(|at| at == id)
    }
}

struct Builder<'a> {
    program: &'a Program<'a>,
    lowering: WorkLowering<'a>,
    slow_paths: SlowPaths,
    heats: Vec<Heat>,
    /// For each block of the control-flow graph, its index here.
    places: Vec<BlockIndex>,
    has_rows: bool,
    block_axes: Taint,
}

impl Builder<'_> {
    fn block(&mut self, id: BlockId) -> Result<(BasicBlock, Block), WorkUnknown> {
        let program = self.program;
        let (start, first_site) = (self.lowering.base.ops.len() as u32, self.lowering.sites.len());
        // Nothing calls a slow routine, and no branch leads into a slow path.
        let can_run = !self.slow_paths.holds(id);
        for instruction in program.instructions(id).take_while(|_| can_run) {
            match (instruction.opcode() == Opcode::S2R).then(|| instruction.special_register()) {
                Some(SpecialRegister::ThreadIdx { axis: 1.. }) => self.has_rows = true,
                Some(SpecialRegister::BlockIdx { axis }) => {
                    self.block_axes = self.block_axes | Taint::block_index(axis);
                }
                _ => {}
            }
            self.lowering.instruction(&instruction)?;
        }
        let transfer = self.transfer(id);
        let last = program.instruction(program.cfg.block(id).last());
        let (index, targets) = match transfer {
            Transfer::Jump(to) | Transfer::Avoid { usual: to } => (Source::TRUE, vec![to]),
            Transfer::Branch { taken, otherwise } => {
                (self.lowering.base.condition(&last), vec![taken, otherwise])
            }
            Transfer::Table(ref all) => {
                (Source::of(TABLE_INDEX), all.iter().map(|&to| Target::Block(to)).collect())
            }
            Transfer::Call { entry, next } => {
                (self.lowering.base.condition(&last), vec![Target::Block(entry), next])
            }
            Transfer::OutsideCall { next, .. } => (self.lowering.base.condition(&last), vec![next]),
        };
        let targets = targets.into_iter().filter_map(Target::block).collect();
        let basic_block = BasicBlock {
            id,
            ops: start..self.lowering.base.ops.len() as u32,
            live: 0..0,
            end: Terminator::Table { index, targets },
            innermost: program.loops.innermost(id),
            reconverges: false,
        };
        let schedule = std::mem::take(&mut self.lowering.schedule);
        let may_output = self.lowering.sites[first_site..].iter().any(Site::is_output)
            || last.role() == Role::Return;
        let instructions = program.cfg.block(id).instructions.len() as u32;
        Ok((basic_block, Block { schedule, may_output, transfer, instructions }))
    }

    fn transfer(&mut self, id: BlockId) -> Transfer {
        let program = self.program;
        let (block, successors) = (program.cfg.block(id), program.cfg.successors(id));
        let last = program.instruction(block.last());
        let target = |block: BlockId| Target::Block(self.places[block as usize]);
        let next = successors.first().map_or(Target::Exit, |&next| target(next));
        let out = if last.role() == Role::Return { Target::Return } else { Target::Exit };
        match (block.callee, last.role(), successors) {
            (Some(Callee::Inside(entry)), ..) if self.heats[entry as usize] == Heat::Usual => {
                Transfer::Call { entry: self.places[entry as usize], next }
            }
            (Some(Callee::Outside), ..) if !cold::only_reports(program) => {
                Transfer::OutsideCall { offset: last.offset, next }
            }
            (Some(callee), ..) => {
                if callee == Callee::Outside {
                    self.lowering.base.guard = Source::TRUE;
                    let lost = Kind::Lost(Origin::NONE);
                    self.lowering.base.emit(lost, RESULT_REGISTER, [Source::ZERO; 3]);
                }
                Transfer::Avoid { usual: next }
            }
            (_, Role::IndirectBranch, _) => {
                let tables = &program.section.jump_tables;
                let table = tables.binary_search_by_key(&last.offset, |table| table.offset);
                let offsets = table.map_or(&[][..], |at| &tables[at].targets);
                let targets = offsets.iter().filter_map(|&offset| program.block_at(offset));
                Transfer::Table(targets.map(|block| self.places[block as usize]).collect())
            }
            (_, Role::Exit | Role::Return, &[otherwise]) => {
                self.branch([None, Some(otherwise)], out)
            }
            (_, Role::Exit | Role::Return, _) => Transfer::Jump(out),
            (_, _, &[otherwise, taken]) => self.branch([Some(taken), Some(otherwise)], out),
            _ => Transfer::Jump(next),
        }
    }

    /// `out` stands for a side that has no block.
    fn branch(&self, sides: [Option<BlockId>; 2], out: Target) -> Transfer {
        let [taken, otherwise] =
            sides.map(|side| side.map_or(out, |block| Target::Block(self.places[block as usize])));
        let heats = sides.map(|side| side.map_or(Heat::Usual, |block| self.heats[block as usize]));
        match heats[0].cmp(&heats[1]) {
            std::cmp::Ordering::Less => Transfer::Avoid { usual: otherwise },
            std::cmp::Ordering::Greater => Transfer::Avoid { usual: taken },
            std::cmp::Ordering::Equal => Transfer::Branch { taken, otherwise },
        }
    }
}

impl Target {
    fn block(self) -> Option<BlockIndex> {
        if let Target::Block(block) = self { Some(block) } else { None }
    }
}

/// Hands [`Block::may_output`] back along the edges. The second pass crosses the back edges.
fn spread_output(basic_blocks: &[BasicBlock], blocks: &mut [Block]) {
    for at in [(); 2].into_iter().flat_map(|()| (0..basic_blocks.len()).rev()) {
        let mut targets = basic_blocks[at].end.targets();
        blocks[at].may_output |= targets.any(|to| blocks[to as usize].may_output);
    }
}

/// What is live after any call of a function is live where it returns.
fn link_returns(program: &Program, basic_blocks: &mut [BasicBlock], blocks: &[Block]) {
    let function = |block: &BasicBlock| program.cfg.block(block.id).function.unwrap_or(0) as usize;
    let mut after_calls = vec![Vec::new(); program.cfg.functions.len()];
    for block in blocks {
        if let Transfer::Call { entry, next: Target::Block(next) } = block.transfer {
            after_calls[function(&basic_blocks[entry as usize])].push(next);
        }
    }
    for block in basic_blocks.iter_mut().filter(|block| program.cfg.block(block.id).returns) {
        let after = &after_calls[function(block)];
        if let Terminator::Table { targets, .. } = &mut block.end {
            *targets = targets.iter().chain(after.iter().take(MAX_CALLS)).copied().collect();
        }
    }
}
