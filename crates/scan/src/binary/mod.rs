//! The cubins, PTX and other IR of one binary: first listed, then read.

pub(crate) mod carve;
pub(crate) mod host;
mod list;
mod read;
mod signatures;
pub(crate) mod stream;

pub(crate) use list::{Binary, Image};
