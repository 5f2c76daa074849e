//! Which `setmaxnreg` a thread comes to, by interpreting the code before them.

use super::algebra::Algebra;
use super::execute::{Shape, Warp};
use super::interpreter::Interpreter;
use super::slice::Slice;
use super::state::Region;
use crate::cfg::Cfg;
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
    let blocks = caps.iter().map(|&cap| cfg.block_of(cap));
    let mut precedes_cap = cfg.reachable(blocks.clone(), Cfg::predecessors);
    blocks.for_each(|block| precedes_cap[block as usize] = false);
    let Ok(slice) = &Slice::of_part(program, Some(&precedes_cap)) else { return Vec::new() };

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
