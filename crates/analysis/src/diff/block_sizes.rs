//! A loss of occupancy where nothing states the block size.

use cubinspect_model::units::listed;

/// The block sizes that kernels are commonly launched with.
const USUAL: [u32; 5] = [64, 128, 256, 512, 1024];

/// A kernel's blocks per SM and its occupancy, at one block size.
pub(super) type Residency = (u32, f64);

pub(super) enum Loss {
    Nowhere,
    /// At these sizes, and not at some other.
    Somewhere(PartialLoss),
    Everywhere,
}

#[derive(Clone, Debug)]
pub(super) struct PartialLoss {
    pub(super) sizes: Vec<u32>,
    pub(super) message: String,
}

/// `at` gives the old and the new kernel at a block size. A size at which the old one did not launch
/// cannot be the true one. Its `best` size counts if no usual one shows a loss.
pub(super) fn loss(best: u32, tolerance: f64, at: impl Fn(u32) -> Option<[Residency; 2]>) -> Loss {
    let launched = |size| at(size).filter(|[was, _]| was.0 > 0).map(|both| (size, both));
    let usual: Vec<_> = USUAL.into_iter().filter_map(launched).collect();
    if !usual.is_empty() && usual.iter().all(|(_, [was, now])| now.0 < was.0) {
        return Loss::Everywhere;
    }
    let is_lost = |(_, [was, now]): &(u32, [Residency; 2])| was.1 - now.1 > tolerance + 1e-9;
    let mut lost: Vec<_> = usual.into_iter().filter(is_lost).collect();
    if lost.is_empty() {
        lost.extend(launched(best).filter(is_lost));
    }
    let each = lost.iter().map(|(size, [was, now])| format!("{} → {} at {size}", was.0, now.0));
    let message =
        format!("blocks per SM fell at some block sizes: {} threads", listed(each, USUAL.len()));
    match Vec::from_iter(lost.iter().map(|(size, _)| *size)) {
        sizes if sizes.is_empty() => Loss::Nowhere,
        sizes => Loss::Somewhere(PartialLoss { sizes, message }),
    }
}
