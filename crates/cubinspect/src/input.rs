//! What a [`Scanner`](crate::Scanner) reads.

use std::path::PathBuf;

/// A file, a folder, or `-` for standard input. Anything path-like converts into one.
#[derive(Clone, Debug)]
pub struct Input(pub(crate) PathBuf);

impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Input {
        Input(path.into())
    }
}

pub(crate) fn collect(inputs: impl IntoIterator<Item = impl Into<Input>>) -> Vec<PathBuf> {
    inputs.into_iter().map(|input| input.into().0).collect()
}
