//! Data-flow analyses of the general registers.

mod liveness;
pub(crate) mod terms;
mod transfer;

pub(crate) use liveness::Liveness;
