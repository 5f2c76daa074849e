//! Kernel names: their ids, families and display names, and the patterns that select them.
//!
//! `mangled` is the only reader of a symbol's grammar, and `tree` of a demangled name's. `stable`
//! edits a name's text into the id that baselines hold.
//!
//! This crate is internal to cubinspect and has no stable API.

mod canonical;
mod contrast;
mod cutlass;
mod demangle;
mod display;
mod elision;
mod interner;
mod kernel_name;
mod mangled;
mod name;
mod pattern;
mod pattern_set;
mod stable;
mod tree;

pub use canonical::CanonicalName;
pub use contrast::contrast;
pub use interner::Names;
pub use kernel_name::KernelName;
pub use name::{DisplayNames, Name};
pub use pattern::Pattern;
pub use pattern_set::PatternSet;
pub use stable::argument_words;
