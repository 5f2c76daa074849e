//! What one SM of each architecture gets through in a cycle. Only sm_90's values are measured.
//!
//! Arithmetic is from the CUDA C++ Programming Guide, "Throughput of Native Arithmetic
//! Instructions", and resident warps from its "Technical Specifications". Tensor and DRAM rates are
//! the dense peaks in NVIDIA's architecture whitepapers and data sheets for the GPU named, over
//! its SMs and boost clock. sm_90's `mma` is 62% of its `wgmma`, as in Luo et al., "Benchmarking
//! and Dissecting the Nvidia Hopper GPU Architecture via Microbenchmarking" (2024).

use cubinspect_model::Capability;

/// Cycles for one warp instruction, on all architectures.
pub(super) const ISSUE_CYCLES: f64 = 0.25;
pub(super) const ALU_CYCLES: f64 = 0.5;
pub(super) const IMAD_CYCLES: f64 = 0.5;
pub(super) const XU_CYCLES: f64 = 2.0;
pub(super) const LSU_CYCLES: f64 = 0.5;
pub(super) const ADU_CYCLES: f64 = 2.0;
pub(super) const UNIFORM_CYCLES: f64 = 0.5;
/// For one block: the GPU starts about one in each cycle, for all its SMs.
pub(super) const LAUNCH_CYCLES: f64 = 150.0;
/// Cycles for one sector.
pub(super) const L1_CYCLES: f64 = 0.25;
pub(super) const L2_LOAD_CYCLES: f64 = 0.5;
pub(super) const L2_STORE_CYCLES: f64 = 0.75;
pub(super) const ATOMIC_CYCLES: f64 = 2.0;
/// From one atomic to the next on the same address.
pub(super) const COLLISION_CYCLES: f64 = 3.5;
/// L2 takes this long over a store to one line, however little of it is written.
pub(super) const L2_STORE_LINE_CYCLES: f64 = 3.0;

/// The cycles that a warp waits for a load that misses L2, and for one that hits it, in a busy GPU.
pub(super) const DRAM_LATENCY: f32 = 750.0;
pub(super) const L2_LATENCY: f32 = 300.0;
/// For shared memory, L1, the constant cache and the XU pipe.
pub(super) const SHORT_LATENCY: u32 = 25;
/// From a branch or barrier to the warp's next instruction.
pub(super) const BRANCH_CYCLES: u32 = 10;

#[derive(Clone, Copy)]
pub(super) struct Throughput {
    /// Results.
    pub(super) fp32: f64,
    pub(super) fp64: f64,
    /// Multiply-adds of 16-bit operands by `mma`, and by `wgmma` or `tcgen05.mma`.
    pub(super) mma: f64,
    pub(super) async_mma: f64,
    /// Multiply-adds of doubles by `mma`.
    pub(super) fp64_mma: f64,
    pub(super) dram_bytes: f64,
    pub(super) resident_warps: f64,
    sm_count: f64,
}

/// Each row holds from its compute capability to the next row's, with the fields in order.
#[rustfmt::skip]
const TABLE: [(u16, [u16; 8]); 10] = [
    (70,  [ 64, 32,  512,  512,  32,  7, 64,  80]), // V100
    (75,  [ 64,  2,  512,  512,   2,  5, 32,  40]), // T4
    (80,  [ 64, 32, 1024, 1024,  64, 13, 64, 108]), // A100 80 GB
    (86,  [128,  2,  512,  512,   2,  7, 48,  84]), // A40
    (89,  [128,  2,  512,  512,   2,  3, 48, 128]), // RTX 4090
    (90,  [128, 64, 1280, 2048, 128, 16, 64, 132]), // H200, with the bandwidth that a copy reaches
    (100, [128, 64, 1280, 4096,  64, 28, 64, 148]), // B200
    (101, [128,  2, 1280, 4096,   2,  9, 48,  20]), // Jetson Thor
    (103, [128,  2, 1280, 4096,   2, 28, 64, 148]), // B300
    (120, [128,  2,  512,  512,   2,  4, 48, 170]), // RTX 5090
];

impl Throughput {
    pub(super) fn of(sm: Capability) -> Throughput {
        // CUDA 13 renumbered Thor.
        let sm = if sm.0 == 110 { 101 } else { sm.0 };
        let row = TABLE.iter().rfind(|(first, _)| *first <= sm).unwrap_or(&TABLE[0]);
        let [fp32, fp64, mma, async_mma, fp64_mma, dram_bytes, resident_warps, sm_count] =
            row.1.map(f64::from);
        Throughput { fp32, fp64, mma, async_mma, fp64_mma, dram_bytes, resident_warps, sm_count }
    }

    /// All SMs queue for an atomic on one address.
    pub(super) fn contended_cycles(&self) -> f64 {
        COLLISION_CYCLES * self.sm_count
    }
}
