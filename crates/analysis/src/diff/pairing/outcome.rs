//! What pairing finds.

use cubinspect_model::KernelId;

use crate::diff::changes::Basis;

#[derive(Clone, Copy, Debug)]
pub(in crate::diff) struct Pair {
    pub(in crate::diff) old: KernelId,
    pub(in crate::diff) new: KernelId,
    pub(in crate::diff) basis: Basis,
}

/// New instances of one architecture that could not be paired, and the old ones that they may be.
#[derive(Debug)]
pub(in crate::diff) struct Doubt {
    pub(in crate::diff) old: Vec<KernelId>,
    pub(in crate::diff) new: Vec<KernelId>,
    /// False if `old` holds only those that are most like them.
    pub(in crate::diff) is_whole_family: bool,
    /// This many may be worse, and are then taken for new instances.
    pub(in crate::diff) surplus: usize,
}

#[derive(Debug, Default)]
pub(in crate::diff) struct Pairing {
    pub(in crate::diff) pairs: Vec<Pair>,
    pub(in crate::diff) doubts: Vec<Doubt>,
    /// Old kernels that are gone for their architecture, each with a build that is left.
    pub(in crate::diff) lost: Vec<Pair>,
    pub(in crate::diff) removed: Vec<(KernelId, Basis)>,
    pub(in crate::diff) added: Vec<(KernelId, Basis)>,
}
