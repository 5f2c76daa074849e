//! Compiles a kernel's PTX under each register cap at which occupancy steps, and picks one. No
//! other crate starts a process.
//!
//! This crate is internal to cubinspect and has no stable API.

mod callees;
mod compiler;
mod flags;
mod jobs;
mod ptxas;
mod sweep;

pub use jobs::{Job, jobs};
pub use ptxas::{Error, Progress, Ptxas};
pub use sweep::tune;
