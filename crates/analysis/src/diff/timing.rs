//! How the kernels of two profiles were launched, and for how long they ran.

use std::cmp::Reverse;

use cubinspect_model::{Arch, Dim3, KernelName, Totals};
use schemars::JsonSchema;
use serde::Serialize;

use super::changes::Basis;
use super::keys::{Entry, Sides};
use super::pairing::Pairing;
use super::side::Side;

/// Times vary from run to run, so none of this is a regression.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Timing {
    /// True if neither side is more than a profile, so that nothing is known of what was built.
    pub has_only_profiles: bool,
    /// Of all the kernels that each profile records.
    pub old: Totals,
    pub new: Totals,
    /// The one whose time moved most is first.
    pub kernels: Vec<KernelTiming>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelTiming {
    #[serde(flatten)]
    pub name: KernelName,
    /// Null if that side did not launch it.
    pub old: Option<KernelLaunches>,
    pub new: Option<KernelLaunches>,
}

/// A kernel's totals, and the launch that took most time.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelLaunches {
    #[serde(flatten)]
    pub totals: Totals,
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    pub waves: Option<f64>,
    /// The recorded GPU's.
    pub arch: Option<Arch>,
}

impl Timing {
    /// The old and the new GPU, if some kernel ran on two kinds.
    pub fn different_gpus(&self) -> Option<[String; 2]> {
        let gpus = |each: &KernelTiming| Some([each.old.as_ref()?.arch, each.new.as_ref()?.arch]);
        Some(self.kernels.iter().filter_map(gpus).find(|[was, now]| was != now)?.map(Arch::label))
    }
}

impl KernelLaunches {
    fn of(entry: &Entry) -> Option<KernelLaunches> {
        let launches = entry.row().filter(|_| entry.is_selected)?.launches?;
        let longest = launches.first()?;
        let (grid, block, waves, arch) = (longest.grid, longest.block, longest.waves, longest.arch);
        Some(KernelLaunches { totals: Totals::of(launches), grid, block, waves, arch })
    }
}

/// `None` unless both sides have a profile.
pub(super) fn of(old: &Side, new: &Side, sides: &Sides, pairing: &Pairing) -> Option<Timing> {
    let totals = |side: &Side| side.survey?.workload().map(|all| all.totals);
    let (before, after) = totals(old).zip(totals(new))?;
    let mut formers = vec![None; sides.new.len()];
    let mut is_paired = vec![false; sides.old.len()];
    for pair in pairing.pairs.iter().filter(|pair| pair.basis != Basis::SameName) {
        (formers[pair.new.index()], is_paired[pair.old.index()]) =
            (Some(sides.was(pair.old)), true);
    }
    let timing = |subject: &Entry, was: Option<&Entry>, now: Option<&Entry>| {
        let (old, new) = (was.and_then(KernelLaunches::of), now.and_then(KernelLaunches::of));
        let name = || subject.kernel().name.clone();
        (old.is_some() || new.is_some()).then(|| KernelTiming { name: name(), old, new })
    };
    let news = sides.new.iter().filter_map(|now| timing(now, formers[now.id.index()], Some(now)));
    let olds = sides.old.iter().filter(|was| !is_paired[was.id.index()]);
    let mut kernels: Vec<_> =
        news.chain(olds.filter_map(|was| timing(was, Some(was), None))).collect();
    kernels.sort_by_key(|kernel| {
        let [was, now] = [&kernel.old, &kernel.new]
            .map(|side| side.as_ref().map(|each| each.totals).unwrap_or_default());
        let time = was.duration_ns.unwrap_or(0).abs_diff(now.duration_ns.unwrap_or(0));
        Reverse((time, was.launches.abs_diff(now.launches)))
    });
    let has_only_profiles = old.is_profile() && new.is_profile();
    Some(Timing { has_only_profiles, old: before, new: after, kernels })
}
