//! Data-flow analyses of the general registers.

mod liveness;
mod transfer;

pub(crate) use liveness::Liveness;
