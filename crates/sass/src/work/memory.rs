//! What one request costs each level of the memory system.

use foldhash::HashMap;

use super::counts::Traffic;
use super::lower::{Memory, Operation, Site};
use super::value::{Taint, Value};
use crate::access::cost::{self, BANK_BYTES, SECTOR_BYTES};
use crate::access::site::Path;
use crate::access::value::{Lanes, Mask, lanes_of};

const SECTORS_PER_LINE: u32 = 4;
/// The expected fullest of 32 banks, when 32 lanes pick theirs at random.
const RANDOM_WAYS: f64 = 3.5;
/// How many addresses the lanes of a warp pick from a table of constants, or a local array.
const RANDOM_ENTRIES: u32 = 8;
/// The latencies of L1 and L2, as shares of DRAM's.
const L1_LATENCY: f32 = 0.05;
const L2_LATENCY: f32 = 0.4;

/// What a site's last request left.
#[derive(Clone, Copy, Default)]
struct Trail {
    address: u32,
    /// How far it lay from the request before.
    stride: u32,
    latency: f32,
}

/// The memory of one block.
pub(super) struct Caches {
    /// Names the warp that runs.
    pub(super) warp: u32,
    /// The last warp at each sector of each array, for reading and for writing.
    touched: HashMap<(u32, u32, bool), u32>,
    trails: Vec<Trail>,
}

pub(super) struct Request<'a> {
    pub(super) site: u16,
    pub(super) address: &'a Value,
    pub(super) lanes: Mask,
    /// True if it stands for the iterations that were skipped.
    pub(super) is_sample: bool,
}

impl Caches {
    pub(super) fn new(sites: usize) -> Caches {
        Caches { warp: 0, touched: HashMap::default(), trails: vec![Trail::default(); sites] }
    }

    pub(super) fn clear(&mut self) {
        self.touched.clear();
    }

    /// Of a site's last request.
    pub(super) fn latency(&self, site: u16) -> f32 {
        self.trails[usize::from(site)].latency
    }

    pub(super) fn serve(&mut self, site: &Site, request: &Request) -> Traffic {
        self.trails[usize::from(request.site)].latency = 0.0;
        if request.lanes == 0 {
            return Traffic::default();
        }
        let from = request.address.from;
        let is_pointer = from.array != 0 || from.taint.has(Taint::NOMINAL);
        let traffic = match site.memory {
            Memory::Shared(path) => shared(site, path, request),
            Memory::Generic if !is_pointer && site.operation == Operation::Load => {
                shared(site, Path::SharedLoad, request)
            }
            Memory::Generic if !is_pointer => shared(site, Path::SharedStore, request),
            Memory::Global | Memory::Generic => self.global(site, request),
            Memory::Local => local(site, request),
            Memory::Constant => constant(request),
        };
        Traffic { threads: request.lanes.count_ones().into(), ..traffic }
    }

    fn global(&mut self, site: &Site, request: &Request) -> Traffic {
        let (from, addresses) = (request.address.from, request.address.bits.lanes());
        let threads = f64::from(request.lanes.count_ones());
        let trail = &mut self.trails[usize::from(request.site)];
        let is_atomic = matches!(site.operation, Operation::Atomic { .. });
        if request.is_scattered() {
            trail.latency = 1.0;
            let atomic_steps = if is_atomic { threads } else { 0.0 };
            let (sectors, lines, new_sectors) = (threads, threads, threads);
            return Traffic { sectors, lines, new_sectors, atomic_steps, ..Traffic::default() };
        }
        let first = addresses[request.lanes.trailing_zeros() as usize];
        if !request.is_sample {
            trail.stride = first.abs_diff(trail.address);
        }
        trail.address = first;

        let mut sorted = [0; 32];
        sorted.iter_mut().zip(lanes_of(request.lanes)).for_each(|(to, lane)| *to = addresses[lane]);
        let sorted = &mut sorted[..threads as usize];
        sorted.sort_unstable();
        let mut traffic = Traffic::default();
        let (mut last_line, mut is_awaited) = (None, false);
        for same in sorted.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
            let sector = same[0] / SECTOR_BYTES;
            let line = Some(sector / SECTORS_PER_LINE);
            traffic.sectors += 1.0;
            traffic.lines += f64::from(std::mem::replace(&mut last_line, line) != line);
            let key = (from.array, sector, site.operation == Operation::Store);
            let last_warp = self.touched.insert(key, self.warp);
            traffic.new_sectors += f64::from(last_warp.is_none());
            // Warps run side by side, so that another's miss is still under way.
            is_awaited |= last_warp != Some(self.warp);
        }
        // A thread that walks through a sector only fetches it once.
        let fresh = if request.is_sample { trail.stride.min(SECTOR_BYTES) } else { SECTOR_BYTES };
        let fresh = f64::from(fresh) / f64::from(SECTOR_BYTES);
        let is_own = from.taint.has(Taint::BLOCK_INDEX);
        let miss = if is_own { 1.0 } else { L2_LATENCY };
        trail.latency = L1_LATENCY.max(if is_awaited { miss * fresh as f32 } else { 0.0 });
        // The sector at the end of a misaligned run is the next warp's too.
        let filled = threads * f64::from(site.bytes) / f64::from(SECTOR_BYTES);
        if filled >= 1.0 && traffic.sectors <= filled + 1.0 {
            traffic.new_sectors = traffic.new_sectors.min(filled);
        }
        traffic.new_sectors *= fresh;
        traffic.own_sectors = if is_own { traffic.new_sectors } else { 0.0 };
        if is_atomic {
            let deepest = sorted.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0);
            traffic.atomic_steps = traffic.sectors.max(deepest as f64);
            let varies = Taint::BLOCK_INDEX | Taint::THREAD_INDEX | Taint::NOMINAL | Taint::UNKNOWN;
            let moves = request.is_sample && trail.stride != 0;
            traffic.contended = if from.taint.has(varies) || moves { 0.0 } else { threads };
            trail.latency = 1.0;
        }
        traffic
    }
}

impl Request<'_> {
    pub(super) fn is_scattered(&self) -> bool {
        self.address.from.taint.has(Taint::SCATTERED)
    }
}

fn shared(site: &Site, path: Path, request: &Request) -> Traffic {
    let (addresses, lanes, bytes) =
        (&request.address.bits.lanes(), request.lanes, site.bytes.into());
    let wavefronts = match site.operation {
        _ if request.is_scattered() => {
            let words = f64::from(lanes.count_ones() * u32::div_ceil(bytes, BANK_BYTES));
            (RANDOM_WAYS * words / 32.0).max(1.0)
        }
        Operation::Atomic { merges: false } => cost::lanes_in_one_bank(addresses, lanes).into(),
        _ => {
            let cost = |path| cost::cost(path, bytes, addresses, lanes);
            cost(path)
                .or_else(|| cost(Path::SharedStore))
                .map_or(1.0, |cost| cost.transactions.into())
        }
    };
    Traffic { wavefronts, ..Traffic::default() }
}

/// The words that the lanes have at one offset lie side by side, in one line.
fn local(site: &Site, request: &Request) -> Traffic {
    let (lanes, words) = (request.lanes, f64::from(site.bytes.div_ceil(4)));
    let offsets: &Lanes = &request.address.bits.lanes();
    let count = |lanes: Mask| match () {
        () if request.is_scattered() => lanes.count_ones().min(RANDOM_ENTRIES),
        () if request.address.bits.uniform().is_some() => u32::from(lanes != 0),
        () => cost::count_distinct(offsets, lanes, 4),
    };
    let sectors: u32 = cost::phases(lanes, 8).map(count).sum();
    Traffic {
        sectors: words * f64::from(sectors),
        lines: words * f64::from(count(lanes)),
        ..Traffic::default()
    }
}

/// The constant cache serves one address at a time.
fn constant(request: &Request) -> Traffic {
    let addresses = match request.is_scattered() {
        true => request.lanes.count_ones().min(RANDOM_ENTRIES),
        false => cost::count_distinct(&request.address.bits.lanes(), request.lanes, 4),
    };
    Traffic { wavefronts: f64::from(addresses - 1), ..Traffic::default() }
}
