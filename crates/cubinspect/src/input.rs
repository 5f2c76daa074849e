//! What a [`Scanner`](crate::Scanner) reads.

use std::path::PathBuf;
use std::sync::Arc;

/// A file, a folder, `-` for standard input, or [bytes](Input::bytes). Anything path-like
/// converts into one.
#[derive(Clone, Debug)]
pub struct Input(pub(crate) cubinspect_scan::Input);

impl Input {
    /// The contents of a file of any kind. Results and errors call it `name`.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Input {
        Input(cubinspect_scan::Input::Bytes { name: name.into(), bytes: bytes.into() })
    }
}

impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Input {
        Input(cubinspect_scan::Input::Path(path.into()))
    }
}

pub(crate) fn collect(
    inputs: impl IntoIterator<Item = impl Into<Input>>,
) -> Vec<cubinspect_scan::Input> {
    inputs.into_iter().map(|input| input.into().0).collect()
}
