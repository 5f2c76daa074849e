/// Why a log is not the whole story.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: u64,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Cause {
    #[error("the compiler failed, so kernels are missing: {0}")]
    CompilerFailed(String),
    #[error("the build failed, so kernels may be missing: {0}")]
    BuildFailed(String),
    #[error(
        "the link failed because its output passes 2 GiB, usually through device code. Run \
         `cubinspect size` on the object files to see which architectures and kernels take the \
         space: {0}"
    )]
    LinkTooLarge(String),
    #[error(
        "cut short: the log stops within this line. If the line is complete, end it with a newline"
    )]
    CutLastLine,
    #[error(
        "this line of statistics is cut short or wrapped; capture the log without wrapping its lines"
    )]
    CutLine,
    #[error("cut short: the log ends before this kernel's statistics")]
    CutBlock,
    #[error("past the limit of 16 MiB for one line")]
    LongLine,
    /// What the stream that holds the log said.
    #[error("{0}")]
    Unreadable(String),
}
