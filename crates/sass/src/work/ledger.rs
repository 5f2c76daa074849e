//! Charges the executed instructions and their requests to the units that they keep busy.

use cubinspect_model::{Atomics, Class, WorkUnit};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::counts::{Counts, Traffic};
use super::kernel::{Block, Kernel};
use super::launch::AssumedLaunch;
use super::lower::{Memory, Operation, Site, has_modifier};
use super::pipes::{heavy_cycles, implied_shared_bytes, operations, pipe};
use super::throughput::*;
use crate::access::cost::SECTOR_BYTES;
use crate::access::site::Path;
use crate::decode::{Instruction, Word};
use crate::program::Program;

pub(super) const UNITS: usize = WorkUnit::ALL.len();
const SECTOR: f64 = SECTOR_BYTES as f64;
const WAVEFRONT_BYTES: f64 = 128.0;
/// A kernel that reads shared memory more than this for each loaded byte works on tiles, which
/// other blocks load too.
const UNTILED_REUSE: f64 = 4.0;

/// One opcode's part in one unit.
#[derive(Clone, Copy, Default)]
pub(super) struct Charge {
    pub(super) count: f64,
    pub(super) cycles: f64,
    /// The cycles and the offset of its costliest instruction.
    pub(super) costliest: (f64, u32),
}

/// Bytes that the threads ask for.
#[derive(Default)]
pub(super) struct Bytes {
    pub(super) loaded: f64,
    /// Those of `loaded` that `cp.async` fetches.
    pub(super) copied: f64,
    stored: f64,
    /// The sectors that the block touches first with a load, and with a store.
    new_loaded: f64,
    new_stored: f64,
    /// What mbarriers expect of bulk copies.
    pub(super) bulk_loaded: f64,
    pub(super) shared_read: f64,
    pub(super) shared_written: f64,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) cycles: [f64; UNITS],
    /// Warp instructions, for the pipes.
    pub(super) issued: [f64; UNITS],
    /// The cycles of each basic block.
    pub(super) blocks: Vec<[f64; UNITS]>,
    pub(super) opcodes: IndexMap<&'static str, [Charge; UNITS], RandomState>,
    pub(super) bytes: Bytes,
    pub(super) wavefronts: f64,
    pub(super) sectors: f64,
    pub(super) atomics: Atomics,
    /// Floating-point operations of a thread, 32 at a time.
    pub(super) operations: f64,
    /// Trips to DRAM that a warp waits out.
    pub(super) waits: f64,
    pub(super) loop_fences: f64,
    pub(super) has_bulk_load: bool,
    pub(super) has_bulk_store: bool,
    /// What one cycle of a warp's stall costs the SM.
    stall_weight: f64,
}

/// One instruction, with how often it runs.
struct Executed {
    instruction: Instruction,
    block: usize,
    count: f64,
    /// Into [`Ledger::opcodes`].
    opcode: usize,
}

impl Ledger {
    pub(super) fn new(
        program: &Program,
        kernel: &Kernel,
        launch: &AssumedLaunch,
        counts: &Counts,
        rates: &Throughput,
    ) -> Ledger {
        let mut ledger =
            Ledger { blocks: vec![[0.0; UNITS]; kernel.blocks.len()], ..Ledger::default() };
        ledger.cycles[WorkUnit::Launch as usize] = launch.grid.product() as f64 * LAUNCH_CYCLES;
        // By Little's law, an SM full of warps sits out all their stalls at once.
        let idling = counts.resident_cycles / counts.warp_cycles.max(1.0);
        ledger.stall_weight = idling / rates.resident_warps;
        let mut places = vec![0; program.cfg.blocks.len()];
        for (block, (basic_block, &count)) in
            kernel.slice.blocks.iter().zip(&counts.blocks).enumerate()
        {
            places[basic_block.id as usize] = block;
            let is_in_loop = program.loop_depth(basic_block.id) > 0;
            let Block { schedule, instructions, .. } = &kernel.blocks[block];
            let stall = f64::from(schedule.cycles) / f64::from(*instructions) * ledger.stall_weight;
            for instruction in program.instructions(basic_block.id).take_while(|_| count > 0.0) {
                let executed = &ledger.executed(instruction, block, count);
                ledger.charge(executed, WorkUnit::Latency, count * stall);
                ledger.instruction(executed, is_in_loop, rates);
            }
        }
        let sites = kernel.sites.iter().zip(&counts.sites).filter(|(_, each)| each.threads > 0.0);
        sites.clone().for_each(|(site, traffic)| ledger.bytes.add(site, traffic));
        let from_dram = ledger.share_from_dram();
        for (site, traffic) in sites {
            let index = site.offset / Word::BYTES;
            let block = places[program.cfg.block_of(index) as usize];
            let executed = ledger.executed(program.instruction(index), block, counts.blocks[block]);
            ledger.requests(&executed, site, traffic, from_dram, rates);
        }
        ledger
    }

    fn executed(&mut self, instruction: Instruction, block: usize, count: f64) -> Executed {
        let entry = self.opcodes.entry(instruction.mnemonic());
        let opcode = entry.index();
        entry.or_default();
        Executed { instruction, block, count, opcode }
    }

    fn charge(&mut self, executed: &Executed, unit: WorkUnit, cycles: f64) {
        if cycles <= 0.0 {
            return;
        }
        self.cycles[unit as usize] += cycles;
        self.blocks[executed.block][unit as usize] += cycles;
        let charge = &mut self.opcodes[executed.opcode][unit as usize];
        charge.count += executed.count;
        charge.cycles += cycles;
        if cycles > charge.costliest.0 {
            charge.costliest = (cycles, executed.instruction.offset);
        }
    }

    fn instruction(&mut self, executed: &Executed, is_in_loop: bool, rates: &Throughput) {
        let &Executed { ref instruction, count, .. } = executed;
        self.charge(executed, WorkUnit::Issue, count * ISSUE_CYCLES);
        if let Some((unit, cycles)) = pipe(instruction, rates) {
            self.issued[unit as usize] += count;
            self.charge(executed, unit, count * cycles);
        }
        self.charge(executed, WorkUnit::FmaHeavy, count * heavy_cycles(instruction));
        self.operations += count * operations(instruction);
        let shared_bytes = count * implied_shared_bytes(instruction);
        self.wavefronts += shared_bytes / WAVEFRONT_BYTES;
        self.charge(executed, WorkUnit::Shared, shared_bytes / WAVEFRONT_BYTES);
        match (instruction.class(), instruction.mnemonic()) {
            (Class::Tensor, _) => self.bytes.shared_read += shared_bytes,
            (Class::Global, "UTMALDG" | "UBLKCP") => self.has_bulk_load = true,
            (Class::Global, "UTMASTG" | "UTMAREDG" | "UBLKRED") => self.has_bulk_store = true,
            (Class::Barrier, "MEMBAR") if has_modifier(instruction, &["GPU", "SYS"]) => {
                let stall = count * f64::from(DRAM_LATENCY);
                self.charge(executed, WorkUnit::Latency, stall * self.stall_weight);
                self.loop_fences += if is_in_loop { count } else { 0.0 };
            }
            _ => {}
        }
    }

    /// The share of a block's own loads that no other block has brought into L2.
    fn share_from_dram(&self) -> f64 {
        let bytes = &self.bytes;
        let untiled = match self.issued[WorkUnit::Tensor as usize] {
            0.0 => UNTILED_REUSE * bytes.loaded / bytes.shared_read.max(1.0),
            _ => 0.0,
        };
        // However they are tiled, the inputs are taken to be no smaller than the output.
        untiled.max(bytes.distinct_stored() / bytes.distinct_loaded().max(1.0)).min(1.0)
    }

    fn requests(
        &mut self,
        executed: &Executed,
        site: &Site,
        traffic: &Traffic,
        from_dram: f64,
        rates: &Throughput,
    ) {
        if site.memory == Memory::Constant {
            return self.charge(executed, WorkUnit::Adu, traffic.wavefronts * ADU_CYCLES);
        }
        self.sectors += traffic.sectors;
        self.waits += traffic.stall_cycles / f64::from(DRAM_LATENCY);
        self.wavefronts += traffic.wavefronts;
        // L1 has the same banks: such a copy is written to them, and read again.
        let detour = if site.operation == (Operation::Copy { fills_l1: true }) {
            2.0 * traffic.lines
        } else {
            0.0
        };
        self.charge(executed, WorkUnit::Shared, traffic.wavefronts + detour);
        self.charge(executed, WorkUnit::L1, traffic.l1_wavefronts);
        self.charge(executed, WorkUnit::Latency, traffic.stall_cycles * self.stall_weight);
        let (l2_cycles, dram_sectors) = match site.operation {
            Operation::Load | Operation::Copy { .. } => {
                (traffic.l2_sectors * L2_LOAD_CYCLES, traffic.own_sectors * from_dram)
            }
            // L1 writes through.
            Operation::Store => {
                let cycles = traffic.sectors * L2_STORE_CYCLES;
                (cycles.max(traffic.lines * L2_STORE_LINE_CYCLES), traffic.own_sectors)
            }
            Operation::Atomic { .. } => {
                let Atomics { shared, global, contended } = &mut self.atomics;
                *(if traffic.sectors > 0.0 { global } else { shared }) += traffic.threads;
                *contended += traffic.contended;
                let queued = traffic.contended * rates.contended_cycles();
                self.charge(
                    executed,
                    WorkUnit::Atomics,
                    queued
                        .max(traffic.collisions * COLLISION_CYCLES)
                        .max(traffic.sectors * ATOMIC_CYCLES),
                );
                (0.0, traffic.own_sectors)
            }
        };
        self.charge(executed, WorkUnit::L2, l2_cycles);
        self.charge(executed, WorkUnit::Dram, dram_sectors * SECTOR / rates.dram_bytes);
    }
}

impl Bytes {
    pub(super) fn distinct_loaded(&self) -> f64 {
        self.loaded.min(self.new_loaded)
    }

    pub(super) fn distinct_stored(&self) -> f64 {
        self.stored.min(self.new_stored)
    }
    fn add(&mut self, site: &Site, traffic: &Traffic) {
        let bytes = match site.memory {
            Memory::Local | Memory::Constant => return,
            Memory::Bulk => return self.bulk_loaded += traffic.new_sectors * SECTOR,
            Memory::Shared(Path::Matrices(count)) => traffic.threads * 4.0 * f64::from(count),
            _ => traffic.threads * f64::from(site.bytes),
        };
        let new = traffic.new_sectors * SECTOR;
        match (site.operation, traffic.sectors > 0.0) {
            (Operation::Atomic { .. }, _) => {}
            (Operation::Store, true) => {
                (self.stored, self.new_stored) = (self.stored + bytes, self.new_stored + new)
            }
            (Operation::Store, false) => self.shared_written += bytes,
            (_, false) => self.shared_read += bytes,
            (operation, true) => {
                self.loaded += bytes;
                self.new_loaded += new;
                self.copied +=
                    if matches!(operation, Operation::Copy { .. }) { bytes } else { 0.0 };
            }
        }
    }
}
