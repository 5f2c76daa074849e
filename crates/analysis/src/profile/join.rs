//! Gives each recorded launch to the builds of its kernel that the GPU loaded.

use std::cmp::Reverse;

use cubinspect_gpu::Gpu;
use cubinspect_model::{
    Capability, Facts, Kernel, KernelId, KernelKind, Name, RecordedGpu, Run, Shape, Totals,
};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::names::Symbols;
use super::{Cause, Unmatched, Workload, caveats, launched};
use crate::Filter;
use crate::placement::{Groups, Support};

/// What became of one run.
struct Outcome {
    /// Every build of the symbols that it may be of.
    builds: Vec<KernelId>,
    /// Those that ran, or why none is known to have.
    ran: Result<Vec<KernelId>, Cause>,
}

/// What one GPU makes of the launched kernels.
#[derive(Default)]
struct Loaded<'a> {
    builds: HashSet<KernelId>,
    /// Symbols that it compiles from PTX whose kernels are not listed.
    compiled: HashSet<&'a Name>,
}

struct Joiner<'a> {
    facts: &'a Facts,
    filter: &'a Filter,
    builds: HashMap<&'a Name, Vec<KernelId>>,
    loaded: HashMap<Capability, Loaded<'a>>,
}

pub(super) fn join(facts: &Facts, filter: &Filter) -> Workload {
    let symbols = Symbols::new(facts.kernels.iter().filter_map(Kernel::symbol));
    let resolved: Vec<_> = facts.profiles.iter().map(|profile| symbols.resolve(profile)).collect();
    let mut profiles = facts.profiles.clone();
    let mut gpus = HashMap::default();
    for run in profiles.iter_mut().flat_map(|profile| &mut profile.runs) {
        let known = gpus.entry(run.gpu.clone()).or_insert_with(|| made_out(&run.gpu, filter));
        run.gpu = known.clone();
    }
    let capabilities = gpus.values().filter_map(|gpu| Some(gpu.arch?.capability)).collect();
    let wanted = resolved.iter().flat_map(|names| names.values()).flatten().copied();
    let joiner = Joiner::new(facts, filter, wanted, capabilities);

    let mut workload = Workload::default();
    let mut runs_of = HashMap::<KernelId, Runs>::default();
    let mut unmatched = IndexMap::<_, (Totals, &[&Name]), RandomState>::default();
    let mut rests_on = Vec::new();
    for (profile, resolved) in profiles.iter().zip(&resolved) {
        let mut kernels = Vec::new();
        for run in &profile.runs {
            workload.totals.add(run.count, run.duration_ns);
            let symbols = if run.left_out { &[] } else { &resolved[&run.name][..] };
            let Outcome { builds, ran } = joiner.outcome(run, symbols);
            match &ran {
                Ok(_) | Err(Cause::Jit | Cause::NoImage) => {
                    let ran = ran.as_deref().unwrap_or_default();
                    workload.ran.extend(ran);
                    for id in &builds {
                        let runs = runs_of.entry(*id).or_default();
                        // Dynamic shared memory may be known only beside the static of what ran.
                        let static_bytes = facts[*ran.first().unwrap_or(id)].shared_bytes;
                        match ran.contains(id) {
                            true => runs.own.push((run, facts[*id].shared_bytes)),
                            false => runs.of_other_builds.push((run, static_bytes)),
                        }
                    }
                }
                Err(_) => workload.doubtful.extend(&builds),
            }
            if let (Err(cause), false) = (&ran, run.left_out) {
                let entry =
                    unmatched.entry((&run.name, *cause)).or_insert((Totals::default(), symbols));
                entry.0.add(run.count, run.duration_ns);
            }
            kernels.push(ran.unwrap_or(builds));
        }
        rests_on.push(kernels);
    }
    for (id, Runs { own, of_other_builds }) in runs_of {
        let runs = if own.is_empty() { of_other_builds } else { own };
        let mut launches = launched::by_shape(&facts[id], &runs);
        launches
            .iter_mut()
            .for_each(|launch| launch.time_share = workload.share(launch.duration_ns));
        workload.launches.insert(id, launches);
    }
    unmatched.sort_by_cached_key(|_, (totals, _)| Reverse(totals.weight()));
    for ((name, cause), (Totals { launches: count, duration_ns }, symbols)) in unmatched {
        let candidates = symbols.iter().map(|&symbol| symbol.clone()).collect();
        workload.unmatched.push(Unmatched {
            name: name.clone(),
            count,
            duration_ns,
            cause,
            candidates,
        });
    }
    workload.profiles = profiles.into_iter().zip(rests_on).collect();
    workload.caveats = caveats::of(&workload, facts, filter);
    workload
}

/// Each with the static shared memory of the build that ran.
#[derive(Default)]
struct Runs<'a> {
    own: Vec<(&'a Run, Option<u64>)>,
    of_other_builds: Vec<(&'a Run, Option<u64>)>,
}

/// Fills in what a GPU's name tells. A profile that tells nothing ran on `--gpu`.
pub(super) fn made_out(recorded: &RecordedGpu, filter: &Filter) -> RecordedGpu {
    let named = recorded.name.as_ref().and_then(|name| name.parse::<Gpu>().ok());
    let is_possible =
        |gpu: &Gpu| recorded.arch.is_none_or(|arch| arch.capability == gpu.capability);
    let Some(gpu) = named.or_else(|| filter.gpu.clone()).filter(is_possible) else {
        return recorded.clone();
    };
    RecordedGpu {
        name: recorded.name.clone(),
        arch: Some(gpu.arch()),
        sm_count: recorded.sm_count.or(gpu.sm_count),
    }
}

impl<'a> Joiner<'a> {
    fn new(
        facts: &'a Facts,
        filter: &'a Filter,
        wanted: impl Iterator<Item = &'a Name>,
        gpus: HashSet<Capability>,
    ) -> Joiner<'a> {
        let mut builds: HashMap<_, Vec<_>> = wanted.map(|symbol| (symbol, Vec::new())).collect();
        for id in facts.kernel_ids() {
            if let Some(ids) = facts[id].symbol().and_then(|symbol| builds.get_mut(symbol)) {
                ids.push(id);
            }
        }
        let mut ids: Vec<_> = builds.values().flatten().copied().collect();
        ids.sort_unstable();
        let groups = Groups::of_kernels(facts, ids.into_iter());
        let mut loaded = HashMap::<_, Loaded>::default();
        for gpu in gpus {
            let loaded = loaded.entry(gpu).or_default();
            for placement in groups.placements(gpu) {
                let kernel = &facts[placement.kernel];
                match placement.support {
                    Support::Jit if kernel.kind != KernelKind::Ptx => {
                        loaded.compiled.extend(kernel.symbol());
                    }
                    Support::Native | Support::Jit => _ = loaded.builds.insert(placement.kernel),
                    Support::Unknown | Support::Missing => {}
                }
            }
        }
        Joiner { facts, filter, builds, loaded }
    }

    fn outcome(&self, run: &Run, symbols: &[&Name]) -> Outcome {
        let mut outcomes: Vec<_> =
            symbols.iter().map(|symbol| self.of_symbol(run, symbol)).collect();
        // What the GPU cannot load is no rival.
        for unlikely in [Cause::Absent, Cause::NoImage] {
            if outcomes.iter().any(|outcome| outcome.ran != Err(unlikely)) {
                outcomes.retain(|outcome| outcome.ran != Err(unlikely));
            }
        }
        match outcomes.len() {
            0 => Outcome { builds: Vec::new(), ran: Err(Cause::Absent) },
            1 => outcomes.remove(0),
            _ => {
                let builds = outcomes.into_iter().flat_map(|each| each.ran.unwrap_or(each.builds));
                Outcome { builds: builds.collect(), ran: Err(Cause::Ambiguous) }
            }
        }
    }

    fn of_symbol(&self, run: &Run, symbol: &Name) -> Outcome {
        let mut builds = self.builds[symbol].clone();
        builds.retain(|&id| may_be(&self.facts[id], run));
        let loaded = run.gpu.arch.map(|arch| &self.loaded[&arch.capability]);
        let ran = match loaded {
            _ if builds.is_empty() => Err(Cause::Absent),
            None => self.only_architecture(&builds).ok_or(Cause::UnknownGpu),
            Some(loaded) => {
                // A log may name no architecture.
                let has_run =
                    |id: &KernelId| loaded.builds.contains(id) || self.facts[*id].arch.is_none();
                match builds.iter().copied().filter(has_run).collect::<Vec<_>>() {
                    ran if !ran.is_empty() => Ok(ran),
                    _ if loaded.compiled.contains(symbol) => Err(Cause::Jit),
                    _ => Err(Cause::NoImage),
                }
            }
        };
        // Modules may hold one symbol with different bounds, and a launch past them fails.
        let is_within_bounds = |id: &KernelId| {
            let bound = self.facts[*id].max_threads.zip(run.shape.block);
            bound.is_none_or(|(bound, block)| block.count() <= bound)
        };
        let ran = ran.map(|ran| match ran.iter().any(is_within_bounds) {
            true => ran.into_iter().filter(is_within_bounds).collect(),
            false => ran,
        });
        Outcome { builds, ran }
    }

    /// The builds, if all that `--arch` keeps are for one GPU. PTX stands back for a cubin.
    fn only_architecture(&self, builds: &[KernelId]) -> Option<Vec<KernelId>> {
        let mut builds = builds.to_vec();
        builds.retain(|&id| self.filter.archs.selects(self.facts[id].arch));
        if builds.iter().any(|&id| self.facts[id].kind != KernelKind::Ptx) {
            builds.retain(|&id| self.facts[id].kind != KernelKind::Ptx);
        }
        let arch = self.facts[*builds.first()?].arch;
        builds.iter().all(|&id| self.facts[id].arch == arch).then_some(builds)
    }
}

/// Triton gives one name to every variant of a kernel, and launches each as its metadata says.
/// A row that a profile made is told by the values that it was made of.
fn may_be(kernel: &Kernel, run: &Run) -> bool {
    let Shape { block, registers, .. } = run.shape;
    if kernel.kind == KernelKind::Profile {
        return kernel.registers == registers
            && kernel.shared_bytes == run.shape.exact_static_shared_bytes();
    }
    let (stated, dynamic) = (kernel.stated_launch(), run.shape.dynamic_shared(kernel.shared_bytes));
    kernel.triton.is_none()
        || block.is_none_or(|block| Some(block.count()) == stated.threads())
            && dynamic.is_none_or(|dynamic| dynamic.allows(stated.dynamic_shared_bytes()))
}
