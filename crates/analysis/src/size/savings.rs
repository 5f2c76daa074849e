//! What could be cut from a binary, and which GPUs each cut would cost.

use std::collections::{BTreeMap, BTreeSet};

use cubinspect_gpu::Gpu;
use cubinspect_gpu::compatibility::choose;
use cubinspect_model::{Arch, Capability, Facts, KernelName, Module, ModuleKind, Variant};
use foldhash::HashSet;
use serde::Serialize;

use crate::bytes::Bytes;

/// Stands for GPUs that are newer than any known, which only PTX can serve.
const FUTURE_GPU: Capability = Capability(999);

/// What compression leaves of a cubin. In samples of xformers 0.0.30, CUDA 12.9's left 18% and
/// 28%, and 13.5's 14% and 16%.
const COMPRESSED_SHARE: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SavingKind {
    DuplicateKernels,
    DuplicateData,
    Uncompressed,
    DebugSections,
    LinkInputs,
    Architecture,
}

#[derive(Clone, Debug, Serialize)]
pub struct Saving {
    pub kind: SavingKind,
    /// The architecture to drop.
    pub arch: Option<Arch>,
    #[serde(flatten)]
    pub bytes: Bytes,
    /// The stored bytes that it is about, of which compression saves only a part.
    pub affected_bytes: u64,
    pub cost: GpuCost,
}

impl Saving {
    pub(crate) fn new(kind: SavingKind, bytes: Bytes) -> Saving {
        Saving {
            kind,
            arch: None,
            bytes,
            affected_bytes: bytes.stored_bytes,
            cost: GpuCost::default(),
        }
    }
}

/// What becomes of the GPUs that load some images, once those are gone.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GpuCost {
    /// Those left without an image of some kernel.
    pub unsupported: BTreeSet<Arch>,
    /// Those that must then compile PTX.
    pub jit: BTreeSet<Arch>,
    /// Those that load the code of an earlier architecture instead.
    pub fall_back: BTreeSet<Arch>,
    /// True if GPUs newer than any known are left without an image.
    pub future_gpus: bool,
}

/// The images of each fatbin, with the kernels that each implements.
pub(crate) struct Fatbins<'a> {
    facts: &'a Facts,
    kernels: Vec<HashSet<&'a KernelName>>,
    gpus: BTreeSet<Capability>,
}

impl<'a> Fatbins<'a> {
    pub(crate) fn of(facts: &'a Facts) -> Fatbins<'a> {
        let mut kernels = vec![HashSet::default(); facts.modules.len()];
        for kernel in facts.kernels.iter().filter(|kernel| kernel.empty != Some(true)) {
            kernels[kernel.module.index()].insert(&kernel.name);
        }
        let built = facts.modules.iter().filter_map(|module| Some(module.arch?.capability));
        let known = Gpu::all().iter().map(|gpu| gpu.capability);
        Fatbins { facts, kernels, gpus: known.chain(built).chain([FUTURE_GPU]).collect() }
    }

    fn each(&self) -> impl Iterator<Item = &'a [Module]> {
        self.facts.modules.chunk_by(|a, b| a.fatbin.is_some() && a.fatbin == b.fatbin)
    }

    pub(crate) fn cost_of_dropping(&self, dropped: Arch) -> GpuCost {
        let mut cost = GpuCost::default();
        for images in self.each().filter(|all| all.iter().any(|m| m.arch == Some(dropped))) {
            for &gpu in &self.gpus {
                let loaded = choose(loadable(images), gpu).filter(|(arch, _)| *arch == dropped);
                let Some((_, before)) = loaded else { continue };
                let after = choose(loadable(images).filter(|(arch, _)| *arch != dropped), gpu);
                let affected = match after {
                    None if gpu == FUTURE_GPU => {
                        cost.future_gpus = true;
                        continue;
                    }
                    _ if gpu == FUTURE_GPU => continue,
                    Some((arch, _)) if arch.is_virtual && !dropped.is_virtual => &mut cost.jit,
                    Some((arch, after)) if arch.is_virtual || self.covers(after, before) => {
                        &mut cost.fall_back
                    }
                    _ => &mut cost.unsupported,
                };
                affected.insert(Arch::sm(gpu.0));
            }
        }
        cost.jit = &cost.jit - &cost.unsupported;
        cost.fall_back = &(&cost.fall_back - &cost.unsupported) - &cost.jit;
        cost
    }

    fn covers(&self, image: &Module, other: &Module) -> bool {
        self.kernels[other.id.index()].is_subset(&self.kernels[image.id.index()])
    }

    /// Machine code whose GPUs can all load other machine code, or PTX that no GPU loads. The
    /// instructions of an `a` or `f` target have no substitute.
    pub(crate) fn is_covered(&self, arch: Arch, cost: &GpuCost) -> bool {
        let is_lossless = cost.unsupported.is_empty() && cost.jit.is_empty() && !cost.future_gpus;
        let serves_future =
            |images| choose(loadable(images), FUTURE_GPU).is_some_and(|it| it.0 == arch);
        is_lossless
            && match arch.is_virtual {
                true => cost.fall_back.is_empty() && !self.each().any(serves_future),
                false => arch.variant == Variant::Plain,
            }
    }

    /// Images in a fatbin can be compressed. A compressed download gains nothing by that.
    pub(crate) fn uncompressed(&self) -> Saving {
        let is_plain = |module: &&Module| {
            let is_code = matches!(module.kind, ModuleKind::Cubin | ModuleKind::Ptx);
            is_code && module.fatbin.is_some() && module.compression.is_none()
        };
        let all = total(self.facts.modules.iter().filter(is_plain));
        let bytes = Bytes {
            download_bytes: all.download_bytes.map(|_| 0),
            stored_bytes: (all.stored_bytes as f64 * (1.0 - COMPRESSED_SHARE)) as u64,
            decoded_bytes: 0,
        };
        Saving { affected_bytes: all.stored_bytes, ..Saving::new(SavingKind::Uncompressed, bytes) }
    }

    /// Every cubin has a little unwind information, which no option removes.
    pub(crate) fn debug_sections(&self) -> Saving {
        let kernels = self.facts.kernels.iter();
        let with_lines = kernels.filter(|k| k.location.is_some() || k.debug == Some(true));
        let mut bytes = Bytes::default();
        for id in BTreeSet::from_iter(with_lines.map(|kernel| kernel.module.index())) {
            let module = &self.facts.modules[id];
            bytes.add(total([module]).take(module.debug_bytes.unwrap_or(0)));
        }
        Saving::new(SavingKind::DebugSections, bytes)
    }

    /// The driver links them again for a GPU that the linked code has no image for.
    pub(crate) fn link_inputs(&self) -> Saving {
        let mut files = BTreeMap::<_, [Vec<&Module>; 2]>::new();
        for module in &self.facts.modules {
            files.entry(&module.artifact).or_default()[usize::from(module.is_link_input())]
                .push(module);
        }
        let (mut bytes, mut cost) = (Bytes::default(), GpuCost::default());
        for [linked, inputs] in files.values().filter(|[linked, _]| !linked.is_empty()) {
            bytes.add(total(inputs.iter().copied()));
            let runs =
                |images: &[&Module], gpu| choose(loadable(images.iter().copied()), gpu).is_some();
            for &gpu in self.gpus.iter().filter(|&&gpu| runs(inputs, gpu) && !runs(linked, gpu)) {
                match gpu {
                    FUTURE_GPU => cost.future_gpus = true,
                    _ => _ = cost.unsupported.insert(Arch::sm(gpu.0)),
                }
            }
        }
        Saving { cost, ..Saving::new(SavingKind::LinkInputs, bytes) }
    }
}

fn loadable<'a>(
    images: impl IntoIterator<Item = &'a Module>,
) -> impl Iterator<Item = (Arch, &'a Module)> {
    let images = images.into_iter().filter(|module| module.kind != ModuleKind::LtoIr);
    images.filter_map(|module| Some((module.arch?, module)))
}

fn total<'a>(modules: impl IntoIterator<Item = &'a Module>) -> Bytes {
    let mut sum = Bytes::default();
    modules.into_iter().filter_map(Bytes::of_image).for_each(|bytes| sum.add(bytes));
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::testing::facts;

    #[test]
    fn an_architecture_can_go_only_if_other_machine_code_has_all_its_kernels() {
        let facts = facts(&[
            "a sm_80 f 8 0",
            "a sm_86 f 8 0",
            "a sm_89 f 8 0",
            "a sm_89 fp8 8 0",
            "a compute_86",
        ]);
        let fatbins = Fatbins::of(&facts);
        let cost = |arch: &str| fatbins.cost_of_dropping(arch.parse().unwrap());
        let is_covered = |arch: &str| fatbins.is_covered(arch.parse().unwrap(), &cost(arch));
        assert_eq!(
            ["sm_80", "sm_86", "sm_89", "compute_86"].map(is_covered),
            [false, true, false, false]
        );
        assert!(cost("sm_89").unsupported.contains(&Arch::sm(89)));
        assert!(
            cost("compute_86").unsupported.contains(&Arch::sm(90))
                && cost("compute_86").future_gpus
        );
    }
}
