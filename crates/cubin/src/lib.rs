//! Readers of cubins and fatbins: bytes in, records out. `docs/contributing/formats.md` describes both formats.
//!
//! This crate is internal to cubinspect and has no stable API.

mod attributes;
mod bytes;
mod calls;
mod code;
mod compression;
mod cubin;
mod debug;
mod digest;
pub mod elf;
mod error;
pub mod fatbin;
mod functions;
mod identity;
mod lines;
mod linkage;
mod spills;

pub use bytes::slice;
pub use code::CodeSection;
pub use cubin::{Cubin, FoldedCallees, embedded_len, is_cubin};
pub use digest::FunctionCode;
pub use error::{CubinDamage, Error, FatbinDamage};
pub use functions::Inner;
pub use lines::SectionLines;
pub use spills::{InstructionSet, Mark};
