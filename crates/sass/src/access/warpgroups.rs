//! Which `setmaxnreg` a thread comes to, by interpreting the code before them.

use super::algebra::Algebra;
use super::execute::{Shape, Warp};
use super::interpreter::Interpreter;
use super::slice::Slice;
use super::slicer::Part;
use super::state::Region;
use crate::cfg::{BlockId, Cfg};
use crate::decode::Role;
use crate::program::Program;

/// For each `threadIdx.x` that starts a warp, the index of the `setmaxnreg` that the thread meets
/// first on every path, if there is one.
pub(crate) fn first_register_caps(
    program: &Program,
    threads: impl Iterator<Item = u32>,
) -> Vec<Option<u32>> {
    let cfg = &program.cfg;
    let caps: Vec<u32> = program.with_role(Role::SetMaxRegisters).collect();
    let Ok(slice) = &Slice::of_part(program, Some(&parts(program, &caps))) else {
        return Vec::new();
    };

    let algebra = &mut Algebra::new();
    let mut warp = Warp {
        slice,
        algebra,
        block: Shape::FirstRow,
        arguments: &[],
        first_thread: 0,
        requests: Vec::new(),
    };
    let first_cap = |thread| {
        warp.first_thread = thread;
        // At the edge of the data, no bounds check is assumed to pass.
        let exits = Interpreter::run(&mut warp, 1, Region::Edge, 1).ok()?;
        let exit = *exits.first().filter(|&first| exits.iter().all(|exit| exit == first))?;
        let indexes = &cfg.block(slice.blocks[exit as usize].id).instructions;
        let cap = *caps.get(caps.partition_point(|&cap| cap < indexes.start))?;
        (indexes.contains(&cap) && !program.instruction(cap).is_guarded()).then_some(cap)
    };
    threads.map(first_cap).collect()
}

/// What each block has to do with where a thread ends up.
fn parts(program: &Program, caps: &[u32]) -> Vec<Part> {
    /// The bit for leaving the kernel. Each cap has another, but for the last of very many.
    const LEAVES: u64 = 1;
    let cfg = &program.cfg;
    let mut parts = vec![Part::End; cfg.blocks.len()];
    let mut ends = vec![LEAVES; cfg.blocks.len()];
    let precedes_cap = cfg.reachable(caps.iter().map(|&cap| cfg.block_of(cap)), Cfg::predecessors);
    let mut before = Vec::from_iter(cfg.postorder(0).iter().map(|&block| block as usize));
    for (bit, &cap) in (1..).zip(caps) {
        ends[cfg.block_of(cap) as usize] = 1 << bit.min(63);
    }
    before.retain(|&block| precedes_cap[block] && ends[block] == LEAVES);
    let may_leave = |block: usize| {
        let last = program.instruction(cfg.blocks[block].last());
        matches!(last.role(), Role::Exit | Role::Return)
    };
    before.iter().for_each(|&block| ends[block] = u64::from(may_leave(block)));
    // Once for the edges that lead on, and once for those that lead back.
    for &block in before.iter().chain(&before) {
        let successors = cfg.successors(block as BlockId);
        ends[block] = successors.iter().fold(ends[block], |all, &next| all | ends[next as usize]);
        let is_alike = |&next: &BlockId| ends[next as usize] == ends[block];
        let decides = may_leave(block) || !successors.iter().all(is_alike);
        parts[block] = if decides { Part::Decides } else { Part::LeadsOn };
    }
    parts
}
