//! A kernel cut down to what decides its addresses and its branches.

use std::ops::Range;

use cubinspect_model::CodeUnknown;

use super::fields::Fields;
use super::ir::table::{A, B, C};
use super::ir::{self, Kind, NOWHERE, Op, PREDICATES, SLOTS, Slot, Source, TEMPORARIES};
use super::lower::Lowering;
use super::lower_memory::Site;
use super::value::Origin;
use crate::cfg::{BlockId, Callee, LoopId};
use crate::decode::{RegisterSet, Role};
use crate::program::Program;

/// An index into [`Slice::basic blocks`].
pub(super) type BlockIndex = u32;

/// A block of the kernel's own function.
#[derive(Debug)]
pub(super) struct BasicBlock {
    pub(super) ops: Range<u32>,
    /// Into [`Slice::live`].
    pub(super) live: Range<u32>,
    pub(super) end: Terminator,
    pub(super) innermost: Option<LoopId>,
    /// True if lanes that took different ways wait for each other in it.
    pub(super) reconverges: bool,
}

/// Where lanes go after a basic block. `None` is out of the kernel.
#[derive(Debug)]
pub(super) enum Terminator {
    Branch {
        condition: Source,
        taken: Option<BlockIndex>,
        otherwise: Option<BlockIndex>,
    },
    /// To any of these, as the value decides.
    Table {
        index: Source,
        targets: Box<[BlockIndex]>,
    },
    /// The launch fails.
    Trap,
}

impl Terminator {
    pub(super) fn targets(&self) -> impl Iterator<Item = BlockIndex> {
        let (two, table) = match self {
            Terminator::Branch { taken, otherwise, .. } => ([*taken, *otherwise], &[][..]),
            Terminator::Table { targets, .. } => ([None; 2], &targets[..]),
            Terminator::Trap => ([None; 2], &[][..]),
        };
        two.into_iter().flatten().chain(table.iter().copied())
    }
}

#[derive(Debug)]
pub(super) struct Loop {
    pub(super) header: BlockIndex,
    pub(super) parent: Option<LoopId>,
}

#[derive(Debug)]
pub(super) struct Slice {
    /// Each before those that it leads to, but for edges that close a cycle.
    pub(super) blocks: Vec<BasicBlock>,
    pub(super) loops: Vec<Loop>,
    pub(super) ops: Vec<Op>,
    /// The slots that are still to be read at the start of each basic block.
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
        let cfg = &program.cfg;
        let order: Vec<BlockId> = cfg.postorder(0).iter().rev().copied().collect();
        let mut places = vec![0; cfg.blocks.len()];
        (0..).zip(&order).for_each(|(place, &block)| places[block as usize] = place);
        let mut builder = Builder {
            lowering: Lowering::new(program),
            places,
            routines: Vec::new(),
            has_rows: false,
        };
        builder.find_routines()?;
        let blocks = order.iter().map(|&block| builder.block(block)).collect::<Result<_, _>>()?;
        let own_ops = builder.lowering.ops.len();
        for function in 1..cfg.functions.len() as u32 {
            builder.list_sites(function);
        }
        let Builder { lowering: Lowering { mut ops, sites, .. }, places, has_rows, .. } = builder;
        ops.truncate(own_ops);
        let loops = program
            .loops
            .all
            .iter()
            .map(|each| Loop { header: places[each.header as usize], parent: each.parent });
        let shape_offset = if program.section.sm.major() >= 10 { 0x360 } else { 0 };
        let mut slice = Slice {
            blocks,
            loops: loops.collect(),
            ops,
            live: Vec::new(),
            sites,
            is_uniform: Vec::new(),
            shape_offset,
            has_rows,
        };
        super::dead_code::eliminate(&mut slice);
        Ok(slice)
    }

    pub(super) fn live_at(&self, block: BlockIndex) -> &[Slot] {
        let live = &self.blocks[block as usize].live;
        &self.live[live.start as usize..live.end as usize]
    }

    pub(super) fn ops_of(&self, block: &BasicBlock) -> &[Op] {
        &self.ops[block.ops.start as usize..block.ops.end as usize]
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
    fn block(&mut self, id: BlockId) -> Result<BasicBlock, CodeUnknown> {
        let program = self.lowering.program;
        let block = program.cfg.block(id);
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
            Some(_) => self.call(program.cfg.called_function(id)),
            None => {}
        }
        let end = if traps { Terminator::Trap } else { self.end(id) };
        let ops = start..self.lowering.ops.len() as u32;
        Ok(BasicBlock { ops, live: 0..0, end, innermost: program.loops.innermost(id), reconverges })
    }

    fn end(&mut self, id: BlockId) -> Terminator {
        let program = self.lowering.program;
        let fields = self.lowering.fields(program.cfg.block(id).last());
        let targets: Vec<_> =
            program.cfg.successors(id).iter().map(|&to| self.places[to as usize]).collect();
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
                Terminator::Table { index, targets: targets.into() }
            }
            (Role::Exit | Role::Return, &[next]) => Terminator::Branch {
                condition: self.condition(&fields),
                taken: None,
                otherwise: Some(next),
            },
            (_, &[next, target]) => Terminator::Branch {
                condition: self.condition(&fields),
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
                let block = program.cfg.block(id);
                for index in block.instructions.clone() {
                    let fields = self.lowering.fields(index);
                    let offset = index * crate::decode::Word::BYTES;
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
                    let callee = program.cfg.called_function(id);
                    writes.add(
                        &callee.map_or(everything, |callee| self.routines[callee as usize].writes),
                    );
                }
            }
            written.iter().for_each(|register| writes.insert(register.into()));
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
        let cfg = &self.lowering.program.cfg;
        for index in
            cfg.postorder(function).iter().flat_map(|&id| cfg.block(id).instructions.clone())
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
