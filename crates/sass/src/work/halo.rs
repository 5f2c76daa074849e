//! The loads of a stencil or a sliding window whose data other blocks fetch as their own. It comes
//! from DRAM once, though each block that is run sees it for the first time.

use super::counts::Traffic;
use crate::access::cost::SECTOR_BYTES;

/// Nearer addresses are in the same row.
const ROW_BYTES: u32 = 128;

/// A site's last request in the last warp that was run.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    pub(super) site: usize,
    pub(super) array: u32,
    pub(super) address: u32,
    pub(super) bytes: u8,
    pub(super) is_store: bool,
    pub(super) missed: bool,
    /// True if the block's threads take consecutive elements.
    pub(super) is_dense: bool,
}

/// Takes the halo out of what a block of `threads` fetches from DRAM.
pub(super) fn discount(footprints: &[Footprint], threads: u32, sites: &mut [Traffic]) {
    let (stores, loads): (Vec<Footprint>, Vec<_>) =
        footprints.iter().partition(|each| each.is_store);
    for load in loads.iter().filter(|load| is_neighbouring_row(load, &loads, &stores)) {
        sites[load.site].own_sectors = 0.0;
    }
    let mut dense = Vec::from_iter(loads.into_iter().filter(|load| load.is_dense));
    dense.sort_by_key(|load| (load.array, load.address));
    for window in dense.chunk_by(|a, b| a.array == b.array) {
        let overlaps = |pair: &[Footprint]| {
            (1..threads * u32::from(pair[0].bytes)).contains(&(pair[1].address - pair[0].address))
        };
        if !window.windows(2).any(overlaps) {
            continue;
        }
        // The window moves on by one element for each output.
        let sectors = |of: &[Footprint]| -> f64 {
            let bytes = of.iter().map(|each| sites[each.site].threads * f64::from(each.bytes));
            bytes.sum::<f64>() / f64::from(SECTOR_BYTES)
        };
        let needed = sectors(&window[..1]).max(sectors(&stores));
        let fetched: f64 = window.iter().map(|load| sites[load.site].own_sectors).sum();
        for load in window.iter().filter(|_| fetched > needed) {
            sites[load.site].own_sectors *= needed / fetched;
        }
    }
}

/// Such rows lie on both sides of a store, at equal distances.
fn is_neighbouring_row(load: &Footprint, loads: &[Footprint], stores: &[Footprint]) -> bool {
    let is_mirrored = |store: &Footprint| {
        let mirror = store.address.wrapping_mul(2).wrapping_sub(load.address);
        loads
            .iter()
            .any(|other| (other.array, other.address) == (load.array, mirror) && other.missed)
    };
    stores.iter().all(|store| store.address.abs_diff(load.address) >= ROW_BYTES)
        && stores.iter().any(is_mirrored)
}
