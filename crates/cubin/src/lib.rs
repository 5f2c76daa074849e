//! Readers of cubins and fatbins: bytes in, records out. `docs/formats.md` describes both formats.
//!
//! This crate is internal to cubinspect and has no stable API.

mod attributes;
mod calls;
mod compression;
mod cubin;
pub mod elf;
mod error;
pub mod fatbin;
mod functions;
mod identity;
mod lines;
mod opcodes;
mod spills;

pub use cubin::{Options, embedded_len, is_cubin, read};
pub use error::Error;

/// `size` bytes from `offset`, where both come from the input.
pub fn slice<'a>(
    bytes: &'a [u8],
    what: &'static str,
    offset: u64,
    size: u64,
) -> Result<&'a [u8], Error> {
    let find = || bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?);
    find().ok_or(Error::Truncated { what, offset, size, available: bytes.len() })
}

/// The little-endian `u32`s of `bytes`.
fn words(bytes: &[u8]) -> impl Iterator<Item = u32> + '_ {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))
}

/// The same, two at a time.
fn pairs(bytes: &[u8]) -> impl Iterator<Item = (u32, u32)> + '_ {
    let halves = |pair: u64| (pair as u32, (pair >> 32) as u32);
    bytes.as_chunks().0.iter().map(move |pair| halves(u64::from_le_bytes(*pair)))
}

/// The NUL-terminated string at `offset`.
fn string_at(table: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = table.get(offset..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}
