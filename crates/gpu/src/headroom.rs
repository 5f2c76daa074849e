//! How far a kernel is from losing a block, and from gaining one.

use cubinspect_model::Limiter;
use serde::Serialize;

use crate::limits::{Limits, WARP};
use crate::occupancy::Demand;

/// How much more a kernel can use and keep its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Headroom {
    pub registers: u32,
    pub shared_bytes: u64,
}

/// The least change that gains a block. Each value that is given must come down to its value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gain {
    pub blocks_per_sm: u32,
    pub fraction: f64,
    pub registers: Option<u32>,
    /// Static and dynamic together.
    pub shared_bytes: Option<u64>,
    pub barriers: Option<u32>,
}

impl Gain {
    /// `8 fewer registers (at most 64) and 512 fewer bytes of shared memory (at most 8192)`.
    pub fn describe(&self, demand: &Demand) -> String {
        let less = |now: u64, most: u64, one: &str, many: &str| {
            let noun = if now - most == 1 { one } else { many };
            format!("{} fewer {noun} (at most {most})", now - most)
        };
        let parts = [
            self.registers
                .map(|most| less(demand.registers.into(), most.into(), "register", "registers")),
            self.shared_bytes.map(|most| {
                less(demand.shared_bytes, most, "byte of shared memory", "bytes of shared memory")
            }),
            self.barriers
                .map(|most| less(demand.barriers.into(), most.into(), "barrier", "barriers")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }
}

/// A stretch of a curve: every value up to `up_to`, from the step before, gives these blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Step {
    pub up_to: u64,
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
}

/// Occupancy as one value varies and the others stay.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Curves {
    pub block_size: Vec<Step>,
    pub registers: Vec<Step>,
    pub shared_bytes: Vec<Step>,
}

/// The last value from `low` to `high` that holds, where none after a failing one does.
fn last(low: u64, high: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut good, mut bad) = (Some(low).filter(|&low| low <= high && holds(low))?, high + 1);
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        *(if holds(middle) { &mut good } else { &mut bad }) = middle;
    }
    Some(good)
}

impl Limits {
    pub(crate) fn max_registers(&self, threads: u32, blocks: u32) -> Option<u32> {
        let holds =
            |count| self.blocks_by_registers(count as u32, threads.div_ceil(WARP)) >= blocks;
        last(1, self.registers_per_thread.into(), holds).map(|count| count as u32)
    }

    fn max_shared(&self, demand: &Demand, blocks: u32) -> Option<u64> {
        last(0, self.max_shared_per_block, |bytes| {
            self.blocks_by_shared(bytes, demand.carveout) >= blocks
        })
    }

    /// `None` where no block fits.
    pub fn headroom(&self, demand: &Demand, threads: u32) -> Option<Headroom> {
        let blocks = Some(self.blocks(demand, threads)).filter(|&blocks| blocks > 0)?;
        Some(Headroom {
            registers: self.max_registers(threads, blocks)?.saturating_sub(demand.registers),
            shared_bytes: self.max_shared(demand, blocks)?.saturating_sub(demand.shared_bytes),
        })
    }

    /// `None` where only another block size would help.
    pub fn gain(&self, demand: &Demand, threads: u32) -> Option<Gain> {
        let wanted = self.blocks(demand, threads) + 1;
        let (mut registers, mut shared_bytes, mut barriers) = (None, None, None);
        for (limiter, _) in self.room(demand, threads).into_iter().filter(|room| room.1 < wanted) {
            match limiter {
                Limiter::Registers => registers = Some(self.max_registers(threads, wanted)?),
                Limiter::Shared => shared_bytes = Some(self.max_shared(demand, wanted)?),
                Limiter::Barriers => barriers = Some(self.barrier_pool? / wanted),
                Limiter::Blocks | Limiter::Warps | Limiter::TensorMemory | Limiter::BlockSize => {
                    return None;
                }
            }
        }
        let changed = Demand {
            registers: registers.unwrap_or(demand.registers),
            shared_bytes: shared_bytes.unwrap_or(demand.shared_bytes),
            barriers: barriers.unwrap_or(demand.barriers),
            ..*demand
        };
        let fit = self.fit(&changed, threads);
        Some(Gain {
            blocks_per_sm: fit.blocks_per_sm,
            fraction: fit.fraction,
            registers,
            shared_bytes,
            barriers,
        })
    }

    /// The three curves of NVIDIA's occupancy spreadsheet.
    pub fn curves(&self, demand: &Demand, threads: u32) -> Curves {
        let step = |up_to: u64, demand: &Demand, threads: u32| {
            let blocks_per_sm = self.blocks(demand, threads);
            Step { up_to, blocks_per_sm, warps_per_sm: blocks_per_sm * threads.div_ceil(WARP) }
        };
        // Blocks only fall as either resource grows, so each step's end can be searched for.
        let falling = |most: u64, with: &dyn Fn(u64) -> Demand| {
            let blocks = |value| self.blocks(&with(value), threads);
            let end = |from: u64| last(from, most, |value| blocks(value) == blocks(from));
            let ends = std::iter::successors(end(1), |before| end(before + 1));
            ends.map(|up_to| step(up_to, &with(up_to), threads)).collect()
        };
        let sizes = (WARP..=self.threads_per_block).step_by(WARP as usize);
        Curves {
            block_size: sizes.map(|size| step(size.into(), demand, size)).collect(),
            registers: falling(self.registers_per_thread.into(), &|count| Demand {
                registers: count as u32,
                ..*demand
            }),
            shared_bytes: falling(self.max_shared_per_block, &|shared_bytes| Demand {
                shared_bytes,
                ..*demand
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Capability;

    use super::*;

    #[test]
    fn registers_count_in_steps_of_eight() {
        // 65,536 registers hold three blocks of 256 threads at 80 each, and four at 64.
        let limits = Limits::of(Capability(90)).unwrap();
        let demand = Demand { registers: 72, ..Demand::default() };
        assert_eq!(limits.headroom(&demand, 256).unwrap().registers, 8);
        let gain = limits.gain(&demand, 256).unwrap();
        assert_eq!((gain.blocks_per_sm, gain.registers, gain.shared_bytes), (4, Some(64), None));
    }
}
