//! What more resident warps would take, and whether that is within reach.

use std::fmt;

use cubinspect_model::units::{grouped, percent};
use cubinspect_model::{Class, CodeFacts, CostKind, Kernel, Variant};

use super::block::{better_block, block_dependence};
use super::caps::{self, NewCap, registers_for};

use crate::Row;
use crate::site::Site;

/// Each `occupancy` is the present one and the one to be gained.
#[derive(Clone, Debug, PartialEq)]
pub enum OccupancyAdvice {
    LowerCap {
        cap: NewCap,
        live: u32,
        occupancy: [f64; 2],
    },
    BlockSize {
        threads: u32,
        occupancy: [f64; 2],
    },
    /// Another block size would do better, but the code may be written for this one.
    TiedBlock {
        occupancy: [f64; 2],
    },
    OutOfReach(NextBlock),
}

/// What one more block per SM needs. Each pair is the present amount and the most allowed.
#[derive(Clone, Debug, PartialEq)]
pub struct NextBlock {
    blocks: u32,
    threads: u32,
    registers: Option<[u32; 2]>,
    shared_bytes: Option<[u64; 2]>,
    barriers: Option<[u32; 2]>,
    /// The peak of live registers, if it is above what is allowed.
    live: Option<(u32, Site)>,
    is_triton: bool,
}

/// True if the code, as it is, needs no more than `cap`: ptxas then seldom spills or reorders.
pub fn fits_under(kernel: &Kernel, code: &CodeFacts, cap: u32) -> bool {
    let is_whole = kernel.linked != Some(false) && kernel.registers_set_by.is_none();
    let live = code.peak_live_registers.filter(|_| is_whole && !kernel.spills());
    live.is_some_and(|live| registers_for(live) <= cap)
}

/// The best way to a higher occupancy, or else what stands in its way.
pub fn more_warps(row: Row) -> Option<OccupancyAdvice> {
    let now = row.occupancy().ok().filter(|now| now.blocks_per_sm > 0)?;
    let other_block = better_block(row).map(|(threads, fraction)| {
        let occupancy = [now.fraction, fraction];
        match block_dependence(row.kernel, row.launch().dynamic_shared_bytes()) {
            Some(_) => OccupancyAdvice::TiedBlock { occupancy },
            None => OccupancyAdvice::BlockSize { threads, occupancy },
        }
    });
    let both = [other_block, more_blocks_at(row, now.block_size)];
    both.into_iter().flatten().max_by_key(OccupancyAdvice::is_change)
}

pub fn more_blocks_at(row: Row, threads: u32) -> Option<OccupancyAdvice> {
    let (limits, demand) = (row.limits().ok()?, row.demand().ok()?);
    let (now, gain) = (limits.fit(&demand, threads), limits.gain(&demand, threads)?);
    let live = row.code().peak_live_registers;
    let needs_only_registers = gain.shared_bytes.is_none() && gain.barriers.is_none();
    let mut steps = caps::cap_steps(limits, &demand, threads).into_iter();
    let cap = steps
        .find(|step| step.blocks_per_sm > now.blocks_per_sm)
        .filter(|step| needs_only_registers && is_safe_cap(row, step.cap))
        .and_then(|step| NewCap::of(row, step));
    if let Some((cap, live)) = cap.zip(live) {
        return Some(OccupancyAdvice::LowerCap {
            cap,
            live,
            occupancy: [now.fraction, gain.fraction],
        });
    }
    let peak = row.code_detail().map_or_else(Site::default, |code| {
        Site::new(code.peak_loop_depth.min(1), code.peak_location.as_ref())
    });
    let is_too_many = |&live: &u32| gain.registers.is_some_and(|cap| registers_for(live) > cap);
    Some(OccupancyAdvice::OutOfReach(NextBlock {
        blocks: now.blocks_per_sm + 1,
        threads,
        registers: gain.registers.map(|most| [demand.registers, most]),
        shared_bytes: gain.shared_bytes.map(|most| [demand.shared_bytes, most]),
        barriers: gain.barriers.map(|most| [demand.barriers, most]),
        live: live.filter(is_too_many).zip(Some(peak)),
        is_triton: row.kernel.triton.is_some(),
    }))
}

/// True if the kernel is sure to compile and link under the cap, and is unlikely to spill.
fn is_safe_cap(row: Row, cap: u32) -> bool {
    let (kernel, code) = (row.kernel, row.code());
    // wgmma and tcgen05 place their operands at fixed registers, and need more than are ever live.
    let has_mma = kernel.instruction_mix.as_ref().is_none_or(|mix| mix[Class::Tensor] > 0);
    let has_fixed_operands =
        has_mma && kernel.arch.is_some_and(|arch| arch.variant != Variant::Plain);
    // nvlink refuses a cap below the registers of a separately compiled callee.
    let may_call = code.cost_counts.is_none() || code.cost(CostKind::Call).is_some();
    let has_larger_callee =
        may_call && row.module.functions.iter().any(|f| f.registers > Some(cap));
    fits_under(kernel, code, cap)
        && !(has_fixed_operands || has_larger_callee || caps::has_setmaxnreg(kernel))
}

impl OccupancyAdvice {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            OccupancyAdvice::BlockSize { .. } | OccupancyAdvice::TiedBlock { .. } => "block-size",
            _ => "occupancy",
        }
    }

    pub(super) fn is_change(&self) -> bool {
        matches!(self, OccupancyAdvice::LowerCap { .. } | OccupancyAdvice::BlockSize { .. })
    }
}

impl fmt::Display for OccupancyAdvice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gain = |[now, then]: &[f64; 2]| {
            format!("occupancy from {} to {}", percent(*now), percent(*then))
        };
        match self {
            OccupancyAdvice::LowerCap { cap, live, occupancy } => write!(
                f,
                "Only {live} registers are live at once, so a cap of {} raises {}: use {cap}.{}",
                cap.step.cap,
                gain(occupancy),
                cap.warning().map(|warning| format!(" {warning}")).unwrap_or_default()
            ),
            OccupancyAdvice::BlockSize { threads, occupancy } => write!(
                f,
                "Blocks of {threads} threads raise {}. If the kernel takes its indices from \
                 blockDim, launch those and scale the grid to match.",
                gain(occupancy)
            ),
            OccupancyAdvice::TiedBlock { occupancy } => write!(
                f,
                "Another block size would raise {}, but the kernel may depend on its block size.",
                gain(occupancy)
            ),
            OccupancyAdvice::OutOfReach(next) => next.fmt(f),
        }
    }
}

impl fmt::Display for NextBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs = [
            self.shared_bytes.map(|[now, most]| {
                format!("{} bytes of shared memory (it has {})", grouped(most), grouped(now))
            }),
            self.barriers.map(|[now, most]| format!("{most} barriers (it has {now})")),
            self.registers.map(|[now, most]| format!("{most} registers (it has {now})")),
        ];
        let needs = Vec::from_iter(needs.into_iter().flatten()).join(" and ");
        write!(f, "{} blocks of {} per SM allow at most {needs}", self.blocks, self.threads)?;
        if let Some((live, site)) = &self.live {
            write!(f, ", but {live} are live{site} and ptxas reserves 2")?;
        }
        f.write_str(match (self.shared_bytes, self.registers) {
            (Some(_), _) if self.is_triton => {
                ". A lower num_stages or smaller tiles can cost more than they gain: let \
                 triton.autotune time them."
            }
            (Some(_), _) => ". Smaller tiles can cost more than they gain: time any change.",
            (None, Some(_)) => ". `cubinspect tune` shows whether a lower cap spills.",
            (None, None) => ".",
        })
    }
}
