//! Folds the kernels that are worse into what made them so.

use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Arch, Artifact};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::aspect::Aspect;
use super::changes::{Change, Status};
use super::targets::TargetLoss;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CauseKind {
    /// Kernels that are now compiled with `-G`.
    DebugBuild,
    /// An architecture or PTX that is no longer built.
    Target,
    /// A file that went with kernels which nothing else builds.
    File,
    /// One kernel, or instances of one template, that got worse in one way.
    Family,
    TotalCode,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cause {
    pub kind: CauseKind,
    /// The target, file, kernel or template.
    pub subject: String,
    /// The whole of it, in a sentence.
    pub message: String,
    /// How many of `changes` it accounts for.
    pub kernels: usize,
    pub architectures: Vec<Option<Arch>>,
    pub artifacts: Vec<Artifact>,
    /// Indexes into `changes`, the worst first.
    #[serde(skip)]
    pub changes: Vec<usize>,
}

impl Cause {
    pub(super) fn total_code(subject: String, message: String) -> Cause {
        let (architectures, artifacts, changes) = Default::default();
        Cause {
            kind: CauseKind::TotalCode,
            subject,
            message,
            kernels: 0,
            architectures,
            artifacts,
            changes,
        }
    }
}

/// What the changes of one cause have in common.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    DebugBuild,
    Target(TargetLoss),
    File(Artifact),
    Family(String, Option<Aspect>),
}

/// `changes` has the worst first, and so has the result. Each change learns its cause.
pub(super) fn fold(changes: &mut [Change]) -> Vec<Cause> {
    let mut groups = IndexMap::<_, Vec<usize>, RandomState>::default();
    for (index, change) in changes.iter().enumerate().filter(|(_, c)| c.status == Status::Worse) {
        let key = match (change.aspect, &change.target_loss) {
            (Some(Aspect::Architecture), Some(loss)) => Key::Target(loss.clone()),
            (Some(Aspect::DebugBuild), _) => Key::DebugBuild,
            (Some(Aspect::File), _) => Key::File(change.artifact.clone()),
            (aspect, _) => Key::Family(change.family.clone(), aspect),
        };
        groups.entry(key).or_default().push(index);
    }
    groups.sort_by_key(|key, _| *key != Key::DebugBuild);
    let mut causes = Vec::new();
    for (key, members) in groups {
        members.iter().for_each(|&at| changes[at].cause = Some(causes.len()));
        causes.push(cause(key, members, changes));
    }
    causes
}

fn cause(key: Key, members: Vec<usize>, changes: &[Change]) -> Cause {
    let each = || members.iter().map(|&at| &changes[at]);
    let (worst, count) = (&changes[members[0]], counted(members.len(), "kernel"));
    let mut architectures: Vec<_> = each().map(|change| change.arch).collect();
    architectures.sort_unstable();
    architectures.dedup();
    let artifacts: IndexSet<_> = each().map(|change| change.artifact.clone()).collect();
    let (kind, subject, message) = match key {
        Key::DebugBuild => {
            let message = format!("now a debug build (-G), which is not optimized ({count})");
            (CauseKind::DebugBuild, "-G".to_owned(), message)
        }
        Key::Target(loss) => {
            let target = Arch::label(worst.arch);
            let message = match loss.narrowed_to {
                Some(_) => format!("{loss} ({count})"),
                None => format!("{target} dropped ({count}): {loss}"),
            };
            (CauseKind::Target, target, message)
        }
        Key::File(file) => {
            let message = format!("{file} was removed, with {count} that no other file has");
            (CauseKind::File, file.to_string(), message)
        }
        Key::Family(..) => {
            let reason = worst.reasons.join("; ");
            let is_one = each().all(|change| change.id == worst.id);
            let name = if is_one { worst.name.display() } else { &worst.family };
            let archs = listed(architectures.iter().map(|&arch| Arch::label(arch)), 4);
            let message = match members.len() {
                1 => format!("{name} ({archs}): {reason}"),
                _ => format!("{name} ({count}; {archs}): at worst, {reason}"),
            };
            (CauseKind::Family, name.to_owned(), message)
        }
    };
    Cause {
        kind,
        subject,
        message,
        kernels: members.len(),
        architectures,
        artifacts: artifacts.into_iter().collect(),
        changes: members,
    }
}
