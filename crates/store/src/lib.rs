//! The versioned shapes of what users store: reports and baselines. Inner types change freely,
//! and these only ever gain keys.
//!
//! This crate is internal to cubinspect and has no stable API.

pub mod baseline;
pub mod files;
mod launch;
mod quick;
mod records;
pub mod report;

pub use records::{KernelRecord, ModuleRecord, Worked};
