//! `size`: what could be cut, and which GPUs that would cost.

use std::collections::BTreeSet;

use cubinspect_analysis::size::savings::{GpuCost, Saving, SavingKind};
use cubinspect_gpu::Gpu;
use cubinspect_model::Arch;
use cubinspect_model::units::{listed, size};

use crate::Page;
use crate::page::Tone;

pub(super) fn savings(page: &mut Page, savings: &[Saving]) {
    if savings.is_empty() {
        return;
    }
    page.heading("What could be cut, largest first");
    page.list(savings.iter().map(|saving| {
        let stored = size(saving.bytes.stored_bytes);
        let lead = match saving.bytes.download_bytes {
            Some(0) | None => format!("≈ {stored} stored:"),
            Some(download) => format!("≈ {} of the download, {stored} stored:", size(download)),
        };
        (Tone::Strong.on(lead), format!("{} Cost: {}.", how(saving), gpu_cost(&saving.cost)))
    }));
}

fn how(saving: &Saving) -> String {
    match saving.kind {
        SavingKind::DuplicateKernels => "duplicate kernels. Compile each in one source file only, \
            with `extern template` or a shared launcher."
            .to_owned(),
        SavingKind::DuplicateData => "duplicate device data, which each source file that uses it \
            gets its own copy of. Move the kernels that use it into one file."
            .to_owned(),
        SavingKind::Uncompressed => format!(
            "{} of images are uncompressed. Build with -Xfatbin=-compress-all{}.",
            size(saving.affected_bytes),
            if saving.bytes.download_bytes.is_some() {
                "; the download will not shrink"
            } else {
                ""
            }
        ),
        SavingKind::DebugSections => "debug sections. Build without -lineinfo and -G.".to_owned(),
        SavingKind::LinkInputs => {
            "the unlinked copies that -rdc keeps. Between the device link and \
            the host link, run `objcopy --remove-relocations .nvFatBinSegment --remove-section \
            __nv_relfatbin` on each -rdc object."
                .to_owned()
        }
        SavingKind::Architecture => {
            format!(
                "{}, which another architecture covers. Remove its -gencode.",
                Arch::label(saving.arch)
            )
        }
    }
}

pub(super) fn gpu_cost(cost: &GpuCost) -> String {
    let future = cost.future_gpus.then(|| "future GPUs".to_owned());
    let unsupported =
        Vec::from_iter(gpus(&cost.unsupported).into_iter().chain(future)).join(", and ");
    let parts = [
        (!unsupported.is_empty()).then(|| format!("kernels missing on {unsupported}")),
        gpus(&cost.jit).map(|gpus| format!("JIT on {gpus}")),
        gpus(&cost.fall_back).map(|gpus| format!("older code on {gpus}")),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten());
    if parts.is_empty() { "no GPU is affected".to_owned() } else { parts.join("; ") }
}

/// Each architecture with one well-known GPU.
fn gpus(archs: &BTreeSet<Arch>) -> Option<String> {
    let label = |arch: &Arch| {
        let known = Gpu::all().iter().find(|gpu| gpu.capability == arch.capability);
        known.map_or_else(|| arch.to_string(), Gpu::label)
    };
    (!archs.is_empty()).then(|| listed(archs.iter().map(label), 2))
}
