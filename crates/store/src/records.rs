//! A kernel and a module as a report holds them. A key that is added needs a default, for the
//! reports that were saved without it; an `Option` has one.

use std::borrow::Cow;

use cubinspect_model::{
    AccessSummary, Arch, Artifact, Banks, CodeDigest, CodeFacts, CodeHash, CodeSpill, CostCount,
    Diagnostic, Dim3, EarlyLoad, Filtered, Function, Host, InstructionMix, Kernel, KernelKind,
    KernelName, Location, Module, ModuleId, ModuleKind, Name, Occupancy, OpcodeSummary,
    ProblemSize, ProfiledLaunch, RegisterCap, Reporter, Specialization, SpillSite, Text,
    UnsupportedInstruction, Variable, WgmmaSerialization, Work,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::launch::{FrameworkRecord, TritonRecord};
use crate::quick;

/// Declares a record. Its `facts` are the fields of the inner type with the same name. Its
/// `head` and `tail` stand before and after them, and are filled in by hand. After `=>` stands a
/// quicker way to write a field.
macro_rules! record {
    (
        $(#[$meta:meta])*
        $record:ident $(<$life:lifetime>)? for $inner:ident;
        head { $($(#[$head_meta:meta])* $head:ident: $head_type:ty $(=> $head_by:path)?,)* }
        facts { $($(#[$fact_meta:meta])* $fact:ident: $fact_type:ty $(=> $fact_by:path)?,)* }
        tail { $($(#[$tail_meta:meta])* $tail:ident: $tail_type:ty $(=> $tail_by:path)?,)* }
    ) => {
        #[derive(Debug, Serialize, Deserialize, JsonSchema)]
        $(#[$meta])*
        pub struct $record $(<$life>)? {
            $($(#[$head_meta])* $head: $head_type,)*
            $($(#[$fact_meta])* $fact: $fact_type,)*
            $($(#[$tail_meta])* $tail: $tail_type,)*
        }

        impl $(<$life>)? $record $(<$life>)? {
            pub fn write_json(&self, json: &mut Vec<u8>) -> serde_json::Result<()> {
                quick::object!(json, self: $record {
                    $($head $(=> $head_by)?,)* $($fact $(=> $fact_by)?,)* $($tail $(=> $tail_by)?,)*
                })
            }

            fn with_facts(inner: &$inner) -> Self {
                $record {
                    $($head: Default::default(),)*
                    $($fact: Clone::clone(&inner.$fact),)*
                    $($tail: Default::default(),)*
                }
            }

            fn into_facts(self) -> $inner {
                let mut inner = $inner::default();
                $(inner.$fact = self.$fact;)*
                inner
            }
        }
    };
}

record! {
    /// One kernel in one module. A value that the input does not state is null.
    #[schemars(rename = "Kernel")]
    KernelRecord<'a> for Kernel;
    head {
        /// The symbol as it stands. Null in a log that gives none.
        name: Option<Cow<'a, str>> => quick::name,
        /// A short readable form.
        #[serde(skip_deserializing)]
        display_name: &'a str => quick::string,
        /// The name that pairs it across builds.
        #[serde(skip_deserializing)]
        id: &'a str => quick::string,
        /// Its template, without arguments.
        #[serde(skip_deserializing)]
        family: &'a str => quick::string,
        arch: Option<Arch>,
        kind: KernelKind,
        /// Where it was found, containers included: `dist/x.whl!pkg/_C.so`.
        artifact: Cow<'a, str> => quick::string,
    }
    facts {
        module: ModuleId,
        /// Per thread. Null for PTX, whose registers are virtual.
        registers: Option<u32>,
        /// Static shared memory per block, without the driver's reserved 1 KiB.
        shared_bytes: Option<u64>,
        /// True if it uses dynamic shared memory, whose size only a launch states. A log does not tell.
        uses_dynamic_shared: Option<bool>,
        /// The kernel's own banks. For PTX, bank 3 holds the `.const` variables that it reaches.
        constant_bytes: Option<Banks>,
        /// Per thread, callees included. Null when unknown or unbounded.
        stack_bytes: Option<u64>,
        /// True if the compiler cannot bound the stack, as with recursion.
        stack_unbounded: bool,
        /// True if a callee uses stack that `stack_bytes` leaves out: ptxas 12.9 states 0 for recursion.
        stack_understated: bool,
        /// Local memory apart from the stack. For PTX, the `.local` variables declared.
        local_bytes: Option<u64>,
        /// The kernel's own, as ptxas counts them. Spilling to shared memory can make them negative.
        spill_store_bytes: Option<i64>,
        spill_load_bytes: Option<i64>,
        /// Those of the functions that the kernel calls.
        callee_spill_store_bytes: Option<i64>,
        callee_spill_load_bytes: Option<i64>,
        barriers: Option<u32>,
        /// A block's share of the SM's 128 virtual resources. Using tensor memory takes them all.
        virtual_resources: Option<u32>,
        param_bytes: Option<u64>,
        /// Machine instructions, padding included; for PTX, the instruction statements of the body.
        instructions: Option<u64>,
        code_bytes: Option<u64>,
        /// The declared bound: `__launch_bounds__`, `.maxntid` or `.reqntid`.
        max_threads: Option<u32>,
        /// The only block shape that launches (`.reqntid`).
        required_block: Option<Dim3>,
        /// The blocks per SM asked for. Only PTX records them.
        min_blocks: Option<u32>,
        /// The register cap in force.
        register_cap: Option<u32>,
        /// The cluster's shape, in blocks.
        cluster_size: Option<Dim3>,
        /// The third launch bound (`.maxclusterrank`).
        max_cluster_blocks: Option<u32>,
        /// True if a launch's grid counts clusters and not blocks, as with `__block_size__`.
        grid_counts_clusters: Option<bool>,
        /// True if it was compiled from Tile IR. It is launched with a block of 1.
        #[serde(default)]
        tile_kernel: bool,
        /// False for relocatable code, whose values are not final.
        linked: Option<bool>,
        /// For a kernel of Triton's.
        specialization: Option<Box<Specialization>>,
        /// The tool whose log gave the values.
        reported_by: Option<Reporter>,
        /// With separate compilation, the callee that sets the kernel's registers.
        registers_set_by: Option<Name>,
        /// With separate compilation or recursion, the callee with the largest stack frame.
        stack_set_by: Option<Name>,
        /// Null before sm_70 and for logs.
        instruction_mix: Option<Box<InstructionMix>> => quick::mix,
        /// True if the body only prints a message, traps or returns.
        empty: Option<bool>,
        /// True for an `empty` body that prints.
        #[serde(default)]
        only_prints: bool,
        /// True if it was compiled with `-G`.
        debug: Option<bool>,
        /// True if it has a `griddepcontrol.wait`. Known where `empty` is, from sm_90 on.
        waits_for_grid: Option<bool>,
        /// True if ptxas made it wait after every wgmma. Only stated for sm_90a.
        serialized_wgmma: Option<bool>,
        /// How that came about.
        wgmma_serialization: Option<Box<WgmmaSerialization>>,
        /// Equal for kernels with the same instructions and constants of their own.
        code_hash: Option<CodeHash>,
        /// Equal for kernels with identical code, callees and data. Null until its callees are linked.
        code_digest: Option<CodeDigest>,
        /// Where the kernel starts, for a build with line tables.
        location: Option<Location>,
        /// Spills by source line, the largest first, for a build with line tables.
        spill_sites: Vec<SpillSite>,
    }
    tail {
        /// The launch that Triton's metadata records.
        launch: Option<TritonRecord>,
        /// The launch that Warp's metadata or a Python object states.
        framework_launch: Option<FrameworkRecord>,
        /// Its own spill stores and loads that lie in a loop.
        loop_spill_bytes: Option<u64>,
        /// The line that spills most at the greatest loop depth.
        worst_spill: Option<Box<CodeSpill>>,
        /// What each `setmaxnreg` sets.
        register_caps: Option<Vec<RegisterCap>>,
        /// The FP64 instructions outside the slow paths of library functions.
        own_fp64_instructions: Option<u64>,
        /// With `--code`: the most registers that hold a value at once.
        peak_live_registers: Option<u32>,
        /// With `--code`: the natural loops of its own function.
        loop_count: Option<u32>,
        /// With `--code`: its costly instructions, for each kind that it has.
        cost_counts: Option<Vec<CostCount>>,
        /// With `--code`: the global loads that can run before its `griddepcontrol.wait`.
        early_loads: Option<Vec<EarlyLoad>>,
        /// With `--code`: what `--require` and `--forbid` read.
        opcode_summary: Option<Box<OpcodeSummary>>,
        /// With a rule on accesses, or in `show`: its bank conflicts and uncoalesced accesses.
        access_summary: Option<Box<AccessSummary>>,
        /// With `--code`: equal for kernels whose code is equivalent.
        normalized_digest: Option<CodeDigest>,
        /// With `--code`, or in `show`: an estimate of one launch's work.
        work: Option<Box<Work>>,
        /// Why the work model has no answer.
        work_unknown: Option<Text>,
        /// The grid and the arguments that were given for `work`.
        problem_size: Option<Box<ProblemSize>>,
        /// Why its machine code could not be followed.
        code_unknown: Option<Text>,
        /// The largest block that launches: the driver's `CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK`.
        #[serde(skip_deserializing)]
        max_block_size: Option<u32>,
        /// Null without registers or a known architecture.
        #[serde(skip_deserializing)]
        occupancy: Option<&'a Occupancy> => quick::occupancy,
        /// One for each recorded shape, the most time first. Empty if it never ran; null without a
        /// profile, or where a launch may have been of this kernel or of another.
        #[serde(skip_deserializing)]
        launches: Option<&'a [ProfiledLaunch]>,
    }
}

/// What is worked out about a kernel. A report shows it, and reading one back works it out anew.
#[derive(Clone, Copy, Debug)]
pub struct Worked<'a> {
    pub id: &'a str,
    pub max_block_size: Option<u32>,
    pub occupancy: Option<&'a Occupancy>,
    pub launches: Option<&'a [ProfiledLaunch]>,
    pub code: &'a CodeFacts,
    pub access_summary: Option<&'a AccessSummary>,
}

impl<'a> KernelRecord<'a> {
    pub fn new(kernel: &'a Kernel, worked: Worked<'a>) -> KernelRecord<'a> {
        KernelRecord {
            // Borrowed, or all cores would fight over the counts of the strings that kernels share.
            name: kernel.symbol().map(|name| name.symbol().into()),
            artifact: Cow::Borrowed(&kernel.artifact),
            arch: kernel.arch,
            kind: kernel.kind,
            display_name: kernel.display_name(),
            id: worked.id,
            family: kernel.name.family(),
            launch: TritonRecord::of(kernel),
            framework_launch: FrameworkRecord::of(kernel),
            max_block_size: worked.max_block_size,
            occupancy: worked.occupancy,
            loop_spill_bytes: kernel.loop_spill_bytes(),
            worst_spill: worked.code.worst_spill.clone(),
            register_caps: worked.code.register_caps.clone(),
            own_fp64_instructions: worked.code.own_fp64_instructions,
            peak_live_registers: worked.code.peak_live_registers,
            loop_count: worked.code.loop_count,
            normalized_digest: worked.code.normalized_digest,
            work: worked.code.work.clone(),
            work_unknown: worked.code.work_unknown.clone(),
            problem_size: worked.code.problem_size.clone(),
            cost_counts: worked.code.cost_counts.clone(),
            early_loads: worked.code.early_loads.clone(),
            opcode_summary: worked.code.opcode_summary.clone(),
            code_unknown: worked.code.code_unknown.clone(),
            access_summary: worked.access_summary.cloned().map(Box::new),
            launches: worked.launches,
            ..KernelRecord::with_facts(kernel)
        }
    }

    /// For `show`, which asks for every build's code.
    #[must_use]
    pub fn with_code_unknown(self, code_unknown: Option<Text>) -> KernelRecord<'a> {
        let lacks_work = self.work.is_none();
        let work_unknown =
            self.work_unknown.clone().or(code_unknown.clone()).filter(|_| lacks_work);
        KernelRecord { code_unknown, work_unknown, ..self }
    }

    pub(crate) fn into_kernel(mut self) -> Kernel {
        let code = CodeFacts {
            loop_spill_bytes: self.loop_spill_bytes,
            worst_spill: self.worst_spill.take(),
            register_caps: self.register_caps.take(),
            own_fp64_instructions: self.own_fp64_instructions,
            peak_live_registers: self.peak_live_registers,
            loop_count: self.loop_count,
            normalized_digest: self.normalized_digest,
            work: self.work.take(),
            work_unknown: self.work_unknown.take(),
            problem_size: self.problem_size.take(),
            cost_counts: self.cost_counts.take(),
            early_loads: self.early_loads.take(),
            opcode_summary: self.opcode_summary.take(),
            code_unknown: self.code_unknown.take(),
            access_summary: self.access_summary.take(),
        };
        let launch = self.launch.and_then(TritonRecord::launch);
        let launch = launch.or(self.framework_launch.and_then(FrameworkRecord::launch));
        Kernel {
            name: KernelName(self.name.as_deref().map(Name::new)),
            arch: self.arch,
            kind: self.kind,
            launch: launch.map(Box::new),
            triton: self.launch.map(|triton| Box::new(triton.options())),
            code: code.into(),
            ..self.into_facts()
        }
    }
}

record! {
    /// One image of device code, or one compilation in a log.
    #[schemars(rename = "Module")]
    ModuleRecord for Module;
    head {}
    facts {
        id: ModuleId,
        kind: ModuleKind,
        arch: Option<Arch>,
        artifact: Artifact,
        /// The kind of host binary that holds it.
        host: Option<Host>,
        /// The section of that binary.
        section: Option<Text>,
        /// Where it starts in the artifact, in bytes.
        offset: Option<u64>,
        /// The images of one fatbin share this number. The driver loads one of them.
        fatbin: Option<usize>,
        /// Where that fatbin starts in the artifact.
        fatbin_offset: Option<u64>,
        /// The source file, where the fatbin names it.
        source: Option<Text>,
        /// `lz4` or `zstd`.
        compression: Option<Text>,
        /// Bytes that it takes in the artifact, its fatbin headers and padding included.
        stored_bytes: Option<u64>,
        /// Bytes that it takes of the compressed file around it: an estimate, unless it is stored plain.
        download_bytes: Option<u64>,
        /// Bytes once decompressed.
        decoded_bytes: Option<u64>,
        /// Decoded bytes of debug information and line tables.
        debug_bytes: Option<u64>,
        /// The version of the CUDA toolkit that built it.
        toolkit: Option<Text>,
        /// The options that ptxas ran with.
        flags: Option<Text>,
        /// The PTX ISA version.
        ptx_version: Option<Text>,
        /// The `.address_size` that PTX states.
        address_bits: Option<u8>,
        /// An arch-specific instruction of PTX that its target lacks.
        unsupported_instruction: Option<Box<UnsupportedInstruction>>,
        /// Banks that the module's kernels share.
        constant_bytes: Option<Banks>,
        global_bytes: Option<u64>,
        /// The variables of 1 KiB or more whose initial values a cubin stores.
        #[serde(default)]
        variables: Vec<Variable>,
        /// False for relocatable code.
        linked: Option<bool>,
        /// For PTX whose kernels are not listed, their names. Null if they are taken to be those of
        /// the cubin for the same capability in its fatbin.
        entries: Option<Vec<Name>>,
        /// Null unless the report's filter left out some of its kernels.
        filtered: Option<Box<Filtered>>,
        /// Device functions.
        functions: Vec<Function>,
        /// What the compiler said, for a log.
        diagnostics: Vec<Diagnostic>,
    }
    tail {
        /// True if the filter kept a kernel, but not its build in this image.
        kernels_left_out: Option<bool>,
        /// The members of containers that `artifact` ends in, from the outermost. Any other `!` in
        /// it is part of a name.
        members: Option<Vec<String>>,
    }
}

impl ModuleRecord {
    /// What the compiler said of a kernel goes with the kernel, if that is not `is_kept`.
    pub fn new(
        module: &Module,
        is_kept: impl Fn(&KernelName) -> bool,
        kernels_left_out: bool,
        filtered: Option<Filtered>,
    ) -> ModuleRecord {
        let mut record = ModuleRecord::with_facts(module);
        record.filtered = record.filtered.or(filtered.map(Box::new));
        record.members = Some(module.artifact.members().map(str::to_owned).collect());
        record.kernels_left_out = Some(kernels_left_out || module.kernels_left_out);
        record
            .diagnostics
            .retain(|said| said.function.is_none() || is_kept(&KernelName(said.function.clone())));
        record
    }

    pub(crate) fn into_module(self, lists_kernels: bool) -> Module {
        // The first reports do not say, so a cubin without kernels may have had some.
        let is_empty_cubin = self.kind == ModuleKind::Cubin && !lists_kernels;
        let exact =
            self.members.as_ref().and_then(|all| Artifact::with_members(&self.artifact, all));
        Module {
            artifact: exact.unwrap_or_else(|| self.artifact.clone()),
            kernels_left_out: self.kernels_left_out.unwrap_or(is_empty_cubin),
            ..self.into_facts()
        }
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::{LaunchSource, Limiter};

    use super::*;

    #[test]
    fn a_row_is_what_serde_writes() {
        let occupancy = Occupancy {
            block_size: 1,
            block_size_source: LaunchSource::Best,
            dynamic_shared_bytes: Some(2),
            upper_bound: false,
            blocks_per_sm: 3,
            warps_per_sm: 4,
            fraction: 0.5,
            limited_by: vec![Limiter::Warps],
            arch: Arch::sm(90),
        };
        let named = |symbol| Kernel {
            name: Name::new(symbol).into(),
            instruction_mix: Some(Box::default()),
            ..Kernel::default()
        };
        for kernel in [Kernel::default(), named("_Z1fv"), named("é\""), named("\\"), named("\x1f")]
        {
            let worked = Worked {
                id: kernel.display_name(),
                max_block_size: None,
                occupancy: kernel.symbol().map(|_| &occupancy),
                launches: None,
                code: &kernel.code,
                access_summary: None,
            };
            let (record, mut json) = (KernelRecord::new(&kernel, worked), Vec::new());
            record.write_json(&mut json).unwrap();
            assert_eq!(json, serde_json::to_vec(&record).unwrap());
        }
    }
}
