//! `griddepcontrol.wait`, which is `ACQBULK`, and the global loads that come before it.

use cubinspect_model::EarlyLoad;

use crate::cfg::{BlockId, Cfg};
use crate::decode::{Instruction, Word};
use crate::program::Program;

/// The loads on a path from the kernel's entry to its first wait, by offset. A load that no wait
/// follows does not count: its warp, or its launch, is not meant to wait.
pub(crate) fn early_loads(program: &Program) -> Vec<EarlyLoad> {
    let Program { section, cfg, .. } = program;
    let has_wait = || section.words().iter().any(|word| Word::from(word).is_grid_wait());
    if section.sm < Word::FIRST_WITH_GRID_WAIT || !has_wait() {
        return Vec::new();
    }
    let waits = waiting_blocks(program);
    let leads_to_wait = cfg
        .reachable((0..).zip(&waits).filter(|each| *each.1).map(|each| each.0), Cfg::predecessors);
    let (mut loads, mut seen) = (Vec::new(), vec![[false; 2]; cfg.blocks.len()]);
    // Each block with whether a caller will wait once its function returns.
    let mut pending: Vec<(BlockId, bool)> = vec![(0, false)];
    while let Some((block, caller_waits)) = pending.pop() {
        let is_early = caller_waits || leads_to_wait[block as usize];
        let is_seen = &mut seen[block as usize][usize::from(caller_waits)];
        if !is_early || std::mem::replace(is_seen, true) {
            continue;
        }
        let before_wait = program.instructions(block).take_while(|each| !is_wait(program, each));
        loads.extend(before_wait.filter(Instruction::reads_global).map(|load| load.offset));
        if has_own_wait(program, block) {
            continue;
        }
        let callee = cfg.called_function(block).map(|callee| cfg.functions[callee as usize].entry);
        pending.extend(callee.map(|entry| (entry, !waits[block as usize])));
        if !waits[block as usize] {
            pending.extend(cfg.successors(block).iter().map(|&next| (next, caller_waits)));
        }
    }
    loads.sort_unstable();
    loads.dedup();
    let located = |offset| EarlyLoad {
        offset,
        location: program.location(offset).map(|location| location.own_line()),
    };
    loads.into_iter().map(located).collect()
}

/// For each block, whether it waits or calls a function that does.
fn waiting_blocks(program: &Program) -> Vec<bool> {
    let cfg = &program.cfg;
    let (mut blocks, mut functions) =
        (vec![false; cfg.blocks.len()], vec![false; cfg.functions.len()]);
    for &function in &cfg.callees_first {
        for &block in cfg.postorder(function) {
            let waits = has_own_wait(program, block)
                || cfg.called_function(block).is_some_and(|callee| functions[callee as usize]);
            blocks[block as usize] = waits;
            functions[function as usize] |= waits;
        }
    }
    blocks
}

fn has_own_wait(program: &Program, block: BlockId) -> bool {
    program.instructions(block).any(|each| is_wait(program, &each))
}

fn is_wait(program: &Program, instruction: &Instruction) -> bool {
    program.section.word(instruction.offset / Word::BYTES).is_grid_wait()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::{SM_90, assemble, bra, call, exit, ret, when};
    use crate::section::Section;

    const WAIT: Word = Word(0x000fe20000000000_000000000000782e);
    const LOAD: Word = Word(0x001ea2000c1e1900_0000000402007981);

    fn early(words: &[Word]) -> Vec<u32> {
        let code = assemble(words);
        let section = Section::bare(&code, SM_90);
        let loads = early_loads(&Program::new(&section).unwrap());
        loads.iter().map(|load| load.offset / Word::BYTES).collect()
    }

    #[test]
    fn control_flow_decides_and_not_the_order_in_memory() {
        assert_eq!(early(&[bra(3), WAIT, exit(), LOAD, bra(1)]), [3]);
        assert_eq!(early(&[bra(3), LOAD, exit(), WAIT, bra(1)]), [0; 0]);
        assert_eq!(early(&[WAIT, LOAD, when(0, bra(0)), exit()]), [0; 0]);
    }

    #[test]
    fn a_path_that_never_waits_has_no_early_load() {
        assert_eq!(early(&[when(0, bra(2)), WAIT, LOAD, exit()]), [0; 0]);
        assert_eq!(early(&[LOAD, exit()]), [0; 0]);
    }

    #[test]
    fn callees_load_and_wait_for_their_callers() {
        assert_eq!(early(&[call(3), WAIT, exit(), LOAD, ret(4)]), [3]);
        assert_eq!(early(&[LOAD, call(4), LOAD, exit(), LOAD, WAIT, LOAD, ret(4)]), [0, 4]);
    }
}
