use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Arch, Location, Name, Text};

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

/// One thing that a rule has to say.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// The figure and the limit.
    pub message: String,
    /// The way out.
    pub help: String,
    /// The kernel's `name`; null for a finding about a whole module.
    pub kernel: Option<Name>,
    pub arch: Option<Arch>,
    pub artifact: Text,
    /// An index into `modules`.
    pub module: usize,
    /// Where in the source, for a build with line tables.
    pub location: Option<Location>,
    /// The GPU architecture that this was judged for, if it is not the kernel's own.
    pub target: Option<Arch>,
    /// Tells apart the findings of one rule on one kernel: the budget's name, for example.
    pub aspect: Option<&'static str>,
    /// How bad it is, in the rule's own unit. A baseline accepts it up to the recorded value.
    pub value: Option<u64>,
    /// The index of the kernel's row.
    #[serde(skip)]
    pub row: Option<usize>,
}

impl Finding {
    /// What the finding is about: the kernel's short name, or else the file.
    pub fn subject(&self) -> &str {
        self.kernel.as_ref().map_or(&self.artifact, Name::display)
    }

    /// The rule, aspect and target: what stays the same from build to build.
    pub fn key(&self) -> String {
        let mut key = self.rule.to_owned();
        key.extend(self.aspect.map(|aspect| format!("/{aspect}")));
        key.extend(self.target.map(|target| format!("@{target}")));
        key
    }
}

/// An input, or a part of one, that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Unreadable {
    pub artifact: Text,
    /// Where in the artifact: a section and offset, or a line.
    pub place: Option<String>,
    pub message: String,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{}, {place}: {}", self.artifact, self.message),
            None => write!(f, "{}: {}", self.artifact, self.message),
        }
    }
}

/// Something that was asked for and that the input cannot answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Unanswered {
    /// The rule that went without an answer; null for a filter.
    pub rule: Option<&'static str>,
    pub message: String,
    /// The cure.
    pub help: String,
    /// The kernels that lack the figure.
    pub kernels: Vec<Name>,
    #[serde(skip)]
    pub is_empty_filter: bool,
}

impl Unanswered {
    pub fn new(rule: Option<&'static str>, message: String, help: impl Into<String>) -> Unanswered {
        Unanswered { rule, message, help: help.into(), kernels: Vec::new(), is_empty_filter: false }
    }

    /// `option` is a filter as it was given, such as `--arch sm_90`.
    pub fn empty_filter(option: &str, help: impl Into<String>) -> Unanswered {
        Unanswered {
            is_empty_filter: true,
            ..Unanswered::new(None, format!("{option} matches no kernel"), help)
        }
    }
}
