use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Arch, Finding, Kernel, Module, Name, Severity, Unanswered, Unreadable};

/// Rises only with a change that an older reader would misread. New keys do not raise it.
pub const SCHEMA_VERSION: u32 = 1;

/// What `cubinspect report` and `cubinspect check` print with `--format json`.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    pub schema_version: u32,
    /// False if anything is `unreadable` or `unanswered`. The exit code is then 2.
    pub complete: bool,
    /// What `--label` gave.
    pub labels: BTreeMap<String, String>,
    pub summary: Summary,
    pub modules: Vec<Module>,
    pub kernels: Vec<Kernel>,
    /// The most important first.
    pub findings: Vec<Finding>,
    /// What got better since the baseline.
    pub improvements: Vec<Improvement>,
    pub unreadable: Vec<Unreadable>,
    pub unanswered: Vec<Unanswered>,
    /// What is worth knowing about the input and is no failure.
    pub notes: Vec<String>,
}

impl Report {
    /// Why it is incomplete, a sentence each.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        let unreadable = self.unreadable.iter().map(ToString::to_string);
        unreadable.chain(
            self.unanswered.iter().map(|gap| format!("{}\n  help: {}", gap.message, gap.help)),
        )
    }

    /// Brings `complete` in line with the lists.
    pub fn update_complete(&mut self) {
        self.complete = self.unreadable.is_empty() && self.unanswered.is_empty();
    }

    /// The same, and the summary's totals too.
    pub fn tally(&mut self) {
        self.schema_version = SCHEMA_VERSION;
        self.update_complete();
        let summary = &mut self.summary;
        summary.modules = self.modules.len();
        summary.kernels = self.kernels.len();
        summary.errors = self.findings.iter().filter(|f| f.severity == Severity::Error).count();
        summary.warnings = self.findings.len() - summary.errors;
        let mut by_arch = BTreeMap::<_, ArchSummary>::new();
        for run in self.kernels.chunk_by(|a, b| a.arch == b.arch) {
            let totals = by_arch.entry(run[0].arch).or_default();
            run.iter().for_each(|kernel| totals.count(kernel));
        }
        summary.architectures = by_arch.into_values().collect();
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Summary {
    /// Files and archive members that gave device code or compiler output.
    pub files: usize,
    /// Those that gave none, and were passed over.
    pub files_without_device_code: usize,
    /// Images that `--arch` left undecoded.
    pub images_filtered: usize,
    pub modules: usize,
    pub kernels: usize,
    /// Kernels of object files that also stand in a library or executable, and so count twice.
    pub kernels_also_linked: usize,
    pub errors: usize,
    pub warnings: usize,
    /// Findings that the baseline accepts. They are not listed.
    pub accepted: usize,
    pub architectures: Vec<ArchSummary>,
}

/// Totals for one architecture. A figure is null if no kernel states it.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ArchSummary {
    pub arch: Option<Arch>,
    pub kernels: usize,
    pub max_registers: Option<u32>,
    pub max_shared_bytes: Option<u64>,
    pub max_stack_bytes: Option<u64>,
    /// Kernels known to spill, themselves or in a callee.
    pub spilling_kernels: usize,
    /// Kernels whose spills the input does not state.
    pub unknown_spill_kernels: usize,
    pub min_occupancy: Option<f64>,
    pub code_bytes: Option<u64>,
}

impl ArchSummary {
    fn count(&mut self, kernel: &Kernel) {
        self.arch = kernel.arch;
        self.kernels += 1;
        self.max_registers = self.max_registers.max(kernel.registers);
        self.max_shared_bytes = self.max_shared_bytes.max(kernel.shared_bytes);
        self.max_stack_bytes = self.max_stack_bytes.max(kernel.stack_bytes);
        match kernel.spills().or(kernel.own_spills().filter(|spills| spills.any())) {
            Some(spills) => self.spilling_kernels += usize::from(spills.any()),
            None => self.unknown_spill_kernels += 1,
        }
        if let Some(occupancy) = &kernel.occupancy {
            self.min_occupancy = Some(self.min_occupancy.unwrap_or(1.0).min(occupancy.fraction));
        }
        if let Some(bytes) = kernel.code_bytes {
            self.code_bytes = Some(self.code_bytes.unwrap_or(0).saturating_add(bytes));
        }
    }
}

/// A kernel that does better than its baseline.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Improvement {
    pub kernel: Option<Name>,
    pub arch: Option<Arch>,
    pub message: String,
}
