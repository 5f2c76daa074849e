use cubinspect_analysis::Row;
use cubinspect_model::{Arch, Artifact, KernelId, Location, Module, ModuleId, Name, labelled};
use schemars::JsonSchema;
use serde::Serialize;

use crate::registry::RuleId;
use crate::rule::{Problem, Severity};

/// One thing that a rule has to say.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub rule: RuleId,
    pub severity: Severity,
    /// The value and the limit.
    pub message: String,
    /// The way out.
    pub help: String,
    /// The kernel's `name`; null for a finding about a whole module or build.
    pub kernel: Option<Name>,
    /// For Triton, what tells the kernel from other builds of its name.
    pub variant: Option<String>,
    pub arch: Option<Arch>,
    pub artifact: Artifact,
    pub module: ModuleId,
    /// Where in the source, for a build with line tables.
    pub location: Option<Location>,
    /// The GPU architecture that this was judged for, if it is not the kernel's own.
    pub target: Option<Arch>,
    /// Tells apart the findings of one rule on one kernel: the budget's name, for example.
    pub aspect: Option<&'static str>,
    /// How bad it is, in the rule's own unit. A baseline accepts it up to the recorded value.
    pub value: Option<u64>,
    /// Whether the kernel ran, or with a `target` would run. Null where no profile tells.
    pub launched: Option<bool>,
    /// Its part of all the time that kernels took.
    pub time_share: Option<f64>,
    #[serde(skip)]
    pub row: Option<KernelId>,
    #[serde(skip)]
    pub(crate) is_in_loop: bool,
}

impl Finding {
    pub(crate) fn of_module(
        rule: RuleId,
        severity: Severity,
        problem: Problem,
        module: &Module,
    ) -> Finding {
        Finding {
            rule,
            severity,
            message: problem.message,
            help: problem.help.unwrap_or_else(|| rule.remedy.to_owned()),
            kernel: None,
            variant: None,
            arch: module.arch,
            artifact: module.artifact.clone(),
            module: module.id,
            location: problem.location,
            target: None,
            aspect: problem.aspect,
            value: problem.value,
            launched: None,
            time_share: None,
            row: None,
            is_in_loop: problem.is_in_loop,
        }
    }

    pub(crate) fn of_kernel(
        rule: RuleId,
        severity: Severity,
        problem: Problem,
        row: Row,
    ) -> Finding {
        let finding = Finding::of_module(rule, severity, problem, row.module);
        Finding {
            kernel: row.kernel.symbol().cloned(),
            variant: row.kernel.variant(),
            location: finding.location.or_else(|| row.kernel.location.clone()),
            row: Some(row.id),
            ..finding
        }
    }

    /// True for a warning on a kernel that never ran.
    pub fn is_idle_warning(&self) -> bool {
        self.launched == Some(false) && self.severity == Severity::Warning
    }

    /// What the finding is about: the kernel's short name, or else the file.
    pub fn subject(&self) -> String {
        labelled(
            self.kernel.as_ref().map_or(&self.artifact, Name::display),
            self.variant.as_deref(),
        )
    }

    /// The rule, aspect and target: what stays the same from build to build.
    pub fn key(&self) -> String {
        let mut key = self.rule.name.to_owned();
        key.extend(self.aspect.map(|aspect| format!("/{aspect}")));
        key.extend(self.target.map(|target| format!("@{target}")));
        key
    }
}
