//! What stands between a result and the whole truth.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Artifact, Name};

/// Each stage returns its own, and the next adds to them.
#[derive(Clone, Debug, Default)]
pub struct Caveats {
    pub unreadable: Vec<Unreadable>,
    pub unanswered: Vec<Unanswered>,
    /// What is worth knowing and is no failure.
    pub notes: Vec<String>,
}

impl Caveats {
    pub fn is_complete(&self) -> bool {
        self.unreadable.is_empty() && self.unanswered.is_empty()
    }

    /// Why it is incomplete, a sentence each.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        let unanswered = |gap: &Unanswered| format!("{}\n  help: {}", gap.message, gap.help);
        let unreadable = self.unreadable.iter().map(ToString::to_string);
        unreadable.chain(self.unanswered.iter().map(unanswered))
    }

    #[must_use]
    pub fn and(mut self, other: &Caveats) -> Caveats {
        self.unreadable.extend_from_slice(&other.unreadable);
        self.unanswered.extend_from_slice(&other.unanswered);
        self.notes.extend_from_slice(&other.notes);
        self
    }

    #[must_use]
    pub fn with(mut self, unanswered: impl IntoIterator<Item = Unanswered>) -> Caveats {
        self.unanswered.extend(unanswered);
        self
    }
}

/// An input, or a part of one, that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Unreadable {
    pub artifact: Artifact,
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
    /// The fix.
    pub help: String,
    /// The kernels that lack the value.
    pub kernels: Vec<Name>,
}

impl Unanswered {
    pub fn new(rule: Option<&'static str>, message: String, help: impl Into<String>) -> Unanswered {
        Unanswered { rule, message, help: help.into(), kernels: Vec::new() }
    }
}
