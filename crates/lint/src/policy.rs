//! The settings, applied to one build: which sections speak of which kernel.

use std::borrow::Cow;

use cubinspect_analysis::diff::{CodeLimit, KernelTerms, Terms};
use cubinspect_analysis::{Filter, Survey};
use cubinspect_model::{Arch, Artifact, Facts, Kernel, KernelName, PatternSet};
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::registry::RuleId;
use crate::settings::{KernelSettings, Section, Settings};

/// Each distinct name meets all patterns once, however many builds it has.
pub struct Policy<'a> {
    pub settings: &'a Settings,
    /// Those of every section in order, and then the third parties'.
    patterns: PatternSet,
    /// For each pattern of a section, that section and the pattern's place in it.
    owners: Vec<(usize, usize)>,
    /// The sections that have no pattern.
    general: Vec<usize>,
    matches: HashMap<KernelName, Vec<usize>>,
    /// For each file and architecture, a number that it shares with those within the same sections.
    places: HashMap<Artifact, HashMap<Archs, usize>>,
    /// What all sections say of a name in such a place.
    merged: HashMap<(KernelName, usize), KernelSettings>,
}

/// A kernel's architecture, and the target that it is judged for.
type Archs = (Option<Arch>, Option<Arch>);

/// A kernel or a module, as far as sections tell them apart.
#[derive(Clone, Copy)]
pub(crate) struct KernelPlace<'a> {
    pub(crate) name: &'a KernelName,
    pub(crate) arch: Option<Arch>,
    pub(crate) artifact: &'a Artifact,
    /// A section for a target's architecture speaks of the kernel on that GPU.
    pub(crate) target: Option<Arch>,
    /// `None` for a module.
    pub(crate) kernel: Option<&'a Kernel>,
}

impl<'a> From<&'a Kernel> for KernelPlace<'a> {
    fn from(kernel: &'a Kernel) -> KernelPlace<'a> {
        KernelPlace {
            name: &kernel.name,
            arch: kernel.arch,
            artifact: &kernel.artifact,
            target: None,
            kernel: Some(kernel),
        }
    }
}

impl KernelPlace<'_> {
    /// Its name aside.
    pub(crate) fn is_within(self, section: &Section) -> bool {
        (section.archs.selects(self.arch)
            || self.target.is_some() && section.archs.selects(self.target))
            && (section.paths.is_empty() || section.paths.matches(self.artifact))
            && self.is_variant_of(section)
    }

    /// Each of Triton's variants has a file of its own, so it counts as part of the place.
    fn is_variant_of(self, section: &Section) -> bool {
        let kernel = self.kernel.filter(|_| !section.patterns.is_empty());
        kernel.is_none_or(|kernel| section.patterns.iter().any(|each| kernel.is_variant_of(each)))
    }
}

impl<'a> Policy<'a> {
    pub fn new(settings: &'a Settings, facts: &Facts) -> Policy<'a> {
        let (mut patterns, mut owners, mut general) = (Vec::new(), Vec::new(), Vec::new());
        for (index, section) in settings.sections.iter().enumerate() {
            patterns.extend_from_slice(&section.patterns);
            owners.extend((0..section.patterns.len()).map(|place| (index, place)));
            general.extend(section.patterns.is_empty().then_some(index));
        }
        patterns.extend_from_slice(&settings.third_party);
        let names = if patterns.is_empty() { HashSet::default() } else { facts.names() };
        let patterns = PatternSet::new(patterns);
        let matches =
            names.into_par_iter().map(|name| (name.clone(), patterns.matching(name))).collect();
        let (places, merged) = Default::default();
        let mut policy = Policy { settings, patterns, owners, general, matches, places, merged };
        if !settings.sections.iter().all(Section::is_unconditional) {
            policy.merge_ahead(facts);
        }
        policy
    }

    /// A library has few names and fewer places, so this spares each kernel a pass over the sections.
    fn merge_ahead(&mut self, facts: &Facts) {
        let sections = &self.settings.sections;
        let targets = self.settings.targets.iter().map(|gpu| Some(gpu.arch())).chain([None]);
        let mut kinds = IndexSet::<Vec<bool>>::new();
        let mut pairs = HashSet::default();
        for kernel in &facts.kernels {
            let of_file = self.places.entry(kernel.artifact.clone()).or_default();
            for target in targets.clone() {
                let kind = of_file.entry((kernel.arch, target)).or_insert_with(|| {
                    let place = KernelPlace { target, ..kernel.into() };
                    kinds.insert_full(sections.iter().map(|each| place.is_within(each)).collect()).0
                });
                pairs.insert((&kernel.name, *kind));
            }
        }
        let merge = |(name, kind): (&KernelName, usize)| {
            ((name.clone(), kind), self.merge(name, |section| kinds[kind][section]))
        };
        self.merged = pairs.into_par_iter().map(merge).collect();
    }

    fn merge(&self, name: &KernelName, is_within: impl Fn(usize) -> bool) -> KernelSettings {
        let mut all = KernelSettings::default();
        for &index in self.sections_naming(name).iter().filter(|&&index| is_within(index)) {
            all.overlay(&self.settings.sections[index].settings);
        }
        all
    }

    /// Places each kernel of the facts that this was made for at its launch.
    pub fn survey(&self, facts: Facts, filter: Filter) -> Survey {
        Survey::new(facts, filter, |_, kernel| self.for_kernel(kernel).launch)
    }

    pub fn for_kernel(&self, kernel: &Kernel) -> KernelSettings {
        self.at(kernel.into())
    }

    pub(crate) fn at(&self, place: KernelPlace) -> KernelSettings {
        let kind =
            self.places.get(place.artifact).and_then(|of| of.get(&(place.arch, place.target)));
        match kind.and_then(|&kind| self.merged.get(&(place.name.clone(), kind))) {
            Some(merged) => merged.clone(),
            None => self.merge(place.name, |index| place.is_within(&self.settings.sections[index])),
        }
    }

    pub fn is_third_party(&self, name: &KernelName) -> bool {
        self.matching(name).last().is_some_and(|&pattern| pattern >= self.owners.len())
    }

    /// For each pattern of a section that matches: the section, and the pattern's place in it.
    pub(crate) fn section_patterns(&self, name: &KernelName) -> Vec<(usize, usize)> {
        self.matching(name)
            .iter()
            .filter_map(|&pattern| self.owners.get(pattern))
            .copied()
            .collect()
    }

    fn matching(&self, name: &KernelName) -> Cow<'_, [usize]> {
        self.matches.get(name).map_or_else(|| self.patterns.matching(name).into(), Cow::from)
    }

    fn sections_naming(&self, name: &KernelName) -> Cow<'_, [usize]> {
        let patterns = self.matching(name);
        if patterns.is_empty() {
            return Cow::from(&self.general);
        }
        let mut sections = self.general.clone();
        sections.extend(patterns.iter().filter_map(|&pattern| Some(self.owners.get(pattern)?.0)));
        sections.sort_unstable();
        sections.dedup();
        sections.into()
    }
}

impl Terms for Policy<'_> {
    fn of(&self, kernel: &Kernel) -> KernelTerms {
        let settings = self.for_kernel(kernel);
        KernelTerms {
            launch: settings.launch,
            tolerances: settings.tolerances,
            is_exempt: settings.allowed.contains(&RuleId::Regression),
        }
    }

    fn is_third_party(&self, name: &KernelName) -> bool {
        Policy::is_third_party(self, name)
    }

    fn code_limits(&self) -> Vec<CodeLimit<'_>> {
        let mut limits = Vec::new();
        for (index, section) in self.settings.sections.iter().enumerate() {
            let Some(growth) = section.total_code_growth else { continue };
            let subject = match section.is_unconditional() {
                true => "all code".to_owned(),
                false => format!("the code of {}", section.origin),
            };
            let covers = move |kernel: &Kernel| {
                self.sections_naming(&kernel.name).contains(&index)
                    && KernelPlace::from(kernel).is_within(section)
            };
            limits.push(CodeLimit { subject, growth, covers: Box::new(covers) });
        }
        limits
    }
}
