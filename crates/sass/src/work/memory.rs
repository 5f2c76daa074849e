//! What one request costs each level of the memory system.

use foldhash::HashMap;

use super::counts::Traffic;
use super::kernel::Kernel;
use super::lower::{Memory, Operation, Site};
use super::throughput::{DRAM_LATENCY, L2_LATENCY};
use super::value::{Taint, Value};
use crate::access::cost::{self, BANK_BYTES, SECTOR_BYTES};
use crate::access::site::Path;
use crate::access::value::{Lanes, Mask, lanes_of};

const SECTORS_PER_LINE: u32 = 4;
/// The expected fullest of 32 banks, when 32 lanes pick theirs at random.
const RANDOM_WAYS: f64 = 3.5;
/// How many addresses the lanes of a warp pick from a table of constants, or a local array.
const RANDOM_ENTRIES: u32 = 8;
/// Loops that read the same data again have few accesses.
const MAX_SWEEPS: usize = 32;

/// What a site's last request left.
#[derive(Clone, Copy, Default)]
struct Trail {
    clock: u64,
    array: u32,
    /// That of its first lane, and how far that lay from the request before.
    address: u32,
    stride: i32,
    latency: f32,
}

/// The addresses that a warp's first lane loaded in the iterations that were skipped.
struct Sweep {
    last: Trail,
    iterations: u32,
    /// When it ended. Only later loops can load it again.
    clock: u64,
}

/// The memory of one block. Whatever it has touched stays in its caches.
pub(super) struct Caches<'a> {
    kernel: &'a Kernel,
    /// As the evaluator's.
    pub(super) clock: u64,
    /// True once the block has written global memory.
    pub(super) has_output: bool,
    warp: u32,
    /// The last warp at each sector of each array, for reading and for writing.
    touched: HashMap<(u32, u32, bool), u32>,
    trails: Vec<Trail>,
    /// The sites with global requests, the latest last.
    recent: Vec<u16>,
    sweeps: Vec<Sweep>,
}

pub(super) struct Request<'a> {
    pub(super) site: u16,
    pub(super) address: &'a Value,
    pub(super) lanes: Mask,
}

impl<'a> Caches<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Caches<'a> {
        Caches {
            kernel,
            clock: 0,
            has_output: false,
            warp: 0,
            touched: HashMap::default(),
            trails: vec![Trail::default(); kernel.sites.len()],
            recent: Vec::new(),
            sweeps: Vec::new(),
        }
    }

    pub(super) fn clear(&mut self) {
        self.touched.clear();
        self.has_output = false;
    }

    pub(super) fn enter_warp(&mut self, warp: u32) {
        self.warp = warp;
        self.recent.clear();
        self.sweeps.clear();
    }

    /// Of a site's last request, past that of L1.
    pub(super) fn latency(&self, site: u16) -> f32 {
        self.trails[usize::from(site)].latency
    }

    /// The last few sites that were used from `clock` on.
    fn used_since(&self, clock: u64) -> impl Iterator<Item = usize> {
        let sites = self.recent.iter().rev().take(MAX_SWEEPS).map(|&site| usize::from(site));
        sites.take_while(move |&site| self.trails[site].clock >= clock)
    }

    /// How long a thread takes to walk through a sector, in the iteration that began at `clock`.
    pub(super) fn iterations_per_sector(&self, clock: u64) -> u32 {
        let strides = self.used_since(clock).map(|site| self.trails[site].stride.unsigned_abs());
        strides.filter_map(|stride| SECTOR_BYTES.checked_div(stride)).max().unwrap_or(1)
    }

    /// Notes that the loads made from `clock` on continue for so many more iterations.
    pub(super) fn sweep(&mut self, clock: u64, iterations: u32) {
        let mut sites = Vec::from_iter(self.used_since(clock));
        sites.sort_unstable();
        sites.dedup();
        let loads = sites.into_iter().filter(|&site| !self.kernel.sites[site].is_output());
        let moving = loads.map(|site| self.trails[site]).filter(|trail| trail.stride != 0);
        self.sweeps.extend(moving.map(|last| Sweep { last, iterations, clock: self.clock }));
        self.sweeps.drain(..self.sweeps.len().saturating_sub(MAX_SWEEPS));
    }

    fn was_swept(&self, array: u32, address: u32) -> bool {
        self.sweeps.iter().filter(|sweep| sweep.last.array == array).any(|sweep| {
            let distance = i64::from(address.wrapping_sub(sweep.last.address).cast_signed());
            let stride = i64::from(sweep.last.stride);
            sweep.clock < self.clock
                && distance % stride == 0
                && (1..=sweep.iterations.into()).contains(&(distance / stride))
        })
    }

    pub(super) fn serve(&mut self, request: &Request) -> Traffic {
        let site = &self.kernel.sites[usize::from(request.site)];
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
        self.has_output |= site.is_output();
        let (from, at) = (request.address.from, usize::from(request.site));
        let threads = f64::from(request.lanes.count_ones());
        let is_atomic = matches!(site.operation, Operation::Atomic { .. });
        if request.is_scattered() {
            self.trails[at].latency = DRAM_LATENCY;
            let atomic_steps = if is_atomic { threads } else { 0.0 };
            let (sectors, lines, new_sectors) = (threads, threads, threads);
            return Traffic { sectors, lines, new_sectors, atomic_steps, ..Traffic::default() };
        }
        let (addresses, mut sorted) = (request.address.bits.lanes(), [0; 32]);
        sorted.iter_mut().zip(lanes_of(request.lanes)).for_each(|(to, lane)| *to = addresses[lane]);
        let (address, sorted) = (sorted[0], &mut sorted[..threads as usize]);
        sorted.sort_unstable();

        let is_swept = !site.is_output() && self.was_swept(from.array, address);
        let mut traffic = Traffic::default();
        let (mut last_line, mut is_awaited) = (None, false);
        for same in sorted.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
            let sector = same[0] / SECTOR_BYTES;
            let line = Some(sector / SECTORS_PER_LINE);
            traffic.sectors += 1.0;
            traffic.lines += f64::from(std::mem::replace(&mut last_line, line) != line);
            let key = (from.array, sector, site.operation == Operation::Store);
            let last_warp = self.touched.insert(key, self.warp);
            traffic.new_sectors += f64::from(last_warp.is_none() && !is_swept);
            // Warps run side by side, so that another's miss is still under way.
            is_awaited |= last_warp != Some(self.warp) && !is_swept;
        }
        // The sector at the end of a misaligned run is the next warp's too.
        let filled = threads * f64::from(site.bytes) / f64::from(SECTOR_BYTES);
        if filled >= 1.0 && traffic.sectors <= filled + 1.0 {
            traffic.new_sectors = traffic.new_sectors.min(filled);
        }
        // Blocks that differ only along an axis that the address ignores share the data.
        let is_own =
            from.taint.has(Taint::BLOCK_INDEX) && from.taint.has_all(self.kernel.block_axes);
        traffic.own_sectors = if is_own { traffic.new_sectors } else { 0.0 };
        let latency = match () {
            () if is_atomic || is_awaited && is_own => DRAM_LATENCY,
            () if is_awaited => L2_LATENCY,
            () => 0.0,
        };
        let stride = address.wrapping_sub(self.trails[at].address).cast_signed();
        self.trails[at] = Trail { clock: self.clock, array: from.array, address, stride, latency };
        self.recent.push(request.site);
        if is_atomic {
            let deepest = sorted.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0);
            traffic.atomic_steps = traffic.sectors.max(deepest as f64);
            let varies = Taint::BLOCK_INDEX | Taint::THREAD_INDEX | Taint::NOMINAL | Taint::UNKNOWN;
            traffic.contended = if from.taint.has(varies) { 0.0 } else { threads };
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
