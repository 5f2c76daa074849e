//! The inputs that the package passes down.

use std::path::PathBuf;

use cubinspect::{Compiled, Input};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

#[derive(FromPyObject)]
pub(crate) enum Source {
    /// A `cubinspect._image.Image`.
    Image {
        name: String,
        data: PyBackedBytes,
        kernel: Option<String>,
        block: Option<[u32; 3]>,
        dynamic_shared_bytes: Option<u64>,
    },
    Path(PathBuf),
}

impl Source {
    /// `None` for a folder or a pipe.
    pub(crate) fn size(&self) -> Option<u64> {
        match self {
            Source::Image { data, .. } => Some(data.len() as u64),
            Source::Path(path) => Some(path.metadata().ok().filter(|file| file.is_file())?.len()),
        }
    }
}

impl From<Source> for Input {
    fn from(source: Source) -> Input {
        match source {
            Source::Image { name, data, kernel, block, dynamic_shared_bytes } => {
                let mut compiled = Compiled::default();
                (compiled.kernel, compiled.block) = (kernel, block);
                compiled.dynamic_shared_bytes = dynamic_shared_bytes;
                Input::compiled(name, &*data, compiled)
            }
            Source::Path(path) => path.into(),
        }
    }
}
