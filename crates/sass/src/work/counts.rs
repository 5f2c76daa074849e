//! What warps have executed, and what had to be assumed on the way.

use super::kernel::Kernel;

pub(super) const ASSUMED_TRIP_COUNT: u32 = 16;
pub(super) const ASSUMED_RETRIES: u32 = 3;

/// Sums over the requests of one site.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    /// Active lanes.
    pub(super) threads: f64,
    /// Of shared memory; for a constant, the addresses after a request's first.
    pub(super) wavefronts: f64,
    pub(super) sectors: f64,
    /// The 128-byte lines that L1 looks up, and the cycles that it takes.
    pub(super) lines: f64,
    pub(super) l1_wavefronts: f64,
    pub(super) l2_sectors: f64,
    /// The sectors that the block has not touched before, and those of them that no other does.
    pub(super) new_sectors: f64,
    pub(super) own_sectors: f64,
    /// The most atomics of a request on one address, and those on an address that the grid shares.
    pub(super) collisions: f64,
    pub(super) contended: f64,
    /// The cycles that a warp waits for them.
    pub(super) stall_cycles: f64,
}

impl Traffic {
    pub(super) fn add(&mut self, other: &Traffic, times: f64) {
        self.threads += times * other.threads;
        self.wavefronts += times * other.wavefronts;
        self.sectors += times * other.sectors;
        self.lines += times * other.lines;
        self.new_sectors += times * other.new_sectors;
        self.own_sectors += times * other.own_sectors;
        self.collisions += times * other.collisions;
        self.l1_wavefronts += times * other.l1_wavefronts;
        self.l2_sectors += times * other.l2_sectors;
        self.contended += times * other.contended;
        self.stall_cycles += times * other.stall_cycles;
    }
}

#[derive(Clone, Debug)]
pub(super) struct Counts {
    /// Warp executions of each basic block.
    pub(super) blocks: Vec<f64>,
    /// How often a warp enters each loop.
    pub(super) loop_entries: Vec<f64>,
    pub(super) sites: Vec<Traffic>,
    /// Asynchronous copies, and those of them that are waited for before any other work.
    pub(super) copies: f64,
    pub(super) exposed_copies: f64,
    pub(super) instructions: f64,
    /// What the warps would take, each alone on an SM.
    pub(super) warp_cycles: f64,
    /// The same if each took as long as the slowest of its block, which holds the block's place.
    pub(super) resident_cycles: f64,
}

impl Counts {
    pub(super) fn new(kernel: &Kernel) -> Counts {
        Counts {
            blocks: vec![0.0; kernel.blocks.len()],
            loop_entries: vec![0.0; kernel.slice.loops.len()],
            sites: vec![Traffic::default(); kernel.sites.len()],
            copies: 0.0,
            exposed_copies: 0.0,
            instructions: 0.0,
            warp_cycles: 0.0,
            resident_cycles: 0.0,
        }
    }

    pub(super) fn add(&mut self, other: &Counts, times: f64) {
        let ours = self.blocks.iter_mut().chain(&mut self.loop_entries);
        for (ours, theirs) in ours.zip(other.blocks.iter().chain(&other.loop_entries)) {
            *ours += times * theirs;
        }
        self.sites.iter_mut().zip(&other.sites).for_each(|(ours, theirs)| ours.add(theirs, times));
        self.copies += times * other.copies;
        self.exposed_copies += times * other.exposed_copies;
        self.instructions += times * other.instructions;
        self.warp_cycles += times * other.warp_cycles;
        self.resident_cycles += times * other.resident_cycles;
    }

    /// A warp whose neighbour was not run finds as much in the caches as one whose neighbour was.
    pub(super) fn reuse_like(&mut self, other: &[Traffic]) {
        for (ours, theirs) in
            self.sites.iter_mut().zip(other).filter(|(_, each)| each.sectors > 0.0)
        {
            let scale = ours.sectors / theirs.sectors;
            ours.l2_sectors = ours.l2_sectors.min(scale * theirs.l2_sectors);
            ours.new_sectors = ours.new_sectors.min(scale * theirs.new_sectors);
            ours.own_sectors = ours.own_sectors.min(scale * theirs.own_sectors);
        }
    }

    pub(super) fn has_output(&self, kernel: &Kernel) -> bool {
        let mut sites = kernel.sites.iter().zip(&self.sites);
        sites.any(|(site, traffic)| site.is_output() && traffic.threads > 0.0)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Assumed {
    /// A bit for each parameter whose nominal value was compared or multiplied.
    pub(super) parameters: u64,
    /// Those that bound a loop.
    pub(super) loop_parameters: u64,
    pub(super) loaded_bounds: bool,
    pub(super) trip_count: bool,
    pub(super) retries: bool,
    pub(super) waits: bool,
    pub(super) data_branches: bool,
    pub(super) data_addresses: bool,
    pub(super) cold_paths: bool,
    pub(super) checks_pass: bool,
}
