//! What a rule is, and what it may answer.

use cubinspect_analysis::diff::Comparison;
use cubinspect_analysis::placement::Placement;
use cubinspect_gpu::Gpu;
use cubinspect_model::metric::Metric;
use cubinspect_model::{Arch, Artifact, Diagnostic, KernelId, Location, Missing, Module, Needs};
use schemars::JsonSchema;
use serde::Serialize;

use crate::requirements::Requirements;
use crate::subject::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Deny,
    Warn,
    Allow,
}

impl Level {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Level::Deny => Some(Severity::Error),
            Level::Warn => Some(Severity::Warning),
            Level::Allow => None,
        }
    }

    /// `error`, `warning` or `off`.
    pub fn outcome(self) -> &'static str {
        self.severity().map_or("off", Severity::as_str)
    }
}

/// One rule. Its help, its page in the docs and its SARIF metadata all come from here.
#[derive(Debug, Serialize)]
pub struct Rule {
    pub name: &'static str,
    pub default: Level,
    pub summary: &'static str,
    pub why: &'static str,
    pub remedy: &'static str,
    #[serde(skip)]
    pub(crate) checks: &'static [Check],
    /// The work that a scan must do for it.
    #[serde(skip)]
    pub(crate) needs: Needs,
    /// True where the user has asked what it checks, without denying it by name. It then owes an
    /// answer if it is an error.
    #[serde(skip)]
    pub(crate) is_asked: fn(&Subject) -> bool,
    #[serde(skip)]
    pub(crate) acceptance: Acceptance,
    /// True if `show` has advice of its own on the subject, and so does not repeat the help.
    #[serde(skip)]
    pub(crate) is_advised_apart: bool,
}

impl Rule {
    pub(crate) const USUAL: Rule = Rule {
        name: "",
        default: Level::Allow,
        summary: "",
        why: "",
        remedy: "",
        checks: &[],
        needs: Needs::NOTHING,
        is_asked: |_| false,
        acceptance: Acceptance::UpToValue,
        is_advised_apart: false,
    };
}

/// When a baseline accepts a finding that it has recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Acceptance {
    UpToValue,
    /// Also while spills and stack stay within the tolerances of a regression.
    WithinTolerance,
    Never,
}

#[derive(Debug)]
pub(crate) enum Check {
    Kernel(fn(&Subject) -> Verdict),
    /// A check whose answer depends on the GPU, and so is repeated for each target.
    Launch(fn(&Subject) -> Verdict),
    /// Made for each budget of a kernel, with its limit.
    Budget(fn(&Subject, &'static Metric, f64) -> Verdict),
    /// Made for each kernel of which something is required or forbidden.
    Requirements(fn(&Subject, &Requirements) -> Verdict),
    /// Made for each kernel on each target.
    Target(fn(&Placement, &Gpu) -> Verdict),
    Module(fn(&Module) -> Option<Problem>),
    Diagnostic(fn(&Diagnostic) -> Option<Problem>),
    Comparison(fn(&Comparison) -> Vec<Regression>),
}

/// A problem that a comparison shows, and what it is about.
pub(crate) struct Regression {
    pub(crate) problem: Problem,
    pub(crate) kernel: Option<KernelId>,
    pub(crate) arch: Option<Arch>,
    pub(crate) artifact: Option<Artifact>,
}

/// A problem, none, or the value that it would take to tell.
pub(crate) type Verdict = Result<Option<Problem>, Missing>;

#[derive(Debug, Default)]
pub(crate) struct Problem {
    pub(crate) message: String,
    /// The way out, where it is more specific than the rule's remedy.
    pub(crate) help: Option<String>,
    pub(crate) value: Option<u64>,
    pub(crate) aspect: Option<&'static str>,
    pub(crate) location: Option<Location>,
    /// True if it can be lived with: then it is an error only if the user denies the rule.
    pub(crate) is_avoidable: bool,
    /// True if it rests on a guess: then it is never more than a warning.
    pub(crate) is_uncertain: bool,
    /// True if it lies in a loop: then it is listed before the rule's other findings.
    pub(crate) is_in_loop: bool,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Problem {
        Problem { message: message.into(), ..Problem::default() }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Problem {
        Problem { help: Some(help.into()), ..self }
    }

    pub(crate) fn value(self, value: impl Into<u64>) -> Problem {
        Problem { value: Some(value.into()), ..self }
    }

    pub(crate) fn aspect(self, aspect: &'static str) -> Problem {
        Problem { aspect: Some(aspect), ..self }
    }
}
