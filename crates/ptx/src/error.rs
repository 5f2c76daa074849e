use std::io;

/// Why the rest of a module cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cut short: the PTX ends inside {0}")]
    Truncated(&'static str),
    #[error("not PTX: {0}")]
    Syntax(String),
    #[error("past the limit of {0}")]
    Limit(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}
