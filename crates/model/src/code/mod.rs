//! What a kernel's instructions say.

pub(crate) mod access;
pub(crate) mod analysis;
pub(crate) mod asynchrony;
pub(crate) mod digest;
pub(crate) mod facts;
pub(crate) mod inlining;
pub(crate) mod loop_choice;
pub(crate) mod mix;
pub(crate) mod opcodes;
pub(crate) mod request;
