//! Images, each decoded once however often it occurs, and kept within reach of later stages.

mod analyse;
mod asynchrony;
mod cache;
mod callees;
pub(crate) mod digests;
mod dynamic_shared;
pub(crate) mod machine_code;
mod payload;
mod store;

pub use analyse::CodeJob;
pub(crate) use cache::{Cache, Parsed};
pub(crate) use payload::{Decoders, Encoding};
pub use store::Images;
pub(crate) use store::{Handle, Keeper};
