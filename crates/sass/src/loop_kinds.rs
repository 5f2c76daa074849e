//! Tells the loops that work from those that wait or retry, and picks the main loop.

use cubinspect_model::{Class, Loop, LoopKind};

use crate::cfg::LoopId;
use crate::decode::{Instruction, Opcode, Predicate, RegisterSet, Role};
use crate::program::Program;

/// A longer loop does more than wait.
const MAX_SPIN_WAIT_INSTRUCTIONS: usize = 32;

/// A shorter loop is the main loop only if no other is longer.
const TINY_LOOP_INSTRUCTIONS: u32 = 8;

/// For each loop, the indexes of the instructions that lie in no inner loop, in order.
pub(crate) fn bodies(program: &Program) -> Vec<Vec<u32>> {
    let mut bodies = vec![Vec::new(); program.loops.all.len()];
    for (id, block) in (0..).zip(&program.cfg.blocks) {
        if let Some(innermost) = program.loops.innermost(id) {
            bodies[innermost as usize].extend(block.instructions.clone());
        }
    }
    bodies
}

pub(crate) fn classify(program: &Program, bodies: &[Vec<u32>]) -> Vec<LoopKind> {
    let mut is_innermost = vec![true; bodies.len()];
    for parent in program.loops.all.iter().filter_map(|each| each.parent) {
        is_innermost[parent as usize] = false;
    }
    let kinds = (0..).zip(bodies).map(|(id, indexes)| {
        let body = Body { program, id, indexes };
        if body.exit_depends_on(is_compare_and_swap) {
            LoopKind::CompareAndSwap
        } else if is_innermost[id as usize] && body.only_waits() {
            LoopKind::SpinWait
        } else {
            LoopKind::Plain
        }
    });
    kinds.collect()
}

/// The header of the loop that likely takes most time: of the deepest loops that are not tiny, the
/// one with most MMA instructions or, if no loop has any, the longest.
pub(crate) fn main_loop(loops: &[Loop]) -> Option<u32> {
    let mma = |each: &Loop| -> u32 {
        let counts = each.opcodes.iter().map(|(_, count)| count);
        counts.filter(|count| count.class == Class::Tensor).map(|count| count.count).sum()
    };
    let mut inner_mma = foldhash::HashMap::<_, u32>::default();
    for each in loops {
        *inner_mma.entry(each.parent).or_default() += mma(each);
    }
    let own_mma = |each: &Loop| mma(each) - inner_mma.get(&Some(each.header)).unwrap_or(&0);
    let working = loops.iter().filter(|each| each.kind == LoopKind::Plain && !each.slow_path);
    let has_mma = working.clone().any(|each| own_mma(each) > 0);
    let size = |each: &Loop| if has_mma { own_mma(each) } else { each.own_instructions };
    let largest = working.clone().map(size).max()?;
    let least = (largest / 8).max(if has_mma { 1 } else { TINY_LOOP_INSTRUCTIONS }).min(largest);
    let large = working.filter(|each| size(each) >= least);
    // Of equals the last wins: a pipeline's steady state follows its prologue.
    large.max_by_key(|each| (each.depth, size(each))).map(|each| each.header)
}

struct Body<'a> {
    program: &'a Program<'a>,
    id: LoopId,
    indexes: &'a [u32],
}

impl Body<'_> {
    fn instructions(&self) -> impl Iterator<Item = Instruction> + Clone {
        self.indexes.iter().map(|&index| self.program.instruction(index))
    }

    /// True if it polls an mbarrier or a flag in memory, and neither computes nor stores.
    fn only_waits(&self) -> bool {
        let has = |mnemonic, modifier| {
            self.instructions().any(|i| i.mnemonic() == mnemonic && has_modifier(i, modifier))
        };
        // `__syncthreads_and` spreads one thread's poll over the block.
        let polls_for_block = || has("BAR", "RED") && self.instructions().any(is_volatile_load);
        self.indexes.len() <= MAX_SPIN_WAIT_INSTRUCTIONS
            && !self.instructions().any(does_work)
            && (has("SYNCS", "PHASECHK")
                || self.instructions().any(|each| each.mnemonic() == "NANOSLEEP")
                || polls_for_block()
                || self.exit_depends_on(|each| is_volatile_load(each) || self.reloads_shared(each)))
    }

    /// True for a load of the same shared address in every iteration, as sm_80 tests an mbarrier.
    fn reloads_shared(&self, load: Instruction) -> bool {
        let address = load.registers().unwrap_or_default().reads;
        let may_move_address = |other: Instruction| {
            other.registers().unwrap_or_default().writes.iter().any(|at| address.contains(at))
                || !other.written_uniform_registers().is_empty()
        };
        load.opcode() == Opcode::LDS && !self.instructions().any(may_move_address)
    }

    /// True if what a source returns decides whether the loop goes on. This follows values through
    /// the body in the order of its offsets, twice, since a test may precede its source.
    fn exit_depends_on(&self, is_source: impl Fn(Instruction) -> bool) -> bool {
        let mut taint = Taint::default();
        let twice = self.instructions().chain(self.instructions());
        let from_source = twice.skip_while(|&each| !is_source(each));
        for instruction in from_source {
            let is_tainted = taint.reaches(instruction);
            if is_tainted && self.may_leave(instruction) {
                return true;
            }
            taint.write(instruction, is_tainted || is_source(instruction));
        }
        false
    }

    fn may_leave(&self, instruction: Instruction) -> bool {
        let Program { cfg, loops, .. } = self.program;
        let is_outside = |&next: &u32| {
            loops.innermost(next).is_none_or(|other| {
                other != self.id && loops.all[other as usize].parent != Some(self.id)
            })
        };
        match instruction.role() {
            Role::Exit | Role::Return => true,
            Role::Branch | Role::Call => (self.program.block_at(instruction.offset))
                .is_some_and(|block| cfg.successors(block).iter().any(is_outside)),
            _ => false,
        }
    }
}

/// The registers and predicates that hold a value derived from a source.
#[derive(Default)]
struct Taint {
    registers: RegisterSet,
    predicates: u16,
}

impl Taint {
    fn bit(predicate: Predicate) -> u16 {
        1 << (predicate.number + 8 * u8::from(predicate.is_uniform))
    }

    fn reaches(&self, instruction: Instruction) -> bool {
        let read = match instruction.opcode() {
            // Its sources are not decoded.
            Opcode::PLOP3 => u16::MAX,
            Opcode::ISETP | Opcode::SEL | Opcode::VOTE | Opcode::BRA | Opcode::EXIT => {
                Taint::bit(instruction.predicate_source())
            }
            _ => 0,
        };
        let registers = instruction.registers().unwrap_or_default().reads;
        self.predicates & (read | Taint::bit(instruction.guard())) != 0
            || registers.iter().any(|register| self.registers.contains(register))
    }

    fn write(&mut self, instruction: Instruction, is_tainted: bool) {
        let registers = instruction.registers().unwrap_or_default().writes.iter();
        let predicates: u16 = instruction.written_predicates().map(Taint::bit).sum();
        if is_tainted {
            registers.for_each(|register| self.registers.insert(register));
            self.predicates |= predicates;
        } else if !instruction.is_guarded() {
            registers.for_each(|register| self.registers.remove(register));
            self.predicates &= !predicates;
        }
    }
}

fn has_modifier(instruction: Instruction, wanted: &str) -> bool {
    instruction.modifiers().is_some_and(|mut all| all.any(|modifier| modifier == wanted))
}

pub(crate) fn is_compare_and_swap(instruction: Instruction) -> bool {
    instruction.mnemonic().contains("ATOM")
        && (has_modifier(instruction, "CAS") || has_modifier(instruction, "CAST"))
}

fn is_volatile_load(instruction: Instruction) -> bool {
    matches!(instruction.opcode(), Opcode::LD | Opcode::LDG) && has_modifier(instruction, "STRONG")
}

fn does_work(instruction: Instruction) -> bool {
    match instruction.opcode() {
        // `HFMA2` also loads constants.
        Opcode::LDG | Opcode::LDS | Opcode::HFMA2 => false,
        Opcode::ST => true,
        _ => matches!(
            instruction.class(),
            Class::Fp64 | Class::Fp32 | Class::Half | Class::Tensor | Class::Global | Class::Shared
        ),
    }
}
