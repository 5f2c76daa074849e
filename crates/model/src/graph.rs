//! Call graphs, shared by the readers of cubins and of PTX.

/// Edges that one module's traversals may follow in all. Each kernel walks the graph anew, so
/// without a bound a crafted module costs kernels × functions.
const MAX_STEPS: u64 = 500_000_000;

/// The graph needs too many steps to walk.
#[derive(Debug)]
pub struct TooLarge;

/// What a kernel reaches.
#[derive(Debug, Default)]
pub struct Reach {
    /// Every node reached, the root last.
    pub nodes: Vec<u32>,
    pub is_recursive: bool,
    /// The greatest sum of weights along one chain of calls.
    pub deepest: u64,
}

/// A directed graph over dense node numbers.
#[derive(Debug, Default)]
pub struct Graph {
    edges: Vec<Vec<u32>>,
    /// For each node: the walk that last entered it, and its depth once that walk has left it.
    visits: Vec<(u64, Option<u64>)>,
    walks: u64,
    steps: u64,
}

impl Graph {
    pub fn add_edge(&mut self, from: u32, to: u32) {
        self.grow(from.max(to));
        let edges = &mut self.edges[from as usize];
        if edges.last() != Some(&to) {
            edges.push(to);
        }
    }

    pub fn has_edges(&self, from: u32) -> bool {
        self.edges.get(from as usize).is_some_and(|edges| !edges.is_empty())
    }

    fn grow(&mut self, node: u32) {
        if self.edges.len() <= node as usize {
            self.edges.resize(node as usize + 1, Vec::new());
            self.visits.resize(node as usize + 1, (0, None));
        }
    }

    pub fn reach(&mut self, root: u32, weight: impl Fn(u32) -> u64) -> Result<Reach, TooLarge> {
        self.grow(root);
        self.walks += 1;
        self.visits[root as usize] = (self.walks, None);
        let mut reach = Reach::default();
        // A node, the next edge to follow from it, and the deepest chain below it so far.
        let mut path = vec![(root, 0, 0u64)];
        while let Some((node, next, below)) = path.last_mut() {
            let Some(&child) = self.edges[*node as usize].get(*next) else {
                reach.deepest = below.saturating_add(weight(*node));
                self.visits[*node as usize].1 = Some(reach.deepest);
                reach.nodes.push(*node);
                path.pop();
                if let Some(parent) = path.last_mut() {
                    parent.2 = parent.2.max(reach.deepest);
                }
                continue;
            };
            *next += 1;
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(TooLarge);
            }
            match self.visits[child as usize] {
                (walk, Some(depth)) if walk == self.walks => *below = depth.max(*below),
                (walk, None) if walk == self.walks => reach.is_recursive = true,
                _ => {
                    self.visits[child as usize] = (self.walks, None);
                    path.push((child, 0, 0));
                }
            }
        }
        Ok(reach)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_is_not_recursion_and_its_heavier_side_counts() {
        let mut graph = Graph::default();
        for (from, to) in [(0, 1), (0, 2), (1, 3), (2, 3), (4, 5), (5, 5)] {
            graph.add_edge(from, to);
        }
        let reach = graph.reach(0, |node| [1, 10, 20, 100][node as usize]).unwrap();
        assert_eq!((reach.nodes.len(), reach.is_recursive, reach.deepest), (4, false, 121));
        assert!(graph.reach(4, |_| 0).unwrap().is_recursive);
    }
}
