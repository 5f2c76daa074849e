//! What the profiles say of each kernel: whether it ran, in what shapes, and for how long.

mod caveats;
mod join;
mod launched;
mod names;
mod standalone;
pub mod unlaunched;

use cubinspect_model::{
    Artifact, Caveats, Facts, KernelId, Loss, Name, Profile, ProfiledLaunch, Totals, Unanswered,
};
use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::standalone::with_rows;
use crate::Filter;

/// The launches of all profiles, joined to the kernels of the inputs.
#[derive(Debug, Default)]
pub struct Workload {
    /// For every build of a launched symbol. The shape that took most time comes first.
    launches: HashMap<KernelId, Vec<ProfiledLaunch>>,
    /// Those of them that the recorded GPU loads.
    ran: HashSet<KernelId>,
    /// Kernels that a launch may have been of.
    doubtful: HashSet<KernelId>,
    /// The profiles, with each GPU made out. Beside each run stand the kernels that it rests on.
    profiles: Vec<(Profile, Vec<Vec<KernelId>>)>,
    pub totals: Totals,
    /// The most time first.
    pub unmatched: Vec<Unmatched>,
    pub(crate) caveats: Caveats,
}

/// The profiles, as a report gives them.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ProfileRecord<'a> {
    #[serde(flatten)]
    totals: Totals,
    /// The most time first.
    unmatched: &'a [Unmatched],
    /// What each profile states. A saved report is joined anew from these.
    recordings: Vec<Profile>,
}

/// A name whose launches were given to no kernel.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unmatched {
    /// As the profiler spells it.
    pub name: Name,
    pub count: u64,
    pub duration_ns: Option<u64>,
    pub cause: Cause,
    /// The symbols that it may stand for.
    pub candidates: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// No input holds it.
    Absent,
    /// Several symbols have this name.
    Ambiguous,
    /// The recorded GPU loads none of its builds.
    NoImage,
    /// The recorded GPU compiled it from PTX.
    Jit,
    /// It has builds for several GPUs, and the profile does not say which it ran on.
    UnknownGpu,
}

impl Workload {
    /// `None` without a profile.
    pub(crate) fn of(facts: &Facts, filter: &Filter) -> Option<Workload> {
        (!facts.profiles.is_empty()).then(|| join::join(facts, filter))
    }

    /// Empty if the kernel never ran, and `None` if that is in doubt.
    pub fn launches(&self, id: KernelId) -> Option<&[ProfiledLaunch]> {
        match self.ran.contains(&id) {
            true => Some(self.launches_of_any_build(id)),
            false => (!self.doubtful.contains(&id) && self.loss().is_none()).then_some(&[]),
        }
    }

    /// The first profile that lost launches, and how. Any kernel may then have run.
    pub fn loss(&self) -> Option<(&Artifact, Loss)> {
        self.profiles.iter().find_map(|(profile, _)| Some((&profile.artifact, profile.loss?)))
    }

    /// Why `question` has no answer, if launches were lost.
    pub fn unanswered(&self, rule: Option<&'static str>, question: &str) -> Option<Unanswered> {
        let (file, loss) = self.loss()?;
        let message = format!(
            "{question} needs every launch, and some are missing from {file}: {}",
            loss.cause()
        );
        Some(Unanswered::new(rule, message, loss.fix()))
    }

    /// The launches that this build would get on a GPU that loads it.
    pub fn launches_of_any_build(&self, id: KernelId) -> &[ProfiledLaunch] {
        self.launches.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn has_run(&self, id: KernelId) -> bool {
        self.ran.contains(&id)
    }

    /// A part of all the time that kernels took.
    pub fn share(&self, duration_ns: Option<u64>) -> Option<f64> {
        let all = self.totals.duration_ns.filter(|&all| all > 0)?;
        Some(duration_ns? as f64 / all as f64)
    }

    pub fn unmatched_totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.unmatched.iter().for_each(|each| totals.add(each.count, each.duration_ns));
        totals
    }

    /// For a report that holds only the kernels that `is_saved`.
    pub fn record(&self, is_saved: impl Fn(KernelId) -> bool) -> ProfileRecord<'_> {
        let mut recordings = Vec::new();
        for (profile, kernels) in &self.profiles {
            let mut profile = profile.clone();
            for (run, kernels) in profile.runs.iter_mut().zip(kernels) {
                // A doubt must not turn into a match for want of the other candidates.
                run.left_out |= match kernels.iter().any(|&id| self.has_run(id)) {
                    true => !kernels.iter().any(|&id| is_saved(id)),
                    false => !kernels.iter().all(|&id| is_saved(id)),
                };
            }
            recordings.push(profile);
        }
        ProfileRecord { totals: self.totals, unmatched: &self.unmatched, recordings }
    }
}
