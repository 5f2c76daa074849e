//! The facts, which of them were asked for, and how each kernel fits on its GPU.

use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use cubinspect_model::{
    Capability, Caveats, CodeAnalysis, Facts, Filtered, Kernel, KernelId, Launch, LoopChoice,
    ModuleId, Unanswered, Unreadable,
};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::identity::Identities;
use crate::occupancy::{LaunchOccupancy, Row};
use crate::profile::Workload;
use crate::select::{Filter, Selection, named_kernels};

/// What every question starts from. A filter hides no fact from it.
#[derive(Debug)]
pub struct Survey {
    facts: Facts,
    filter: Filter,
    selection: Selection,
    workload: Option<Workload>,
    occupancies: Vec<LaunchOccupancy>,
    identities: OnceLock<Identities>,
    /// The machine code of the kernels that have been analysed since the scan.
    analyses: HashMap<KernelId, Arc<CodeAnalysis>>,
    /// The images that could not be read again for that.
    unreadable: Vec<Unreadable>,
}

/// What a question gives, with all that it rests on and could not read or answer.
#[derive(Debug)]
pub struct Answer<T> {
    pub value: T,
    pub caveats: Caveats,
}

impl Survey {
    pub fn new(
        facts: Facts,
        filter: Filter,
        given: impl Fn(KernelId, &Kernel) -> Launch + Sync,
    ) -> Survey {
        let workload = Workload::of(&facts, &filter);
        let has_run = workload.as_ref().map(|workload| |id| workload.has_run(id));
        let selection = Selection::new(&facts, &filter, has_run.as_ref().map(|test| test as _));
        let stand = |index| {
            let (id, kernel) = (KernelId::at(index), &facts.kernels[index]);
            let gpu = filter.capability().filter(|_| selection.is_loaded(id));
            let longest = workload.as_ref().and_then(|workload| workload.launches(id)?.first());
            LaunchOccupancy::recorded(kernel, given(id, kernel), gpu, longest)
        };
        let occupancies =
            (0..facts.kernels.len()).into_par_iter().with_min_len(512).map(stand).collect();
        let (identities, analyses, unreadable) = Default::default();
        Survey { facts, filter, selection, workload, occupancies, identities, analyses, unreadable }
    }

    pub fn add_analyses(
        &mut self,
        analyses: impl IntoIterator<Item = (KernelId, Arc<CodeAnalysis>)>,
        unreadable: Vec<Unreadable>,
    ) {
        self.analyses.extend(analyses);
        self.unreadable.extend(unreadable);
    }

    /// Limits each listing to one loop. False if no kernel has that loop.
    pub fn limit_listings(&mut self, choice: &LoopChoice) -> bool {
        let all = self.analyses.values_mut().filter_map(|each| Arc::make_mut(each).detail.as_mut());
        all.fold(false, |is_found, code| is_found | code.limit_listing(choice))
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub fn into_facts(self) -> Facts {
        self.facts
    }

    /// `None` without a profile.
    pub fn workload(&self) -> Option<&Workload> {
        self.workload.as_ref()
    }

    pub fn filter(&self) -> &Filter {
        &self.filter
    }

    /// The GPU that the kernels are judged for, if it is not each one's own.
    pub fn gpu(&self) -> Option<Capability> {
        self.filter.capability()
    }

    pub fn selected(&self) -> &[KernelId] {
        self.selection.kernels()
    }

    /// The kernels whose names the filter keeps, on any architecture.
    pub fn named(&self) -> Vec<KernelId> {
        named_kernels(&self.facts, &self.filter)
    }

    /// The modules of which the filter leaves out some kernels.
    pub fn filtered_modules(&self) -> HashMap<ModuleId, Filtered> {
        if self.selected().len() == self.facts.kernels.len() {
            return HashMap::default();
        }
        let mut counts = vec![(0, 0); self.facts.modules.len()];
        self.facts.kernels.iter().for_each(|kernel| counts[kernel.module.index()].0 += 1);
        self.selected().iter().for_each(|&id| counts[self.facts[id].module.index()].1 += 1);
        let partial = self.facts.modules.iter().zip(counts).filter(|(_, (all, kept))| kept < all);
        let filtered = partial.map(|(module, (of_kernels, _))| {
            let by = self.filter.archs.selects(module.arch).then(|| self.filter.kernel_options());
            (module.id, Filtered { of_kernels, by })
        });
        filtered.collect()
    }

    pub fn is_selected(&self, id: KernelId) -> bool {
        self.selection.contains(id)
    }

    /// False for a kernel that `--gpu` does not load.
    pub fn is_loaded(&self, id: KernelId) -> bool {
        self.selection.is_loaded(id)
    }

    pub fn row(&self, id: KernelId) -> Row<'_> {
        let kernel = &self.facts[id];
        Row {
            id,
            kernel,
            module: &self.facts[kernel.module],
            launch_occupancy: &self.occupancies[id.index()],
            analysis: self.analyses.get(&id).map(Arc::as_ref),
            launches: self.workload().and_then(|workload| workload.launches(id)),
        }
    }

    /// The selected kernels, as they were found.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.selected().iter().map(|&id| self.row(id))
    }

    /// The kernel's `id` in JSON: the name that pairs it across builds.
    pub fn stable_id(&self, id: KernelId) -> &str {
        self.identities().id(id).unwrap_or_else(|| self.facts[id].name.identity())
    }

    /// What tells a kernel from the others of its name in its file, if there are any.
    pub fn mark(&self, id: KernelId) -> Option<&str> {
        self.identities().mark(id)
    }

    /// Works out every name on all cores. Call it before threads ask for stable ids.
    pub fn prepare_names(&self) {
        self.identities();
    }

    /// The same for the selected kernels' display names. One core works out all those of a template
    /// while any other that asks waits, so each is asked for once, and the largest first.
    pub fn prepare_displays(&self) {
        let mut templates = HashMap::default();
        for name in self.rows().filter_map(|row| row.kernel.symbol()) {
            templates.entry(name.function()).or_insert((name, 0)).1 += name.symbol().len();
        }
        let mut templates: Vec<_> = templates.into_values().collect();
        templates.sort_unstable_by_key(|&(_, bytes)| Reverse(bytes));
        templates.into_iter().par_bridge().for_each(|(name, _)| _ = name.display());
    }

    fn identities(&self) -> &Identities {
        self.identities.get_or_init(|| Identities::of(&self.facts))
    }

    /// The filters that match nothing, each after its option.
    pub(crate) fn unmatched(&self) -> &[(String, Unanswered)] {
        self.selection.unmatched()
    }

    /// What could not be read, and the filters that match nothing.
    pub fn caveats(&self) -> Caveats {
        self.caveats_beside(None)
    }

    /// The same for one side of a comparison, where a filter need only match on the other.
    pub fn caveats_beside(&self, other: Option<&Survey>) -> Caveats {
        let unmatched = self.selection.unmatched().iter().filter(|(option, _)| {
            other.is_none_or(|other| {
                other.selection.unmatched().iter().any(|each| each.0 == *option)
            })
        });
        self.caveats_but_unmatched().with(unmatched.map(|(_, unanswered)| unanswered.clone()))
    }

    pub(crate) fn caveats_but_unmatched(&self) -> Caveats {
        let joining = self.workload().map(|workload| &workload.caveats);
        let mut caveats = joining
            .into_iter()
            .chain([self.selection.caveats()])
            .fold(self.facts.caveats.clone(), Caveats::and);
        caveats.unreadable.extend_from_slice(&self.unreadable);
        caveats
    }
}

#[cfg(test)]
pub(crate) mod testing {
    use cubinspect_model::{Module, ModuleKind, Name, Spills};

    use super::*;

    /// A cubin's kernel from `file arch symbol registers spill-bytes`. A file is one fatbin.
    pub(crate) fn facts(lines: &[&str]) -> Facts {
        let (mut facts, mut files) = (Facts::default(), Vec::new());
        for line in lines {
            let words: Vec<_> = line.split(' ').collect();
            let (artifact, arch) =
                (cubinspect_model::Artifact::from_printed(words[0]), words[1].parse().ok());
            if !files.contains(&words[0]) {
                files.push(words[0]);
            }
            let module = Module {
                id: ModuleId::at(facts.modules.len()),
                kind: if words[1].starts_with("sm") { ModuleKind::Cubin } else { ModuleKind::Ptx },
                fatbin: files.iter().position(|file| *file == words[0]),
                artifact,
                arch,
                ..Module::default()
            };
            let same = |other: &&Module| (other.fatbin, other.arch) == (module.fatbin, arch);
            let id = facts.modules.iter().find(same).unwrap_or(&module).id;
            facts.modules.extend((id == module.id).then_some(module));
            let [symbol, registers, spills] = words[2..] else { continue };
            let (registers, stores) = (registers.parse().unwrap(), spills.parse().unwrap());
            let mut kernel = Kernel {
                name: Name::new(symbol).into(),
                artifact: words[0].into(),
                module: id,
                arch,
                registers: Some(registers),
                shared_bytes: Some(0),
                stack_bytes: Some(0),
                code_bytes: Some(u64::from(registers) * 128),
                ..Kernel::default()
            };
            kernel.set_spills(Some(Spills { stores, loads: 0 }), Some(Spills::default()));
            facts.kernels.push(kernel);
        }
        facts
    }

    pub(crate) fn survey(lines: &[&str], filter: Filter) -> Survey {
        Survey::new(facts(lines), filter, |_, _| Launch::default())
    }
}
