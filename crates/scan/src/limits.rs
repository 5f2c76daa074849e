//! Limits on what a container may ask for. `docs/reference/inputs.md` lists them all.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

/// Containers within containers. A wheel in a zip of CI artifacts in a tar file is three deep.
pub(crate) const MAX_NESTING: u32 = 8;

/// Members of one archive, or images of one binary. libcublasLt has 4,600 images.
pub(crate) const MAX_ENTRIES: usize = 1_000_000;

/// A binary that comes through a pipe or out of an archive is held in memory whole.
pub(crate) const MAX_HELD_BYTES: u64 = 16 << 30;

/// Real libraries and wheels decode to less than 20 times their size.
const MAX_EXPANSION: u64 = 200;
const FREE_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Limit {
    #[error("past the limit of 8 nested containers")]
    Nesting,
    #[error("past the limit of 1,000,000 entries in one container")]
    Entries,
    #[error("past the limit of 16 GiB for a binary in an archive or a pipe")]
    Held,
    #[error(
        "past the limit on decoded size, which is 256 MiB plus 200 times the size of the file; if you trust the file, decompress it first"
    )]
    Expansion,
    #[error("past the limit of 1 MiB for a member's name and headers")]
    MemberName,
    #[error("past the limit on header-like byte patterns in one data section")]
    FalseHeaders,
}

/// A limit that a reader meets travels through the decoders above it.
impl From<Limit> for io::Error {
    fn from(limit: Limit) -> io::Error {
        io::Error::new(io::ErrorKind::FileTooLarge, limit)
    }
}

/// How many more bytes one file, with all that it contains, may decode to.
pub(crate) struct Allowance(AtomicU64);

impl Allowance {
    pub(crate) fn new(file_bytes: u64) -> Allowance {
        Allowance(AtomicU64::new(
            file_bytes.saturating_mul(MAX_EXPANSION).saturating_add(FREE_BYTES),
        ))
    }

    /// Counts input whose size was not known at first.
    pub(crate) fn earn(&self, file_bytes: u64) {
        self.0.fetch_add(file_bytes.saturating_mul(MAX_EXPANSION), Ordering::Relaxed);
    }

    /// Refuses at once what a stream would otherwise be refused for only as it is decoded.
    pub(crate) fn check(&self, bytes: u64) -> Result<(), Limit> {
        if bytes > self.0.load(Ordering::Relaxed) { Err(Limit::Expansion) } else { Ok(()) }
    }

    pub(crate) fn spend(&self, bytes: u64) -> Result<(), Limit> {
        let spend = |left: u64| left.checked_sub(bytes);
        self.0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .map_err(|_| Limit::Expansion)?;
        Ok(())
    }
}

/// A decoder that stops when the file's allowance is spent.
pub(crate) struct Metered<'a, R> {
    pub(crate) decoder: R,
    pub(crate) allowance: &'a Allowance,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.allowance.spend(count as u64)?;
        Ok(count)
    }
}

/// A pipe, whose size is known only as it is read.
pub(crate) struct Earning<'a> {
    pub(crate) pipe: &'a mut dyn Read,
    pub(crate) allowance: &'a Allowance,
    pub(crate) bytes: u64,
}

impl Read for Earning<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.pipe.read(buffer)?;
        self.allowance.earn(count as u64);
        self.bytes += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_spends_nothing() {
        let allowance = Allowance::new(1);
        assert_eq!(allowance.spend(FREE_BYTES + 201), Err(Limit::Expansion));
        assert_eq!(allowance.spend(FREE_BYTES + 200), Ok(()));
        assert_eq!(allowance.check(1), Err(Limit::Expansion));
    }
}
