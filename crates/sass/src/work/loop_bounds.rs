//! Finds the loads that a loop's trip count comes from, such as a sparse matrix's row offsets.

use crate::access::ir::{Kind, NOWHERE, Source};
use crate::access::slice::{BasicBlock, Slice, SlotSet, Terminator};

/// Each round crosses one back edge, and bounds are not carried through more.
const ROUNDS: usize = 3;

/// Marks each load that the condition of a back edge depends on.
pub(super) fn mark(slice: &mut Slice) {
    let is_load = |kind| matches!(kind, Kind::Loaded { .. });
    if slice.loops.is_empty() || !slice.ops.iter().any(|op| is_load(op.kind)) {
        return;
    }
    let mut at_starts = vec![SlotSet::default(); slice.blocks.len()];
    for at in (0..ROUNDS).flat_map(|_| (0..slice.blocks.len()).rev()) {
        let (block, mut needed) = (&slice.blocks[at], SlotSet::default());
        block.end.targets().for_each(|to| needed.add(&at_starts[to as usize]));
        if let Terminator::Table { index: Source::Slot(slot, _), .. } = block.end
            && is_latch(slice, block)
        {
            needed.insert(slot);
        }
        if needed == SlotSet::default() {
            continue;
        }
        for op in slice.ops[block.ops.start as usize..block.ops.end as usize].iter_mut().rev() {
            if op.kind == Kind::Access || !needed.contains(op.to) {
                continue;
            }
            match op.guard {
                NOWHERE => needed.remove(op.to),
                guard => needed.insert(guard),
            }
            match &mut op.kind {
                Kind::Opaque(_) => continue,
                Kind::Loaded { is_bound, .. } => *is_bound = true,
                _ => {}
            }
            op.sources.iter().filter_map(|source| source.slot()).for_each(|at| needed.insert(at));
        }
        at_starts[at] = needed;
    }
}

fn is_latch(slice: &Slice, block: &BasicBlock) -> bool {
    let header = block.innermost.map(|id| slice.loops[id as usize].header);
    block.end.targets().any(|to| Some(to) == header)
}
