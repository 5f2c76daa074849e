//! What a build is compared with: an earlier one, with the findings that were accepted of it.

use cubinspect_analysis::diff::{BaselineKernel, Comparison, Side, compare, pair_files};
use cubinspect_analysis::{Filter, Survey};
use cubinspect_model::{Caveats, Facts, Kernel};
use cubinspect_store::baseline::{Baseline, File};
use foldhash::{HashMap, HashSet};

use super::acceptance::{Accepted, LooseKey, Scope};
use crate::finding::Finding;
use crate::judge::Judge;
use crate::policy::Policy;
use crate::rule;

#[derive(Debug)]
pub struct Reference {
    old: Old,
    accepted: Accepted,
}

#[derive(Debug)]
enum Old {
    /// Or a saved report.
    Build(Box<Survey>),
    Baseline(Baseline),
}

pub(super) fn side<'a>(baseline: &'a Baseline, filter: &'a Filter) -> Side<'a> {
    let records = baseline.records().map(|record| BaselineKernel {
        kernel: &record.kernel,
        dynamic_shared_bytes: record.dynamic_shared_bytes,
        ptx: record.ptx.as_deref(),
        mark: record.mark.as_deref(),
        sketch: record.sketch.as_deref(),
        costs: record.costs.as_deref(),
        tensor_instructions: record.tensor_instructions,
        work: record.work.as_ref(),
    });
    Side::of_baseline(records.collect(), baseline.names_files(), filter)
}

impl Reference {
    /// An earlier build, all of whose findings are accepted.
    pub fn of_build(survey: Survey, policy: &Policy) -> Reference {
        // A filter may select a kernel and miss what it was, whose findings count all the same.
        let findings = Judge::new(&survey, policy).unfiltered().judge().findings;
        let accepted = Accepted::of_findings(&findings, policy);
        Reference { old: Old::Build(Box::new(survey)), accepted }
    }

    pub fn of_baseline(baseline: Baseline) -> Reference {
        Reference { accepted: Accepted::of_baseline(&baseline), old: Old::Baseline(baseline) }
    }

    pub(crate) fn is_baseline(&self) -> bool {
        matches!(self.old, Old::Baseline(_))
    }

    /// True for a baseline of an older format, which says in a note of its own what it lacks.
    pub(crate) fn is_outdated(&self) -> bool {
        matches!(&self.old, Old::Baseline(baseline) if baseline.upgrade_note().is_some())
    }

    /// The earlier build, whose machine code can still be analysed. A committed baseline has none.
    pub fn survey_mut(&mut self) -> Option<&mut Survey> {
        match &mut self.old {
            Old::Build(survey) => Some(survey),
            Old::Baseline(_) => None,
        }
    }

    pub fn compare(&self, new: &Survey, policy: &Policy) -> Comparison {
        let old = || match &self.old {
            Old::Build(survey) => Side::of_build(survey),
            Old::Baseline(baseline) => side(baseline, new.filter()),
        };
        let (old, new) = rayon::join(old, || Side::of_build(new));
        compare(&old, &new, policy)
    }

    /// What could not be read of it, or what it cannot tell.
    pub(crate) fn caveats(&self) -> Caveats {
        match &self.old {
            Old::Build(survey) => Caveats { notes: Vec::new(), ..survey.facts().caveats.clone() },
            Old::Baseline(baseline) => {
                let note = baseline.upgrade_note();
                Caveats { notes: Vec::from_iter(note.map(str::to_owned)), ..Caveats::default() }
            }
        }
    }

    /// Tells which findings about `new` are accepted.
    pub(crate) fn acceptor<'a>(
        &'a self,
        new: &'a Survey,
        comparison: &'a Comparison,
        policy: &'a Policy,
    ) -> impl Fn(&Finding) -> bool + 'a {
        let old: Vec<&Kernel> = match &self.old {
            Old::Build(survey) => {
                survey.facts().kernel_ids().map(|id| &survey.facts()[id]).collect()
            }
            Old::Baseline(all) => all.records().map(|record| &record.kernel).collect(),
        };
        let mut old_files = match &self.old {
            Old::Build(survey) => file_names(survey.facts()),
            Old::Baseline(all) => {
                all.files.iter().filter_map(|file| file.name.as_deref()).collect()
            }
        };
        old_files.extend(self.accepted.loose.keys().map(|file| &**file));
        old_files.sort_unstable();
        old_files.dedup();
        let new_files = file_names(new.facts());
        let partners = pair_files(&old_files, &new_files).into_iter().zip(old_files);
        let old_names: HashMap<_, _> =
            partners.filter_map(|(new, old)| Some((new_files[new?], old))).collect();

        move |finding| {
            let former = finding.row.and_then(|row| comparison.formers.get(&row));
            let formers = former.iter().flat_map(|former| &*former.kernels);
            let key = finding.key();
            match Scope::of(finding, policy) {
                None => false,
                Some(Scope::Unrecorded) => true,
                Some(Scope::Kernel(_)) => {
                    let is_tolerated = finding.rule.acceptance == rule::Acceptance::WithinTolerance
                        && former.is_some_and(|former| !former.has_grown);
                    let mut accepted =
                        formers.filter_map(|old| self.accepted.of_kernels.get(old)).flatten();
                    accepted.any(|each| {
                        each.key == key && (is_tolerated || finding.value <= each.value)
                    })
                }
                Some(Scope::Loose { subject, arch }) => {
                    let own_files =
                        [old_names.get(&*finding.artifact).copied(), Some(File::UNNAMED)];
                    let own = own_files.into_iter().flatten().map(|file| (file, subject.as_str()));
                    let kernels = formers.map(|&id| old[id.index()]);
                    let mut places =
                        own.chain(kernels.map(|old| (&*old.artifact, old.name.identity())));
                    places.any(|(file, subject)| {
                        let key = LooseKey { subject: subject.to_owned(), arch, key: key.clone() };
                        let most = self.accepted.loose.get(file).and_then(|all| all.get(&key));
                        most.is_some_and(|most| finding.value <= *most)
                    })
                }
            }
        }
    }
}

/// The files that hold device code or a compiler's output, sorted.
pub(super) fn file_names(facts: &Facts) -> Vec<&str> {
    let names: HashSet<_> = facts.modules.iter().map(|module| &*module.artifact).collect();
    let mut names = Vec::from_iter(names);
    names.sort_unstable();
    names
}
