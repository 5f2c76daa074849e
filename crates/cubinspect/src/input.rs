//! What a [`Scanner`](crate::Scanner) reads.

use std::path::PathBuf;
use std::sync::Arc;

use cubinspect_model::{Dim3, Launch};
use cubinspect_scan as scan;

/// A file, a folder, `-` for standard input, or [bytes](Input::bytes). Anything path-like
/// converts into one, and several collect into one.
#[derive(Clone, Debug)]
pub struct Input(pub(crate) Vec<scan::Input>);

/// What the program that compiled an image knows of it. Start from the default, and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compiled {
    /// The symbol of the only kernel to read.
    pub kernel: Option<String>,
    /// The block that it is launched with. The options of a scanner win over this.
    pub block: Option<[u32; 3]>,
    /// The same for its dynamic shared memory.
    pub dynamic_shared_bytes: Option<u64>,
}

impl Input {
    /// The contents of a file of any kind. Results and errors call it `name`.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Input {
        Input::compiled(name, bytes, Compiled::default())
    }

    /// The same with what is known of it. No other input may have this `name`.
    pub fn compiled(
        name: impl Into<String>,
        bytes: impl Into<Arc<[u8]>>,
        compiled: Compiled,
    ) -> Input {
        let Compiled { kernel, block, dynamic_shared_bytes } = compiled;
        let launch = Launch::of_metadata(block.map(Dim3::padded), dynamic_shared_bytes);
        Input(vec![scan::Input::Bytes { name: name.into(), bytes: bytes.into(), kernel, launch }])
    }
}

impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Input {
        Input(vec![scan::Input::Path(path.into())])
    }
}

impl<I: Into<Input>> FromIterator<I> for Input {
    fn from_iter<All: IntoIterator<Item = I>>(inputs: All) -> Input {
        Input(collect(inputs))
    }
}

pub(crate) fn collect(inputs: impl IntoIterator<Item = impl Into<Input>>) -> Vec<scan::Input> {
    inputs.into_iter().flat_map(|input| input.into().0).collect()
}
