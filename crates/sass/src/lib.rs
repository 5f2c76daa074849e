//! From NVIDIA's machine code, sm_70 and later, to summaries. `docs/reference/machine-code.md` has the
//! encodings and the methods.
//!
//! Each layer builds on those before it: `decode` reads instructions, `cfg` cuts a [`Section`]
//! into basic blocks, functions and loops, `dataflow` follows the registers, `access`
//! interprets addresses, and `work` counts what a launch executes.
//! [`summarize`] runs what a caller asks for.
//!
//! This crate is internal to cubinspect and has no stable API.

mod access;
#[cfg(test)]
mod assemble;
mod cfg;
mod constant_reads;
mod costs;
mod dataflow;
mod decode;
mod grid_wait;
mod loop_kinds;
mod normal_form;
mod opcodes;
mod parameter_copy;
mod prefetch;
mod program;
mod register_caps;
#[cfg(test)]
mod scale_tests;
mod section;
mod shared_extent;
mod slow_paths;
mod stack;
mod stubs;
mod summary;
mod wgmma;
mod work;

pub use constant_reads::constant_reads;
pub use decode::{
    Census, Table, Word, can_combine, instruction_count, local_access, mix, mnemonics, modifiers_of,
};
pub use normal_form::normal_form;
pub use section::{JumpTable, Section, SourceLines, Spill, Subroutine};
pub use shared_extent::{addresses_shared, addresses_shared_from};
pub use slow_paths::slow_fp64;
pub use stack::{callee_stores_to_local, frame_bytes};
pub use stubs::{is_empty, only_prints};
pub use summary::summarize;
pub use wgmma::{commits_every_wgmma, serialized_wgmma};
