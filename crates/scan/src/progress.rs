//! Showing progress, and stopping early.

use std::io;

/// Hears how far a scan has come, in bytes of input.
pub trait Progress: Sync {
    fn add_work(&self, bytes: u64);
    fn advance(&self, bytes: u64);

    /// Once it is true, what is left fails quickly.
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub(crate) fn proceed(progress: Option<&dyn Progress>) -> io::Result<()> {
    match progress.is_some_and(Progress::is_cancelled) {
        true => Err(io::Error::other("cancelled")),
        false => Ok(()),
    }
}
