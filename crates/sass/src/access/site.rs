//! The places in the code that access memory.

use cubinspect_model::{AccessUnknown, CodeLocation, Space};

/// How the hardware serves an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Path {
    Global,
    SharedLoad,
    SharedStore,
    /// `ldmatrix` or `stmatrix`, of this many matrices.
    Matrices(u8),
    /// The half of `cp.async` that writes shared memory. The site before it is the other half.
    Copy {
        bypasses_l1: bool,
    },
}

/// One instruction's access to one space.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) offset: u32,
    /// `None` for a generic address.
    pub(crate) path: Option<Path>,
    pub(crate) bytes: u8,
    pub(crate) is_store: bool,
    /// Set if no launch can make it known.
    pub(crate) unknown: Option<AccessUnknown>,
    pub(crate) loop_depth: u32,
    pub(crate) location: Option<Box<CodeLocation>>,
}

impl Path {
    pub(crate) fn space(self) -> Space {
        if self == Path::Global { Space::Global } else { Space::Shared }
    }
}
