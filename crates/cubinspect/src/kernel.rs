//! A kernel and a finding, as other programs see them.

use cubinspect_analysis::Row;
use cubinspect_model::Name;

/// One kernel in one module. Each method gives the JSON key of the same name.
#[derive(Clone, Copy, Debug)]
pub struct Kernel<'a>(pub(crate) Row<'a>);

impl<'a> Kernel<'a> {
    /// The symbol as it stands. The oldest logs give none.
    pub fn name(self) -> Option<&'a str> {
        self.0.kernel.symbol().map(Name::symbol)
    }

    /// A short readable form of the name.
    pub fn display_name(self) -> &'a str {
        self.0.kernel.display_name()
    }

    /// `sm_90a`, or `compute_90` for PTX.
    pub fn arch(self) -> Option<String> {
        self.0.kernel.arch.map(|arch| arch.to_string())
    }

    /// Where it was found, containers included: `dist/x.whl!pkg/_C.so`.
    pub fn artifact(self) -> &'a str {
        &self.0.kernel.artifact
    }

    /// Registers per thread. PTX has none.
    pub fn registers(self) -> Option<u32> {
        self.0.kernel.registers
    }

    /// Static shared memory per block, without the driver's reserved 1 KiB.
    pub fn shared_bytes(self) -> Option<u64> {
        self.0.kernel.shared_bytes
    }

    /// Stack per thread, callees included. `None` if it is unknown or unbounded.
    pub fn stack_bytes(self) -> Option<u64> {
        self.0.kernel.stack_bytes
    }

    /// Machine instructions or, for PTX, instruction statements.
    pub fn instructions(self) -> Option<u64> {
        self.0.kernel.instructions
    }

    /// The largest block that launches.
    pub fn max_block_size(self) -> Option<u32> {
        self.0.max_block_size()
    }

    /// At the block size given, else the kernel's declared bound, else the best one.
    pub fn occupancy(self) -> Option<Occupancy> {
        self.0.occupancy().ok().map(|occupancy| Occupancy {
            block_size: occupancy.block_size,
            blocks_per_sm: occupancy.blocks_per_sm,
            fraction: occupancy.fraction,
            upper_bound: occupancy.upper_bound,
            limited_by: occupancy.limited_by.iter().map(|limiter| limiter.as_str()).collect(),
        })
    }
}

/// How full one SM is with a kernel's blocks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Threads per block.
    pub block_size: u32,
    /// 0 where the launch would fail.
    pub blocks_per_sm: u32,
    /// Resident warps over the SM's warp slots.
    pub fraction: f64,
    /// True if dynamic shared memory of unknown size can lower these values.
    pub upper_bound: bool,
    /// What keeps another block off the SM, such as `registers` or `shared`.
    pub limited_by: Vec<&'static str>,
}

/// One thing that a rule has to say.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Finding<'a> {
    /// The rule's name, such as `register-spill`.
    pub rule: &'a str,
    /// False for a warning.
    pub is_error: bool,
    /// The value and the limit.
    pub message: &'a str,
    /// The fix.
    pub help: &'a str,
    /// `None` for a finding about a module, or one that quotes the compiler.
    pub kernel: Option<Kernel<'a>>,
}
