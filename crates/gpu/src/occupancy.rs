//! How many blocks an SM holds, as `cuda_occupancy.h` and the driver work it out.

use cubinspect_model::{Kernel, Limiter, Rounded};
use serde::Serialize;

use crate::limits::{Limits, WARP};

/// What a kernel and its launch ask of an SM, apart from the block size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    pub registers: u32,
    /// Static and dynamic together. Past 48 KiB it counts as opted in.
    pub shared_bytes: u64,
    /// Dynamic shared memory that grows with the block.
    pub shared_bytes_per_thread: u64,
    pub barriers: u32,
    pub virtual_resources: u32,
    pub tensor_memory_columns: u32,
    /// The kernel's declared bound.
    pub max_threads: Option<u32>,
    /// The preferred share of the SM's shared memory, in percent.
    pub carveout: Option<u8>,
}

impl Demand {
    /// `None` if the kernel's registers or shared memory are not known.
    pub fn of(kernel: &Kernel, dynamic_shared_bytes: u64) -> Option<Demand> {
        Some(Demand {
            registers: kernel.registers?,
            shared_bytes: kernel.shared_bytes_beside_launch()?.saturating_add(dynamic_shared_bytes),
            // One barrier limits nothing, and is what NVIDIA's header assumes.
            barriers: kernel.barriers.unwrap_or(1),
            virtual_resources: kernel.virtual_resources.unwrap_or(0),
            tensor_memory_columns: kernel
                .triton
                .as_ref()
                .and_then(|triton| triton.tensor_memory_columns)
                .unwrap_or(0),
            max_threads: kernel.max_threads,
            ..Demand::default()
        })
    }

    pub fn shared_bytes_at(&self, threads: u32) -> u64 {
        self.shared_bytes
            .saturating_add(self.shared_bytes_per_thread.saturating_mul(threads.into()))
    }
}

/// How a block size fits on an SM.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fit {
    /// 0 where the launch would fail.
    pub blocks_per_sm: u32,
    pub warps_per_sm: u32,
    pub fraction: f64,
    pub limited_by: Vec<Limiter>,
}

const UNLIMITED: u32 = u32::MAX;

fn share(pool: Option<u32>, each: u32) -> u32 {
    pool.and_then(|pool| pool.checked_div(each)).unwrap_or(UNLIMITED)
}

impl Limits {
    /// A block's shared memory, which an export's rounding alone must not take past the limit: an
    /// A100 allows 166,912 bytes, and `nsys stats` prints them as 0.167 MB.
    pub fn within_rounding(&self, shared: Rounded) -> u64 {
        let most = self.max_shared_per_block;
        if shared.allows(most) { shared.bytes.min(most) } else { shared.bytes }
    }

    /// The blocks that each resource has room for.
    pub(crate) fn room(&self, demand: &Demand, threads: u32) -> [(Limiter, u32); 7] {
        let warps = threads.div_ceil(WARP).max(1);
        let is_allowed =
            threads <= self.threads_per_block.min(demand.max_threads.unwrap_or(u32::MAX));
        [
            (Limiter::BlockSize, if is_allowed { UNLIMITED } else { 0 }),
            (Limiter::Blocks, self.blocks_per_sm),
            (Limiter::Warps, self.warps_per_sm / warps),
            (Limiter::Registers, self.blocks_by_registers(demand.registers, warps)),
            (
                Limiter::Shared,
                self.blocks_by_shared(demand.shared_bytes_at(threads), demand.carveout),
            ),
            (Limiter::Barriers, share(self.barrier_pool, demand.barriers)),
            (Limiter::TensorMemory, self.blocks_by_tensor_memory(demand)),
        ]
    }

    pub fn blocks(&self, demand: &Demand, threads: u32) -> u32 {
        self.room(demand, threads).into_iter().map(|(_, blocks)| blocks).min().unwrap_or(0)
    }

    pub fn fit(&self, demand: &Demand, threads: u32) -> Fit {
        let blocks_per_sm = self.blocks(demand, threads);
        let warps_per_sm = blocks_per_sm * threads.div_ceil(WARP);
        let binding = self.room(demand, threads).into_iter().filter(|room| room.1 == blocks_per_sm);
        Fit {
            blocks_per_sm,
            warps_per_sm,
            fraction: f64::from(warps_per_sm) / f64::from(self.warps_per_sm),
            limited_by: binding.map(|(limiter, _)| limiter).collect(),
        }
    }

    pub(crate) fn blocks_by_registers(&self, registers: u32, warps: u32) -> u32 {
        if registers == 0 {
            return UNLIMITED;
        }
        if registers > self.registers_per_thread || warps > self.warps_per_sm {
            return 0;
        }
        if self.capability.major() == 1 {
            // 1.x allocates for a whole block at once.
            let per_block = warps.next_multiple_of(self.partitions) * WARP * registers;
            return self.registers_per_sm / per_block.next_multiple_of(self.register_unit);
        }
        let unit = match (self.capability.major(), registers) {
            (2, 21 | 22 | 29 | 30 | 37 | 38 | 45 | 46) => 128,
            _ => self.register_unit,
        };
        let per_warp = (WARP * registers).next_multiple_of(unit);
        let with_partitions = |partitions: u32| {
            if per_warp * warps.next_multiple_of(partitions) > self.registers_per_block {
                return 0;
            }
            self.registers_per_sm / (partitions * per_warp) * partitions / warps
        };
        // 6.0 has two partitions, but refuses what its siblings with four would refuse.
        if self.capability.0 == 60 && with_partitions(4) == 0 {
            0
        } else {
            with_partitions(self.partitions)
        }
    }

    pub(crate) fn blocks_by_shared(&self, bytes: u64, carveout: Option<u8>) -> u32 {
        if bytes > self.max_shared_per_block {
            return 0;
        }
        let cost = (bytes + self.reserved_shared).next_multiple_of(self.shared_unit);
        let step = |least: u64| self.carveouts.iter().copied().find(|&step| step >= least);
        let capacity = carveout.and_then(|percent| {
            match step(self.shared_per_sm * u64::from(percent) / 100)? {
                preferred if preferred >= cost => Some(preferred),
                // A preference that leaves no room for one block gives way.
                _ => step(cost).filter(|_| self.capability.major() >= 7),
            }
        });
        let capacity = capacity.unwrap_or(self.shared_per_sm).min(self.shared_per_sm);
        (capacity as u32).checked_div(cost as u32).unwrap_or(UNLIMITED)
    }

    fn blocks_by_tensor_memory(&self, demand: &Demand) -> u32 {
        let by_columns = share(self.tensor_memory_columns, demand.tensor_memory_columns);
        share(self.virtual_resources, demand.virtual_resources).min(by_columns)
    }

    /// The driver's `CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK`.
    pub fn max_block_size(&self, registers: u32, max_threads: Option<u32>) -> u32 {
        // A bisection, bit by bit: this runs several times for each kernel.
        let most = self.threads_per_block / WARP;
        let fits = |warps| warps <= most && self.blocks_by_registers(registers, warps) > 0;
        let grow =
            |warps: u32, bit: u32| if fits(warps | 1 << bit) { warps | 1 << bit } else { warps };
        let warps = (0..=most.ilog2()).rev().fold(0, grow);
        (warps * WARP).min(max_threads.unwrap_or(u32::MAX))
    }

    /// As `cudaOccupancyMaxPotentialBlockSize` picks it: the largest of the sizes that keep the
    /// most threads resident. `None` if no block fits.
    pub fn best_block_size(&self, demand: &Demand) -> Option<u32> {
        let limit = self.max_block_size(demand.registers, demand.max_threads);
        let mut best = (0, None);
        for warps in (1..=limit.div_ceil(WARP)).rev() {
            let threads = limit.min(warps * WARP);
            let resident = threads * self.blocks(demand, threads);
            if resident > best.0 {
                best = (resident, Some(threads));
            }
            if resident == self.warps_per_sm * WARP {
                break;
            }
        }
        best.1
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Capability;

    use super::*;

    fn blocks(sm: u16, registers: u32, shared_bytes: u64, threads: u32) -> u32 {
        let demand = Demand { registers, shared_bytes, ..Demand::default() };
        Limits::of(Capability(sm)).unwrap().blocks(&demand, threads)
    }

    #[test]
    fn first_generation_allocates_registers_by_block() {
        assert_eq!(blocks(11, 12, 0, 128), 5);
        assert_eq!(blocks(11, 12, 0, 256), 2);
        assert_eq!(blocks(13, 16, 4097, 64), 3);
    }

    #[test]
    fn virtual_resources_count_from_10_0() {
        let demand = Demand { registers: 16, virtual_resources: 64, ..Demand::default() };
        let blocks = |sm| Limits::of(Capability(sm)).unwrap().blocks(&demand, 128);
        assert_eq!([90, 100, 110, 120].map(blocks), [16, 2, 2, 2]);
    }

    #[test]
    fn fermi_rounds_some_register_counts_further() {
        // 21 registers cost 768 a warp, not 704: 42 warps fit, where 46 would.
        assert_eq!(blocks(20, 21, 0, 352), 3);
        assert_eq!(blocks(20, 20, 0, 352), 4);
    }
}
