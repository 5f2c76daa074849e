//! The findings that are accepted of an earlier build.

use cubinspect_model::{Arch, Artifact, KernelId, KernelName};
use cubinspect_store::baseline::{Acceptance, Baseline, LooseFinding};
use foldhash::HashMap;

use crate::finding::Finding;
use crate::policy::Policy;
use crate::rule::{self, Severity};

/// What an accepted finding belongs to.
pub(crate) enum Scope {
    Kernel(KernelId),
    Loose {
        subject: String,
        arch: Option<Arch>,
    },
    /// A warning about a third party's kernel is accepted without a record.
    Unrecorded,
}

impl Scope {
    /// `None` for a finding that is never accepted.
    pub(crate) fn of(finding: &Finding, policy: &Policy) -> Option<Scope> {
        let name = KernelName(finding.kernel.clone());
        let loose = |subject: &str, arch| Scope::Loose { subject: subject.to_owned(), arch };
        let is_third_party = name.0.is_some() && policy.is_third_party(&name);
        Some(match finding.row {
            _ if finding.rule.acceptance == rule::Acceptance::Never => return None,
            _ if is_third_party && finding.severity == Severity::Warning => Scope::Unrecorded,
            _ if is_third_party => {
                loose(name.family(), finding.arch.filter(|_| finding.target.is_none()))
            }
            // It is about the kernel on that GPU, whichever of its builds stands for it.
            Some(_) if finding.target.is_some() => loose(name.identity(), None),
            Some(row) => Scope::Kernel(row),
            None if name.0.is_some() => loose(name.identity(), finding.arch),
            None => loose("(module)", finding.arch),
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Accepted {
    pub(super) of_kernels: HashMap<KernelId, Vec<Acceptance>>,
    /// By file, the most that is accepted of each finding that is no one kernel's.
    pub(super) loose: HashMap<Artifact, HashMap<LooseKey, Option<u64>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LooseKey {
    pub(super) subject: String,
    pub(super) arch: Option<Arch>,
    pub(super) key: String,
}

impl Accepted {
    pub(super) fn of_findings(findings: &[Finding], policy: &Policy) -> Accepted {
        let mut accepted = Accepted::default();
        for finding in findings {
            let acceptance = Acceptance { key: finding.key(), value: finding.value };
            match Scope::of(finding, policy) {
                Some(Scope::Kernel(id)) => {
                    accepted.of_kernels.entry(id).or_default().push(acceptance)
                }
                Some(Scope::Loose { subject, arch }) => accepted
                    .add_loose(&finding.artifact, LooseFinding { subject, arch, acceptance }),
                Some(Scope::Unrecorded) | None => {}
            }
        }
        accepted
    }

    pub(super) fn of_baseline(baseline: &Baseline) -> Accepted {
        let records = baseline.records().enumerate().filter(|(_, each)| !each.accepted.is_empty());
        let of_kernels =
            records.map(|(at, each)| (KernelId::at(at), each.accepted.clone())).collect();
        let mut accepted = Accepted { of_kernels, loose: HashMap::default() };
        for file in &baseline.files {
            let artifact = file.artifact();
            file.loose.iter().for_each(|finding| accepted.add_loose(&artifact, finding.clone()));
        }
        accepted
    }

    fn add_loose(
        &mut self,
        file: &Artifact,
        LooseFinding { subject, arch, acceptance }: LooseFinding,
    ) {
        let key = LooseKey { subject, arch, key: acceptance.key };
        let most = self.loose.entry(file.clone()).or_default().entry(key).or_default();
        *most = acceptance.value.max(*most);
    }
}
