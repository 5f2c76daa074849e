//! What a block has in its caches, and so how far each global request must go.

use foldhash::HashMap;

use super::counts::Traffic;
use super::halo::Footprint;
use super::kernel::Kernel;
use super::lower::{Operation, Site};
use super::memory::{Request, l1_wavefronts};
use super::throughput::{DRAM_LATENCY, L2_LATENCY};
use super::value::Taint;
use crate::access::cost::SECTOR_BYTES;
use crate::access::value::lanes_of;

const SECTORS_PER_LINE: u32 = 4;
/// Loops that read the same data again have few accesses.
const MAX_SWEEPS: usize = 32;
/// A table that data indexes stays in L1 up to this size.
const CACHED_TABLE_BYTES: u32 = 64 << 10;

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

/// The addresses of a warp's first lane in the iterations that were skipped.
struct Sweep {
    last: Trail,
    iterations: u32,
    is_store: bool,
    /// When it ended. Only later loops can come back to it.
    clock: u64,
}

/// Which warp loaded a sector last, and whether any has stored to it.
#[derive(Clone, Copy, Default)]
struct Touch {
    reader: Option<u16>,
    is_written: bool,
}

/// Whatever a block has touched stays in L1, but for what long loops went through: that is in L2.
pub(super) struct Caches<'a> {
    kernel: &'a Kernel,
    /// As the evaluator's.
    pub(super) clock: u64,
    /// True once the block has written global memory.
    pub(super) has_output: bool,
    warp: u16,
    /// By array and sector.
    touched: HashMap<(u32, u32), Touch>,
    trails: Vec<Trail>,
    /// For each site, the last address of the block's first warp.
    first_addresses: Vec<u32>,
    /// The sites of the warp's requests, the latest last.
    recent: Vec<u16>,
    sweeps: Vec<Sweep>,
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
            first_addresses: Vec::new(),
            recent: Vec::new(),
            sweeps: Vec::new(),
        }
    }

    pub(super) fn clear(&mut self) {
        self.touched.clear();
        self.has_output = false;
    }

    pub(super) fn enter_warp(&mut self, first_thread: u32) {
        if self.warp == 0 {
            self.first_addresses = self.trails.iter().map(|trail| trail.address).collect();
        }
        self.warp = first_thread as u16;
        self.recent.clear();
        self.sweeps.clear();
    }

    /// Of a site's last request, past that of L1.
    pub(super) fn latency(&self, site: u16) -> f32 {
        self.trails[usize::from(site)].latency
    }

    pub(super) fn forget_latency(&mut self, site: u16) {
        self.trails[usize::from(site)].latency = 0.0;
    }

    /// Of the last few sites.
    pub(super) fn footprints(&self) -> Vec<Footprint> {
        let footprint = |site: usize| {
            let (Trail { array, address, latency, .. }, each) =
                (self.trails[site], &self.kernel.sites[site]);
            let distance = self.first_addresses.get(site).map(|&first| address.wrapping_sub(first));
            let is_dense =
                self.warp > 0 && distance == Some(u32::from(self.warp) * u32::from(each.bytes));
            let (bytes, is_store) = (each.bytes, each.is_output());
            Footprint { site, array, address, bytes, is_store, missed: latency > 0.0, is_dense }
        };
        self.distinct_since(0).into_iter().map(footprint).collect()
    }

    fn distinct_since(&self, clock: u64) -> Vec<usize> {
        let mut sites = Vec::from_iter(self.used_since(clock));
        sites.sort_unstable();
        sites.dedup();
        sites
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

    /// Notes that the requests made from `clock` on continue for so many more iterations.
    pub(super) fn sweep(&mut self, clock: u64, iterations: u32) {
        for site in
            self.distinct_since(clock).into_iter().filter(|&site| self.trails[site].stride != 0)
        {
            let (last, is_store) = (self.trails[site], self.kernel.sites[site].is_output());
            self.sweeps.push(Sweep { last, iterations, is_store, clock: self.clock });
        }
        self.sweeps.drain(..self.sweeps.len().saturating_sub(MAX_SWEEPS));
    }

    /// A store only finds the sweeps of stores.
    fn was_swept(&self, array: u32, address: u32, is_store: bool) -> bool {
        let earlier = self.sweeps.iter().filter(|sweep| sweep.clock < self.clock);
        earlier.filter(|sweep| sweep.last.array == array && sweep.is_store >= is_store).any(
            |sweep| {
                let distance = i64::from(address.wrapping_sub(sweep.last.address).cast_signed());
                let stride = i64::from(sweep.last.stride);
                distance % stride == 0
                    && (1..=sweep.iterations.into()).contains(&(distance / stride))
            },
        )
    }

    pub(super) fn serve(&mut self, site: &Site, request: &Request) -> Traffic {
        self.has_output |= site.is_output();
        let (from, at) = (request.address.from, usize::from(request.site));
        let (addresses, mut sorted) = (request.address.bits.lanes(), [0; 32]);
        sorted.iter_mut().zip(lanes_of(request.lanes)).for_each(|(to, lane)| *to = addresses[lane]);
        let (address, sorted) = (sorted[0], &mut sorted[..request.lanes.count_ones() as usize]);
        sorted.sort_unstable();

        let count = |unit: u32| sorted.chunk_by(|a, b| a / unit == b / unit).count() as u32;
        let (sectors, lines) = (count(SECTOR_BYTES), count(SECTOR_BYTES * SECTORS_PER_LINE));
        let span = sorted[sorted.len() - 1] - sorted[0];
        let mut traffic = Traffic {
            sectors: sectors.into(),
            lines: lines.into(),
            l1_wavefronts: l1_wavefronts(site, request, span, lines),
            ..Traffic::default()
        };
        let latency = match request.is_scattered() {
            true if span < CACHED_TABLE_BYTES && !site.is_output() => 0.0,
            true => {
                (traffic.new_sectors, traffic.l2_sectors) = (traffic.sectors, traffic.sectors);
                DRAM_LATENCY
            }
            false => self.look_up(site, request, address, sorted, &mut traffic),
        };
        let stride = address.wrapping_sub(self.trails[at].address).cast_signed();
        let mut trail = Trail { clock: self.clock, array: from.array, address, stride, latency };
        if site.bypasses_l1 || site.is_output() {
            (traffic.l2_sectors, trail.latency) = (traffic.sectors, latency.max(L2_LATENCY));
        }
        self.trails[at] = trail;
        self.recent.push(request.site);
        if let Operation::Atomic { .. } = site.operation {
            let deepest = sorted.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0);
            let varies = Taint::BLOCK_INDEX | Taint::THREAD_INDEX | Taint::NOMINAL | Taint::UNKNOWN;
            traffic.collisions = deepest as f64;
            traffic.contended = if from.taint.has(varies) { 0.0 } else { sorted.len() as f64 };
        }
        traffic
    }

    /// Adds what misses L1 and L2 to `traffic`, and returns the latency.
    fn look_up(
        &mut self,
        site: &Site,
        request: &Request,
        first_address: u32,
        sorted: &[u32],
        traffic: &mut Traffic,
    ) -> f32 {
        let (from, is_store) = (request.address.from, site.is_output());
        let is_swept = self.was_swept(from.array, first_address, is_store);
        let (mut is_awaited, mut is_in_l2) = (false, is_swept);
        for same in sorted.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
            let touch = self.touched.entry((from.array, same[0] / SECTOR_BYTES)).or_default();
            let is_missing = is_store || touch.reader.is_none();
            traffic.l2_sectors += f64::from(is_missing);
            traffic.new_sectors += f64::from(is_missing && !touch.is_written && !is_swept);
            // Warps run side by side, so that another's miss is still under way.
            is_awaited |= touch.reader != Some(self.warp) && !touch.is_written;
            is_in_l2 |= touch.is_written && !is_store;
            match is_store {
                true => touch.is_written = true,
                false => touch.reader = Some(self.warp),
            }
        }
        // The sector at the end of a misaligned run is the next warp's too.
        let filled = sorted.len() as f64 * f64::from(site.bytes) / f64::from(SECTOR_BYTES);
        if filled >= 1.0 && traffic.sectors <= filled + 1.0 {
            traffic.new_sectors = traffic.new_sectors.min(filled);
        }
        // Blocks that differ only along an axis that the address ignores share the data.
        let is_own =
            from.taint.has(Taint::BLOCK_INDEX) && from.taint.has_all(self.kernel.block_axes);
        traffic.own_sectors = if is_own { traffic.new_sectors } else { 0.0 };
        match is_awaited {
            true if is_own && !is_in_l2 => DRAM_LATENCY,
            true => L2_LATENCY,
            false => 0.0,
        }
    }
}
