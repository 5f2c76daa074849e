//! What a build is compared with: an earlier one, with the findings that were accepted of it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cubinspect_analysis::Survey;
use cubinspect_analysis::diff::{
    Comparison, Former, Side, compare, pair_files, recorded_names, stable_paths,
};
use cubinspect_model::{Facts, KernelId};
use cubinspect_store::baseline::{Baseline, File};
use foldhash::HashMap;

use super::acceptance::{Accepted, LooseKey, Scope};
use super::snapshot::Snapshot;
use crate::finding::Finding;
use crate::judge::Judge;
use crate::policy::Policy;
use crate::rule;

#[derive(Debug)]
pub struct Reference {
    pub old: Snapshot,
    accepted: Accepted,
}

impl Reference {
    /// An earlier build, all of whose findings are accepted.
    pub fn of_build(survey: Survey, policy: &Policy) -> Reference {
        // A filter may select a kernel and miss what it was, whose findings count all the same.
        let findings = Judge::new(&survey, policy).unfiltered().judge().findings;
        let accepted = Accepted::of_findings(&findings, policy);
        Reference { old: Snapshot::Build(Box::new(survey)), accepted }
    }

    pub fn of_baseline(baseline: Baseline) -> Reference {
        Reference { accepted: Accepted::of_baseline(&baseline), old: Snapshot::Baseline(baseline) }
    }

    pub fn compare(&self, new: &Survey, policy: &Policy) -> Comparison {
        compare(&self.old.side(new.filter(), policy), &Side::of_build(new), policy)
    }

    /// For each file of the new build that has a pair, that file.
    fn old_files<'a>(&'a self, new: &'a Facts) -> HashMap<&'a str, &'a str> {
        let (paths, names) = match &self.old {
            Snapshot::Build(survey) => file_names(survey.facts()).into_iter().unzip(),
            Snapshot::Baseline(all) => {
                let names: Vec<_> =
                    all.files.iter().filter_map(|file| file.name.as_deref()).collect();
                (names.clone(), names)
            }
        };
        let new_files = Vec::from_iter(file_names(new).into_keys());
        let partners = pair_files(&names, &new_files).into_iter().zip(paths);
        partners.filter_map(|(new, old)| Some((new_files[new?], old))).collect()
    }

    /// The most that is accepted of a finding, for any of these kernels.
    fn most_accepted(&self, olds: &[KernelId], key: &str) -> Option<Option<u64>> {
        let accepted = olds.iter().filter_map(|old| self.accepted.of_kernels.get(old)).flatten();
        accepted.filter(|each| each.key == key).map(|each| each.value).max()
    }

    /// Tells which findings about `new` are accepted.
    pub(crate) fn acceptor<'a>(
        &'a self,
        new: &'a Survey,
        comparison: &'a Comparison,
        policy: &'a Policy,
    ) -> impl Fn(&Finding) -> bool + 'a {
        let (old, old_names) = (self.old.kernels(), self.old_files(new.facts()));
        // All the instances of a family in doubt share their formers, which may be thousands.
        let known = RefCell::new(HashMap::default());
        let most_accepted = move |former: &Former, key: String| match former.kernels() {
            one @ [_] => self.most_accepted(one, &key),
            many => *(known.borrow_mut().entry((many.as_ptr(), key)))
                .or_insert_with_key(|(_, key)| self.most_accepted(many, key)),
        };
        move |finding| {
            let former = finding.row.and_then(|row| comparison.formers.get(&row));
            let formers = former.iter().flat_map(|former| former.kernels());
            let key = finding.key();
            match Scope::of(finding, policy) {
                None => false,
                Some(Scope::Unrecorded) => true,
                Some(Scope::Kernel(_)) => {
                    let is_tolerated = finding.rule.acceptance == rule::Acceptance::WithinTolerance
                        && former.is_some_and(|former| !former.has_grown);
                    let most = former.and_then(|former| most_accepted(former, key));
                    most.is_some_and(|most| is_tolerated || finding.value <= most)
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

/// The files that hold device code or a compiler's output, each with its name in a baseline.
pub(super) fn file_names(facts: &Facts) -> BTreeMap<&str, &str> {
    recorded_names(stable_paths(facts).into_values())
}
