//! What a build is held against: an earlier one, with the findings that were accepted of it.

use cubinspect_analysis::compare::{Comparison, Recorded, compare, pair_files};
use cubinspect_analysis::{Filter, GivenLaunch, Survey};
use cubinspect_model::{
    Arch, Caveats, Facts, Kernel, KernelId, KernelName, Module, ModuleId, ModuleKind, Text,
};
use cubinspect_store::baseline::{Acceptance, Baseline, File, LooseFinding};
use foldhash::{HashMap, HashSet};

use crate::finding::Finding;
use crate::judge::Judge;
use crate::policy::Policy;
use crate::rule::{self, Severity};

#[derive(Debug)]
pub struct Reference {
    pub(crate) survey: Survey,
    /// `None` for a build or a saved report.
    pub(crate) recorded: Option<Recorded>,
    accepted: HashMap<KernelId, Vec<Acceptance>>,
    /// By file, the most that is accepted of each finding that is no one row's.
    loose: HashMap<Text, HashMap<LooseKey, Option<u64>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct LooseKey {
    subject: String,
    arch: Option<Arch>,
    key: String,
}

/// Where a baseline keeps a finding.
pub(crate) enum Shelf {
    Kernel(KernelId),
    Loose {
        subject: String,
        arch: Option<Arch>,
    },
    /// A warning about a third party's kernel is accepted without a record.
    Unrecorded,
}

impl Shelf {
    /// `None` for a finding that is never accepted.
    pub(crate) fn of(finding: &Finding, policy: &Policy) -> Option<Shelf> {
        let name = KernelName(finding.kernel.clone());
        let loose = |subject: &str, arch| Shelf::Loose { subject: subject.to_owned(), arch };
        let is_third_party = name.0.is_some() && policy.is_third_party(&name);
        Some(match finding.row {
            _ if finding.rule.acceptance == rule::Acceptance::Never => return None,
            _ if is_third_party && finding.severity == Severity::Warning => Shelf::Unrecorded,
            _ if is_third_party => {
                loose(name.family(), finding.arch.filter(|_| finding.target.is_none()))
            }
            // It is about the kernel on that GPU, whichever of its builds stands for it.
            Some(_) if finding.target.is_some() => loose(name.identity(), None),
            Some(row) => Shelf::Kernel(row),
            None if name.0.is_some() => loose(name.identity(), finding.arch),
            None => loose("(module)", finding.arch),
        })
    }
}

pub(crate) fn acceptance(finding: &Finding) -> Acceptance {
    Acceptance { key: finding.key(), value: finding.value }
}

/// Stands for the file of a baseline that names none.
const POOL: &str = "the baseline";

impl Reference {
    /// An earlier build, all of whose findings are accepted.
    pub fn of_build(survey: Survey, policy: &Policy) -> Reference {
        // A filter may select a kernel and miss what it was, whose findings count all the same.
        let filter = survey.filter().clone();
        let whole = Filter { gpu: filter.gpu.clone(), ..Filter::default() };
        let whole = policy.survey(survey.into_facts(), whole);
        let findings = Judge::new(&whole, policy).judge().findings;
        let survey = policy.survey(whole.into_facts(), filter);
        let mut reference = Reference {
            survey,
            recorded: None,
            accepted: HashMap::default(),
            loose: HashMap::default(),
        };
        for finding in findings {
            let acceptance = acceptance(&finding);
            match Shelf::of(&finding, policy) {
                Some(Shelf::Kernel(id)) => {
                    reference.accepted.entry(id).or_default().push(acceptance)
                }
                Some(Shelf::Loose { subject, arch }) => {
                    reference.accept_loose(
                        &finding.artifact,
                        LooseFinding { subject, arch, acceptance },
                    );
                }
                Some(Shelf::Unrecorded) | None => {}
            }
        }
        reference
    }

    /// Its kernels keep the order of the baseline's records.
    pub fn of_baseline(baseline: &Baseline, filter: Filter) -> Reference {
        let records: Vec<_> = baseline.files.iter().flat_map(|file| &file.kernels).collect();
        let recorded = Recorded {
            marks: records.iter().map(|record| record.mark.clone()).collect(),
            ptx: records.iter().map(|record| record.ptx.clone()).collect(),
            sketches: records.iter().map(|record| record.sketch.clone()).collect(),
            is_pooled: baseline.files.iter().any(|file| file.name.is_none()),
        };
        let mut facts = Facts::default();
        baseline.files.iter().for_each(|file| add_file(&mut facts, file));
        let survey = Survey::new(facts, filter, |id, _| GivenLaunch {
            dynamic_shared_bytes: Some(records[id.index()].dynamic_shared_bytes),
            ..GivenLaunch::default()
        });
        let accepted = survey
            .facts()
            .kernel_ids()
            .zip(&records)
            .filter(|(_, record)| !record.accepted.is_empty());
        let accepted = accepted.map(|(id, record)| (id, record.accepted.clone())).collect();
        let mut reference =
            Reference { survey, recorded: Some(recorded), accepted, loose: HashMap::default() };
        for file in &baseline.files {
            let name = artifact(file);
            loose_findings(file).for_each(|finding| reference.accept_loose(&name, finding));
        }
        reference
    }

    fn accept_loose(
        &mut self,
        file: &Text,
        LooseFinding { subject, arch, acceptance }: LooseFinding,
    ) {
        let key = LooseKey { subject, arch, key: acceptance.key };
        let most = self.loose.entry(file.clone()).or_default().entry(key).or_default();
        *most = acceptance.value.max(*most);
    }

    pub(crate) fn compare(&self, new: &Survey, policy: &Policy) -> Comparison {
        compare(&self.survey, self.recorded.as_ref(), new, policy)
    }

    /// What could not be read of it, or what it cannot tell.
    pub(crate) fn caveats(&self, new: &Survey) -> Caveats {
        let mut caveats = Caveats { notes: Vec::new(), ..self.survey.facts().caveats.clone() };
        let facts = new.facts();
        let has_ptx = facts.modules.iter().any(|module| module.kind == ModuleKind::Ptx);
        if self.is_pooled() && (has_ptx || facts.has_several_files()) {
            caveats.notes.push(
                "this baseline is of format 1, which records neither files nor PTX; --update-baseline migrates it".to_owned(),
            );
        }
        caveats
    }

    fn is_pooled(&self) -> bool {
        self.recorded.as_ref().is_some_and(|recorded| recorded.is_pooled)
    }

    /// Tells which findings about `new` are accepted.
    pub(crate) fn acceptor<'a>(
        &'a self,
        new: &'a Survey,
        comparison: &'a Comparison,
        policy: &'a Policy,
    ) -> impl Fn(&Finding) -> bool + 'a {
        let mut old_files = file_names(self.survey.facts());
        old_files.extend(self.loose.keys().map(|file| &**file));
        old_files.sort_unstable();
        old_files.dedup();
        let new_files = file_names(new.facts());
        let partners = pair_files(&old_files, &new_files).into_iter().zip(old_files);
        let old_names: HashMap<_, _> =
            partners.filter_map(|(new, old)| Some((new_files[new?], old))).collect();

        move |finding| {
            let former = finding.row.and_then(|row| comparison.formers.get(&row));
            let formers = former.iter().flat_map(|former| &former.kernels);
            let key = finding.key();
            match Shelf::of(finding, policy) {
                None => false,
                Some(Shelf::Unrecorded) => true,
                Some(Shelf::Kernel(_)) => {
                    let is_tolerated = finding.rule.acceptance == rule::Acceptance::WithinTolerance
                        && former.is_some_and(|former| !former.has_grown);
                    let mut accepted = formers.filter_map(|old| self.accepted.get(old)).flatten();
                    accepted.any(|each| {
                        each.key == key && (is_tolerated || finding.value <= each.value)
                    })
                }
                Some(Shelf::Loose { subject, arch }) => {
                    let own_files = [old_names.get(&*finding.artifact).copied(), Some(POOL)];
                    let own = own_files.into_iter().flatten().map(|file| (file, subject.as_str()));
                    let kernels = formers.map(|&old| &self.survey.facts()[old]);
                    let mut places =
                        own.chain(kernels.map(|old| (&*old.artifact, old.name.identity())));
                    places.any(|(file, subject)| {
                        let key = LooseKey { subject: subject.to_owned(), arch, key: key.clone() };
                        let most = self.loose.get(&Text::from(file)).and_then(|all| all.get(&key));
                        most.is_some_and(|most| finding.value <= *most)
                    })
                }
            }
        }
    }
}

/// The files that hold device code or a compiler's output, sorted.
pub(crate) fn file_names(facts: &Facts) -> Vec<&str> {
    let names: HashSet<_> = facts.modules.iter().map(|module| &*module.artifact).collect();
    let mut names = Vec::from_iter(names);
    names.sort_unstable();
    names
}

fn artifact(file: &File) -> Text {
    file.name.as_deref().unwrap_or(POOL).into()
}

/// Version 1 kept a finding for a target on the line of some build of its kernel.
pub(crate) fn loose_findings(file: &File) -> impl Iterator<Item = LooseFinding> {
    let for_targets = file.kernels.iter().flat_map(|record| {
        let accepted = record.accepted.iter().filter(|acceptance| is_for_target(acceptance));
        let subject = record.kernel.name.identity();
        accepted.map(move |each| LooseFinding {
            subject: subject.to_owned(),
            arch: None,
            acceptance: each.clone(),
        })
    });
    file.loose.iter().cloned().chain(for_targets)
}

pub(crate) fn is_for_target(acceptance: &Acceptance) -> bool {
    acceptance.key.contains('@')
}

/// The builds of each kernel make a fatbin of their own, so that a GPU loads one of them.
fn add_file(facts: &mut Facts, file: &File) {
    let (artifact, mut copies, mut fatbins) =
        (artifact(file), HashMap::<_, usize>::default(), HashMap::default());
    for record in &file.kernels {
        let (id, arch) = (ModuleId::at(facts.modules.len()), record.kernel.arch);
        let name = (record.kernel.name.identity(), &record.mark);
        let copy = *copies.entry((name, arch)).and_modify(|copy| *copy += 1).or_default();
        let fatbin = Some(*fatbins.entry((name, copy)).or_insert(id.index()));
        let kind = if arch.is_some_and(|arch| arch.is_virtual) {
            ModuleKind::Ptx
        } else {
            ModuleKind::Cubin
        };
        facts.modules.push(Module {
            id,
            kind,
            arch,
            fatbin,
            artifact: artifact.clone(),
            ..Module::default()
        });
        facts.kernels.push(Kernel {
            module: id,
            artifact: artifact.clone(),
            ..record.kernel.clone()
        });
    }
}
