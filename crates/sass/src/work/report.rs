//! Sums a launch's counts up as [`Work`].

use cubinspect_model::{
    Assumption, Cost, CostKind, CostWork, LoopWork, OpcodeWork, UnitWork, Work, WorkSummary,
    WorkUnit, overlapped,
};

use super::counts::{ASSUMED_RETRIES, ASSUMED_TRIP_COUNT, Assumed, Counts};
use super::data::BOUND_STEP;
use super::kernel::Kernel;
use super::launch::{AssumedLaunch, OTHER_CONSTANTS};
use super::ledger::Ledger;
use super::throughput::{L1_CYCLES, Throughput, XU_CYCLES};
use crate::decode::Word;
use crate::program::Program;

const BANK_OVERLAP: f64 = 1.5;
const OPCODES_PER_UNIT: usize = 4;

pub(super) fn work(
    program: &Program,
    kernel: &Kernel,
    launch: &AssumedLaunch,
    counts: &Counts,
    assumed: Assumed,
    costs: &[Cost],
) -> Work {
    let rates = &Throughput::of(program.section.sm);
    let ledger = &Ledger::new(program, kernel, launch, counts, rates);
    let nominal = if assumed.parameters == 0 { 0 } else { launch.nominal };
    let summary = summary(kernel, ledger, counts, assumed, nominal);
    let profile = Profile::new(program, kernel, counts, ledger, summary.bottleneck);
    let pipes = &WorkUnit::ALL[WorkUnit::Alu as usize..=WorkUnit::Tensor as usize];
    let mut atomics = ledger.atomics;
    for count in [&mut atomics.shared, &mut atomics.global, &mut atomics.contended] {
        *count = count.round();
    }
    Work {
        summary,
        grid: launch.grid,
        block: launch.block,
        instructions: counts.instructions.round(),
        pipes: pipes
            .iter()
            .map(|&(pipe, _)| (pipe, ledger.issued[pipe as usize].round()))
            .collect(),
        shared_wavefronts: ledger.wavefronts.round(),
        sectors: ledger.sectors.round(),
        atomics,
        units: units(program, ledger, profile.total),
        loops: profile.loops(kernel, counts),
        costs: costs.iter().filter_map(|cost| profile.cost(cost, rates)).collect(),
        assumptions: assumptions(launch, assumed, ledger),
    }
}

/// To three significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

fn summary(
    kernel: &Kernel,
    ledger: &Ledger,
    counts: &Counts,
    assumed: Assumed,
    nominal: u32,
) -> WorkSummary {
    use WorkUnit::*;
    let cycles = |unit: &WorkUnit| ledger.cycles[*unit as usize];
    let busiest = |units: &[WorkUnit]| {
        units.iter().copied().rev().max_by(|a, b| cycles(a).total_cmp(&cycles(b))).unwrap_or(Issue)
    };
    let others = WorkUnit::ALL.iter().map(|&(unit, _)| unit);
    let chip = busiest(&Vec::from_iter(others.filter(|unit| !matches!(unit, Dram | Latency))));
    // L1 and shared memory have the same banks.
    let banks = overlapped(cycles(&Shared), cycles(&L1), BANK_OVERLAP);
    let chip = if banks > cycles(&chip) { busiest(&[Shared, L1]) } else { chip };
    let bytes = &ledger.bytes;
    let bulk_loaded = match (ledger.has_bulk_load, bytes.bulk_loaded) {
        (false, _) => 0.0,
        // Their size is in a parameter.
        (true, 0.0) => bytes.shared_read,
        (true, expected) => expected,
    };
    let bulk_stored = if ledger.has_bulk_store { bytes.shared_written } else { 0.0 };
    let prefetched = bytes.copied * (1.0 - counts.exposed_copies / counts.copies.max(1.0)).max(0.0);
    WorkSummary {
        nominal,
        bottleneck: match busiest(&[Dram, Latency]) {
            other if cycles(&other) > cycles(&chip).max(banks) => other,
            _ => chip,
        },
        chip_cycles: rounded(cycles(&chip).max(banks)),
        issue_cycles: rounded(cycles(&Issue)),
        loop_parameters: assumed.loop_parameters.count_ones(),
        latency_cycles: rounded(cycles(&Latency)),
        dram_cycles: rounded(cycles(&Dram)),
        loaded_bytes: rounded(bytes.distinct_loaded() + bulk_loaded),
        stored_bytes: rounded(bytes.distinct_stored() + bulk_stored),
        operations: rounded(ledger.operations),
        waits: rounded(ledger.waits),
        prefetched: rounded((prefetched + bulk_loaded) / (bytes.loaded + bulk_loaded).max(1.0)),
        loop_fences: rounded(ledger.loop_fences),
        printf_stack_bytes: kernel.printf_stack_bytes,
    }
}

fn units(program: &Program, ledger: &Ledger, bottleneck_cycles: f64) -> Vec<UnitWork> {
    let busy = WorkUnit::ALL.iter().filter(|(unit, _)| ledger.cycles[*unit as usize] > 0.0);
    let units = busy.map(|&(unit, _)| {
        let charges = ledger.opcodes.iter().map(|(&opcode, units)| (opcode, &units[unit as usize]));
        let mut charges = Vec::from_iter(charges.filter(|(_, charge)| charge.cycles > 0.0));
        charges.sort_by(|a, b| b.1.cycles.total_cmp(&a.1.cycles).then(a.0.cmp(b.0)));
        let opcodes =
            charges.into_iter().take(OPCODES_PER_UNIT).map(|(opcode, charge)| OpcodeWork {
                opcode: opcode.into(),
                count: charge.count.round(),
                cycles: rounded(charge.cycles),
                offset: charge.costliest.1,
                location: program.location(charge.costliest.1),
            });
        let cycles = ledger.cycles[unit as usize];
        let share = rounded((cycles / bottleneck_cycles).min(1.0));
        UnitWork { unit, cycles: rounded(cycles), share, opcodes: opcodes.collect() }
    });
    let mut units: Vec<_> = units.collect();
    units.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    units
}

/// Where the bottleneck's cycles are spent.
struct Profile<'a> {
    program: &'a Program<'a>,
    total: f64,
    /// These go by the blocks of the control-flow graph. Cycles include those of a block's call.
    executions: Vec<f64>,
    cycles: Vec<f64>,
    call_cycles: Vec<f64>,
}

impl<'a> Profile<'a> {
    fn new(
        program: &'a Program<'a>,
        kernel: &Kernel,
        counts: &Counts,
        ledger: &Ledger,
        bottleneck: WorkUnit,
    ) -> Profile<'a> {
        let cfg = &program.cfg;
        let [mut executions, mut cycles, mut call_cycles] =
            [(); 3].map(|()| vec![0.0; cfg.blocks.len()]);
        let mut calls = vec![0.0; cfg.functions.len()];
        for ((block, &count), units) in
            kernel.slice.blocks.iter().zip(&counts.blocks).zip(&ledger.blocks)
        {
            (executions[block.id as usize], cycles[block.id as usize]) =
                (count, units[bottleneck as usize]);
            cfg.called_function(block.id)
                .into_iter()
                .for_each(|callee| calls[callee as usize] += count);
        }
        let mut per_call = vec![0.0; cfg.functions.len()];
        for &function in &cfg.callees_first {
            let mut sum = 0.0;
            for &block in cfg.postorder(function) {
                let at = block as usize;
                call_cycles[at] = cfg
                    .called_function(block)
                    .map_or(0.0, |callee| executions[at] * per_call[callee as usize]);
                cycles[at] += call_cycles[at];
                sum += cycles[at];
            }
            per_call[function as usize] = sum / f64::max(calls[function as usize], 1.0);
        }
        Profile {
            program,
            total: ledger.cycles[bottleneck as usize],
            executions,
            cycles,
            call_cycles,
        }
    }

    fn loops(&self, kernel: &Kernel, counts: &Counts) -> Vec<LoopWork> {
        let Program { cfg, loops, .. } = self.program;
        let mut cycles = vec![0.0; loops.all.len()];
        for block in &kernel.slice.blocks {
            block
                .innermost
                .into_iter()
                .for_each(|id| cycles[id as usize] += self.cycles[block.id as usize]);
        }
        let mut found = Vec::new();
        for (id, (each, &entries)) in loops.all.iter().zip(&counts.loop_entries).enumerate() {
            if let Some(parent) = each.parent {
                cycles[parent as usize] += cycles[id];
            }
            if entries > 0.0 {
                found.push(LoopWork {
                    header: cfg.block(each.header).offset(),
                    trip_count: rounded(self.executions[each.header as usize] / entries),
                    share: rounded(cycles[id] / self.total),
                });
            }
        }
        found.sort_by(|a, b| b.share.total_cmp(&a.share).then(a.header.cmp(&b.header)));
        found
    }

    /// Its first instruction stands for all.
    fn cost(&self, cost: &Cost, rates: &Throughput) -> Option<CostWork> {
        let block = self.program.block_at(cost.offset).filter(|_| !cost.slow_path)?;
        let executions = self.executions[block as usize];
        let is_call = self.program.cfg.block(block).last() * Word::BYTES == cost.offset;
        let each = match cost.kind {
            CostKind::Fp64 => executions * 32.0 / rates.fp64,
            CostKind::LocalArray => executions * 4.0 * L1_CYCLES,
            CostKind::Division | CostKind::Call if is_call => self.call_cycles[block as usize],
            // Two conversions and a reciprocal.
            CostKind::Division | CostKind::Call => executions * 3.0 * XU_CYCLES,
        };
        let share = rounded((each * f64::from(cost.count) / self.total).min(1.0));
        (executions > 0.0).then_some(CostWork { kind: cost.kind, offset: cost.offset, share })
    }
}

fn assumptions(launch: &AssumedLaunch, assumed: Assumed, ledger: &Ledger) -> Vec<Assumption> {
    let indexes = (0..OTHER_CONSTANTS as u16).filter(|at| assumed.parameters >> at & 1 == 1);
    let indexes = Vec::from_iter(indexes);
    let all = [
        (!launch.is_grid_given, Assumption::Grid { grid: launch.grid }),
        (!launch.is_block_given, Assumption::Block { block: launch.block }),
        (!indexes.is_empty(), Assumption::Parameters { indexes, value: launch.nominal }),
        (
            assumed.parameters >> OTHER_CONSTANTS == 1,
            Assumption::Constants { value: launch.nominal },
        ),
        (assumed.loaded_bounds, Assumption::LoadedBounds { step: BOUND_STEP }),
        (assumed.trip_count, Assumption::TripCount { iterations: ASSUMED_TRIP_COUNT }),
        (assumed.retries, Assumption::Retries { tries: ASSUMED_RETRIES }),
        (assumed.waits || ledger.has_bulk_load, Assumption::Waits),
        (assumed.data_branches, Assumption::DataBranches),
        (assumed.data_addresses, Assumption::DataAddresses),
        (assumed.checks_pass, Assumption::ChecksPass),
        (assumed.cold_paths, Assumption::ColdPaths),
        (ledger.has_bulk_load || ledger.has_bulk_store, Assumption::BulkCopies),
    ];
    all.into_iter().filter_map(|(holds, assumption)| holds.then_some(assumption)).collect()
}
