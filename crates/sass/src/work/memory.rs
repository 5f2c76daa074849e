//! What one request costs within the SM: the banks of shared memory and L1, and the constant cache.

use super::counts::Traffic;
use super::lower::{Memory, Operation, Site};
use super::value::{Taint, Value};
use crate::access::cost;
use crate::access::site::Path;
use crate::access::value::{Mask, lanes_of};

const LINE_BYTES: u32 = 128;
/// The PTX ISA's range of a tx-count.
const MAX_EXPECTED_BYTES: u32 = (1 << 20) - 1;
/// L1 looks up this many lines in a cycle.
const TAGS_PER_CYCLE: f64 = 2.0;
/// The most entries of a local array that the lanes of a warp are taken to pick.
const LOCAL_ENTRIES: u32 = 8;

pub(super) struct Request<'a> {
    pub(super) site: u16,
    pub(super) address: &'a Value,
    /// At least one.
    pub(super) lanes: Mask,
}

impl Request<'_> {
    pub(super) fn is_scattered(&self) -> bool {
        self.address.from.taint.has(Taint::SCATTERED)
    }

    /// The first lane at each address: those whose compare-and-swap succeeds.
    pub(super) fn winners(&self) -> Mask {
        let addresses = self.address.bits.lanes();
        let is_first = |&lane: &usize| {
            lanes_of(self.lanes).find(|&other| addresses[other] == addresses[lane]) == Some(lane)
        };
        lanes_of(self.lanes).filter(is_first).fold(0, |mask, lane| mask | 1 << lane)
    }

    /// `None` if it goes to global memory.
    pub(super) fn on_chip(&self, site: &Site) -> Option<Traffic> {
        let wavefronts = match site.memory {
            Memory::Shared(path) => self.wavefronts(site, path),
            Memory::Generic if self.address.from.array == 0 => self.wavefronts(site, path_of(site)),
            Memory::Global | Memory::Generic => return None,
            Memory::Local => return Some(self.local(site)),
            Memory::Bulk => return Some(self.bulk()),
            // The constant cache serves one address at a time.
            Memory::Constant => f64::from(self.distinct_words(self.lanes) - 1),
        };
        Some(Traffic { wavefronts, ..Traffic::default() })
    }

    fn bulk(&self) -> Traffic {
        let from = self.address.from;
        let is_known = from.parameters == 0 && !from.taint.has(Taint::UNKNOWN);
        let bytes = self.address.bits.lanes()[self.lanes.trailing_zeros() as usize];
        let bytes = if is_known && bytes <= MAX_EXPECTED_BYTES { bytes } else { 0 };
        let sectors = (bytes / cost::SECTOR_BYTES).into();
        Traffic { l2_sectors: sectors, new_sectors: sectors, ..Traffic::default() }
    }

    fn distinct_words(&self, lanes: Mask) -> u32 {
        match self.address.bits.uniform() {
            Some(_) => u32::from(lanes != 0),
            None => cost::count_distinct(&self.address.bits.lanes(), lanes, 4),
        }
    }

    fn wavefronts(&self, site: &Site, path: Path) -> f64 {
        let addresses = &self.address.bits.lanes();
        if site.operation == (Operation::Atomic { merges: false }) {
            return cost::lanes_in_one_bank(addresses, self.lanes).into();
        }
        let cost = |path| cost::cost(path, site.bytes.into(), addresses, self.lanes);
        cost(path).or_else(|| cost(Path::SharedStore)).map_or(1.0, |cost| cost.transactions.into())
    }

    /// The words that the lanes have at one offset lie side by side, in one line.
    fn local(&self, site: &Site) -> Traffic {
        let words = f64::from(site.bytes.div_ceil(4));
        let count = |lanes| words * f64::from(self.distinct_words(lanes).min(LOCAL_ENTRIES));
        let (sectors, lines) = (cost::phases(self.lanes, 8).map(count).sum(), count(self.lanes));
        Traffic { sectors, lines, l1_wavefronts: lines, ..Traffic::default() }
    }
}

fn path_of(site: &Site) -> Path {
    if site.is_output() { Path::SharedStore } else { Path::SharedLoad }
}

/// L1 keeps its lines in the banks of shared memory. The request's addresses lie `span` apart.
pub(super) fn l1_wavefronts(site: &Site, request: &Request, span: u32, lines: u32) -> f64 {
    let bytes = u32::from(site.bytes);
    let banks = match span < (request.lanes.count_ones() * bytes).max(LINE_BYTES) {
        _ if site.operation == (Operation::Copy { fills_l1: false }) => 0.0,
        true if bytes <= 4 || span >= LINE_BYTES => (span + bytes).div_ceil(LINE_BYTES).into(),
        _ => request.wavefronts(site, path_of(site)),
    };
    f64::max(banks, f64::from(lines) / TAGS_PER_CYCLE)
}
