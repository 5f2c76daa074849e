//! Which image a GPU loads for each kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cubinspect_gpu::{Driver, compatibility};
use cubinspect_model::{
    Arch, Artifact, Capability, Facts, KernelId, KernelName, Missing, Module, ModuleId, ModuleKind,
    Name, PathGlobs,
};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::Serialize;

use crate::loading::{self, Flaw, Link, LinkInputs};

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    Native,
    Jit,
    /// A log does not say which PTX the binary holds, nor a report what its filter left out.
    Unknown,
    /// "No kernel image is available for execution on the device."
    Missing,
}

/// Images of which the driver loads one: those of a fatbin, or the loose files that hold the
/// same kernels for several architectures.
#[derive(Debug)]
pub struct Group<'a> {
    pub modules: Vec<&'a Module>,
    pub members: Vec<Member<'a>>,
    /// Its PTX in which some kernel has too many parameters.
    overfull: Vec<ModuleId>,
    link_inputs: Option<Arc<LinkInputs<'a>>>,
}

/// One kernel of a group.
#[derive(Debug)]
pub struct Member<'a> {
    pub name: &'a KernelName,
    /// One for each image that lists it.
    pub builds: Vec<Build>,
}

#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub module: ModuleId,
    pub kernel: KernelId,
}

/// How one GPU gets one kernel.
#[derive(Debug)]
pub struct Placement<'a> {
    pub group: &'a Group<'a>,
    pub member: &'a Member<'a>,
    /// The build that is loaded, or else one that stands for the kernel.
    pub kernel: KernelId,
    pub support: Support,
    /// The image that the driver loads.
    pub image: Option<&'a Module>,
    /// The oldest driver that does.
    pub driver: Option<Driver>,
    /// Why the kernel is missing, where code for the GPU holds it.
    pub flaw: Option<Flaw>,
}

impl<'a> Placement<'a> {
    /// What the input lacks, if the support is unknown.
    pub fn missing(&self) -> Missing {
        if self.group.is_partial() { Missing::FilteredImages } else { Missing::Images }
    }

    /// The same for a kernel whose linked code has no image for the GPU.
    fn linked_anew(self, link: &Link<'a>, gpu: Capability) -> Placement<'a> {
        match self.member.name.0.as_ref().and_then(|name| link.image_of(name, gpu)) {
            Some(Ok(image)) => {
                Placement { support: Support::Jit, image: Some(image), driver: link.driver, ..self }
            }
            Some(Err(flaw)) => Placement { flaw: Some(flaw), ..self },
            None => self,
        }
    }
}

/// Which of a group's kernels one of its images holds.
struct Contents<'a> {
    image: &'a Module,
    /// The cubin that was assembled from this PTX. Unread PTX holds its kernels.
    twin: Option<ModuleId>,
    entries: Option<HashSet<&'a Name>>,
    /// Loose files are loaded one by one, so each of the image's architecture is.
    alike: HashSet<ModuleId>,
}

impl<'a> Contents<'a> {
    fn of(image: &'a Module, group: &Group<'a>) -> Contents<'a> {
        let built_for = |arch| group.modules.iter().filter(move |module| module.arch == arch);
        Contents {
            image,
            twin: built_for(image.arch.map(Arch::to_real)).next().map(|module| module.id),
            entries: image.entries.as_ref().map(|names| names.iter().collect()),
            alike: built_for(image.arch).map(|module| module.id).collect(),
        }
    }

    fn listed(&self, member: &Member) -> impl Iterator<Item = KernelId> {
        let builds = member.builds.iter().filter(|build| self.alike.contains(&build.module));
        builds.map(|build| build.kernel)
    }

    fn in_twin(&self, member: &Member) -> Option<KernelId> {
        member.builds.iter().find(|build| Some(build.module) == self.twin).map(|build| build.kernel)
    }

    fn holds(&self, member: &Member) -> bool {
        match &self.entries {
            Some(entries) => member.name.0.as_ref().is_some_and(|name| entries.contains(name)),
            None if self.image.kind == ModuleKind::TileIr => true,
            None => self.listed(member).next().or(self.in_twin(member)).is_some(),
        }
    }
}

impl<'a> Group<'a> {
    pub fn artifact(&self) -> &'a Artifact {
        &self.modules[0].artifact
    }

    pub fn architectures(&self) -> impl Iterator<Item = String> {
        let archs: BTreeSet<_> = self.modules.iter().map(|module| module.arch).collect();
        archs.into_iter().map(Arch::label)
    }

    /// True if it comes from a report whose filter left a part of it out.
    pub fn is_partial(&self) -> bool {
        self.modules.iter().any(|module| module.kernels_left_out || module.siblings_left_out)
    }

    fn is_from_log(&self) -> bool {
        self.modules.iter().all(|module| !module.kind.is_image())
    }

    fn loadable(&self) -> impl Iterator<Item = (Arch, &'a Module)> {
        let images = self.modules.iter().filter(|module| module.kind != ModuleKind::LtoIr);
        images.filter_map(|module| Some((module.arch?, *module)))
    }

    pub fn placements(&'a self, gpu: Capability) -> Vec<Placement<'a>> {
        let chosen = compatibility::choose(self.loadable(), gpu);
        let contents = chosen.map(|(_, image)| Contents::of(image, self));
        let image = chosen.map(|(_, image)| image);
        let is_partial = image.is_some_and(|image| image.kernels_left_out)
            || self.modules[0].siblings_left_out && image.is_none();
        let if_absent =
            if self.is_from_log() || is_partial { Support::Unknown } else { Support::Missing };
        let if_held = match chosen {
            Some((arch, image)) if arch.is_virtual && image.siblings_left_out => Support::Unknown,
            Some((arch, _)) if arch.is_virtual => Support::Jit,
            _ => Support::Native,
        };
        let driver = image.and_then(|image| loading::driver(image, gpu));
        let flaw = image.and_then(|image| {
            let is_overfull = self.overfull.contains(&image.id);
            loading::flaw(image, gpu).or(is_overfull.then_some(Flaw::TooManyParameters))
        });
        let if_held = if flaw.is_some() { Support::Missing } else { if_held };
        let most_loaded = if self.modules[0].fatbin.is_some() { 1 } else { usize::MAX };

        let mut placements = Vec::with_capacity(self.members.len());
        for member in &self.members {
            let is_held = contents.as_ref().is_some_and(|contents| contents.holds(member));
            let support = if is_held { if_held } else { if_absent };
            let flaw = flaw.filter(|_| is_held);
            let place =
                |kernel| Placement { group: self, member, kernel, support, image, driver, flaw };
            let before = placements.len();
            let listed = contents.iter().flat_map(|contents| contents.listed(member));
            placements.extend(listed.take(most_loaded).map(place));
            if placements.len() == before {
                let in_twin = contents.as_ref().and_then(|contents| contents.in_twin(member));
                placements.push(place(in_twin.unwrap_or(member.builds[0].kernel)));
            }
        }
        match self.link_inputs.as_deref().filter(|_| image.is_none()) {
            Some(inputs) => {
                let link = inputs.link(gpu);
                placements.into_iter().map(|placement| placement.linked_anew(&link, gpu)).collect()
            }
            None => placements,
        }
    }
}

fn link_inputs(facts: &Facts) -> HashMap<&Artifact, Arc<LinkInputs<'_>>> {
    let mut by_file = HashMap::<_, LinkInputs>::default();
    for images in facts.modules.chunk_by(|a, b| a.fatbin.is_some() && a.fatbin == b.fatbin) {
        if images[0].is_link_input() {
            by_file.entry(&images[0].artifact).or_default().add_object(images);
        }
    }
    by_file.into_iter().map(|(file, inputs)| (file, Arc::new(inputs))).collect()
}

/// For each kernel, the PTX files that hold it but do not list it, since their cubin does.
fn loose_ptx(facts: &Facts) -> HashMap<&Name, Vec<ModuleId>> {
    let mut holders = HashMap::<_, Vec<_>>::default();
    for module in facts.modules.iter().filter(|module| module.fatbin.is_none()) {
        module
            .entries
            .iter()
            .flatten()
            .for_each(|name| holders.entry(name).or_default().push(module.id));
    }
    holders
}

#[derive(Debug)]
pub struct Groups<'a>(pub Vec<Group<'a>>);

impl<'a> Groups<'a> {
    pub fn of(facts: &'a Facts) -> Groups<'a> {
        Groups::of_kernels(facts, facts.kernel_ids())
    }

    /// For some symbols, of which `ids` are all the builds.
    pub(crate) fn of_kernels(facts: &'a Facts, ids: impl Iterator<Item = KernelId>) -> Groups<'a> {
        let mut by_name = IndexMap::<_, Vec<Build>, RandomState>::default();
        for id in ids {
            let kernel = &facts[id];
            let key = (facts[kernel.module].fatbin, &kernel.name);
            by_name.entry(key).or_default().push(Build { module: kernel.module, kernel: id });
        }
        let mut in_fatbins = HashMap::<usize, Vec<Member>>::default();
        let mut by_modules = BTreeMap::<Vec<ModuleId>, Vec<Member>>::new();
        let loose_ptx = loose_ptx(facts);
        for ((fatbin, name), builds) in by_name {
            let members = match fatbin {
                Some(fatbin) => in_fatbins.entry(fatbin).or_default(),
                None => {
                    // Triton never loads its PTX.
                    let name = name.0.as_ref().filter(|_| facts[builds[0].kernel].triton.is_none());
                    let ptx = name.and_then(|name| loose_ptx.get(name)).into_iter().flatten();
                    let modules = builds.iter().map(|build| build.module).chain(ptx.copied());
                    by_modules.entry(modules.collect()).or_default()
                }
            };
            members.push(Member { name, builds });
        }
        let mut images = HashMap::<Option<usize>, Vec<ModuleId>>::default();
        for module in &facts.modules {
            images.entry(module.fatbin).or_default().push(module.id);
        }
        for (fatbin, members) in in_fatbins {
            by_modules.insert(images.remove(&Some(fatbin)).unwrap_or_default(), members);
        }
        let mut groups = Vec::new();
        let link_inputs = link_inputs(facts);
        let mut overfull = HashSet::default();
        for kernel in &facts.kernels {
            if loading::broken_parameter_limit(kernel, &facts[kernel.module]).is_some() {
                overfull.insert(kernel.module);
            }
        }
        for (ids, members) in by_modules {
            let modules: Vec<_> = ids.iter().map(|&id| &facts[id]).collect();
            groups.push(Group {
                overfull: ids.into_iter().filter(|id| overfull.contains(id)).collect(),
                link_inputs: link_inputs
                    .get(&modules[0].artifact)
                    .filter(|_| !modules[0].is_link_input())
                    .cloned(),
                modules,
                members,
            });
        }
        Groups(groups)
    }

    pub fn placements(&'a self, gpu: Capability) -> impl Iterator<Item = Placement<'a>> {
        self.0.iter().flat_map(move |group| group.placements(gpu))
    }

    /// The files among `variants` that this GPU can do without: all but the one that covers it best.
    pub fn spare_variants(
        &'a self,
        variants: &PathGlobs,
        gpu: Capability,
    ) -> HashSet<&'a Artifact> {
        let mut supports = BTreeMap::<&Artifact, Vec<Support>>::new();
        for group in self.0.iter().filter(|group| variants.matches(group.artifact())) {
            let each = group.placements(gpu).into_iter().map(|placement| placement.support);
            supports.entry(group.artifact()).or_default().extend(each);
        }
        let shortfall = |supports: &[Support]| {
            let per_million = |wanted| {
                supports.iter().filter(|&&each| each == wanted).count() * 1_000_000 / supports.len()
            };
            (supports.iter().max().copied(), [Support::Missing, Support::Jit].map(per_million))
        };
        let best =
            supports.iter().min_by_key(|(_, supports)| shortfall(supports)).map(|each| *each.0);
        supports.into_keys().filter(|&file| Some(file) != best).collect()
    }

    /// For each kernel, the PTX that its group holds for it. A log does not say.
    pub fn ptx_by_kernel(&self, kernels: usize) -> Vec<Option<Vec<Arch>>> {
        let mut all = vec![None; kernels];
        for group in self.0.iter().filter(|group| !group.is_from_log()) {
            let portable = group.loadable().filter(|(arch, _)| arch.is_virtual);
            let images: BTreeMap<_, _> = portable.collect();
            let images: Vec<_> = images
                .into_iter()
                .map(|(arch, image)| (arch, Contents::of(image, group)))
                .collect();
            for member in &group.members {
                let holding = images.iter().filter(|(_, contents)| contents.holds(member));
                let archs: Vec<_> = holding.map(|(arch, _)| *arch).collect();
                for build in &member.builds {
                    all[build.kernel.index()] = Some(archs.clone());
                }
            }
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::testing::facts;

    #[test]
    fn the_driver_takes_one_image_even_if_it_lacks_a_kernel() {
        let facts = facts(&["a sm_80 f 8 0", "a sm_90 f 8 0", "a sm_90 g 8 0", "a compute_90"]);
        let groups = Groups::of(&facts);
        let on = |gpu| groups.placements(Capability(gpu)).map(|p| p.support).collect::<Vec<_>>();
        assert_eq!(on(86), [Support::Native, Support::Missing]);
        assert_eq!(on(120), [Support::Jit, Support::Jit]);
    }

    #[test]
    fn the_variant_that_covers_a_gpu_is_the_one_needed() {
        let facts =
            facts(&["lib11.so sm_80 f 8 0", "lib13.so sm_100 f 8 0", "other.so sm_80 g 8 0"]);
        let (groups, variants) =
            (Groups::of(&facts), PathGlobs::new(&["lib*".to_owned()]).unwrap());
        let spare = |gpu| Vec::from_iter(groups.spare_variants(&variants, Capability(gpu)));
        assert_eq!([&**spare(100)[0], &**spare(86)[0]], ["lib11.so", "lib13.so"]);
    }
}
