//! A kernel cut down to what decides its addresses and its branches.

use std::ops::Range;

use cubinspect_model::CodeUnknown;

use super::fields::Fields;
use super::lower::Lowering;
use super::op::table::{A, B, C};
use super::op::{self, Kind, NOWHERE, Op, PREDICATES, SLOTS, Slot, Source, TEMPORARIES};
use super::sites::Site;
use super::value::Origin;
use crate::flow::{BlockId, Callee};
use crate::loops::LoopId;
use crate::program::Program;
use crate::registers::RegisterSet;
use crate::table::Role;

/// An index into [`Slice::stages`].
pub(super) type StageId = u32;

/// A block of the kernel's own function.
#[derive(Debug)]
pub(super) struct Stage {
    pub(super) ops: Range<u32>,
    /// Into [`Slice::live`].
    pub(super) live: Range<u32>,
    pub(super) end: End,
    pub(super) innermost: Option<LoopId>,
    /// True if lanes that took different ways wait for each other in it.
    pub(super) reconverges: bool,
}

/// Where lanes go after a stage. `None` is out of the kernel.
#[derive(Debug)]
pub(super) enum End {
    Branch {
        condition: Source,
        taken: Option<StageId>,
        otherwise: Option<StageId>,
    },
    /// To any of these, as the value decides.
    Table {
        index: Source,
        targets: Box<[StageId]>,
    },
    /// The launch fails.
    Trap,
}

impl End {
    pub(super) fn targets(&self) -> impl Iterator<Item = StageId> {
        let (two, table) = match self {
            End::Branch { taken, otherwise, .. } => ([*taken, *otherwise], &[][..]),
            End::Table { targets, .. } => ([None; 2], &targets[..]),
            End::Trap => ([None; 2], &[][..]),
        };
        two.into_iter().flatten().chain(table.iter().copied())
    }
}

#[derive(Debug)]
pub(super) struct Cycle {
    pub(super) header: StageId,
    pub(super) parent: Option<LoopId>,
}

#[derive(Debug)]
pub(super) struct Slice {
    /// Each before those that it leads to, but for edges that close a cycle.
    pub(super) stages: Vec<Stage>,
    pub(super) cycles: Vec<Cycle>,
    pub(super) ops: Vec<Op>,
    /// The slots that are still to be read at the start of each stage.
    pub(super) live: Vec<Slot>,
    pub(super) sites: Vec<Site>,
    /// For each slot, whether the lanes share it.
    pub(super) is_uniform: Vec<bool>,
    /// Where the block's shape lies in constant bank 0.
    pub(super) shape_offset: u16,
    /// True if it reads `threadIdx.y` or `threadIdx.z`.
    pub(super) has_rows: bool,
}

impl Slice {
    pub(super) fn new(program: &Program) -> Result<Slice, CodeUnknown> {
        let flow = &program.flow;
        let order: Vec<BlockId> = flow.postorder(0).iter().rev().copied().collect();
        let mut places = vec![0; flow.blocks.len()];
        (0..).zip(&order).for_each(|(place, &block)| places[block as usize] = place);
        let mut builder = Builder {
            lowering: Lowering::new(program),
            places,
            routines: Vec::new(),
            has_rows: false,
        };
        builder.find_routines()?;
        let stages = order.iter().map(|&block| builder.stage(block)).collect::<Result<_, _>>()?;
        let own_ops = builder.lowering.ops.len();
        for function in 1..flow.functions.len() as u32 {
            builder.list_sites(function);
        }
        let Builder { lowering: Lowering { mut ops, sites, .. }, places, has_rows, .. } = builder;
        ops.truncate(own_ops);
        let cycles = program
            .loops
            .all
            .iter()
            .map(|each| Cycle { header: places[each.header as usize], parent: each.parent });
        let shape_offset = if program.section.sm.major() >= 10 { 0x360 } else { 0 };
        let mut slice = Slice {
            stages,
            cycles: cycles.collect(),
            ops,
            live: Vec::new(),
            sites,
            is_uniform: Vec::new(),
            shape_offset,
            has_rows,
        };
        super::prune::prune(&mut slice);
        Ok(slice)
    }

    pub(super) fn live_at(&self, stage: StageId) -> &[Slot] {
        let live = &self.stages[stage as usize].live;
        &self.live[live.start as usize..live.end as usize]
    }

    pub(super) fn ops_of(&self, stage: &Stage) -> &[Op] {
        &self.ops[stage.ops.start as usize..stage.ops.end as usize]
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
    /// For each block, its stage.
    places: Vec<StageId>,
    routines: Vec<Routine>,
    has_rows: bool,
}

impl Builder<'_> {
    fn stage(&mut self, id: BlockId) -> Result<Stage, CodeUnknown> {
        let program = self.lowering.program;
        let block = program.flow.block(id);
        let start = self.lowering.ops.len() as u32;
        let (mut reconverges, mut traps) = (false, false);
        for index in block.instructions.clone() {
            let fields = self.lowering.fields(index);
            match fields.name {
                "BSYNC" | "WARPSYNC" | "BAR" => reconverges = true,
                "BPT" => traps |= !fields.word.is_guarded(),
                "NOP" | "BRA" | "BSSY" | "EXIT" => {}
                name => {
                    self.has_rows |= matches!(name, "S2R" | "S2UR")
                        && matches!(fields.word.bits(72, 8), 0x22 | 0x23);
                    self.lowering.instruction(index, &fields)?;
                }
            }
        }
        match block.callee {
            Some(Callee::Outside)
                if matches!(program.section.outside_callees, [b"__assertfail"]) =>
            {
                traps = true
            }
            Some(_) => self.call(program.flow.called_function(id)),
            None => {}
        }
        let end = if traps { End::Trap } else { self.end(id) };
        let ops = start..self.lowering.ops.len() as u32;
        Ok(Stage { ops, live: 0..0, end, innermost: program.loops.innermost(id), reconverges })
    }

    fn end(&mut self, id: BlockId) -> End {
        let program = self.lowering.program;
        let fields = self.lowering.fields(program.flow.block(id).last());
        let targets: Vec<_> =
            program.flow.successors(id).iter().map(|&to| self.places[to as usize]).collect();
        match (program.table.role(fields.word), &targets[..]) {
            (Role::IndirectBranch, _) => {
                let index =
                    if fields.word.is_guarded() { fields.predicate(12) } else { Source::ZERO };
                let register =
                    if fields.name.ends_with('U') { Source::ZERO } else { fields.general(24) };
                self.lowering.guard = Source::TRUE;
                let index = self
                    .lowering
                    .value(Kind::Opaque(Origin::NONE), [index, register, Source::ZERO]);
                End::Table { index, targets: targets.into() }
            }
            (Role::Exit | Role::Return, &[next]) => End::Branch {
                condition: self.condition(&fields),
                taken: None,
                otherwise: Some(next),
            },
            (_, &[next, target]) => End::Branch {
                condition: self.condition(&fields),
                taken: Some(target),
                otherwise: Some(next),
            },
            _ => End::Branch {
                condition: Source::TRUE,
                taken: targets.first().copied(),
                otherwise: None,
            },
        }
    }

    fn condition(&mut self, fields: &Fields) -> Source {
        let is_branch = fields.name == "BRA";
        let third = match fields.word.bits(32, 2) {
            _ if is_branch && fields.word.bits(0, 12) == 0x547 => fields.uniform_predicate(24),
            // `BRA.DIV` leads to a copy of the code for a warp that has parted.
            2 if is_branch => Source::ZERO,
            _ => Source::TRUE,
        };
        let inputs = [fields.predicate(12), fields.predicate(87), third];
        if inputs[1..] == [Source::TRUE; 2] {
            return inputs[0];
        }
        self.lowering.guard = Source::TRUE;
        self.lowering.value(Kind::Logic(A & B & C), inputs)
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
            let kind = if op::is_uniform(slot) { Kind::Opaque(Origin::INSTRUCTION) } else { kind };
            self.lowering.emit(
                kind,
                slot,
                [
                    if op::is_uniform(slot) { Source::ZERO } else { source },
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
            vec![Routine { arguments: None, writes: everything }; program.flow.functions.len()];
        for &function in program.flow.callees_first.iter().filter(|&&function| function != 0) {
            let (mut writes, mut arguments, mut written) =
                (SlotSet::default(), RegisterSet::EMPTY, RegisterSet::EMPTY);
            for &id in program.flow.postorder(function).iter().rev() {
                let block = program.flow.block(id);
                for index in block.instructions.clone() {
                    let fields = self.lowering.fields(index);
                    let offset = index * crate::word::Word::BYTES;
                    let operands = program
                        .table
                        .operands(fields.word)
                        .ok_or(CodeUnknown::Modifiers { offset })?;
                    if fields.name != "RET" {
                        arguments |= operands.reads - written;
                    }
                    written |= operands.writes;
                    let predicates = program.table.shortcuts().of(fields.word).predicates;
                    let all = 0..if predicates.writes_all { 7 } else { 0 };
                    for predicate in predicates.written(fields.word).into_iter().chain(all) {
                        writes.insert(PREDICATES + Slot::from(predicate));
                    }
                    fields.uniform_results().for_each(|slot| writes.insert(slot));
                }
                if block.callee.is_some() {
                    let callee = program.flow.called_function(id);
                    writes.add(
                        &callee.map_or(everything, |callee| self.routines[callee as usize].writes),
                    );
                }
            }
            written.iter().for_each(|register| writes.insert(register.into()));
            let entry = program.flow.block(program.flow.functions[function as usize].entry);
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
        let flow = &self.lowering.program.flow;
        for index in
            flow.postorder(function).iter().flat_map(|&id| flow.block(id).instructions.clone())
        {
            let fields = self.lowering.fields(index);
            if fields.predicate(12) != Source::ZERO {
                self.lowering.memory(index, &fields);
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct SlotSet([u64; SLOTS / 64]);

impl SlotSet {
    pub(super) fn below(end: Slot) -> SlotSet {
        SlotSet(std::array::from_fn(|at| {
            !u64::MAX.unbounded_shl(u32::from(end).saturating_sub(64 * at as u32))
        }))
    }

    pub(super) fn contains(&self, slot: Slot) -> bool {
        self.0[usize::from(slot / 64)] >> (slot % 64) & 1 == 1
    }

    pub(super) fn insert(&mut self, slot: Slot) {
        self.0[usize::from(slot / 64)] |= 1 << (slot % 64);
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.0[usize::from(slot / 64)] &= !(1 << (slot % 64));
    }

    pub(super) fn add(&mut self, other: &SlotSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Slot> {
        let words = (0..NOWHERE).step_by(64).zip(self.0).filter(|(_, word)| *word != 0);
        words.flat_map(|(first, word)| {
            let rests = std::iter::successors(Some(word), |rest| {
                Some(rest & (rest - 1)).filter(|&rest| rest != 0)
            });
            rests.map(move |rest| first + rest.trailing_zeros() as Slot)
        })
    }
}
