//! What a scan reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cubinspect_model::{Artifact, Launch};

pub(crate) const STDIN: &str = "-";

#[derive(Clone, Debug)]
pub enum Input {
    /// A file or a folder; `-` is standard input.
    Path(PathBuf),
    /// A file's contents, and what to call it.
    Bytes {
        name: String,
        bytes: Arc<[u8]>,
        /// The symbol of the only kernel to read.
        kernel: Option<String>,
        launch: Option<Launch>,
    },
    /// A pipe whose start has been read already.
    Pipe { path: PathBuf, head: Arc<[u8]>, rest: Arc<std::fs::File> },
}

impl Input {
    pub fn bytes(name: String, bytes: Arc<[u8]>) -> Input {
        Input::Bytes { name, bytes, kernel: None, launch: None }
    }

    pub fn name(&self) -> Artifact {
        match self {
            Input::Path(path) | Input::Pipe { path, .. } => artifact(path),
            Input::Bytes { name, .. } => name.as_str().into(),
        }
    }

    pub fn is_stdin(&self) -> bool {
        matches!(self, Input::Path(path) if path.as_os_str() == STDIN)
    }
}

pub(crate) fn artifact(path: &Path) -> Artifact {
    match path.to_string_lossy() {
        name if name == STDIN => "<stdin>".into(),
        name => name.replace(std::path::MAIN_SEPARATOR, "/").into(),
    }
}
