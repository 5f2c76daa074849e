//! The basic blocks that are assumed not to run: slow paths, failed asserts and `printf`.

use cubinspect_model::Class;

use crate::cfg::{BlockId, Callee};
use crate::decode::{Opcode, Role};
use crate::program::Program;
use crate::slow_paths::SlowPaths;

/// A longer block does more than set up a call's arguments.
const MAX_CALL_SETUP: usize = 64;
const STACK_ALIGNMENT: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Heat {
    /// Every path from it ends the launch.
    Fatal,
    Cold,
    Usual,
}

/// True if all calls out of the section are to `printf` or a failed assert.
pub(super) fn only_reports(program: &Program) -> bool {
    let callees = program.section.outside_callees;
    !callees.is_empty() && callees.iter().all(|name| matches!(*name, b"vprintf" | b"__assertfail"))
}

/// For each block.
pub(super) fn heats(program: &Program, slow_paths: &SlowPaths) -> Vec<Heat> {
    let cfg = &program.cfg;
    let mut heats = vec![Heat::Usual; cfg.blocks.len()];
    for &function in &cfg.callees_first {
        for &block in cfg.postorder(function) {
            heats[block as usize] = heat(program, slow_paths, block, &heats);
        }
    }
    heats
}

/// The part of the stack that holds the arguments of each `printf` that is assumed not to run.
pub(super) fn printf_stack_bytes(program: &Program, heats: &[Heat]) -> u32 {
    if !only_reports(program) {
        return 0;
    }
    let is_cold = |&index: &u32| heats[program.cfg.block_of(index) as usize] != Heat::Usual;
    let stores = program.with_role(Role::LocalStore).filter(is_cold);
    let ranges = stores.map(|index| program.instruction(index)).map(|store| {
        let start = store.approximate_address().offset;
        (start, start + i32::from(store.access_bytes()))
    });
    let span = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    span.map_or(0, |(start, end)| end.abs_diff(start).next_multiple_of(STACK_ALIGNMENT))
}

fn heat(program: &Program, slow_paths: &SlowPaths, id: BlockId, heats: &[Heat]) -> Heat {
    let block = program.cfg.block(id);
    let last = program.instruction(block.last());
    let mut tail = block.instructions.clone().rev().take(4).map(|index| program.instruction(index));
    if tail.any(|each| each.opcode() == Opcode::BPT && !each.is_guarded()) {
        return Heat::Fatal;
    }
    if slow_paths.holds(id) {
        return Heat::Cold;
    }
    let called = match block.callee.filter(|_| !last.is_conditional()) {
        Some(Callee::Inside(entry)) => heats[entry as usize],
        Some(Callee::Outside) if slow_paths.holds_call(program, id) => Heat::Fatal,
        Some(Callee::Outside) if only_reports(program) => Heat::Cold,
        _ => Heat::Usual,
    };
    let may_leave = matches!(last.opcode(), Opcode::EXIT | Opcode::RET);
    let next = program.cfg.successors(id).iter().map(|&next| heats[next as usize]).max();
    match called.min(next.filter(|_| !may_leave).unwrap_or(Heat::Usual)) {
        Heat::Cold if !only_sets_up(program, id) => Heat::Usual,
        heat => heat,
    }
}

fn only_sets_up(program: &Program, id: BlockId) -> bool {
    let works = |class| matches!(class, Class::Global | Class::Tensor | Class::Barrier);
    program.cfg.block(id).instructions.len() <= MAX_CALL_SETUP
        && program.instructions(id).all(|each| each.opcode() == Opcode::LDG || !works(each.class()))
        // A division's fast path comes before the call of its slow one.
        && program.instructions(id).all(|each| each.opcode() != Opcode::MUFU)
}
