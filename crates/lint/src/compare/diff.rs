//! What changed between two builds.

use std::cmp::Reverse;

use cubinspect_model::{Arch, Kernel, KernelName, Report, Text};
use serde::Serialize;

use super::changes::{self, Shift};
use super::entries;
use super::pairing::{Pair, pair};
use crate::gaps::{Gap, unanswered};
use crate::rules::regression;
use crate::{Selection, Settings};

/// What `cubinspect diff` prints.
#[derive(Debug, Serialize)]
pub struct Diff {
    pub summary: Totals,
    /// The worst first. Kernels that did not change are not listed.
    pub changes: Vec<Change>,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    pub worse: usize,
    pub improved: usize,
    pub added: usize,
    pub removed: usize,
    pub changed: usize,
    pub unchanged: usize,
    /// Null if no kernel of that side states its size.
    pub old_code_bytes: Option<u64>,
    pub new_code_bytes: Option<u64>,
    /// Set if all code together grew past the configured limit.
    pub code_regression: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Worse,
    Removed,
    Added,
    Improved,
    /// Its figures or its name moved, to no effect that makes a regression.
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

#[derive(Debug, Serialize)]
pub struct Change {
    pub status: Status,
    #[serde(flatten)]
    pub name: KernelName,
    pub arch: Option<Arch>,
    pub artifact: Text,
    pub reasons: Vec<String>,
    pub code_bytes_change: Option<i64>,
    pub old: Option<Figures>,
    pub new: Option<Figures>,
    #[serde(skip)]
    weight: u64,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Figures {
    pub registers: Option<u32>,
    pub shared_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    /// Stores and loads, callees included.
    pub spill_bytes: Option<u64>,
    pub instructions: Option<u64>,
    pub code_bytes: Option<u64>,
    pub blocks_per_sm: Option<u32>,
    pub occupancy: Option<f64>,
}

impl Figures {
    fn of(kernel: &Kernel) -> Figures {
        Figures {
            registers: kernel.registers,
            shared_bytes: kernel.shared_bytes,
            stack_bytes: kernel.stack_bytes,
            spill_bytes: kernel.spills().map(|spills| spills.total()),
            instructions: kernel.instructions,
            code_bytes: kernel.code_bytes,
            blocks_per_sm: kernel.occupancy.as_ref().map(|occupancy| occupancy.blocks_per_sm),
            occupancy: kernel.occupancy.as_ref().map(|occupancy| occupancy.fraction),
        }
    }
}

impl Diff {
    pub fn has_regression(&self) -> bool {
        self.summary.worse > 0 || self.summary.code_regression.is_some()
    }
}

/// Compares two judged reports. If `is_gate`, what cannot be compared makes `new` incomplete.
pub fn diff(
    old: &mut Report,
    new: &mut Report,
    settings: &Settings,
    selection: &Selection,
    is_gate: bool,
) -> Diff {
    // A filter may match on one side only: that is what was added or removed.
    if !old.kernels.is_empty() || !new.kernels.is_empty() {
        for side in [&mut *old, &mut *new] {
            side.unanswered.retain(|gap| !gap.is_empty_filter);
            side.tally();
        }
    }
    let (before, after) = (entries(&old.kernels), entries(&new.kernels));
    let gpu = selection.gpu.as_ref().map(|gpu| gpu.capability);
    let (mut summary, mut changes, mut gaps) = (Totals::default(), Vec::new(), Vec::new());
    for pair in pair(&before, &after) {
        let (was, now, mut shifts) = match pair {
            Pair::Removed(a) => (Some(&before[a]), None, Vec::new()),
            Pair::Added(b) => (None, Some(&after[b]), Vec::new()),
            Pair::LostArchitecture(a, _) => {
                (Some(&before[a]), None, vec![changes::lost_architecture(&before[a])])
            }
            Pair::Same(a, b) | Pair::Renamed(a, b) | Pair::Joined(a, b) => {
                let (shifts, kernel) =
                    (changes::between(&before[a], &after[b], settings, gpu), &after[b].kernel);
                let missing = shifts
                    .missing
                    .iter()
                    .filter(|_| is_gate && !settings.for_kernel(kernel).allows_unknown);
                gaps.extend(missing.map(|&missing| Gap::new(&regression::RULE, missing, kernel)));
                (
                    (!matches!(pair, Pair::Joined(..))).then(|| &before[a]),
                    Some(&after[b]),
                    shifts.moved,
                )
            }
        };
        let Some(kernel) = now.or(was).map(|entry| &entry.kernel) else { continue };
        shifts.retain(|shift| shift.is_worse || was.is_some());
        shifts.sort_by_key(|shift| (!shift.is_worse, Reverse(shift.weight)));
        let (old, new) = (
            was.map(|entry| Figures::of(&entry.kernel)),
            now.map(|entry| Figures::of(&entry.kernel)),
        );
        let is_allowed = || settings.for_kernel(kernel).allowed.contains(&regression::RULE.name);
        let (status, count) = match (shifts.first(), &old, &new) {
            (Some(Shift { is_worse: true, .. }), ..) if !is_allowed() => {
                (Status::Worse, &mut summary.worse)
            }
            (_, None, _) => (Status::Added, &mut summary.added),
            (_, _, None) => (Status::Removed, &mut summary.removed),
            (Some(Shift { is_worse: false, .. }), ..) => (Status::Improved, &mut summary.improved),
            _ if old != new || matches!(pair, Pair::Renamed(..)) => {
                (Status::Changed, &mut summary.changed)
            }
            _ => {
                summary.unchanged += 1;
                continue;
            }
        };
        *count += 1;
        let code = |side: &Option<Figures>| {
            side.as_ref().map_or(Some(0), |figures| i64::try_from(figures.code_bytes?).ok())
        };
        let weight = shifts
            .iter()
            .filter(|shift| shift.is_worse == (status == Status::Worse))
            .map(|shift| shift.weight)
            .sum();
        let mut reasons: Vec<_> = shifts.into_iter().map(|shift| shift.message).collect();
        if let Pair::Renamed(a, _) = pair {
            reasons.push(format!("was named {}", before[a].kernel.display_name()));
        }
        changes.push(Change {
            status,
            name: kernel.name.clone(),
            arch: kernel.arch,
            artifact: kernel.artifact.clone(),
            reasons,
            code_bytes_change: code(&new).zip(code(&old)).map(|(new, old)| new - old),
            old,
            new,
            weight,
        });
    }
    changes.sort_by_key(|change| {
        (change.status, Reverse((change.weight, change.code_bytes_change.map(i64::abs))))
    });

    let total = |report: &Report| {
        report.kernels.iter().filter_map(|kernel| kernel.code_bytes).reduce(u64::saturating_add)
    };
    (summary.old_code_bytes, summary.new_code_bytes) = (total(old), total(new));
    if let (Some(was), Some(now), Some(limit)) =
        (total(old), total(new), settings.tolerances.total_code_growth)
    {
        summary.code_regression =
            changes::code_growth("all code", was, now, limit).map(|shift| shift.message);
    }
    let mismatch = super::mismatch(
        &before,
        &after,
        "the old build",
        "check that the two are builds of one project",
    );
    new.unanswered.extend(mismatch.filter(|_| is_gate));
    new.unanswered.extend(unanswered(gaps));
    new.tally();
    Diff { summary, changes }
}
