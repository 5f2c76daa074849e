use std::fmt;

use crate::report::Report;

/// Why a question was refused, or its answer is incomplete. It displays each cause on a line of
/// its own.
pub struct Error {
    pub(crate) message: String,
    pub(crate) report: Option<Box<Report>>,
}

impl Error {
    pub(crate) fn new(cause: impl ToString) -> Error {
        Error { message: cause.to_string(), report: None }
    }

    /// What a scan could read all the same. `None` if it did not start. For other results, see
    /// [`Scanner::allow_incomplete`](crate::Scanner::allow_incomplete).
    pub fn partial_report(&self) -> Option<&Report> {
        self.report.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The report is left out: `unwrap` would print every kernel of it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("message", &self.message).finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}
