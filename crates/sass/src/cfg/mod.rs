//! The control-flow graph of a section, with its dominator tree and natural loops.

mod dfs;
mod dominators;
mod edges;
mod graph;
mod leaders;
mod loops;
mod terminator;

pub(crate) use dominators::Dominators;
pub(crate) use graph::{BlockId, Callee, Cfg};
pub(crate) use loops::{LoopId, Loops};
