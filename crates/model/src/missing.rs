//! The values that an input may lack, and where to get them.

use crate::KernelKind;

/// A value that an input does not state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Missing {
    Architecture,
    Limits,
    Registers,
    Shared,
    DynamicShared,
    Constants,
    Stack,
    Spills,
    LoopSpills,
    Costs,
    Callees,
    Modifiers,
    CasLoops,
    Accesses,
    BlockShape,
    Parameters,
    Code,
    Instructions,
    BuildType,
    Wgmma,
    Digest,
    NormalizedDigest,
    Work,
    WorkAtSize,
    LaunchBounds,
    MinBlocks,
    FinalValues,
    CompilerMessages,
    Images,
    FilteredImages,
    Launches,
    Grid,
    SmCount,
}

impl Missing {
    /// What is not known.
    pub fn metric_value(self) -> &'static str {
        match self {
            Missing::Architecture => "the architecture",
            Missing::Limits => "the hardware limits",
            Missing::Registers => "the registers",
            Missing::Shared => "the shared memory",
            Missing::DynamicShared => "the size of the dynamic shared memory",
            Missing::Constants => "the constant memory",
            Missing::Stack => "the stack",
            Missing::Spills => "the spills",
            Missing::LoopSpills => "the spills in loops",
            Missing::Costs => "the machine code",
            Missing::Callees => "the code of all callees",
            Missing::CasLoops => "the loops around a called compare-and-swap",
            Missing::Modifiers => "the modifiers of all instructions",
            Missing::Accesses => "the addresses of loads and stores",
            Missing::BlockShape => "the shape of the block",
            Missing::Parameters => "the parameter size",
            Missing::Code => "the code size",
            Missing::Instructions => "the instructions",
            Missing::BuildType => "the build type",
            Missing::Wgmma => "the waits for wgmma",
            Missing::Digest => "the code digest",
            Missing::NormalizedDigest => "the normalized code digest",
            Missing::Work => "the work",
            Missing::WorkAtSize => "the work at this grid and these arguments",
            Missing::LaunchBounds => "the declared bounds",
            Missing::MinBlocks => "the minimum block count",
            Missing::FinalValues => "the resources after linking",
            Missing::CompilerMessages => "the compiler's messages",
            Missing::Images => "the embedded PTX",
            Missing::FilteredImages => "the images for other GPUs",
            Missing::Launches => "the launches",
            Missing::Grid => "the grid",
            Missing::SmCount => "the number of SMs",
        }
    }

    /// Why this kind of input lacks it, and where to get it.
    pub fn fix(self, kind: KernelKind) -> &'static str {
        match (self, kind) {
            (Missing::Launches, _) => "pass a profile that names it unambiguously, with --profile",
            (Missing::Work, _) => {
                "the code differs, and the report was saved without --code: save it again with --code, or read the binary"
            }
            (Missing::WorkAtSize, _) => {
                "it was recorded with another `grid` or other `arguments`: record the old build again with the current ones"
            }
            (Missing::FilteredImages, _) => {
                "the report was saved with a filter: read the binary, or save it without --gpu, --arch and --launched"
            }
            (Missing::DynamicShared, _) => {
                "give it with --dynamic-shared or `dynamic-shared`, pass a profile that records it, or keep a JIT cache's metadata beside its cubin"
            }
            (Missing::Grid, _) => "this export has only sums: use `nsys export --type sqlite`",
            (Missing::SmCount, _) | (Missing::Architecture, KernelKind::Profile) => {
                "the profile does not record the GPU: name it with --gpu"
            }
            (_, KernelKind::Profile) => "a profile does not state it: pass the binary as well",
            (Missing::Architecture, _) => "the log names none: give it with --assume-arch",
            (Missing::Limits, _) => "this cubinspect does not know the architecture: upgrade it",
            (Missing::BuildType | Missing::Wgmma, KernelKind::Cubin) => {
                "the report is from an earlier release: read the binary"
            }
            (Missing::Wgmma, KernelKind::Ptx) => "ptxas decides them: read the cubin",
            (Missing::FinalValues, _) => "read the linked library or executable",
            (Missing::CompilerMessages | Missing::MinBlocks, _) => {
                "pass the build's log (-Xptxas -v) as well"
            }
            (Missing::LoopSpills | Missing::Costs | Missing::Accesses, KernelKind::Ptx) => {
                "PTX does not have this value: read the cubin"
            }
            (_, KernelKind::Ptx) => {
                "PTX does not have this value: read the cubin or the log of ptxas"
            }
            (_, KernelKind::Log) => {
                "this log does not state it: read the binary instead, or as well"
            }
            (Missing::Digest | Missing::NormalizedDigest, _) => {
                "read the linked binary, or save the report again with --code"
            }
            (Missing::Spills, _) => {
                "binaries record spills only from CUDA 12.6: pass the build's log (-Xptxas -v) as well"
            }
            (Missing::LoopSpills, _) => {
                "it needs a cubin for sm_70 or later, built with CUDA 12.6 or later; `cubinspect show` names any other cause"
            }
            (Missing::Costs, _) => {
                "it needs a cubin for sm_70 or later, or a report saved with --code; `cubinspect show` names any other cause"
            }
            (Missing::Callees, _) => {
                "a callee lies in another module, or cannot be decoded: read the linked library or executable"
            }
            (Missing::CasLoops, _) => "build without -G, and let that function be inlined",
            (Missing::Modifiers, _) => {
                "`show --listing` marks the unknown ones with `.?`: name the mnemonic alone, or upgrade cubinspect"
            }
            (Missing::Accesses, _) => {
                "it needs a cubin for sm_70 or later, or a report saved with this rule on and the same block size"
            }
            (Missing::BlockShape, _) => {
                "give it with --block-size or `block-size`, as in 256x1 or 32x8, or pass a profile"
            }
            (Missing::Instructions, _) => {
                "instructions are decoded from sm_70 on: narrow the run with --arch"
            }
            _ => "read the linked library or executable",
        }
    }
}
