//! What a profiler recorded: which kernels ran, in what shape, and for how long.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Arch, Artifact, Dim3, Name, Text};

/// One recording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub artifact: Artifact,
    pub profiler: Profiler,
    pub runs: Vec<Run>,
    /// Why launches are missing from `runs`, if the profile shows that some are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
}

/// How a profiler lost launches while it recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Nsight Systems traced CUDA graphs as a whole.
    Graphs,
    /// XLA cut the trace at its limit on events.
    EventLimit,
    /// CUPTI's buffers ran out, or its records were dropped.
    DroppedRecords,
}

impl Loss {
    pub fn cause(self) -> &'static str {
        match self {
            Loss::Graphs => "the kernels inside CUDA graphs were not recorded",
            Loss::EventLimit => "XLA cut the trace at its event limit (1,000,000 or 5,000,000)",
            Loss::DroppedRecords => "the profiler ran out of buffers or dropped CUPTI records",
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Loss::Graphs => "record with `nsys profile --cuda-graph-trace node`",
            Loss::EventLimit => "record fewer steps, or raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS",
            Loss::DroppedRecords => {
                "record fewer steps, and synchronize before the recording stops"
            }
        }
    }
}

/// The tool that recorded a profile, which decides how whole its names are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Profiler {
    /// PyTorch's or JAX's.
    #[default]
    Framework,
    NsightSystems,
    NsightCompute,
}

/// The launches of one kernel, in one shape, on one kind of GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// As the profiler spells it.
    pub name: Name,
    pub gpu: RecordedGpu,
    pub shape: Shape,
    pub count: u64,
    /// The sum of all. Null where the profiler did not time them.
    pub duration_ns: Option<u64>,
    /// True in a saved report whose filter left the kernel out. It counts only in the totals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_out: bool,
}

/// As much as a profile says of a GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RecordedGpu {
    pub name: Option<Text>,
    pub arch: Option<Arch>,
    pub sm_count: Option<u32>,
}

/// As much as a profile says of a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Shape {
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    /// What the driver allocated, which may be more than the binary uses.
    pub registers: Option<u32>,
    pub static_shared: Option<Rounded>,
    pub dynamic_shared: Option<Rounded>,
    /// Static and dynamic together, where the profile does not part them.
    pub total_shared_bytes: Option<u64>,
}

/// A size that an export may have rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Rounded {
    pub bytes: u64,
    /// How far from `bytes` the true size may be.
    pub error_bytes: u64,
}

impl Rounded {
    pub fn exact(bytes: u64) -> Rounded {
        Rounded { bytes, error_bytes: 0 }
    }

    pub fn allows(self, bytes: u64) -> bool {
        self.bytes.abs_diff(bytes) <= self.error_bytes
    }
}

impl Shape {
    /// `None` unless the profile states it exactly.
    pub fn exact_static_shared_bytes(&self) -> Option<u64> {
        let stated = self.static_shared.filter(|size| size.error_bytes == 0).map(|size| size.bytes);
        stated.or(self.total_shared_bytes.filter(|&total| total == 0))
    }

    /// For a kernel with this much static shared memory.
    pub fn dynamic_shared(&self, static_bytes: Option<u64>) -> Option<Rounded> {
        let rest = || self.total_shared_bytes?.checked_sub(static_bytes?);
        self.dynamic_shared.or_else(|| rest().map(Rounded::exact))
    }
}

/// Adds two durations, of which either may be unknown.
pub fn add_durations(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.zip(b).map(|(a, b)| a.saturating_add(b)).or(a).or(b)
}

/// The launches of one kernel in one shape. What the profile does not state is null.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProfiledLaunch {
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    pub dynamic_shared_bytes: Option<u64>,
    /// Static and dynamic together.
    pub shared_bytes: Option<u64>,
    /// How far off those two may be, where the export rounds them.
    pub shared_rounding_bytes: u64,
    pub count: u64,
    /// The sum of all.
    pub duration_ns: Option<u64>,
    /// Its part of all the time that kernels took.
    pub time_share: Option<f64>,
    /// On the recorded GPU.
    pub blocks_per_sm: Option<u32>,
    /// The grid's blocks over those that the GPU holds at once.
    pub waves: Option<f64>,
    /// The recorded GPU's.
    pub arch: Option<Arch>,
    pub sm_count: Option<u32>,
}

/// How often something was launched, and for how long.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub launches: u64,
    /// Null where no launch was timed.
    pub duration_ns: Option<u64>,
}

impl Totals {
    pub fn of(launches: &[ProfiledLaunch]) -> Totals {
        let mut totals = Totals::default();
        launches.iter().for_each(|launch| totals.add(launch.count, launch.duration_ns));
        totals
    }

    pub fn add(&mut self, launches: u64, duration_ns: Option<u64>) {
        self.launches = self.launches.saturating_add(launches);
        self.duration_ns = add_durations(self.duration_ns, duration_ns);
    }

    /// What to rank by: time, or else how often.
    pub fn weight(self) -> (Option<u64>, u64) {
        (self.duration_ns, self.launches)
    }
}
