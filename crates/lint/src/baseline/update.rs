//! Writes a build into a baseline. Every value is exact, so that it gates as the build would.

use std::collections::BTreeMap;

use cubinspect_analysis::diff::{
    Comparison, Side, compare, compilation, evidence, pair_files, stable_paths,
};
use cubinspect_analysis::placement::Groups;
use cubinspect_analysis::{LaunchOccupancy, Row, Survey};
use cubinspect_model::{
    Artifact, Class, CodeFacts, CostKind, CostTotal, Kernel, KernelId, KernelName, Name,
    PairingEvidence,
};
use cubinspect_store::baseline::{Acceptance, Baseline, File, LooseFinding, Record};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::acceptance::{Accepted, LooseKey};
use super::reference::file_names;
use super::snapshot::side_of;
use super::strict::Strict;
use crate::finding::Finding;
use crate::policy::Policy;

/// All that an update would change, with no tolerance.
pub(crate) fn changes(previous: &Baseline, survey: &Survey, policy: &Policy) -> Comparison {
    compare(&side_of(previous, survey.filter(), policy), &Side::of_build(survey), &Strict(policy))
}

/// What the filter leaves out is kept from `previous`.
pub(crate) fn baseline(
    survey: &Survey,
    policy: &Policy,
    findings: &[Finding],
    previous: &Baseline,
    changes: &Comparison,
) -> Baseline {
    let mut names = file_names(survey.facts());
    let paths = Vec::from_iter(names.keys().copied());
    let old_names: Vec<_> =
        previous.files.iter().map(|file| file.name.as_deref().unwrap_or_default()).collect();
    let partners = pair_files(&old_names, &paths);
    if !survey.filter().is_all() {
        let kept = previous.files.iter().zip(&partners);
        names.extend(
            kept.filter_map(|(file, partner)| Some((paths[(*partner)?], file.name.as_deref()?))),
        );
    }
    for (path, stable) in stable_paths(survey.facts()) {
        names.insert(path, names[&**stable]);
    }
    let mut recorder = Recorder { survey, policy, names, files: BTreeMap::new() };
    recorder.add_build(findings);
    if !survey.filter().is_all() {
        let successors = partners.into_iter().map(|partner| partner.map(|at| paths[at]));
        recorder.keep_the_rest(previous, changes, successors);
    }
    let named = |(name, file): (Option<&str>, File)| File { name: name.map(str::to_owned), ..file };
    Baseline { files: recorder.files.into_iter().map(named).collect(), older_format: None }
}

struct Recorder<'a> {
    survey: &'a Survey,
    policy: &'a Policy<'a>,
    /// The name in the baseline of each file of the build.
    names: BTreeMap<&'a str, &'a str>,
    files: BTreeMap<Option<&'a str>, File>,
}

impl<'a> Recorder<'a> {
    fn file_of(&mut self, artifact: &Artifact) -> &mut File {
        self.files.entry(Some(self.names[&**artifact])).or_default()
    }

    fn add_build(&mut self, findings: &[Finding]) {
        let (survey, policy) = (self.survey, self.policy);
        let Accepted { of_kernels: mut accepted, loose } = Accepted::of_findings(findings, policy);
        for (artifact, findings) in loose {
            let loose = |(LooseKey { subject, arch, key }, value)| LooseFinding {
                subject,
                arch,
                acceptance: Acceptance { key, value },
            };
            self.file_of(&artifact).loose.extend(findings.into_iter().map(loose));
        }

        let mut ptx = Groups::of(survey.facts()).ptx_by_kernel(survey.facts().kernels.len());
        let rows = || survey.rows().filter(|row| !policy.is_third_party(&row.kernel.name));
        let names: HashSet<_> = rows().map(|row| &row.kernel.name).collect();
        let describe = |name: &'a KernelName| {
            let evidence = name.0.as_ref().map(evidence::of_name).unwrap_or_default();
            (name, (KernelName::from(Name::recorded(name.identity())), evidence))
        };
        let names: HashMap<_, _> = names.into_par_iter().map(describe).collect();
        let mut modules = HashSet::default();
        for row in rows() {
            let (name, of_name) = names[&row.kernel.name].clone();
            let record = Record {
                kernel: Kernel {
                    name,
                    code: CodeFacts { work: None, ..row.code().clone() }.into(),
                    ..row.kernel.clone()
                },
                evidence: PairingEvidence {
                    mark: survey.mark(row.id).map(str::to_owned),
                    mix: evidence::mix(row.kernel),
                    ..of_name
                },
                dynamic_shared_bytes: unprofiled(row, policy).launch.dynamic_shared.map(|at| at.0),
                ptx: ptx[row.id.index()].take(),
                costs: costs(row),
                work: row.code().work.as_ref().map(|work| work.summary),
                tensor_instructions: row
                    .kernel
                    .instruction_mix
                    .as_ref()
                    .map(|mix| mix[Class::Tensor]),
                accepted: accepted.remove(&row.id).unwrap_or_default(),
            };
            let file = self.file_of(&row.kernel.artifact);
            file.kernels.push(record);
            if modules.insert(row.module.id) {
                file.compilation.add(&compilation([row.module]));
            }
        }
    }

    fn keep_the_rest(
        &mut self,
        previous: &'a Baseline,
        comparison: &Comparison,
        successors: impl Iterator<Item = Option<&'a str>>,
    ) {
        let (survey, filter) = (self.survey, self.survey.filter());
        let heirs: HashMap<_, _> =
            comparison.formers.iter().map(|(&new, former)| (former.kernel, new)).collect();
        let written: HashSet<_> = survey
            .rows()
            .map(|row| {
                (self.names[&*row.kernel.artifact], row.kernel.name.identity(), row.kernel.arch)
            })
            .collect();
        let selected: HashSet<_> = written.iter().map(|&(_, identity, _)| identity).collect();
        let mut ids = (0..).map(KernelId::at);
        for (file, successor) in previous.files.iter().zip(successors) {
            let name = successor.map(|path| self.names[path]).or(file.name.as_deref());
            for (record, id) in file.kernels.iter().zip(&mut ids) {
                // Where the baseline does not say which file a record is of, its pair does.
                let heir = heirs.get(&id).map(|&new| self.names[&*survey.facts()[new].artifact]);
                let name = name.or(heir);
                let is_replaced = name.is_some_and(|name| {
                    written.contains(&(name, record.kernel.name.identity(), record.kernel.arch))
                });
                if !comparison.kept_old.contains_key(&id)
                    && !is_replaced
                    && !self.policy.is_third_party(&record.kernel.name)
                {
                    let kept = self.files.entry(name).or_default();
                    kept.kernels.push(record.clone());
                    kept.compilation.add(&file.compilation);
                }
            }
            for finding in &file.loose {
                let is_named = filter.names(&Name::recorded(&finding.subject).into());
                let is_judged_anew = match finding.acceptance.is_for_target() {
                    true => selected.contains(finding.subject.as_str()),
                    false => is_named && filter.archs.selects(finding.arch) && filter.gpu.is_none(),
                };
                let kept = &mut self.files.entry(name).or_default().loose;
                let is_same = |other: &LooseFinding| {
                    (&other.subject, other.arch, &other.acceptance.key)
                        == (&finding.subject, finding.arch, &finding.acceptance.key)
                };
                if !is_judged_anew && !kept.iter().any(is_same) {
                    kept.push(finding.clone());
                }
            }
        }
        self.files.retain(|_, file| !file.kernels.is_empty() || !file.loose.is_empty());
    }
}

/// Those that a comparison names when they are new.
fn costs(row: Row) -> Option<Vec<CostTotal>> {
    let all = row.code().cost_counts.as_ref()?.iter();
    let named = all.filter(|each| each.count > 0 && each.kind != CostKind::Call);
    Some(named.map(CostTotal::from).collect())
}

/// A later check may have no profile, or another.
fn unprofiled(row: Row, policy: &Policy) -> LaunchOccupancy {
    LaunchOccupancy::new(row.kernel, policy.for_kernel(row.kernel).launch, None)
}
