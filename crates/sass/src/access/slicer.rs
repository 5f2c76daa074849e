//! Builds a [`Slice`]: lowers each basic block, then drops the dead code.

use cubinspect_model::CodeUnknown;

use super::dead_code;
use super::ir::{self, Kind, Slot, Source, TEMPORARIES};
use super::lower::{Lowering, written_slots};
use super::slice::{BasicBlock, BlockIndex, Loop, Slice, SlotSet, Terminator};
use super::value::Origin;
use crate::cfg::{BlockId, Callee};
use crate::decode::{Opcode, Operand, RegisterSet, Role, SpecialRegister};
use crate::program::Program;

/// How much of a block a slice follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// Threads leave at its start.
    End,
    /// All but its branch, which may go either way.
    LeadsOn,
    Decides,
}

impl Slice {
    pub(super) fn new(program: &Program) -> Result<Slice, CodeUnknown> {
        Slice::of_part(program, None)
    }

    /// With `parts`, which has one for each block, subroutines have no sites.
    pub(super) fn of_part(program: &Program, parts: Option<&[Part]>) -> Result<Slice, CodeUnknown> {
        let cfg = &program.cfg;
        let part = |id: BlockId| parts.map_or(Part::Decides, |parts| parts[id as usize]);
        let is_reached = cfg
            .reachable([0], |cfg, id| if part(id) == Part::End { &[] } else { cfg.successors(id) });
        let order = cfg.postorder(0).iter().rev().copied().filter(|&id| is_reached[id as usize]);
        let order = Vec::from_iter(order);
        let mut places = vec![0; cfg.blocks.len()];
        (0..).zip(&order).for_each(|(place, &block)| places[block as usize] = place);
        let mut builder = Builder {
            lowering: Lowering::new(program),
            places,
            routines: Vec::new(),
            has_rows: false,
        };
        if order.iter().any(|&id| part(id) != Part::End && cfg.block(id).callee.is_some()) {
            builder.find_routines()?;
        }
        let blocks = order.iter().map(|&id| match part(id) {
            Part::End => Ok(builder.exit(id)),
            part => builder.block(id, part),
        });
        let blocks = blocks.collect::<Result<_, _>>()?;
        let own_ops = builder.lowering.ops.len();
        for function in (1..cfg.functions.len() as u32).filter(|_| parts.is_none()) {
            builder.list_sites(function);
        }
        let Builder { lowering: Lowering { mut ops, sites, .. }, places, has_rows, .. } = builder;
        ops.truncate(own_ops);
        let loops = program
            .loops
            .all
            .iter()
            .map(|each| Loop { header: places[each.header as usize], parent: each.parent });
        let mut slice = Slice {
            blocks,
            loops: loops.collect(),
            ops,
            live: Vec::new(),
            sites,
            is_uniform: Vec::new(),
            shape_offset: program.table.target.encoding.block_dim_offset,
            has_rows,
        };
        dead_code::eliminate(&mut slice);
        Ok(slice)
    }
}

/// What a call does to its caller.
#[derive(Clone, Copy, Default)]
struct Routine {
    /// Set for integer division, whose result depends on nothing else.
    arguments: Option<RegisterSet>,
    writes: SlotSet,
}

struct Builder<'a> {
    lowering: Lowering<'a>,
    /// For each block, its basic block.
    places: Vec<BlockIndex>,
    routines: Vec<Routine>,
    has_rows: bool,
}

impl Builder<'_> {
    fn exit(&self, id: BlockId) -> BasicBlock {
        let end = Terminator::Branch { condition: Source::TRUE, taken: None, otherwise: None };
        let innermost = self.lowering.program.loops.innermost(id);
        BasicBlock { id, ops: 0..0, live: 0..0, end, innermost, reconverges: false }
    }

    fn block(&mut self, id: BlockId, part: Part) -> Result<BasicBlock, CodeUnknown> {
        let program = self.lowering.program;
        let block = program.cfg.block(id);
        let start = self.lowering.ops.len() as u32;
        let (mut reconverges, mut traps) = (false, false);
        for instruction in program.instructions(id) {
            match instruction.opcode() {
                Opcode::BSYNC | Opcode::WARPSYNC | Opcode::BAR => reconverges = true,
                Opcode::BPT => traps |= !instruction.is_guarded(),
                Opcode::NOP | Opcode::BRA | Opcode::BSSY | Opcode::EXIT => {}
                opcode => {
                    self.has_rows |= opcode == Opcode::S2R
                        && matches!(
                            instruction.special_register(),
                            SpecialRegister::ThreadIdx { axis: 1.. }
                        );
                    self.lowering.instruction(&instruction)?;
                }
            }
        }
        match block.callee {
            Some(Callee::Outside)
                if matches!(program.section.outside_callees, [b"__assertfail"]) =>
            {
                traps = true
            }
            Some(_) => self.call(program.cfg.called_function(id)),
            None => {}
        }
        let end = if traps { Terminator::Trap } else { self.end(id, part) };
        let ops = start..self.lowering.ops.len() as u32;
        Ok(BasicBlock {
            id,
            ops,
            live: 0..0,
            end,
            innermost: program.loops.innermost(id),
            reconverges,
        })
    }

    fn end(&mut self, id: BlockId, part: Part) -> Terminator {
        let program = self.lowering.program;
        let last = program.instruction(program.cfg.block(id).last());
        let targets: Vec<_> =
            program.cfg.successors(id).iter().map(|&to| self.places[to as usize]).collect();
        match (last.role(), &targets[..]) {
            (Role::IndirectBranch, _) => {
                let index = if last.is_guarded() { last.guard().into() } else { Source::ZERO };
                let register = match last.branch_register() {
                    Operand::UniformRegister(_) => Source::ZERO,
                    register => register.into(),
                };
                self.lowering.guard = Source::TRUE;
                let index = self
                    .lowering
                    .value(Kind::Opaque(Origin::NONE), [index, register, Source::ZERO]);
                Terminator::Table { index, targets: targets.into() }
            }
            (Role::Exit | Role::Return, &[next]) => Terminator::Branch {
                condition: self.lowering.condition(&last),
                taken: None,
                otherwise: Some(next),
            },
            (_, &[next, target]) if part == Part::LeadsOn => {
                self.lowering.guard = Source::TRUE;
                let unknown = Kind::Opaque(Origin::INSTRUCTION);
                let condition = self.lowering.value(unknown, [Source::ZERO; 3]);
                Terminator::Branch { condition, taken: Some(target), otherwise: Some(next) }
            }
            (_, &[next, target]) => Terminator::Branch {
                condition: self.lowering.condition(&last),
                taken: Some(target),
                otherwise: Some(next),
            },
            _ => Terminator::Branch {
                condition: Source::TRUE,
                taken: targets.first().copied(),
                otherwise: None,
            },
        }
    }

    fn call(&mut self, function: Option<u32>) {
        let unknown = Routine { arguments: None, writes: SlotSet::below(TEMPORARIES) };
        let routine = function.map_or(unknown, |function| self.routines[function as usize]);
        self.lowering.guard = Source::TRUE;
        let (kind, source) = match routine.arguments {
            Some(arguments) => {
                (Kind::Opaque(Origin::NONE), self.lowering.mixed(arguments.iter().map(Slot::from)))
            }
            None => (Kind::Lost(Origin::INSTRUCTION), Source::ZERO),
        };
        for slot in routine.writes.iter() {
            let kind = if ir::is_uniform(slot) { Kind::Opaque(Origin::INSTRUCTION) } else { kind };
            self.lowering.emit(
                kind,
                slot,
                [
                    if ir::is_uniform(slot) { Source::ZERO } else { source },
                    Source::ZERO,
                    Source::ZERO,
                ],
            );
        }
    }

    fn find_routines(&mut self) -> Result<(), CodeUnknown> {
        let program = self.lowering.program;
        let everything = SlotSet::below(TEMPORARIES);
        // One that recurses is called before it is done.
        self.routines =
            vec![Routine { arguments: None, writes: everything }; program.cfg.functions.len()];
        for &function in program.cfg.callees_first.iter().filter(|&&function| function != 0) {
            let (mut writes, mut arguments, mut written) =
                (SlotSet::default(), RegisterSet::EMPTY, RegisterSet::EMPTY);
            for &id in program.cfg.postorder(function).iter().rev() {
                for instruction in program.instructions(id) {
                    let unknown = CodeUnknown::Modifiers { offset: instruction.offset };
                    let registers = instruction.registers().ok_or(unknown)?;
                    if instruction.opcode() != Opcode::RET {
                        arguments |= registers.reads - written;
                    }
                    written |= registers.writes;
                    written_slots(&instruction, registers.writes)
                        .for_each(|slot| writes.insert(slot));
                }
                if program.cfg.block(id).callee.is_some() {
                    let callee = program.cfg.called_function(id);
                    writes.add(
                        &callee.map_or(everything, |callee| self.routines[callee as usize].writes),
                    );
                }
            }
            let entry = program.cfg.block(program.cfg.functions[function as usize].entry);
            let name = program.section.subroutine_at(entry.offset()).map(|routine| routine.name());
            let divides = name.is_some_and(|name| {
                let kinds: [&[u8]; 3] =
                    [b"__cuda_sm20_div_s", b"__cuda_sm20_div_u", b"__cuda_sm20_rem_"];
                kinds.iter().any(|kind| name.starts_with(kind))
            });
            self.routines[function as usize] =
                Routine { arguments: divides.then_some(arguments), writes };
        }
        Ok(())
    }

    /// A subroutine's accesses are listed, though not judged.
    fn list_sites(&mut self, function: u32) {
        let program = self.lowering.program;
        for instruction in
            program.cfg.postorder(function).iter().flat_map(|&id| program.instructions(id))
        {
            if Source::from(instruction.guard()) != Source::ZERO {
                self.lowering.memory(&instruction);
            }
        }
    }
}
