//! Kernels far larger than real ones. A step that took quadratic time would not end.

use cubinspect_model::CodeDepth;

use crate::assemble::*;
use crate::decode::Word;
use crate::section::Section;
use crate::summary::summarize;

const BLOCKS: u32 = 100_000;

struct Outcome {
    loops: usize,
    peak: u32,
}

/// Runs `body` with R2 live from before it to after it.
fn analyse(body: impl Iterator<Item = Word>) -> Outcome {
    let words: Vec<_> = [mov(2, RZ)].into_iter().chain(body).chain([mov(RZ, 2), exit()]).collect();
    let code = assemble(&words);
    let detail = summarize(&Section::bare(&code, SM_90), CodeDepth::Detail.into()).detail.unwrap();
    Outcome { loops: detail.loops.len(), peak: detail.peak_live_registers }
}

#[test]
fn a_million_instructions() {
    // Each of 200 registers is read 200 instructions after it was written.
    let register = |index: u32| 4 + (index % 200) as u8;
    let outcome = analyse((0..1_000_000).map(|index| fadd(register(index), register(index), 2)));
    assert_eq!((outcome.loops, outcome.peak), (0, 201));
}

#[test]
fn a_hundred_thousand_loops_in_a_row() {
    let outcome = analyse((0..BLOCKS).flat_map(|at| [fadd(4, 4, 2), when(0, bra(1 + 2 * at))]));
    assert_eq!((outcome.loops, outcome.peak), (BLOCKS as usize, 2));
}

#[test]
fn a_hundred_thousand_blocks_of_nested_loops() {
    let headers = (0..BLOCKS / 2).map(|_| fadd(4, 4, 2));
    let outcome = analyse(headers.chain((1..=BLOCKS / 2).rev().map(|to| when(0, bra(to)))));
    assert_eq!((outcome.loops, outcome.peak), (BLOCKS as usize / 2, 2));
}

#[test]
fn a_hundred_thousand_blocks_that_leave_for_one_place() {
    let outcome = analyse((0..BLOCKS).map(|_| when(0, bra(1 + BLOCKS))));
    assert_eq!((outcome.loops, outcome.peak), (0, 1));
}
