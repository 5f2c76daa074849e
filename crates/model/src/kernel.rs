use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Arch, Artifact, Banks, CodeDigest, CodeHash, CodeLocation, Dim3, InstructionMix, KernelName,
    Launch, Location, ModuleId, Name, Pattern, SharedCodeFacts, Specialization, SpillSite,
    TritonOptions, Variant, WgmmaSerialization,
};

const WARP: u32 = 32;

/// One kernel in one module. A value that the input does not state is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    pub name: KernelName,
    pub arch: Option<Arch>,
    pub kind: KernelKind,
    /// Where it was found, containers included: `dist/x.whl!pkg/_C.so`.
    pub artifact: Artifact,
    pub module: ModuleId,
    /// Per thread. `None` for PTX, whose registers are virtual.
    pub registers: Option<u32>,
    /// Static shared memory per block, without the driver's reserved 1 KiB.
    pub shared_bytes: Option<u64>,
    /// True if it uses dynamic shared memory, whose size only a launch states. A log does not tell.
    pub uses_dynamic_shared: Option<bool>,
    /// The kernel's own banks. For PTX, bank 3 holds the `.const` variables that it reaches.
    pub constant_bytes: Option<Banks>,
    /// Per thread, callees included. `None` when unknown or unbounded.
    pub stack_bytes: Option<u64>,
    /// True if the compiler cannot bound the stack, as with recursion.
    pub stack_unbounded: bool,
    /// True if a callee uses stack that `stack_bytes` leaves out: ptxas 12.9 states 0 for recursion.
    pub stack_understated: bool,
    /// Local memory apart from the stack. For PTX, the `.local` variables declared.
    pub local_bytes: Option<u64>,
    /// The kernel's own, as ptxas counts them. Spilling to shared memory can make them negative.
    pub spill_store_bytes: Option<i64>,
    pub spill_load_bytes: Option<i64>,
    /// Those of the functions that the kernel calls.
    pub callee_spill_store_bytes: Option<i64>,
    pub callee_spill_load_bytes: Option<i64>,
    pub barriers: Option<u32>,
    /// A block's share of the SM's 128 virtual resources. Using tensor memory takes them all.
    pub virtual_resources: Option<u32>,
    pub param_bytes: Option<u64>,
    /// Machine instructions, padding included; for PTX, the instruction statements of the body.
    pub instructions: Option<u64>,
    pub code_bytes: Option<u64>,
    /// The declared bound: `__launch_bounds__`, `.maxntid` or `.reqntid`.
    pub max_threads: Option<u32>,
    /// The only block shape that launches (`.reqntid`).
    pub required_block: Option<Dim3>,
    /// The blocks per SM asked for. Only PTX records them.
    pub min_blocks: Option<u32>,
    /// The register cap in force.
    pub register_cap: Option<u32>,
    /// The cluster's shape, in blocks.
    pub cluster_size: Option<Dim3>,
    /// The third launch bound (`.maxclusterrank`).
    pub max_cluster_blocks: Option<u32>,
    /// True if a launch's grid counts clusters and not blocks, as with `__block_size__`.
    pub grid_counts_clusters: Option<bool>,
    /// True if it was compiled from Tile IR. It is launched with a block of 1.
    pub tile_kernel: bool,
    /// False for relocatable code, whose values are not final.
    pub linked: Option<bool>,
    /// What a framework's metadata states. Read it through [`Kernel::stated_launch`].
    pub launch: Option<Box<Launch>>,
    /// For a kernel that Triton built.
    pub triton: Option<Box<TritonOptions>>,
    pub specialization: Option<Box<Specialization>>,
    /// The tool whose log gave the values.
    pub reported_by: Option<Reporter>,
    /// With separate compilation, the callee that sets the kernel's registers.
    pub registers_set_by: Option<Name>,
    /// With separate compilation or recursion, the callee with the largest stack frame.
    pub stack_set_by: Option<Name>,
    /// `None` before sm_70 and for logs.
    pub instruction_mix: Option<Box<InstructionMix>>,
    /// True if the body only prints a message, traps or returns.
    pub empty: Option<bool>,
    /// True for an `empty` body that prints.
    pub only_prints: bool,
    /// True if it was compiled with `-G`.
    pub debug: Option<bool>,
    /// True if it has a `griddepcontrol.wait`. Known where `empty` is, from sm_90 on.
    pub waits_for_grid: Option<bool>,
    /// True if ptxas made it wait after every wgmma. Only stated for sm_90a.
    pub serialized_wgmma: Option<bool>,
    /// How that came about.
    pub wgmma_serialization: Option<Box<WgmmaSerialization>>,
    /// Equal for kernels with the same instructions and constants of their own.
    pub code_hash: Option<CodeHash>,
    /// The same with its callees and the data that they refer to. `None` until they are linked.
    pub code_digest: Option<CodeDigest>,
    /// Where the kernel starts, for a build with line tables.
    pub location: Option<Location>,
    /// Spills by source line, the largest first, for a build with line tables.
    pub spill_sites: Vec<SpillSite>,
    /// What the scan or a saved report says of its machine code. `Row::code` adds later analyses.
    pub code: SharedCodeFacts,
}

impl Kernel {
    pub fn symbol(&self) -> Option<&Name> {
        self.name.0.as_ref()
    }

    pub fn stated_launch(&self) -> Launch {
        self.launch.as_deref().copied().unwrap_or_default()
    }

    /// `BLOCK=64, num_warps=8, num_stages=3`: what tells Triton's builds of one name apart.
    pub fn variant(&self) -> Option<String> {
        let options = self.triton_options()?;
        Some(match self.specialization.as_ref().and_then(|each| each.label.as_ref()) {
            Some(label) => format!("{label}, {options}"),
            None => options,
        })
    }

    /// The path by which its file pairs with that of another build.
    pub fn stable_artifact(&self) -> &Artifact {
        let own = self.specialization.as_ref().and_then(|each| each.stable_artifact.as_ref());
        own.unwrap_or(&self.artifact)
    }

    /// `display_name`, and for Triton its `[variant]`.
    pub fn label(&self) -> String {
        labelled(self.display_name(), self.variant().as_deref())
    }

    /// False if the pattern ends in another variant's label. Options alone fit all that have them.
    pub fn is_variant_of(&self, pattern: &Pattern) -> bool {
        let allows =
            |label: Option<String>| label.is_none_or(|label| pattern.allows_variant(&label));
        allows(self.triton_options()) || allows(self.variant())
    }

    /// Triton's option of this name. With warp specialization, its metadata has only the total.
    pub fn num_warps(&self) -> Option<u32> {
        let is_specialized = self.code.register_caps.as_ref().is_some_and(|caps| !caps.is_empty());
        self.triton
            .as_ref()
            .and(self.stated_launch().threads())
            .map(|threads| threads / WARP)
            .filter(|warps| warps.is_power_of_two() && !is_specialized)
    }

    /// `num_warps=8, num_stages=3`.
    pub fn triton_options(&self) -> Option<String> {
        let (triton, threads) = (self.triton.as_ref()?, self.stated_launch().threads()?);
        let key = if self.num_warps().is_some() { "num_warps" } else { "total_warps" };
        let mut options = format!("{key}={}", threads / WARP);
        options.extend(triton.num_stages.map(|stages| format!(", num_stages={stages}")));
        options.extend(triton.maxnreg.map(|cap| format!(", maxnreg={cap}")));
        Some(options)
    }

    pub fn display_name(&self) -> &str {
        self.name.display()
    }

    /// What the kernel adds to a launch's shared memory. Where a profile does not part static from
    /// dynamic, the launch holds both.
    pub fn shared_bytes_beside_launch(&self) -> Option<u64> {
        let is_in_launch = self.kind == KernelKind::Profile && self.registers.is_some();
        self.shared_bytes.or(is_in_launch.then_some(0))
    }

    pub fn own_spills(&self) -> Option<Spills> {
        self.spills_or_none(self.spill_store_bytes, self.spill_load_bytes)
    }

    pub fn callee_spills(&self) -> Option<Spills> {
        self.spills_or_none(self.callee_spill_store_bytes, self.callee_spill_load_bytes)
    }

    /// A binary that states no spills still has none if it has no stack to put them on.
    fn spills_or_none(&self, stores: Option<i64>, loads: Option<i64>) -> Option<Spills> {
        let has_no_stack = self.kind == KernelKind::Cubin && self.stack_bytes == Some(0);
        let stated = stores.zip(loads).map(|(stores, loads)| Spills { stores, loads });
        stated.or(has_no_stack.then(Spills::default))
    }

    /// The kernel's spills, with its callees' where those are stated. [`SPILLS`] tells whether
    /// that is all.
    ///
    /// [`SPILLS`]: crate::metric::SPILLS
    pub fn stated_spills(&self) -> Option<Spills> {
        Some(self.own_spills()? + self.callee_spills().unwrap_or_default())
    }

    /// True if it or a callee is known to spill.
    pub fn spills(&self) -> bool {
        self.stated_spills().is_some_and(Spills::any)
    }

    pub fn set_spills(&mut self, own: Option<Spills>, callees: Option<Spills>) {
        self.spill_store_bytes = own.map(|spills| spills.stores);
        self.spill_load_bytes = own.map(|spills| spills.loads);
        self.callee_spill_store_bytes = callees.map(|spills| spills.stores);
        self.callee_spill_load_bytes = callees.map(|spills| spills.loads);
    }

    /// Its own spill stores and loads that lie in a loop. Any input that states no spills tells.
    pub fn loop_spill_bytes(&self) -> Option<u64> {
        let has_none = self.own_spills() == Some(Spills::default());
        self.code.loop_spill_bytes.or(has_none.then_some(0))
    }

    /// The author's line that spills most at the greatest loop depth, or else in all.
    pub fn worst_spill_site(&self) -> Option<Location> {
        let deepest = self.code.worst_spill.as_ref().and_then(|worst| worst.location.as_ref());
        let largest = || self.spill_sites.first().map(|site| site.location.clone());
        deepest.map(CodeLocation::own_line).or_else(largest)
    }

    /// Only sm_90a has wgmma.
    pub fn may_have_wgmma(&self) -> bool {
        self.arch.is_none_or(|arch| arch.capability.0 == 90 && arch.variant == Variant::Specific)
    }

    pub fn serializes_wgmma(&self) -> Option<bool> {
        if self.may_have_wgmma() { self.serialized_wgmma } else { Some(false) }
    }

    /// True if no value bounds the stack, whether or not the compiler admits it.
    pub fn has_open_ended_stack(&self) -> bool {
        self.stack_unbounded || self.stack_understated
    }

    /// Stack and other local memory per thread, or `None` if the input states neither.
    pub fn local_memory_bytes(&self) -> Option<u64> {
        match (self.stack_bytes, self.local_bytes) {
            (None, None) => None,
            (stack, local) => Some(stack.unwrap_or(0).saturating_add(local.unwrap_or(0))),
        }
    }

    /// Records the architecture of a log's kernel, and with it what its shared value includes.
    pub fn assume_arch(&mut self, arch: Arch) {
        self.arch = Some(arch);
        // From sm_100 the linker leaves the reserved shared memory out again.
        let is_linkers = self.reported_by == Some(Reporter::Linker) && arch.capability.major() == 9;
        if is_linkers || self.reported_by == Some(Reporter::Cuobjdump) {
            self.shared_bytes =
                self.shared_bytes.map(|bytes| arch.capability.without_reserved_shared(bytes));
        }
    }
}

/// `mm [num_warps=4, num_stages=3]`.
pub fn labelled(name: &str, variant: Option<&str>) -> String {
    variant.map_or_else(|| name.to_owned(), |variant| format!("{name} [{variant}]"))
}

/// The kind of input that a kernel's values come from. A row merged with a log is `cubin`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KernelKind {
    #[default]
    Cubin,
    Ptx,
    Log,
    /// Known from a profile alone.
    Profile,
}

impl KernelKind {
    pub fn as_str(self) -> &'static str {
        match self {
            KernelKind::Cubin => "cubin",
            KernelKind::Ptx => "ptx",
            KernelKind::Log => "log",
            KernelKind::Profile => "profile",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reporter {
    Ptxas,
    Linker,
    Cuobjdump,
}

/// Bytes of spill instructions in the code, not traffic at run time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spills {
    pub stores: i64,
    pub loads: i64,
}

impl Spills {
    pub fn any(self) -> bool {
        self.stores > 0 || self.loads > 0
    }

    /// Stores and loads together.
    pub fn total(self) -> u64 {
        self.stores.max(0).unsigned_abs() + self.loads.max(0).unsigned_abs()
    }
}

impl std::ops::Add for Spills {
    type Output = Spills;

    fn add(self, other: Spills) -> Spills {
        Spills {
            stores: self.stores.saturating_add(other.stores),
            loads: self.loads.saturating_add(other.loads),
        }
    }
}
