//! What the formats for findings have in common.

use std::collections::BTreeSet;

use cubinspect_lint::Finding;
use cubinspect_model::units::listed;
use cubinspect_model::{Arch, Name};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::checkout::Checkout;

/// One rule's findings on one kernel, across architectures. The first is the worst.
pub(crate) struct Group<'a>(pub(crate) Vec<&'a Finding>);

impl<'a> Group<'a> {
    pub(crate) fn worst(&self) -> &'a Finding {
        self.0[0]
    }

    /// `hungry (sm_90, sm_86)`, with the worst architecture first.
    pub(crate) fn label(&self) -> String {
        let worst = self.worst();
        let others: BTreeSet<_> =
            self.0.iter().map(|finding| finding.arch).filter(|&arch| arch != worst.arch).collect();
        match (worst.arch, others.is_empty()) {
            (None, true) => worst.subject(),
            (arch, true) => format!("{} ({})", worst.subject(), Arch::label(arch)),
            (arch, false) => format!(
                "{} ({}; also {})",
                worst.subject(),
                Arch::label(arch),
                listed(others.into_iter().map(Arch::label), 8)
            ),
        }
    }
}

/// In the order of the findings, which is that of importance.
pub(crate) fn grouped<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Group<'a>> {
    let mut groups = IndexMap::<_, Vec<_>, RandomState>::default();
    for finding in findings {
        // What a log says of no kernel is told apart only by its words.
        let wording =
            (finding.row.is_none() && finding.kernel.is_none()).then_some(&finding.message);
        let key = (
            finding.severity,
            finding.rule,
            finding.aspect,
            finding.target,
            &finding.kernel,
            &finding.artifact,
            wording,
        );
        groups.entry(key).or_default().push(finding);
    }
    groups.into_values().map(Group).collect()
}

/// `hungry (sm_90): spills 520 bytes…`
pub(crate) fn sentence(finding: &Finding) -> String {
    format!("{}: {}", Group(vec![finding]).label(), finding.message)
}

/// Digests of one finding that are its own, and are the same in the next build.
pub(crate) struct Fingerprints {
    /// Its own within this run, wherever its file moves.
    pub(crate) in_run: String,
    /// Its own among the runs on all of a project's files, which code hosts merge.
    pub(crate) in_project: String,
}

pub(crate) fn fingerprints(
    findings: &[Finding],
    checkout: &Checkout,
) -> impl Iterator<Item = Fingerprints> {
    let mut counts = HashMap::<String, u64>::default();
    let mut numbered = move |identity: String| {
        let count = counts.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        digest(&format!("{identity}\n{count}"))
    };
    findings.iter().map(move |finding| {
        let name = finding.kernel.as_ref().map_or("", Name::readable);
        let identity = format!("{}\n{name}\n{}", finding.key(), Arch::label(finding.arch));
        let file = checkout.stable_name(&finding.artifact);
        Fingerprints {
            in_project: numbered(format!("{file}\n{identity}")),
            in_run: numbered(identity),
        }
    })
}

pub(crate) fn digest(text: &str) -> String {
    format!("{:032x}", twox_hash::XxHash3_128::oneshot(text.as_bytes()))
}

/// The source line, or else the file that holds the kernel.
pub(crate) fn place(finding: &Finding, checkout: &Checkout) -> (String, Option<u64>) {
    match &finding.location {
        Some(location) => (checkout.path(&location.file), Some(location.line.max(1))),
        None => (checkout.file_of(&finding.artifact), None),
    }
}
