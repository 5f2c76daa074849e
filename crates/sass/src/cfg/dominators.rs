//! Which blocks lie on every path to which, by Lengauer and Tarjan's method. The iterative
//! one is quadratic on some graphs, and ours come from the input.

use super::graph::{BlockId, Cfg};

const NONE: u32 = u32::MAX;

/// The dominator tree of each function.
pub(crate) struct Dominators {
    by_block: Vec<Place>,
}

/// A block dominates those whose `first` lies in `first..first + size`.
#[derive(Clone, Copy)]
struct Place {
    parent: Option<BlockId>,
    first: u32,
    size: u32,
}

/// A block during the search. It refers to others by their place in the preorder.
#[derive(Clone, Copy)]
struct Node {
    semi: u32,
    /// Its ancestor in the forest of finished nodes, and the node with the least `semi` up to it.
    ancestor: u32,
    best: u32,
    /// The list of nodes whose `semi` this is.
    waiting: u32,
    next_waiting: u32,
    dominator: u32,
}

impl Dominators {
    pub(crate) fn new(cfg: &Cfg) -> Dominators {
        let nodes = immediate_dominators(cfg);
        let block = |node: u32| cfg.preorder[node as usize].block;
        let mut by_block = vec![Place { parent: None, first: NONE, size: 0 }; cfg.blocks.len()];
        // A dominator comes earlier in the preorder. `first` starts as the offset within its range.
        for (node, visit) in nodes.iter().zip(&cfg.preorder).rev() {
            let at = visit.block as usize;
            by_block[at].size += 1;
            if node.dominator != NONE {
                let parent = block(node.dominator);
                by_block[at].parent = Some(parent);
                by_block[at].first = by_block[parent as usize].size + 1;
                by_block[parent as usize].size += by_block[at].size;
            }
        }
        for (place, visit) in (0..).zip(&cfg.preorder) {
            let Place { parent, first, .. } = by_block[visit.block as usize];
            by_block[visit.block as usize].first =
                parent.map_or(place, |parent| by_block[parent as usize].first + first);
        }
        Dominators { by_block }
    }

    /// The last block before this one on every path to it.
    pub(crate) fn immediate(&self, block: BlockId) -> Option<BlockId> {
        self.by_block[block as usize].parent
    }

    /// A block that can be reached dominates itself.
    #[inline]
    pub(crate) fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (above, below) = (self.by_block[above as usize], self.by_block[below as usize]);
        below.first.wrapping_sub(above.first) < above.size
    }

    /// How many blocks it dominates.
    pub(crate) fn reach(&self, block: BlockId) -> u32 {
        self.by_block[block as usize].size
    }
}

fn immediate_dominators(cfg: &Cfg) -> Vec<Node> {
    let mut places = vec![NONE; cfg.blocks.len()];
    let mut nodes = Vec::with_capacity(cfg.preorder.len());
    for (at, visit) in (0..).zip(&cfg.preorder) {
        places[visit.block as usize] = at;
        let (ancestor, waiting, next_waiting, dominator) = (NONE, NONE, NONE, NONE);
        nodes.push(Node { semi: at, best: at, ancestor, waiting, next_waiting, dominator });
    }
    let mut path = Vec::new();
    for (at, visit) in cfg.preorder.iter().enumerate().rev() {
        let parent = visit.parent as usize;
        if parent == at {
            continue;
        }
        for &from in cfg.predecessors(visit.block) {
            let best = least_semi(&mut nodes, places[from as usize] as usize, &mut path);
            nodes[at].semi = nodes[at].semi.min(nodes[best].semi);
        }
        let semi = nodes[at].semi as usize;
        nodes[at].next_waiting = std::mem::replace(&mut nodes[semi].waiting, at as u32);
        nodes[at].ancestor = visit.parent;
        let mut waiting = std::mem::replace(&mut nodes[parent].waiting, NONE);
        while waiting != NONE {
            let node = waiting as usize;
            let best = least_semi(&mut nodes, node, &mut path);
            let is_settled = nodes[best].semi == nodes[node].semi;
            nodes[node].dominator = if is_settled { parent } else { best } as u32;
            waiting = nodes[node].next_waiting;
        }
    }
    for at in 0..nodes.len() {
        let Node { dominator, semi, .. } = nodes[at];
        if dominator != NONE && dominator != semi {
            nodes[at].dominator = nodes[dominator as usize].dominator;
        }
    }
    nodes
}

/// The node with the least `semi` between `start` and its root, with path compression.
#[inline]
fn least_semi(nodes: &mut [Node], start: usize, path: &mut Vec<usize>) -> usize {
    let mut node = start;
    while nodes.get(nodes[node].ancestor as usize).is_some_and(|above| above.ancestor != NONE) {
        path.push(node);
        node = nodes[node].ancestor as usize;
    }
    while let Some(node) = path.pop() {
        let above = nodes[nodes[node].ancestor as usize];
        if nodes[above.best as usize].semi < nodes[nodes[node].best as usize].semi {
            nodes[node].best = above.best;
        }
        nodes[node].ancestor = above.ancestor;
    }
    nodes[start].best as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::assemble::*;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_dominator_is_a_block_without_which_another_is_out_of_reach(words in tangles()) {
            let cfg = cfg_of(&words);
            let dominators = Dominators::new(&cfg);
            for &above in cfg.postorder(0) {
                let reached = reach(0, above, |block| cfg.successors(block));
                for &below in cfg.postorder(0) {
                    prop_assert_eq!(dominators.dominates(above, below), !reached.contains(&below));
                }
            }
        }
    }
}
