use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::limits::Limit;

/// Why a file, a member or an image cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error(transparent)]
    Image(#[from] cubinspect_cubin::Error),
    #[error("line {line}: {fault}")]
    Ptx { line: u64, fault: cubinspect_ptx::Fault },
    #[error("cut short or damaged: {0}")]
    Table(#[from] goblin::error::Error),
    #[error("cut short or damaged: {0}")]
    Stream(io::Error),
    #[error("cut short: {0}")]
    Cut(&'static str),
    #[error("damaged: {0}")]
    Damaged(&'static str),
    #[error("{0} is not supported: unpack it first, or leave it out with --exclude")]
    Unsupported(String),
    #[error(
        "its format is not recognised, so it may hold device code that was not read. If it is an \
         archive or an installer, unpack it first; if it has no kernels, do not pass it"
    )]
    Unrecognised,
    #[error("{0} bytes {1}, and are not read. If files were concatenated, pass each on its own")]
    Surplus(u64, &'static str),
    #[error("a thin archive only names its object files, so it is read only from disk")]
    PackedThinArchive,
    #[error(
        "it shrank, changed or became unreadable while it was read; is a build still writing it?"
    )]
    Changed,
    #[error("cannot keep its code in a temporary file ({0}); set TMPDIR to a folder with room")]
    Spool(String),
    #[error("cubinspect failed on it, which is a bug; please report it: {0}")]
    Panic(String),
    /// Nothing is known to be wrong with the input.
    #[error(transparent)]
    Refused(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::FileTooLarge
            | io::ErrorKind::OutOfMemory
            | io::ErrorKind::Unsupported => Error::Refused(error),
            _ => Error::Stream(error),
        }
    }
}

pub(crate) const LONGER_THAN_STATED: Error = Error::Damaged("it is longer than its archive states");

/// A bug that one input meets costs that input alone.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Err(Error::Panic(text.or(payload.downcast_ref().copied()).unwrap_or_default().to_owned()))
    })
}

/// No lock is held across work that can panic halfway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = contain::<()>(|| panic!("index {} is out of range", 7)).unwrap_err();
        assert!(error.to_string().ends_with("index 7 is out of range"), "{error}");
    }
}
