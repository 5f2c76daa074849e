//! The depth-first searches, which find each function's blocks and put both in order.

use std::cmp::Reverse;

use super::graph::{BlockId, Cfg, Function, Visit};

/// A place in the preorder that is not known yet.
const OPEN: u32 = u32::MAX;

impl Cfg {
    /// Gives each block to the first function that reaches it.
    pub(super) fn search(&mut self, entries: &[BlockId]) {
        for (function, &entry) in (0..).zip(entries) {
            self.blocks[entry as usize].function = Some(function);
        }
        self.spans = vec![OPEN..OPEN; self.blocks.len()];
        self.preorder.reserve(self.blocks.len());
        self.postorder.reserve(self.blocks.len());
        let mut stack = Vec::with_capacity(self.blocks.len());
        let mut has_stray_edge = false;
        for (function, &entry) in (0..).zip(entries) {
            let (start, place) = (self.postorder.len(), self.preorder.len() as u32);
            self.preorder.push(Visit { block: entry, parent: place });
            self.spans[entry as usize] = place..OPEN;
            stack.push((entry, self.successors.of(entry).iter()));
            while let Some(&mut (from, ref mut successors)) = stack.last_mut() {
                let Some(&block) = successors.next() else {
                    self.postorder.push(from);
                    self.spans[from as usize].end = self.preorder.len() as u32;
                    stack.pop();
                    continue;
                };
                match self.blocks[block as usize].function {
                    None => {
                        self.blocks[block as usize].function = Some(function);
                        self.spans[block as usize] = self.preorder.len() as u32..OPEN;
                        self.preorder
                            .push(Visit { block, parent: self.spans[from as usize].start });
                        stack.push((block, self.successors.of(block).iter()));
                    }
                    Some(owner) if owner != function => has_stray_edge = true,
                    Some(_) if self.spans[block as usize].end == OPEN => {
                        self.retreating_targets.push(block)
                    }
                    Some(_) => {}
                }
            }
            self.functions.push(Function { entry, blocks: start..self.postorder.len() });
        }
        self.retreating_targets
            .sort_unstable_by_key(|&head| Reverse(self.spans[head as usize].start));
        self.retreating_targets.dedup();

        // A call that never returns would fall into the next function.
        let function = |block: BlockId| self.blocks[block as usize].function;
        let is_stray = |block| function(block).is_none() && !self.successors.of(block).is_empty();
        if has_stray_edge || (0..self.blocks.len() as u32).any(is_stray) {
            self.successors
                .retain(|from, to| function(from).is_some() && function(from) == function(to));
        }
        self.predecessors = self.successors.reversed();
    }

    pub(super) fn order_functions(&mut self) {
        if self.functions.len() == 1 {
            self.callees_first = vec![0];
            return;
        }
        let mut is_seen = vec![false; self.functions.len()];
        let mut order = Vec::with_capacity(self.functions.len());
        let mut stack = Vec::new();
        for root in 0..self.functions.len() as u32 {
            if !std::mem::replace(&mut is_seen[root as usize], true) {
                stack.push((root, self.postorder(root).iter()));
            }
            while let Some((caller, blocks)) = stack.last_mut() {
                let mut callees = blocks.filter_map(|&block| self.called_function(block));
                match callees.find(|&callee| !is_seen[callee as usize]) {
                    Some(callee) => {
                        is_seen[callee as usize] = true;
                        stack.push((callee, self.postorder(callee).iter()));
                    }
                    None => {
                        order.push(*caller);
                        stack.pop();
                    }
                }
            }
        }
        self.callees_first = order;
    }
}
