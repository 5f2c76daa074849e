//! Call graphs, shared by the readers of cubins and of PTX.

use foldhash::HashMap;

/// Edges that one module's walks may follow in all. Kernels that reach different things each need
/// a walk, so without a bound a crafted module costs kernels × functions.
const MAX_STEPS: u64 = 500_000_000;

/// The graph needs too many steps to walk.
#[derive(Debug)]
pub struct TooLarge;

/// A directed graph over dense node numbers.
#[derive(Debug, Default)]
pub struct Graph {
    edges: Vec<Vec<u32>>,
}

impl Graph {
    pub fn add_edge(&mut self, from: u32, to: u32) {
        let count = self.edges.len().max(from.max(to) as usize + 1);
        self.edges.resize(count, Vec::new());
        let edges = &mut self.edges[from as usize];
        if edges.last() != Some(&to) {
            edges.push(to);
        }
    }

    pub fn edges(&self, from: u32) -> &[u32] {
        self.edges.get(from as usize).map_or(&[], Vec::as_slice)
    }

    /// For each of `count` nodes, the longest chain of calls that starts there.
    pub fn chains(&self, count: usize, weight: impl Fn(u32) -> u64) -> Vec<Chain> {
        let mut chains = vec![None; count];
        self.for_each_component(count, |ring| {
            let mut chain = Chain::default();
            for &callee in ring.iter().flat_map(|&node| self.edges(node)) {
                // Only a callee in this very ring has no chain yet.
                let below =
                    chains[callee as usize].unwrap_or(Chain { weight: 0, is_recursive: true });
                chain.weight = chain.weight.max(below.weight);
                chain.is_recursive |= below.is_recursive;
            }
            chain.weight =
                ring.iter().fold(chain.weight, |sum, &node| sum.saturating_add(weight(node)));
            ring.iter().for_each(|&node| chains[node as usize] = Some(chain));
        });
        chains.into_iter().flatten().collect()
    }

    /// Prepares to ask what each of `count` nodes reaches, among those that `matter`.
    pub fn condense(&self, count: usize, matters: impl Fn(u32) -> bool) -> Condensed {
        let mut condensed = Condensed { group_of: vec![None; count], ..Condensed::default() };
        self.for_each_component(count, |ring| {
            let nodes: Vec<_> = ring.iter().copied().filter(|&node| matters(node)).collect();
            let callees = ring.iter().flat_map(|&node| self.edges(node));
            let below = callees.filter_map(|&callee| condensed.group_of[callee as usize]).collect();
            let group = condensed.add(nodes, below);
            ring.iter().for_each(|&node| condensed.group_of[node as usize] = group);
        });
        condensed
    }

    /// Tarjan's algorithm: visits each set of nodes that reach each other, after all that it reaches.
    pub fn for_each_component(&self, count: usize, mut visit: impl FnMut(&[u32])) {
        const NEW: usize = usize::MAX;
        const VISITED: usize = usize::MAX - 1;
        struct Step {
            node: u32,
            next_edge: usize,
            /// The lowest place in `open` that it reaches.
            lowest: usize,
        }
        // Each node's place in `open`, which holds those whose ring is not yet whole.
        let mut places = vec![NEW; count];
        let (mut open, mut path) = (Vec::new(), Vec::new());
        for root in 0..count as u32 {
            let mut entering = (places[root as usize] == NEW).then_some(root);
            loop {
                if let Some(node) = entering.take() {
                    places[node as usize] = open.len();
                    path.push(Step { node, next_edge: 0, lowest: open.len() });
                    open.push(node);
                }
                let Some(step) = path.last_mut() else { break };
                if let Some(&callee) = self.edges(step.node).get(step.next_edge) {
                    step.next_edge += 1;
                    step.lowest = step.lowest.min(places[callee as usize]);
                    entering = (places[callee as usize] == NEW).then_some(callee);
                    continue;
                }
                let (place, lowest) = (places[step.node as usize], step.lowest);
                path.pop();
                if lowest == place {
                    visit(&open[place..]);
                    open.drain(place..).for_each(|node| places[node as usize] = VISITED);
                } else if let Some(caller) = path.last_mut() {
                    caller.lowest = caller.lowest.min(lowest);
                }
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chain {
    /// The greatest sum of weights along one chain. A recursion counts each function once.
    pub weight: u64,
    pub is_recursive: bool,
}

/// Stands for all that some nodes reach, so that what is worked out for one serves the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(u32);

#[derive(Debug)]
struct Group {
    nodes: Vec<u32>,
    below: Vec<GroupId>,
    last_walk: u64,
}

/// A graph without rings, and without the nodes that only lead to others.
#[derive(Debug, Default)]
pub struct Condensed {
    group_of: Vec<Option<GroupId>>,
    groups: Vec<Group>,
    /// The groups that hold no node of their own, by what they lead to.
    forks: HashMap<Vec<GroupId>, GroupId>,
    walks: u64,
    steps: u64,
}

impl Condensed {
    fn add(&mut self, nodes: Vec<u32>, mut below: Vec<GroupId>) -> Option<GroupId> {
        below.sort_unstable();
        below.dedup();
        let id = GroupId(self.groups.len() as u32);
        if nodes.is_empty() {
            let same = match below[..] {
                [] => return None,
                [only] => only,
                // A chain whose links all name the same things leads to nothing new.
                [ref others @ .., last] if self.leads_directly_to(last, others) => last,
                _ => *self.forks.entry(below.clone()).or_insert(id),
            };
            if same != id {
                return Some(same);
            }
        }
        self.groups.push(Group { nodes, below, last_walk: 0 });
        Some(id)
    }

    fn leads_directly_to(&self, group: GroupId, others: &[GroupId]) -> bool {
        let below = &self.groups[group.0 as usize].below;
        others.iter().all(|other| below.binary_search(other).is_ok())
    }

    /// `None` if the node reaches nothing that matters.
    pub fn group(&self, node: u32) -> Option<GroupId> {
        self.group_of[node as usize]
    }

    /// If a group leads to one other alone: that one, and the group's own nodes.
    pub fn link(&self, id: GroupId) -> Option<(GroupId, &[u32])> {
        let Group { nodes, below, .. } = &self.groups[id.0 as usize];
        let &[only] = &below[..] else { return None };
        Some((only, nodes))
    }

    /// The nodes that matter in and below a group, callees before their callers.
    pub fn nodes(&mut self, root: GroupId) -> Result<Vec<u32>, TooLarge> {
        self.walks += 1;
        let (mut reached, mut waiting) = (Vec::new(), vec![root]);
        while let Some(id) = waiting.pop() {
            let group = &mut self.groups[id.0 as usize];
            if std::mem::replace(&mut group.last_walk, self.walks) != self.walks {
                reached.push(id);
                waiting.extend(&group.below);
                self.steps += (group.below.len() + group.nodes.len()) as u64;
            }
        }
        if self.steps > MAX_STEPS {
            return Err(TooLarge);
        }
        reached.sort_unstable();
        Ok(reached.iter().flat_map(|id| &self.groups[id.0 as usize].nodes).copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(edges: impl IntoIterator<Item = (u32, u32)>) -> Graph {
        let mut graph = Graph::default();
        edges.into_iter().for_each(|(from, to)| graph.add_edge(from, to));
        graph
    }

    #[test]
    fn a_diamond_is_not_recursion_and_its_heavier_side_counts() {
        let graph = graph([(0, 1), (0, 2), (1, 3), (2, 3), (4, 5), (5, 6), (6, 5), (6, 3)]);
        let chains = graph.chains(7, |node| [1, 10, 20, 100, 1, 2, 4][node as usize]);
        assert_eq!(chains[0], Chain { weight: 121, is_recursive: false });
        assert_eq!(chains[4], Chain { weight: 107, is_recursive: true });
        let mut condensed = graph.condense(7, |node| node != 2);
        assert_eq!(condensed.nodes(condensed.group(0).unwrap()).unwrap(), [3, 1, 0]);
        assert_eq!(condensed.nodes(condensed.group(6).unwrap()).unwrap(), [3, 5, 6]);
    }

    #[test]
    fn kernels_that_enter_one_chain_anywhere_share_one_short_walk() {
        // Each link of 2..1000 calls the next and names the variables 0 and 1.
        let links = (2..1000).flat_map(|link| [(link, link + 1), (link, 0), (link, 1)]);
        let kernels = (2..1000).map(|link| (link + 1000, link));
        let mut condensed = graph(links.chain(kernels)).condense(2000, |node| node < 2);
        let group = condensed.group(1002).unwrap();
        assert!((1002..2000).all(|kernel| condensed.group(kernel) == Some(group)));
        assert_eq!(condensed.nodes(group).unwrap().len(), 2);
        assert!(condensed.steps < 10);
    }
}
