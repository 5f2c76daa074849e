//! Which GPUs run each kernel natively, which by JIT, and which not at all.

use std::collections::{BTreeMap, BTreeSet};

use cubinspect_gpu::{Gpu, compatibility};
use cubinspect_model::{
    Arch, ArchFilter, Capability, KernelName, Module, ModuleKind, Name, Report, Text, Unanswered,
};
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::rule::Missing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    Native,
    Jit,
    /// "No kernel image is available for execution on the device."
    Missing,
    /// A log does not say which PTX the binary holds.
    Unknown,
}

/// Images of which the driver loads one: those of a fatbin, or the loose files that hold the
/// same kernels for several architectures.
pub(crate) struct Group<'a> {
    modules: Vec<&'a Module>,
    /// Each kernel, with its rows by module. The first row stands for it.
    kernels: Vec<(&'a KernelName, Vec<(usize, usize)>)>,
}

/// How one GPU gets one kernel.
pub(crate) struct Placement<'a> {
    pub(crate) group: &'a Group<'a>,
    /// The row of the image that is loaded, or else one that stands for the kernel.
    pub(crate) row: usize,
    pub(crate) support: Support,
    /// The image that the driver loads.
    pub(crate) image: Option<&'a Module>,
}

impl<'a> Group<'a> {
    pub(crate) fn architectures(&self) -> impl Iterator<Item = String> {
        self.modules
            .iter()
            .map(|module| module.arch)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(Arch::label)
    }

    fn placements(&'a self, gpu: Capability) -> impl Iterator<Item = Placement<'a>> {
        let loadable = self.modules.iter().filter(|module| module.kind != ModuleKind::LtoIr);
        let image =
            compatibility::choose(loadable.filter_map(|module| Some((module.arch?, *module))), gpu);
        let (arch, image) = image.unzip();
        // Unread PTX holds the kernels of the cubin that was assembled from it.
        let twin = self
            .modules
            .iter()
            .find(|module| module.arch.is_some() && module.arch == arch.map(Arch::to_real));
        let named: Option<HashSet<&Name>> =
            image.and_then(|image| image.entries.as_ref()).map(|names| names.iter().collect());
        let is_tile_ir = image.is_some_and(|image| image.kind == ModuleKind::TileIr);
        let from_log = self.modules.iter().all(|module| module.kind == ModuleKind::Log);
        // Loose files are loaded one by one, so each of the same architecture is loaded.
        let loaded: HashSet<_> = self
            .modules
            .iter()
            .filter(|m| m.arch == arch && arch.is_some())
            .map(|m| m.id)
            .collect();
        let is_fatbin = self.modules[0].fatbin.is_some();
        self.kernels.iter().flat_map(move |(name, rows)| {
            let in_twin =
                rows.iter().find(|(module, _)| twin.is_some_and(|twin| twin.id == *module));
            let mut found: Vec<_> = rows
                .iter()
                .filter(|(module, _)| loaded.contains(module))
                .map(|row| row.1)
                .collect();
            found.truncate(if is_fatbin { 1 } else { found.len() });
            let is_held = match &named {
                Some(named) => name.0.as_ref().is_some_and(|name| named.contains(name)),
                None => !found.is_empty() || in_twin.is_some() || is_tile_ir,
            };
            let support = match arch {
                Some(arch) if is_held && arch.is_virtual => Support::Jit,
                Some(_) if is_held => Support::Native,
                _ if from_log => Support::Unknown,
                _ => Support::Missing,
            };
            if found.is_empty() {
                found.push(in_twin.unwrap_or(&rows[0]).1);
            }
            found.into_iter().map(move |row| Placement { group: self, row, support, image })
        })
    }
}

pub(crate) struct Groups<'a>(Vec<Group<'a>>);

impl<'a> Groups<'a> {
    pub(crate) fn of(report: &'a Report) -> Groups<'a> {
        Groups::preferring(report, &ArchFilter::default())
    }

    /// A kernel is stood for by a row that `archs` selects, if it has one.
    pub(crate) fn preferring(report: &'a Report, archs: &ArchFilter) -> Groups<'a> {
        let mut kernels = Vec::<(Option<usize>, &KernelName, Vec<(usize, usize)>)>::new();
        let mut indexes = HashMap::default();
        for (row, kernel) in report.kernels.iter().enumerate() {
            let fatbin = report.modules[kernel.module].fatbin;
            let index = *indexes.entry((fatbin, &kernel.name)).or_insert(kernels.len());
            if index == kernels.len() {
                kernels.push((fatbin, &kernel.name, Vec::new()));
            }
            kernels[index].2.push((kernel.module, row));
        }
        let mut members = HashMap::<_, Vec<_>>::default();
        report
            .modules
            .iter()
            .for_each(|module| members.entry(module.fatbin).or_default().push(module.id));

        let mut groups = BTreeMap::<Vec<usize>, Vec<_>>::new();
        let mut in_fatbins = BTreeMap::<_, Vec<_>>::new();
        for (fatbin, name, mut rows) in kernels {
            let loose = || rows.iter().map(|row| row.0).collect();
            let group = if fatbin.is_some() {
                in_fatbins.entry(fatbin).or_default()
            } else {
                groups.entry(loose()).or_default()
            };
            rows.sort_by_key(|&(module, _)| !archs.selects(report.modules[module].arch));
            group.push((name, rows));
        }
        groups.extend(
            in_fatbins
                .into_iter()
                .map(|(fatbin, kernels)| (members.remove(&fatbin).unwrap_or_default(), kernels)),
        );
        let group = |(ids, kernels): (Vec<usize>, _)| Group {
            modules: ids.iter().map(|&id| &report.modules[id]).collect(),
            kernels,
        };
        Groups(groups.into_iter().map(group).collect())
    }

    pub(crate) fn placements(&'a self, gpu: Capability) -> impl Iterator<Item = Placement<'a>> {
        self.0.iter().flat_map(move |group| group.placements(gpu))
    }
}

/// The oldest driver that can compile this PTX.
pub(crate) fn driver_for(ptx: &Module) -> Option<String> {
    let version = ptx.ptx_version.as_ref()?;
    Some(compatibility::driver_for_ptx(version).unwrap_or_else(|| format!("PTX {version}")))
}

/// What `cubinspect coverage` prints.
#[derive(Debug, Serialize)]
pub struct Coverage {
    pub gpus: Vec<GpuCoverage>,
    pub modules: Vec<ModuleSummary>,
}

/// A fatbin, or loose files that hold the same kernels.
#[derive(Debug, Serialize)]
pub struct ModuleSummary {
    pub artifact: Text,
    pub offset: Option<u64>,
    pub architectures: Vec<String>,
    pub kernels: Vec<KernelName>,
}

#[derive(Debug, Serialize)]
pub struct GpuCoverage {
    pub gpu: String,
    pub arch: Arch,
    /// The worst that any kernel gets.
    pub support: Support,
    pub native_kernels: usize,
    pub jit_kernels: usize,
    pub missing_kernels: usize,
    pub unknown_kernels: usize,
    /// The driver that the newest of the PTX to be compiled needs.
    pub jit_driver: Option<String>,
    /// One for each of the document's `modules`, in order.
    pub modules: Vec<ModuleCoverage>,
}

#[derive(Debug, Serialize)]
pub struct ModuleCoverage {
    pub support: Support,
    /// The image that the driver loads.
    pub image: Option<Arch>,
    /// The kernels that this image lacks, as indexes into the module's `kernels`.
    pub lacks: Vec<usize>,
}

/// One entry for each capability, named by its GPUs.
pub fn every_gpu() -> Vec<Gpu> {
    let kinds = Gpu::all().chunk_by(|a, b| a.capability == b.capability);
    let short =
        |gpu: &Gpu| gpu.name.trim_start_matches("GeForce ").trim_start_matches("Tesla ").to_owned();
    let join = |kind: &[Gpu]| Gpu {
        name: kind.iter().map(short).collect::<Vec<_>>().join(", "),
        ..kind[0].clone()
    };
    kinds.map(join).collect()
}

pub fn coverage(report: &mut Report, gpus: &[Gpu]) -> Coverage {
    let groups = Groups::of(report);
    let summary = |group: &Group| ModuleSummary {
        artifact: group.modules[0].artifact.clone(),
        offset: group.modules[0].offset,
        architectures: group.architectures().collect(),
        kernels: group.kernels.iter().map(|(name, _)| (*name).clone()).collect(),
    };
    let coverage = Coverage {
        gpus: gpus.iter().map(|gpu| cover(report, &groups, gpu)).collect(),
        modules: groups.0.iter().map(summary).collect(),
    };
    if coverage.gpus.iter().any(|gpu| gpu.unknown_kernels > 0) {
        let message = "a log does not say which PTX is embedded, so some GPUs cannot be judged";
        let help = Missing::Images.cure(cubinspect_model::KernelKind::Log);
        report.unanswered.push(Unanswered::new(None, message.to_owned(), help));
        report.tally();
    }
    coverage
}

fn cover(report: &Report, groups: &Groups, gpu: &Gpu) -> GpuCoverage {
    const WORST_FIRST: [Support; 4] =
        [Support::Missing, Support::Unknown, Support::Jit, Support::Native];
    let worst = |has: &dyn Fn(Support) -> bool| {
        WORST_FIRST.into_iter().find(|&s| has(s)).unwrap_or(Support::Unknown)
    };
    let mut counts = [0; WORST_FIRST.len()];
    let mut compiled = Vec::new();
    let mut modules = Vec::new();
    for group in &groups.0 {
        let mut placements: Vec<_> = group.placements(gpu.capability).collect();
        placements.dedup_by_key(|placement| &report.kernels[placement.row].name);
        placements.iter().for_each(|placement| counts[placement.support as usize] += 1);
        compiled.extend(
            placements
                .iter()
                .find(|placement| placement.support == Support::Jit)
                .and_then(|p| p.image),
        );
        let image = placements.first().and_then(|placement| placement.image?.arch);
        let lacks = (0..placements.len())
            .filter(|&at| image.is_some() && placements[at].support == Support::Missing);
        let support =
            worst(&|support| placements.iter().any(|placement| placement.support == support));
        modules.push(ModuleCoverage { support, image, lacks: lacks.collect() });
    }
    let version = |ptx: &&Module| {
        let parts = ptx.ptx_version.iter().flat_map(|version| version.split('.'));
        parts.map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>()
    };
    GpuCoverage {
        gpu: gpu.name.clone(),
        arch: gpu.arch(),
        support: worst(&|support| counts[support as usize] > 0),
        native_kernels: counts[Support::Native as usize],
        jit_kernels: counts[Support::Jit as usize],
        missing_kernels: counts[Support::Missing as usize],
        unknown_kernels: counts[Support::Unknown as usize],
        jit_driver: compiled.into_iter().max_by_key(version).and_then(driver_for),
        modules,
    }
}
