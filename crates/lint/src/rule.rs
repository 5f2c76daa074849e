//! What a rule is, and what it may answer.

use cubinspect_model::{Diagnostic, Finding, Kernel, KernelKind, Location, Module, Severity};
use serde::Serialize;

use crate::subject::Subject;
use crate::{RULES, suggestion};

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
}

#[derive(Debug)]
pub(crate) enum Check {
    Kernel(fn(&Subject) -> Verdict),
    /// A check whose answer depends on the GPU, and so is repeated for each target.
    Launch(fn(&Subject) -> Verdict),
    Module(fn(&Module) -> Option<Problem>),
    Diagnostic(fn(&Diagnostic) -> Option<Problem>),
}

impl Rule {
    pub fn named(name: &str) -> Result<&'static Rule, String> {
        let wanted = name.trim().to_ascii_lowercase().replace('_', "-");
        RULES.iter().copied().find(|rule| rule.name == wanted).ok_or_else(|| {
            format!(
                "there is no rule `{name}`{}",
                suggestion(name, RULES.iter().map(|rule| rule.name))
            )
        })
    }

    /// Its place in the registry, which is the order of importance.
    pub(crate) fn rank(name: &str) -> usize {
        RULES.iter().position(|rule| rule.name == name).unwrap_or(RULES.len())
    }

    /// A finding about a module, which the caller may narrow to a kernel.
    pub(crate) fn finding(&self, severity: Severity, problem: Problem, module: &Module) -> Finding {
        Finding {
            rule: self.name,
            severity,
            message: problem.message,
            help: problem.help.unwrap_or_else(|| self.remedy.to_owned()),
            kernel: None,
            arch: module.arch,
            artifact: module.artifact.clone(),
            module: module.id,
            location: problem.location,
            target: None,
            aspect: problem.aspect,
            value: problem.value,
            row: None,
        }
    }
}

/// Narrows a module's finding to the kernel in `row`.
pub(crate) fn about(finding: Finding, row: usize, kernel: &Kernel) -> Finding {
    Finding {
        kernel: kernel.symbol().cloned(),
        location: finding.location.or_else(|| kernel.location.clone()),
        row: Some(row),
        ..finding
    }
}

/// A problem, none, or the figure that it would take to tell.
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

/// A figure that an input does not state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Missing {
    Architecture,
    Limits,
    Registers,
    Shared,
    Constants,
    Stack,
    Spills,
    Parameters,
    Code,
    Instructions,
    LaunchBounds,
    MinBlocks,
    FinalFigures,
    CompilerMessages,
    Images,
}

impl Missing {
    /// What is not known.
    pub(crate) fn figure(self) -> &'static str {
        match self {
            Missing::Architecture => "the architecture",
            Missing::Limits => "the hardware limits",
            Missing::Registers => "the registers",
            Missing::Shared => "the shared memory",
            Missing::Constants => "the constant memory",
            Missing::Stack => "the stack",
            Missing::Spills => "the spills",
            Missing::Parameters => "the parameter size",
            Missing::Code => "the code size",
            Missing::Instructions => "the instructions",
            Missing::LaunchBounds => "the declared bounds",
            Missing::MinBlocks => "the minimum block count",
            Missing::FinalFigures => "the figures after linking",
            Missing::CompilerMessages => "the compiler's messages",
            Missing::Images => "the embedded PTX",
        }
    }

    /// Why this kind of input lacks it, and where to get it.
    pub(crate) fn cure(self, kind: KernelKind) -> &'static str {
        match (self, kind) {
            (Missing::Architecture, _) => "the log names none: give it with --assume-arch",
            (Missing::Limits, _) => "this cubinspect does not know the architecture: upgrade it",
            (Missing::FinalFigures, _) => "read the linked library or executable",
            (Missing::CompilerMessages | Missing::MinBlocks, _) => {
                "pass the build's log (-Xptxas -v) as well"
            }
            (_, KernelKind::Ptx) => "PTX has no such figure: read the cubin or the log of ptxas",
            (_, KernelKind::Log) => {
                "this log does not state it: read the binary instead, or as well"
            }
            (Missing::Spills, _) => {
                "binaries record spills only from CUDA 12.6: pass the build's log (-Xptxas -v) as well"
            }
            (Missing::Instructions, _) => {
                "instructions are decoded from sm_70 on: narrow the run with --arch"
            }
            _ => "read the linked library or executable",
        }
    }
}
