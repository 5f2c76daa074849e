//! Recognises the code that ptxas makes when it serializes `wgmma` (its C7510 and the like).
//!
//! It does so for a whole function: it drops the author's waits, and follows each wgmma with a
//! wait for all groups. An author can write the same, so there must also be two wgmma that could
//! have overlapped, and one of the things that make ptxas give up.

use cubinspect_model::{Capability, Class, SerializationCause, WgmmaSerialization};

use crate::decode::{Instruction, Operand, RegisterSet, Role, Word};
use crate::program::Program;
use crate::section::{Section, readable};

/// The quick test, which nearly every kernel with wgmma fails at its first one.
pub fn commits_every_wgmma(code: &[u8], sm: Capability) -> bool {
    let mut all = code.as_chunks().0.iter().map(Word::from).filter(|word| word.is_wgmma());
    sm.0 == 90 && all.next().is_some_and(Word::commits_group) && all.all(Word::commits_group)
}

/// For code that [`commits_every_wgmma`], and was compiled under `register_cap`.
pub fn serialized_wgmma(
    section: &Section,
    register_cap: Option<u32>,
) -> Option<WgmmaSerialization> {
    let program = &Program::new(section).ok()?;
    // A commit that a branch parts from its wgmma becomes a wgmma that writes nothing.
    let (commits, wgmmas): (Vec<_>, Vec<_>) = each_with_its_wait(program)?
        .into_iter()
        .partition(|each| each.destination() == Operand::Zero);
    if !wgmmas.windows(2).any(|pair| could_overlap(program, &pair[0], &pair[1])) {
        return None;
    }
    let mut callees = Vec::new();
    let (cause, offset) = if let Some(call) = program.with_role(Role::OutsideCall).next() {
        callees.extend(section.outside_callees.iter().map(|symbol| readable(symbol)));
        (SerializationCause::Call, call * Word::BYTES)
    } else if let Some(callee) =
        section.subroutines.iter().rfind(|each| each.offset <= wgmmas[wgmmas.len() - 1].offset)
    {
        callees.push(readable(callee.name()));
        (SerializationCause::Call, callee.offset)
    } else if is_short_of_registers(program, register_cap) {
        (SerializationCause::Registers, wgmmas[0].offset)
    } else if let Some(commit) = commits.first() {
        (SerializationCause::Branch, commit.offset)
    } else {
        (SerializationCause::Accumulator, accumulator_use(program, &wgmmas)?.offset)
    };
    let location = program.location(offset).map(|location| location.own_line());
    Some(WgmmaSerialization { count: wgmmas.len() as u32, cause, callees, location })
}

/// Every wgmma, if they alternate with waits for all groups and there is no other wait.
fn each_with_its_wait(program: &Program) -> Option<Vec<Instruction>> {
    let (mut wgmmas, mut waits) = (Vec::new(), 0);
    for instruction in program.section.decode_from(program.table, 0) {
        if program.section.word(index(&instruction)).is_wgmma() {
            (waits == wgmmas.len()).then(|| wgmmas.push(instruction))?;
        } else if let Some(depth) = instruction.wgmma_wait_depth() {
            waits += 1;
            (depth == 0 && waits == wgmmas.len()).then_some(())?;
        }
    }
    (waits == wgmmas.len()).then_some(wgmmas)
}

/// True if nothing between the two needs the first to be done. Spills are ptxas's own doing.
fn could_overlap(program: &Program, first: &Instruction, second: &Instruction) -> bool {
    let (start, end, accumulator) = (index(first), index(second), accumulator(first));
    let needs_wait = |between: Instruction| match between.class() {
        Class::Barrier => true,
        Class::Local => false,
        _ => touches(&between, accumulator),
    };
    program.cfg.block_of(start) == program.cfg.block_of(end)
        && !(start + 1..end).map(|at| program.instruction(at)).any(needs_wait)
}

/// With `setmaxnreg`, every kernel starts at its cap: the limit is then the highest that it sets.
fn is_short_of_registers(program: &Program, register_cap: Option<u32>) -> bool {
    /// Registers are allocated in steps of this many.
    const STEP: u32 = 8;
    let raised =
        program.with_role(Role::SetMaxRegisters).map(|at| program.instruction(at).register_cap());
    let instructions = program.section.decode_from(program.table, 0);
    let written = instructions.filter_map(|each| each.registers()?.writes.iter().last());
    let used = written.max().map_or(0, |highest| u32::from(highest) + 1);
    program.section.spills.is_some_and(|spills| !spills.is_empty())
        || raised.max().or(register_cap).is_some_and(|cap| used + STEP > cap)
}

/// Another instruction that uses an accumulator: in a wgmma's loop, or between two outside loops.
fn accumulator_use(program: &Program, wgmmas: &[Instruction]) -> Option<Instruction> {
    let loop_of = |each: &Instruction| program.loops.innermost(program.cfg.block_of(index(each)));
    let loops: foldhash::HashSet<_> = wgmmas.iter().map(loop_of).collect();
    let all = wgmmas.iter().fold(RegisterSet::default(), |all, each| all | accumulator(each));
    let span = wgmmas.first()?.offset..wgmmas.last()?.offset;
    program.section.decode_from(program.table, 0).find(|each| {
        let is_among_them = loops.contains(&loop_of(each))
            && (loop_of(each).is_some() || span.contains(&each.offset));
        is_among_them && each.class() != Class::Tensor && touches(each, all)
    })
}

fn index(instruction: &Instruction) -> u32 {
    instruction.offset / Word::BYTES
}

fn accumulator(wgmma: &Instruction) -> RegisterSet {
    wgmma.registers().unwrap_or_default().writes
}

fn touches(instruction: &Instruction, registers: RegisterSet) -> bool {
    instruction.registers().is_some_and(|used| !((used.reads | used.writes) & registers).is_empty())
}
