//! The limits of each compute capability. `data/architectures.tsv` gives each row's sources, and
//! `data/sources.tsv` says what they are.

use std::sync::LazyLock;

use cubinspect_model::{Arch, Capability, Dim3, Variant};

use crate::tsv::{self, Row};

/// Threads in a warp.
pub const WARP: u32 = 32;

/// Instructions per kernel, inclusive. NVIDIA's recent guides no longer print this row, so the
/// table has gaps where this has none.
pub fn max_instructions(capability: Capability) -> u64 {
    if capability.major() < 2 { 2_000_000 } else { 512_000_000 }
}

#[derive(Debug, thiserror::Error)]
#[error("the limits of {0} are not known; those of {known} are", known = known_capabilities())]
pub struct UnknownLimits(Arch);

fn known_capabilities() -> String {
    let known: Vec<_> = Limits::all().iter().map(|limits| limits.capability.to_string()).collect();
    known.join(", ")
}

/// One row of the hardware table. Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct Limits {
    pub capability: Capability,
    pub threads_per_block: u32,
    pub warps_per_sm: u32,
    pub blocks_per_sm: u32,
    pub registers_per_sm: u32,
    pub registers_per_block: u32,
    pub registers_per_thread: u32,
    pub(crate) register_unit: u32,
    /// The parts into which an SM's registers are divided. On 1.x, the unit of warps.
    pub(crate) partitions: u32,
    pub shared_per_sm: u64,
    /// Without opting in.
    pub shared_per_block: u64,
    static_shared_on_a_target: Option<u64>,
    /// Static and dynamic together, after opting in.
    pub max_shared_per_block: u64,
    /// The same in the oversized mode, which leaves 8 KiB of L1 cache.
    pub oversized_shared_per_block: Option<u64>,
    pub(crate) reserved_shared: u64,
    pub(crate) shared_unit: u64,
    pub(crate) carveouts: Vec<u64>,
    pub constant_bytes: u64,
    pub local_bytes_per_thread: Option<u64>,
    pub param_bytes: u64,
    pub max_grid: [u64; 3],
    pub max_block: [u32; 3],
    /// `None` where there are no clusters.
    pub portable_cluster: Option<u32>,
    /// After opting in. `None` where it is not established.
    pub max_cluster: Option<u32>,
    pub barriers_per_block: u32,
    pub(crate) barrier_pool: Option<u32>,
    pub(crate) virtual_resources: Option<u32>,
    pub tensor_memory_columns: Option<u32>,
}

impl Limits {
    pub fn all() -> &'static [Limits] {
        static TABLE: LazyLock<Vec<Limits>> = LazyLock::new(|| {
            tsv::rows(include_str!("../data/architectures.tsv")).map(Limits::from_row).collect()
        });
        &TABLE
    }

    /// `None` for a capability that is not in the table: its limits are not guessed.
    pub fn of(capability: Capability) -> Option<&'static Limits> {
        let all = Limits::all();
        all.binary_search_by_key(&capability, |limits| limits.capability).ok().map(|at| &all[at])
    }

    /// The same, with a message for the user.
    pub fn required(arch: Arch) -> Result<&'static Limits, UnknownLimits> {
        Limits::of(arch.capability).ok_or(UnknownLimits(arch))
    }

    /// The limits of a launch that turns the oversized shared memory mode on, where there is one.
    pub fn oversized(&self) -> Option<&'static Limits> {
        static TABLE: LazyLock<Vec<Limits>> = LazyLock::new(|| {
            let widen = |usual: &Limits| {
                let max_shared_per_block = usual.oversized_shared_per_block?;
                let shared_per_sm = max_shared_per_block + usual.reserved_shared;
                Some(Limits { max_shared_per_block, shared_per_sm, ..usual.clone() })
            };
            Limits::all().iter().filter_map(widen).collect()
        });
        TABLE.iter().find(|limits| limits.capability == self.capability)
    }

    fn from_row(row: Row) -> Limits {
        let shared_per_block = row.get("static_shared_per_block");
        let carveouts = row.text("carveouts_kib").split(',').filter_map(|kib| kib.parse().ok());
        Limits {
            capability: row.get::<Arch>("cc").capability,
            threads_per_block: row.get("max_threads_per_block"),
            warps_per_sm: row.get::<u32>("max_threads_per_sm") / WARP,
            blocks_per_sm: row.get("max_blocks_per_sm"),
            registers_per_sm: row.get("regs_per_sm"),
            registers_per_block: row.get("regs_per_block"),
            registers_per_thread: row.get("max_regs_per_thread"),
            register_unit: row.get("reg_alloc_unit"),
            partitions: row.get("warp_alloc_granularity"),
            shared_per_sm: row.get("shared_per_sm"),
            shared_per_block,
            static_shared_on_a_target: row.optional("static_shared_per_block_a_target"),
            max_shared_per_block: row
                .optional("optin_shared_per_block")
                .unwrap_or(shared_per_block),
            oversized_shared_per_block: row.optional("oversized_shared_per_block"),
            reserved_shared: row.get("reserved_shared_per_block"),
            shared_unit: row.get("shared_alloc_unit"),
            carveouts: carveouts.map(|kib: u64| kib << 10).collect(),
            constant_bytes: row.get("constant_bytes"),
            local_bytes_per_thread: row.optional("local_bytes_per_thread"),
            param_bytes: row.get("max_param_bytes"),
            max_grid: ["max_grid_x", "max_grid_y", "max_grid_z"].map(|column| row.get(column)),
            max_block: ["max_block_xy", "max_block_xy", "max_block_z"]
                .map(|column| row.get(column)),
            portable_cluster: row.optional("cluster_portable"),
            max_cluster: row.optional("cluster_nonportable"),
            barriers_per_block: row.get("barriers_per_block"),
            barrier_pool: row.optional("barrier_pool_per_sm"),
            virtual_resources: row.optional("virtual_resources_per_sm"),
            tensor_memory_columns: row.optional("tensor_memory_columns"),
        }
    }

    pub fn arch(&self) -> Arch {
        Arch::sm(self.capability.0)
    }

    /// The static shared memory that ptxas allows a kernel of this variant.
    pub fn static_shared(&self, variant: Variant) -> u64 {
        let larger = self.static_shared_on_a_target.filter(|_| variant == Variant::Specific);
        larger.unwrap_or(self.shared_per_block)
    }

    /// The limit that a block's shape breaks, in words.
    pub fn refuses_block(&self, block: Dim3) -> Option<String> {
        let (arch, most) = (self.arch(), self.threads_per_block);
        if block.count() > most {
            return Some(format!("{arch} allows {most} threads per block"));
        }
        let axis = (0..3).find(|&axis| block.extents()[axis] > self.max_block[axis])?;
        Some(format!(
            "{arch} allows {} threads along {}",
            self.max_block[axis],
            ["x", "y", "z"][axis]
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_order_and_every_row_cites_known_sources() {
        assert!(Limits::all().is_sorted_by_key(|limits| limits.capability));
        let sources = tsv::rows(include_str!("../data/sources.tsv"));
        let known: Vec<_> = sources.map(|row| row.text("key")).collect();
        for row in tsv::rows(include_str!("../data/architectures.tsv")) {
            assert!(row.text("sources").split(',').all(|key| known.contains(&key)));
            let cap = max_instructions(row.get::<Arch>("cc").capability);
            assert_eq!(row.optional("max_instructions").unwrap_or(cap), cap);
        }
    }
}
