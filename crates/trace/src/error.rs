use std::io;

/// Why a profile is not the whole story.
#[derive(Debug)]
pub struct Fault {
    /// A line, a byte or a table.
    pub place: Option<String>,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the profile is cut short: launches may be missing")]
    Cut,
    #[error("cut short or damaged: {0}")]
    Input(#[from] io::Error),
    #[error("damaged JSON: {}", without_position(.0))]
    Json(#[from] serde_json::Error),
    #[error("damaged JSON: expected {0}")]
    Expected(&'static str),
    #[error("cut short or damaged: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("a launch has no valid {0}")]
    Lacks(&'static str),
    #[error("a row has {found} fields, and its header {expected}")]
    Fields { found: usize, expected: usize },
    #[error("a quoted field is not closed on its line; does a name hold a line break?")]
    OpenQuote,
    #[error(
        "{column} is `{text}`, {why}; if a spreadsheet saved the file, use the original export"
    )]
    Number { column: &'static str, text: String, why: &'static str },
    #[error("{column} is in `{unit}`, which is not a unit for it")]
    Unit { column: &'static str, unit: String },
    #[error("past the limit of {0}")]
    Limit(&'static str),
    #[error("recorded on a GPU that is not NVIDIA's")]
    OtherVendor,
    #[error("this trace holds no kernel launch: record with CUDA activity, around work on the GPU")]
    EmptyTrace,
    #[error(
        "this database holds no kernel launch: record with `nsys profile --trace cuda \
         --cuda-graph-trace node`, and export with `nsys export --type sqlite`"
    )]
    EmptyDatabase,
    #[error(
        "no kernel launch was found in it: a profile is PyTorch's or JAX's trace, `nsys export \
         --type sqlite`, `nsys stats --report cuda_gpu_trace --format csv` or `ncu --csv`"
    )]
    NoTable,
}

impl Problem {
    /// True if the file may be sound, and only no profile of kernels.
    pub fn is_absence(&self) -> bool {
        matches!(self, Problem::EmptyTrace | Problem::EmptyDatabase | Problem::NoTable)
    }
}

/// The parser's line and column count from the start of one event.
fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}
