//! One row of a comparison.

use std::cmp::Reverse;

use cubinspect_model::metric;
use cubinspect_model::units::grouped;
use cubinspect_model::{Arch, Artifact, KernelId, KernelName, Name};
use schemars::JsonSchema;
use serde::Serialize;

use super::aspect::Aspect;
use super::code_change::{CodeChange, has_other_code};
use super::deltas::Deltas;
use super::opcodes::{self, OpcodeChanges};
use super::side::SideKernel;
use super::targets::TargetLoss;
use super::{conflicts, edits, provenance};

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
    #[serde(rename = "namesake")]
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
    /// For Triton, what tells it from other builds of its name.
    pub variant: Option<String>,
    /// True if its occupancy is an upper bound, for dynamic shared memory of unknown size.
    pub upper_bound: bool,
    pub arch: Option<Arch>,
    pub artifact: Artifact,
    pub basis: Basis,
    /// Its symbol in the old build, or its `id` in a baseline.
    pub old_name: Option<Name>,
    pub old_artifact: Option<Artifact>,
    pub reasons: Vec<String>,
    /// For a kernel that is worse, an index into `causes`.
    pub cause: Option<usize>,
    /// It lost a block for less work, or to be rid of spills in a loop, which is no regression.
    pub trade_off: bool,
    /// Where nothing states its block size, and it lost blocks at only some: those sizes. That is a
    /// warning.
    pub worse_at_block_sizes: Vec<u32>,
    /// Its machine code is known to differ.
    pub code_changed: bool,
    /// Null if it has no pair, or if a side does not tell.
    pub code_change: Option<CodeChange>,
    /// For `different` code, where both sides have their counts.
    pub opcode_changes: Vec<OpcodeChanges>,
    /// New over old, on the busiest unit, for each unit of output. An estimate.
    pub work_ratio: Option<f64>,
    pub code_bytes_change: Option<i64>,
    pub old: Option<Metrics>,
    pub new: Option<Metrics>,
    /// The new kernel, or else another build of it.
    #[serde(skip)]
    pub kernel: Option<KernelId>,
    /// True if its reasons say more than its values show.
    #[serde(skip)]
    pub has_news: bool,
    /// True if they name instructions or bank conflicts that came or went.
    #[serde(skip)]
    pub has_edits: bool,
    /// What is said of `worse_at_block_sizes`.
    #[serde(skip)]
    pub warning: Option<String>,
    /// All that got worse, if a tolerance can cover each.
    #[serde(skip)]
    pub tolerable: Option<Vec<Aspect>>,
    /// What moved most.
    #[serde(skip)]
    pub aspect: Option<Aspect>,
    #[serde(skip)]
    pub weight: u64,
    #[serde(skip)]
    pub(super) target_loss: Option<TargetLoss>,
}

impl Change {
    /// True if a baseline of the old build would gain or lose a kernel by it.
    pub fn adds_or_removes_kernel(&self) -> bool {
        self.basis != Basis::Name && (self.old.is_some() || self.new.is_some())
    }

    /// True if code of the old build is known to have no equivalent in the new one.
    pub fn breaks_equivalence(&self) -> bool {
        self.code_change == Some(CodeChange::Different)
            || self.basis == Basis::Family
            || self.old.is_some() && self.new.is_none()
    }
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

impl<'a> Draft<'a> {
    /// The old and the new kernel, if they are taken to be one.
    pub(super) fn pair(&self) -> Option<(&'a SideKernel<'a>, &'a SideKernel<'a>)> {
        self.old.zip(self.new).filter(|_| !matches!(self.basis, Basis::SameName | Basis::Family))
    }

    fn tolerable(&self) -> Option<Vec<Aspect>> {
        let is_tolerable = |aspect: &Aspect| match aspect {
            Aspect::Spills | Aspect::Occupancy | Aspect::Code => true,
            Aspect::Stack => !self.subject.kernel().has_open_ended_stack(),
            Aspect::Work => !self.deltas.is_work_intolerable,
            _ => false,
        };
        let worse = self.deltas.moved.iter().filter(|delta| delta.is_worse);
        let mut aspects: Vec<_> = worse.map(|delta| delta.aspect).collect();
        aspects.sort_unstable();
        aspects.dedup();
        aspects.iter().all(is_tolerable).then_some(aspects)
    }

    /// `None` if nothing changed.
    pub(super) fn into_change(self) -> Option<Change> {
        let pair = self.pair();
        let tolerable = self.tolerable();
        let code_change = pair.and_then(|(old, new)| CodeChange::between(old, new).ok());
        let Draft {
            old,
            new,
            subject,
            basis,
            deltas:
                Deltas {
                    mut moved, remarks, is_trade_off, target_loss, work_ratio, partial_loss, ..
                },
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
        reasons.extend(partial_loss.iter().map(|loss| loss.message.clone()));
        if let Some((old, new)) = both.filter(|_| reasons.is_empty()) {
            reasons = harmless_moves(old, new);
            reasons.extend(
                (reasons.is_empty() && code_changed)
                    .then(|| same_resources(old, new, code_change).to_owned()),
            );
        }
        reasons.extend(remarks);
        let pairing = both.and_then(|(old, new)| how_paired(old, new, basis, self.is_whole_family));
        let mut edits =
            Vec::from_iter(pair.and_then(|(old, new)| opcodes::lost_tensor_cores(old, new)));
        let has_lost_tensor_cores = !edits.is_empty();
        let mut likely_cause = None;
        if let Some((old, new)) = both.filter(|_| !reasons.is_empty() && basis != Basis::Family) {
            edits.extend(edits::new_costs(old, new));
            if let Some((old, new)) = old.row().zip(new.row()).filter(|_| code_changed) {
                edits.extend(opcodes::narrower_accesses(old, new));
                edits.extend(conflicts::new_and_gone(old, new));
            }
            likely_cause = edits::likely_cause(old, new);
        }
        let has_edits = !edits.is_empty();
        edits.extend(likely_cause);
        let rows = pair.and_then(|(old, new)| old.row().zip(new.row()));
        let different = rows.filter(|_| code_change == Some(CodeChange::Different));
        let has_news = is_trade_off || !edits.is_empty();
        reasons.append(&mut edits);
        reasons.extend(pairing);
        let status = match (first, old, new) {
            (Some((true, _)), ..) if !self.is_exempt => Status::Worse,
            (_, None, Some(_)) => Status::Added,
            (_, _, None) => Status::Removed,
            _ if matches!(basis, Basis::SameName | Basis::Family) => Status::Added,
            (Some((false, _)), ..) if !has_lost_tensor_cores && partial_loss.is_none() => {
                Status::Improved
            }
            _ if reasons.is_empty() => return None,
            _ => Status::Changed,
        };
        let old = old.filter(|_| status != Status::Added);
        let partial_loss = partial_loss.filter(|_| status != Status::Worse && !self.is_exempt);
        let code = |side: Option<&SideKernel>| {
            side.map_or(Some(0), |row| i64::try_from(row.kernel().code_bytes?).ok())
        };
        Some(Change {
            status,
            name: subject.kernel().name.clone(),
            id: subject.stable_id().to_owned(),
            family: subject.kernel().name.family().to_owned(),
            variant: subject.kernel().variant(),
            upper_bound: subject.launch_occupancy().occupancy().is_ok_and(|fit| fit.upper_bound),
            arch: new.or(old).unwrap_or(subject).kernel().arch,
            artifact: subject.kernel().artifact.clone(),
            basis,
            old_name: old.and_then(|row| row.kernel().symbol().cloned()),
            old_artifact: old.map(|row| row.kernel().artifact.clone()),
            warning: partial_loss.as_ref().map(|_| reasons.join("; ")),
            worse_at_block_sizes: partial_loss.map(|loss| loss.sizes).unwrap_or_default(),
            tolerable,
            reasons: if status == Status::Added { Vec::new() } else { reasons },
            cause: None,
            has_news,
            has_edits,
            trade_off: is_trade_off,
            code_changed,
            code_change,
            opcode_changes: different
                .map(|(old, new)| opcodes::moved(old, new))
                .unwrap_or_default(),
            work_ratio: work_ratio.map(|ratio| (ratio * 1000.0).round() / 1000.0),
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

/// For a kernel of which nothing but the code changed.
fn same_resources(old: &SideKernel, new: &SideKernel, change: Option<CodeChange>) -> &'static str {
    let hashes = old.kernel().code_hash.zip(new.kernel().code_hash);
    match change {
        Some(CodeChange::Equivalent) => "equivalent code: only offsets or register numbers differ",
        _ if hashes.is_some_and(|(was, now)| was == now) => {
            "a callee or the data that it reads differs"
        }
        _ => "code differs, same resources",
    }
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

/// How the two were paired, unless that is plain.
fn how_paired(
    old: &SideKernel,
    new: &SideKernel,
    basis: Basis,
    is_whole_family: bool,
) -> Option<String> {
    let (was, now) = (old.kernel(), new.kernel());
    match basis {
        Basis::Renamed => Some(format!("it was named {}", was.display_name())),
        Basis::Arguments => Some(provenance::of_arguments(old, new)),
        Basis::Moved => Some(format!("it was in {}", was.artifact)),
        Basis::SameName => Some("compared with the most similar kernel of this name".to_owned()),
        Basis::Family if !is_whole_family => Some(
            "it could not be paired, so it is compared with the worst of the most similar instances of its template"
                .to_owned(),
        ),
        Basis::Family => Some(format!(
            "its instances could not be paired, so {} is compared as a whole family",
            now.name.family()
        )),
        _ => provenance::of_architecture(old, new),
    }
}
