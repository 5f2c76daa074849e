//! A kernel cut down to what decides its addresses and its branches.

use std::ops::Range;

use super::ir::{NOWHERE, Op, SLOTS, Slot, Source};
use super::site::Site;
use crate::cfg::{BlockId, LoopId};

/// An index into [`Slice::blocks`].
pub(crate) type BlockIndex = u32;

/// A block of the kernel's own function.
#[derive(Debug)]
pub(crate) struct BasicBlock {
    /// In the control-flow graph.
    pub(crate) id: BlockId,
    pub(crate) ops: Range<u32>,
    /// Into [`Slice::live`].
    pub(crate) live: Range<u32>,
    pub(crate) end: Terminator,
    pub(crate) innermost: Option<LoopId>,
    /// True if divergent lanes wait for each other in it.
    pub(crate) reconverges: bool,
}

/// Where lanes go after a basic block. `None` is out of the kernel.
#[derive(Debug)]
pub(crate) enum Terminator {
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
    pub(crate) fn targets(&self) -> impl Iterator<Item = BlockIndex> {
        let (two, table) = match self {
            Terminator::Branch { taken, otherwise, .. } => ([*taken, *otherwise], &[][..]),
            Terminator::Table { targets, .. } => ([None; 2], &targets[..]),
            Terminator::Trap => ([None; 2], &[][..]),
        };
        two.into_iter().flatten().chain(table.iter().copied())
    }
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub(crate) header: BlockIndex,
    pub(crate) parent: Option<LoopId>,
}

#[derive(Debug)]
pub(crate) struct Slice {
    /// In reverse postorder.
    pub(crate) blocks: Vec<BasicBlock>,
    pub(crate) loops: Vec<Loop>,
    pub(crate) ops: Vec<Op>,
    /// The slots that are still to be read at the start of each basic block.
    pub(crate) live: Vec<Slot>,
    pub(crate) sites: Vec<Site>,
    /// For each slot, whether the lanes share it.
    pub(crate) is_uniform: Vec<bool>,
    /// Where the block's shape lies in constant bank 0.
    pub(crate) shape_offset: u16,
    /// True if it reads `threadIdx.y` or `threadIdx.z`.
    pub(crate) has_rows: bool,
}

impl Slice {
    pub(crate) fn live_at(&self, block: BlockIndex) -> &[Slot] {
        let live = &self.blocks[block as usize].live;
        &self.live[live.start as usize..live.end as usize]
    }

    pub(crate) fn ops_of(&self, block: &BasicBlock) -> &[Op] {
        &self.ops[block.ops.start as usize..block.ops.end as usize]
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct SlotSet([u64; SLOTS / 64]);

impl SlotSet {
    pub(crate) fn below(end: Slot) -> SlotSet {
        SlotSet(std::array::from_fn(|at| {
            !u64::MAX.unbounded_shl(u32::from(end).saturating_sub(64 * at as u32))
        }))
    }

    pub(crate) fn contains(&self, slot: Slot) -> bool {
        self.0[usize::from(slot / 64)] >> (slot % 64) & 1 == 1
    }

    pub(crate) fn insert(&mut self, slot: Slot) {
        self.0[usize::from(slot / 64)] |= 1 << (slot % 64);
    }

    pub(crate) fn remove(&mut self, slot: Slot) {
        self.0[usize::from(slot / 64)] &= !(1 << (slot % 64));
    }

    pub(crate) fn add(&mut self, other: &SlotSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Slot> {
        let words = (0..NOWHERE).step_by(64).zip(self.0).filter(|(_, word)| *word != 0);
        words.flat_map(|(first, word)| {
            let rests = std::iter::successors(Some(word), |rest| {
                Some(rest & (rest - 1)).filter(|&rest| rest != 0)
            });
            rests.map(move |rest| first + rest.trailing_zeros() as Slot)
        })
    }
}
