//! The flags that set options of a [`Scanner`](crate::Scanner). The command and the Python module
//! both parse these. They are no part of the stable API.
#![allow(missing_docs, reason = "clap would print a struct's comment as its command's help")]

mod budgets;
mod commands;
mod groups;

pub use commands::{CheckFlags, DiffFlags, ReportFlags};
pub use groups::{
    Apply, Input, LaunchFlags, Length, OneGpu, Paths, ProblemSize, Rules, each, valid,
};
