//! What a framework says of an image, apart from the image itself.

use cubinspect_model::{Launch, Text, TritonOptions};
use foldhash::HashMap;

#[derive(Clone)]
pub(crate) struct Sidecar {
    /// The artifact that it describes, with or without its extension.
    pub(crate) stem: String,
    pub(crate) kind: SidecarKind,
}

#[derive(Clone)]
pub(crate) enum SidecarKind {
    Triton {
        launch: Launch,
        options: TritonOptions,
        /// The `tl.constexpr` arguments, each as `NAME=VALUE`. Triton 3's caches lack them.
        constants: Vec<String>,
        ptxas_flags: Option<Text>,
    },
    TritonIr {
        /// The types of the arguments, and what is assumed of them.
        signature: String,
        /// `128x32xf16/32x64xf16`.
        tiles: Option<String>,
    },
    /// Each kernel's dynamic shared memory.
    Warp(HashMap<String, u64>),
    /// What the caller of the library knows.
    Compiled { kernel: Option<String>, launch: Option<Launch> },
}
