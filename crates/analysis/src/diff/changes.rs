//! One row of a comparison.

use std::cmp::Reverse;

use cubinspect_model::metric;
use cubinspect_model::units::grouped;
use cubinspect_model::{Arch, Artifact, KernelId, KernelName, Name};
use schemars::JsonSchema;
use serde::Serialize;

use super::aspect::Aspect;
use super::deltas::Deltas;
use super::side::SideKernel;
use super::targets::TargetLoss;
use super::{conflicts, edits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Worse,
    Removed,
    Added,
    Improved,
    /// Its values, code or name moved, to no effect that makes a regression.
    Changed,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Status::Worse => "worse",
            Status::Removed => "removed",
            Status::Added => "added",
            Status::Improved => "improved",
            Status::Changed => "changed",
        }
    }
}

/// What ties a kernel to the other build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The same name in the same file.
    Name,
    /// The same name in another file.
    Moved,
    /// The same template, with arguments that are alike.
    Arguments,
    /// Another name, with equal or near code, or a like name and the same interface.
    Renamed,
    /// One more, or one fewer, of a name that several kernels share.
    SameName,
    /// Its template is compared as a whole.
    Family,
    /// It came or went with its file, and another file has it.
    File,
    /// It is built for other architectures.
    Architecture,
    /// Nothing.
    Unpaired,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Change {
    pub status: Status,
    #[serde(flatten)]
    pub name: KernelName,
    pub id: String,
    pub family: String,
    pub arch: Option<Arch>,
    pub artifact: Artifact,
    pub basis: Basis,
    /// Its symbol in the old build, or its `id` in a baseline.
    pub old_name: Option<Name>,
    pub old_artifact: Option<Artifact>,
    pub reasons: Vec<String>,
    /// For a kernel that is worse, an index into `causes`.
    pub cause: Option<usize>,
    /// It lost a block to be rid of spills in a loop, which is no regression.
    pub trade_off: bool,
    /// Its machine code is known to differ.
    pub code_changed: bool,
    pub code_bytes_change: Option<i64>,
    pub old: Option<Metrics>,
    pub new: Option<Metrics>,
    /// The new kernel, or else another build of it.
    #[serde(skip)]
    pub kernel: Option<KernelId>,
    /// True if its reasons say more than its values show.
    #[serde(skip)]
    pub has_news: bool,
    /// What moved most.
    #[serde(skip)]
    pub aspect: Option<Aspect>,
    #[serde(skip)]
    pub weight: u64,
    #[serde(skip)]
    pub(super) target_loss: Option<TargetLoss>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct Metrics {
    pub registers: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    /// Stores and loads, callees included.
    pub spill_bytes: Option<u64>,
    pub instructions: Option<u64>,
    pub code_bytes: Option<u64>,
    pub blocks_per_sm: Option<u64>,
    pub occupancy: Option<f64>,
}

impl Metrics {
    fn of(row: &SideKernel) -> Metrics {
        Metrics {
            registers: row.read(&metric::REGISTERS).whole(),
            shared_bytes: row.read(&metric::STATIC_SHARED).whole(),
            stack_bytes: row.read(&metric::STACK).whole(),
            spill_bytes: row.read(&metric::SPILLS).whole(),
            instructions: row.read(&metric::INSTRUCTIONS).whole(),
            code_bytes: row.read(&metric::CODE).whole(),
            blocks_per_sm: row.read(&metric::BLOCKS_PER_SM).whole(),
            occupancy: row.read(&metric::OCCUPANCY).exact(),
        }
    }
}

/// A kernel before and after, with what moved.
pub(super) struct Draft<'a> {
    pub(super) old: Option<&'a SideKernel<'a>>,
    pub(super) new: Option<&'a SideKernel<'a>>,
    /// The one of the two that names it, or another build of it.
    pub(super) subject: &'a SideKernel<'a>,
    pub(super) basis: Basis,
    pub(super) is_whole_family: bool,
    pub(super) deltas: Deltas,
    pub(super) is_exempt: bool,
}

impl Draft<'_> {
    /// `None` if nothing changed.
    pub(super) fn into_change(self) -> Option<Change> {
        let Draft {
            old,
            new,
            subject,
            basis,
            deltas: Deltas { mut moved, remarks, is_trade_off, target_loss, .. },
            ..
        } = self;
        moved.sort_by_key(|delta| (!delta.is_worse, Reverse(delta.weight)));
        let both = old.zip(new);
        let code_changed = both.is_some_and(|(old, new)| has_other_code(old, new));
        let first = moved.first().map(|delta| (delta.is_worse, delta.aspect));
        let weight =
            moved.iter().filter(|delta| Some(delta.is_worse) == first.map(|first| first.0));
        let weight = weight.map(|delta| delta.weight).sum();

        let mut reasons: Vec<_> = moved.into_iter().map(|delta| delta.message).collect();
        if let Some((old, new)) = both.filter(|_| reasons.is_empty()) {
            reasons = harmless_moves(old, new);
            reasons.extend(
                (reasons.is_empty() && code_changed)
                    .then(|| "code differs, same resources".to_owned()),
            );
        }
        reasons.extend(remarks);
        let provenance =
            both.and_then(|(old, new)| provenance(old, new, basis, self.is_whole_family));
        let both = both.and_then(|(old, new)| old.row().zip(new.row()));
        let mut edits = Vec::new();
        if let Some((old, new)) = both.filter(|_| !reasons.is_empty() && basis != Basis::Family) {
            edits = edits::new_costs(old.code(), new.code());
            if code_changed {
                edits.extend(conflicts::new_and_gone(old, new));
            }
            edits.extend(edits::likely_cause(old, new));
        }
        let has_news = is_trade_off || !edits.is_empty();
        reasons.append(&mut edits);
        reasons.extend(provenance);
        let status = match (first, old, new) {
            (Some((true, _)), ..) if !self.is_exempt => Status::Worse,
            (_, None, Some(_)) => Status::Added,
            (_, _, None) => Status::Removed,
            _ if matches!(basis, Basis::SameName | Basis::Family) => Status::Added,
            (Some((false, _)), ..) => Status::Improved,
            _ if reasons.is_empty() => return None,
            _ => Status::Changed,
        };
        let old = old.filter(|_| status != Status::Added);
        let code = |side: Option<&SideKernel>| {
            side.map_or(Some(0), |row| i64::try_from(row.kernel().code_bytes?).ok())
        };
        Some(Change {
            status,
            name: subject.kernel().name.clone(),
            id: subject.stable_id().to_owned(),
            family: subject.kernel().name.family().to_owned(),
            arch: new.or(old).unwrap_or(subject).kernel().arch,
            artifact: subject.kernel().artifact.clone(),
            basis,
            old_name: old.and_then(|row| row.kernel().symbol().cloned()),
            old_artifact: old.map(|row| row.kernel().artifact.clone()),
            reasons: if status == Status::Added { Vec::new() } else { reasons },
            cause: None,
            has_news,
            trade_off: is_trade_off,
            code_changed,
            code_bytes_change: code(new).zip(code(old)).map(|(new, old)| new - old),
            old: old.map(Metrics::of),
            new: new.map(Metrics::of),
            kernel: (new.is_some() || basis == Basis::Architecture).then_some(subject.id),
            aspect: first.map(|first| first.1),
            weight,
            target_loss,
        })
    }
}

fn has_other_code(old: &SideKernel, new: &SideKernel) -> bool {
    fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.is_some() && b.is_some() && a != b
    }
    differ(old.kernel().code_hash, new.kernel().code_hash)
        || differ(old.kernel().code_bytes, new.kernel().code_bytes)
}

/// The resources that moved within their tolerance, or to no effect.
fn harmless_moves(old: &SideKernel, new: &SideKernel) -> Vec<String> {
    let mut moves = Vec::new();
    for metric in [&metric::REGISTERS, &metric::SHARED, &metric::STACK, &metric::SPILLS] {
        let metrics = old.read(metric).whole().zip(new.read(metric).whole());
        if let Some((was, now)) = metrics.filter(|(was, now)| was != now) {
            moves.push(format!("{} {} → {}", metric.name, grouped(was), grouped(now)));
        }
    }
    moves
}

/// What the reader must know of how the two were paired.
fn provenance(
    old: &SideKernel,
    new: &SideKernel,
    basis: Basis,
    is_whole_family: bool,
) -> Option<String> {
    let (was, now) = (old.kernel(), new.kernel());
    match basis {
        Basis::Renamed => Some(format!("it was named {}", was.display_name())),
        Basis::Arguments => {
            Some(format!("its template arguments changed from {}", was.display_name()))
        }
        Basis::Moved => Some(format!("it was in {}", was.artifact)),
        Basis::SameName => Some("against the nearest kernel of this name".to_owned()),
        Basis::Family if !is_whole_family => Some(
            "it could not be paired, so it is held to the worst of its family's nearest instances"
                .to_owned(),
        ),
        Basis::Family => Some(format!(
            "its instances could not be paired, so {} is compared as a whole family",
            now.name.family()
        )),
        _ => (was.arch != now.arch).then(|| format!("it was built for {}", Arch::label(was.arch))),
    }
}
