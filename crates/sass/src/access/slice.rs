//! A kernel cut down to what decides its addresses and its branches.

use std::ops::Range;

use super::ir::{NOWHERE, Op, SLOTS, Slot, Source};
use super::site::Site;
use crate::cfg::{BlockId, LoopId};

/// An index into [`Slice::blocks`].
pub(super) type BlockIndex = u32;

/// A block of the kernel's own function.
#[derive(Debug)]
pub(super) struct BasicBlock {
    /// In the control-flow graph.
    pub(super) id: BlockId,
    pub(super) ops: Range<u32>,
    /// Into [`Slice::live`].
    pub(super) live: Range<u32>,
    pub(super) end: Terminator,
    pub(super) innermost: Option<LoopId>,
    /// True if divergent lanes wait for each other in it.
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
    /// In reverse postorder.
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
    pub(super) fn live_at(&self, block: BlockIndex) -> &[Slot] {
        let live = &self.blocks[block as usize].live;
        &self.live[live.start as usize..live.end as usize]
    }

    pub(super) fn ops_of(&self, block: &BasicBlock) -> &[Op] {
        &self.ops[block.ops.start as usize..block.ops.end as usize]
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
