//! The call graph of `.nv.callgraph`, which links functions that have sections of their own.

use std::collections::hash_map::Entry;

use cubinspect_model::graph::{Condensed, Graph, GroupId, TooLarge};
use foldhash::HashMap;

use crate::bytes::pairs;
use crate::error::Error;
use crate::functions::Contents;

/// The section is four lists of pairs, each opened by `(0, marker)`.
pub(crate) const DIRECT_CALLS: u32 = 0xffff_ffff;
/// `(function, prototype)` for each function whose address is taken.
pub(crate) const ADDRESS_TAKEN: u32 = 0xffff_fffe;
/// `(caller, prototype)` for each call through a pointer.
pub(crate) const INDIRECT_CALLS: u32 = 0xffff_fffd;

/// One more than a message names.
const MAX_NAMED_CALLEES: usize = 3;

pub(crate) struct Calls {
    graph: Condensed,
    /// Nodes below this are functions. This one stands for all that other modules define, and
    /// those above it for prototypes.
    external: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee {
    /// An index into [`Contents::functions`].
    Function(usize),
    /// Another module's function, or one behind a pointer.
    External,
}

impl Calls {
    /// Also fills in each function's [`callees`](crate::functions::Function::callees).
    pub(crate) fn read(contents: &mut Contents) -> Calls {
        let external = contents.functions.len() as u32;
        let mut graph = Graph::default();
        let mut prototypes = HashMap::default();
        let mut list = 0;
        for (symbol, other) in pairs(contents.call_graph) {
            let mut prototype = || {
                let next = external + 1 + prototypes.len() as u32;
                *prototypes.entry(other).or_insert(next)
            };
            let callee = contents.symbols.get(other as usize).copied().unwrap_or_default();
            if let (DIRECT_CALLS | INDIRECT_CALLS, Some(caller)) =
                (list, contents.function_of(symbol))
            {
                let name = if list == DIRECT_CALLS { callee.name } else { b"a function pointer" };
                let names = &mut contents.functions[caller as usize].callees;
                if names.len() < MAX_NAMED_CALLEES && !name.is_empty() && !names.contains(&name) {
                    names.push(name);
                }
            }
            match (list, contents.function_of(symbol), contents.function_of(other)) {
                _ if symbol == 0 => list = other,
                // A launch from the device is no call: the child grid has its own resources.
                (DIRECT_CALLS, _, Some(child)) if contents.functions[child as usize].is_kernel => {}
                (DIRECT_CALLS, Some(caller), Some(callee)) => graph.add_edge(caller, callee),
                (DIRECT_CALLS, Some(caller), None) if callee.is_external => {
                    graph.add_edge(caller, external)
                }
                (ADDRESS_TAKEN, Some(function), _) => graph.add_edge(prototype(), function),
                (INDIRECT_CALLS, Some(caller), _) => graph.add_edge(caller, prototype()),
                _ => {}
            }
        }
        let count = external as usize + 1 + prototypes.len();
        let is_callee =
            |node: u32| contents.functions.get(node as usize).is_none_or(|f| !f.is_kernel);
        Calls { graph: graph.condense(count, is_callee), external }
    }

    /// What `add` makes of all that a kernel calls. `known` holds the results so far, so that
    /// kernels share the walk down a chain, wherever they enter it.
    pub(crate) fn fold<T: Clone + Default>(
        &mut self,
        kernel: usize,
        known: &mut HashMap<GroupId, T>,
        add: impl Fn(&mut T, Callee),
    ) -> Result<T, Error> {
        let Some(mut group) = self.graph.group(kernel as u32) else { return Ok(T::default()) };
        let external = self.external;
        let add_all = |sum: &mut T, nodes: &[u32]| {
            for &node in nodes {
                add(
                    sum,
                    if node < external {
                        Callee::Function(node as usize)
                    } else {
                        Callee::External
                    },
                );
            }
        };
        let mut links = Vec::new();
        while let Some((next, _)) = self.graph.link(group).filter(|_| !known.contains_key(&group)) {
            links.push(std::mem::replace(&mut group, next));
        }
        let mut sum = match known.entry(group) {
            Entry::Occupied(sum) => sum.get().clone(),
            Entry::Vacant(new) => {
                let too_large = |TooLarge| Error::Limit("500,000,000 steps through a call graph");
                let mut sum = T::default();
                add_all(&mut sum, &self.graph.nodes(group).map_err(too_large)?);
                new.insert(sum).clone()
            }
        };
        for &link in links.iter().rev() {
            add_all(&mut sum, self.graph.link(link).map_or(&[], |(_, nodes)| nodes));
            known.insert(link, sum.clone());
        }
        Ok(sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::from_words;
    use crate::functions::{Function, Place};

    /// Symbols 1 to 3 are a kernel and two functions, and 4 is external.
    fn callees(call_graph: &[u32]) -> (Vec<usize>, bool) {
        let call_graph = from_words(call_graph);
        let mut contents = Contents { call_graph: &call_graph, ..Contents::default() };
        contents.symbols.push(Place::default());
        for at in 0..3 {
            contents.functions.push(Function { is_kernel: at == 0, ..Function::default() });
            contents.symbols.push(Place { function: Some(at), ..Place::default() });
        }
        contents.symbols.push(Place { is_external: true, ..Place::default() });
        let add = |found: &mut (Vec<usize>, bool), callee| match callee {
            Callee::Function(at) => found.0.push(at),
            Callee::External => found.1 = true,
        };
        Calls::read(&mut contents).fold(0, &mut HashMap::default(), add).unwrap()
    }

    #[test]
    fn callees_are_followed_to_other_modules() {
        assert_eq!(callees(&[0, DIRECT_CALLS, 1, 2, 2, 3]), (vec![2, 1], false));
        assert_eq!(callees(&[0, DIRECT_CALLS, 1, 2, 2, 4]), (vec![1], true));
    }

    #[test]
    fn a_pointer_reaches_the_functions_of_its_prototype() {
        let graph = [0, ADDRESS_TAKEN, 2, 70, 3, 71, 0, INDIRECT_CALLS, 1, 71];
        assert_eq!(callees(&graph).0, [2]);
    }
}
