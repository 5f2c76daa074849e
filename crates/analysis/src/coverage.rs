//! Which GPUs run each kernel natively, which by JIT, and which not at all.

use cubinspect_gpu::Gpu;
use cubinspect_model::{
    Arch, Artifact, Capability, KernelKind, KernelName, Missing, PathGlobs, Text, Unanswered,
};
use serde::Serialize;

use crate::loading::Flaw;
use crate::placement::{Group, Groups, Support};
use crate::{Answer, Survey};

const OLDEST_CURRENT: Capability = Capability(75);

/// What `cubinspect coverage` prints.
#[derive(Debug, Serialize)]
pub struct Coverage {
    pub gpus: Vec<GpuCoverage>,
    pub modules: Vec<ModuleSummary>,
}

/// A fatbin, or loose files that hold the same kernels.
#[derive(Debug, Serialize)]
pub struct ModuleSummary {
    pub artifact: Artifact,
    pub offset: Option<u64>,
    /// The source file, where the fatbin names it.
    pub source: Option<Text>,
    pub architectures: Vec<String>,
    pub kernels: Vec<KernelName>,
}

#[derive(Debug, Serialize)]
pub struct GpuCoverage {
    pub gpu: String,
    pub arch: Arch,
    /// False for a Jetson, and for a GPU that CUDA 13 no longer builds for.
    pub current: bool,
    /// The worst that any kernel gets.
    pub support: Support,
    pub native_kernels: usize,
    pub jit_kernels: usize,
    pub missing_kernels: usize,
    pub unknown_kernels: usize,
    /// The oldest driver that loads all that runs.
    pub driver: Option<String>,
    /// The same for the kernels that are compiled from PTX.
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
    /// Why they are missing, if there is code for the GPU that the driver refuses.
    pub refusal: Option<&'static str>,
    /// True for one of the `variants` that this GPU can do without. It counts for nothing.
    pub spare: bool,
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

pub fn coverage(survey: &Survey, gpus: &[Gpu], variants: &PathGlobs) -> Answer<Coverage> {
    let mut groups = Groups::of(survey.facts());
    for group in &mut groups.0 {
        group.members.retain(|member| member.builds.iter().any(|b| survey.is_selected(b.kernel)));
    }
    groups.0.retain(|group| !group.members.is_empty());
    let summary = |group: &Group| ModuleSummary {
        artifact: group.artifact().clone(),
        offset: group.modules[0].offset,
        source: group.modules.iter().find_map(|module| module.source.clone()),
        architectures: group.architectures().collect(),
        kernels: group.members.iter().map(|member| member.name.clone()).collect(),
    };
    let value = Coverage {
        gpus: gpus.iter().map(|gpu| cover(&groups, gpu, variants)).collect(),
        modules: groups.0.iter().map(summary).collect(),
    };
    let unanswered = value.gpus.iter().any(|gpu| gpu.unknown_kernels > 0).then(|| {
        let (cause, missing) = match groups.0.iter().any(Group::is_partial) {
            true => ("a report does not say what its filter left out", Missing::FilteredImages),
            false => ("a log does not say which PTX is embedded", Missing::Images),
        };
        let message = format!("{cause}, so support for some GPUs is unknown");
        Unanswered::new(None, message, missing.fix(KernelKind::Log))
    });
    Answer { value, caveats: survey.caveats().with(unanswered) }
}

fn cover(groups: &Groups, gpu: &Gpu, variants: &PathGlobs) -> GpuCoverage {
    let spare_files = groups.spare_variants(variants, gpu.capability);
    let (mut supports, mut modules) = (Vec::new(), Vec::new());
    let (mut driver, mut jit_driver) = (None, None);
    for group in &groups.0 {
        let mut placements = group.placements(gpu.capability);
        placements.dedup_by_key(|placement| placement.member.name);
        let own: Vec<_> = placements.iter().map(|placement| placement.support).collect();
        let image = placements.first().and_then(|placement| placement.image);
        let lacks = (0..own.len()).filter(|&at| image.is_some() && own[at] == Support::Missing);
        let spare = spare_files.contains(group.artifact());
        modules.push(ModuleCoverage {
            support: worst(&own),
            image: image.and_then(|image| image.arch),
            lacks: lacks.collect(),
            refusal: placements.iter().find_map(|placement| placement.flaw).map(refusal),
            spare,
        });
        if !spare {
            for placement in placements.iter().filter(|placement| placement.support <= Support::Jit)
            {
                driver = driver.max(placement.driver);
                if placement.support == Support::Jit {
                    jit_driver = jit_driver.max(placement.driver);
                }
            }
            supports.extend(own);
        }
    }
    let count = |wanted| supports.iter().filter(|&&support| support == wanted).count();
    GpuCoverage {
        gpu: gpu.name.clone(),
        arch: gpu.arch(),
        current: gpu.capability >= OLDEST_CURRENT && !gpu.name.starts_with("Jetson"),
        support: worst(&supports),
        native_kernels: count(Support::Native),
        jit_kernels: count(Support::Jit),
        missing_kernels: count(Support::Missing),
        unknown_kernels: count(Support::Unknown),
        driver: driver.map(|driver| driver.to_string()),
        jit_driver: jit_driver.map(|driver| driver.to_string()),
        modules,
    }
}

fn refusal(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::NoSuchVersion(_) | Flaw::VersionBelowTarget { .. } => {
            "its PTX has a version that does not allow its target"
        }
        Flaw::NarrowAddresses => "its PTX has 32-bit addresses",
        Flaw::UnsupportedInstruction => "its PTX has an instruction that its target lacks",
        Flaw::TooManyParameters => "a kernel of its PTX has too many parameters",
        Flaw::UnlinkableObject => "one of its -rdc objects has no PTX for this GPU",
    }
}

fn worst(supports: &[Support]) -> Support {
    supports.iter().copied().max().unwrap_or(Support::Unknown)
}
