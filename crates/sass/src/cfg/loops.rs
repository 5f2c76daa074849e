//! Natural loops: each has back edges, whose head dominates their tail. A quarter of the
//! backward branches are no back edges.

use super::graph::{BlockId, Cfg};

/// An index into [`Loops::all`].
pub(crate) type LoopId = u32;

/// All the cycles that share a header.
#[derive(Clone, Debug)]
pub(crate) struct NaturalLoop {
    pub(crate) header: BlockId,
    /// The last of the blocks that have a back edge to the header.
    pub(crate) latch: BlockId,
    pub(crate) parent: Option<LoopId>,
    /// 1 for an outermost loop of its function.
    pub(crate) depth: u32,
}

/// The loops of every function of a section.
#[derive(Default)]
pub(crate) struct Loops {
    /// Each before the loop around it.
    pub(crate) all: Vec<NaturalLoop>,
    innermost: Vec<Option<LoopId>>,
}

impl Loops {
    /// `dominates` may say yes too often. If that mattered, the result is `None`: a path back from
    /// a tail then leaves what its header was said to dominate.
    pub(crate) fn new(cfg: &Cfg, dominates: impl Fn(BlockId, BlockId) -> bool) -> Option<Loops> {
        if cfg.retreating_targets.is_empty() {
            return Some(Loops::default());
        }
        let mut loops = Loops { all: Vec::new(), innermost: vec![None; cfg.blocks.len()] };
        // For each block, the header of the largest loop found so far that holds it.
        let mut merged: Vec<BlockId> = (0..cfg.blocks.len() as u32).collect();
        let mut pending = Vec::new();
        for &header in &cfg.retreating_targets {
            let tails = cfg.predecessors(header).iter();
            pending.extend(tails.filter(|&&tail| dominates(header, tail)));
            let Some(&latch) = pending.last() else { continue };
            let id = loops.all.len() as LoopId;
            loops.all.push(NaturalLoop { header, latch, parent: None, depth: 1 });
            loops.innermost[header as usize] = Some(id);
            while let Some(block) = pending.pop() {
                let block = representative(&mut merged, block);
                if block == header {
                    continue;
                }
                if !dominates(header, block) {
                    return None;
                }
                merged[block as usize] = header;
                match loops.innermost[block as usize] {
                    Some(inner) => loops.all[inner as usize].parent = Some(id),
                    None => loops.innermost[block as usize] = Some(id),
                }
                pending.extend(cfg.predecessors(block));
            }
        }
        for at in (0..loops.all.len()).rev() {
            if let Some(parent) = loops.all[at].parent {
                loops.all[at].depth = loops.all[parent as usize].depth + 1;
            }
        }
        Some(loops)
    }

    #[inline]
    pub(crate) fn innermost(&self, block: BlockId) -> Option<LoopId> {
        *self.innermost.get(block as usize)?
    }

    /// How many loops of its own function hold a block.
    #[inline]
    pub(crate) fn depth(&self, block: BlockId) -> u32 {
        self.innermost(block).map_or(0, |id| self.all[id as usize].depth)
    }
}

fn representative(merged: &mut [BlockId], mut block: BlockId) -> BlockId {
    while merged[block as usize] != block {
        merged[block as usize] = merged[merged[block as usize] as usize];
        block = merged[block as usize];
    }
    block
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::assemble::*;
    use crate::program::Program;
    use crate::section::Section;

    #[test]
    fn a_cycle_with_two_entries_is_no_loop() {
        let code = assemble(&[when(0, bra(2)), mov(2, 3), when(1, bra(1)), exit()]);
        assert!(Program::new(&Section::bare(&code, SM_90)).unwrap().loops.all.is_empty());
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_depth_counts_the_headers_whose_tails_a_block_reaches(words in tangles()) {
            let code = assemble(&words);
            let section = Section::bare(&code, SM_90);
            let program = Program::new(&section).unwrap();
            let (cfg, loops, dominators) = (&program.cfg, &program.loops, program.dominators());
            let mut depths = vec![0; cfg.blocks.len()];
            for &header in cfg.postorder(0) {
                let mut body = std::collections::BTreeSet::new();
                for &tail in cfg.predecessors(header) {
                    let is_back_edge = dominators.dominates(header, tail);
                    prop_assert_eq!(program.is_back_edge(tail, header), is_back_edge);
                    if is_back_edge {
                        body.insert(header);
                        body.extend(reach(tail, header, |block| cfg.predecessors(block)));
                    }
                }
                body.into_iter().for_each(|block| depths[block as usize] += 1);
            }
            let found: Vec<_> = (0..depths.len() as u32).map(|block| loops.depth(block)).collect();
            prop_assert_eq!(found, depths);
        }
    }
}
