//! Comparing a build with an earlier one, and recording it for the next.

mod acceptance;
pub(crate) mod gate;
mod reference;
mod snapshot;
mod strict;
pub(crate) mod update;

pub(crate) use acceptance::Scope;
pub use reference::Reference;
pub use snapshot::Snapshot;
