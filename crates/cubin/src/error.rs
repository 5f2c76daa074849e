/// Why an image cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cut short or damaged: {what} needs {size} bytes at offset {offset:#x}, \
         but the data ends at {available:#x}"
    )]
    Truncated { what: &'static str, offset: u64, size: u64, available: usize },
    #[error("damaged: {0}")]
    Damaged(String),
    #[error("cubin ABI version {0} is newer than this cubinspect; upgrade it")]
    NewerAbi(u8),
    #[error("an image of kind {0} is damaged, or newer than this cubinspect")]
    UnknownKind(u16),
    #[error("past the limit of {0}")]
    Limit(&'static str),
}

impl Error {
    pub(crate) fn damaged(cause: impl ToString) -> Error {
        Error::Damaged(cause.to_string())
    }
}
