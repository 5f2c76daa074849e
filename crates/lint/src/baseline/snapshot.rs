//! Either side of a comparison, as it was read.

use cubinspect_analysis::diff::{BaselineKernel, Comparison, Side, compare};
use cubinspect_analysis::{Filter, Survey};
use cubinspect_model::{Caveats, Kernel, Launch, LaunchSource};
use cubinspect_store::baseline::Baseline;

use crate::policy::Policy;

#[derive(Debug)]
pub enum Snapshot {
    /// Or a saved report, or a profile.
    Build(Box<Survey>),
    Baseline(Baseline),
}

impl Snapshot {
    pub(crate) fn survey(&self) -> Option<&Survey> {
        match self {
            Snapshot::Build(survey) => Some(survey),
            Snapshot::Baseline(_) => None,
        }
    }

    /// The build, whose machine code can still be analysed.
    pub fn survey_mut(&mut self) -> Option<&mut Survey> {
        match self {
            Snapshot::Build(survey) => Some(survey),
            Snapshot::Baseline(_) => None,
        }
    }

    /// In the order of their ids.
    pub(crate) fn kernels(&self) -> Vec<&Kernel> {
        match self {
            Snapshot::Build(survey) => survey.facts().kernels.iter().collect(),
            Snapshot::Baseline(all) => all.records().map(|record| &record.kernel).collect(),
        }
    }

    /// True for a baseline of an older format, which says in a note of its own what it lacks.
    pub(crate) fn is_outdated(&self) -> bool {
        matches!(self, Snapshot::Baseline(baseline) if baseline.upgrade_note().is_some())
    }

    /// What could not be read of it, or what it cannot tell.
    pub(crate) fn caveats(&self) -> Caveats {
        match self {
            Snapshot::Build(survey) => {
                Caveats { notes: Vec::new(), ..survey.facts().caveats.clone() }
            }
            Snapshot::Baseline(baseline) => {
                let note = baseline.upgrade_note();
                Caveats { notes: Vec::from_iter(note.map(str::to_owned)), ..Caveats::default() }
            }
        }
    }

    pub fn compare(&self, new: &Snapshot, filter: &Filter, policy: &Policy) -> Comparison {
        compare(&self.side(filter, policy), &new.side(filter, policy), policy)
    }

    pub(super) fn side<'a>(&'a self, filter: &'a Filter, policy: &Policy) -> Side<'a> {
        match self {
            Snapshot::Build(survey) => Side::of_build(survey),
            Snapshot::Baseline(baseline) => side_of(baseline, filter, policy),
        }
    }
}

pub(super) fn side_of<'a>(baseline: &'a Baseline, filter: &'a Filter, policy: &Policy) -> Side<'a> {
    let records = baseline.files.iter().flat_map(|file| {
        file.kernels.iter().map(move |record| {
            let recorded =
                Launch::new(None, record.dynamic_shared_bytes, LaunchSource::Configuration);
            BaselineKernel {
                kernel: &record.kernel,
                launch: recorded.or(policy.for_kernel(&record.kernel).launch),
                ptx: record.ptx.as_deref(),
                evidence: &record.evidence,
                compilation: &file.compilation,
                costs: record.costs.as_deref(),
                tensor_instructions: record.tensor_instructions,
                work: record.work.as_ref(),
            }
        })
    });
    Side::of_baseline(records.collect(), baseline.names_files(), filter)
}
