//! The caches of frameworks that compile kernels at run time. The general search finds their
//! images. This adds what the files beside an image say of its launch.

mod copies;
pub(crate) mod entry;
pub(crate) mod jax;
pub(crate) mod sidecar;
mod triton;
mod triton_ir;
mod triton_options;
mod twins;
mod variants;
mod warp;

use std::io::Read;
use std::path::Path;

use cubinspect_model::{Launch, ModuleKind, Unit};
use foldhash::HashMap;

use self::sidecar::{Sidecar, SidecarKind};
use crate::found::Group;

/// A larger file is no metadata.
const MAX_BYTES: u64 = 16 << 20;

/// The metadata that a text holds. `text` starts with `head`, and is left unread unless that opens
/// as metadata does.
pub(crate) fn read(artifact: &str, head: &[u8], text: &mut dyn Read) -> Option<Sidecar> {
    let (stem, extension) = artifact.rsplit_once('.')?;
    let kind = match extension {
        "json" => triton::parse(head)?,
        "ttir" => triton_ir::parse(head)?,
        "meta" if warp::is_metadata(head) => warp::parse(text.take(MAX_BYTES))?,
        _ => return None,
    };
    Some(Sidecar { stem: stem.to_owned(), kind })
}

/// The metadata beside an image that was named on its own.
pub(crate) fn beside(image: &Path, artifact: &str) -> Vec<Sidecar> {
    let Some(stem) = stem(artifact) else { return Vec::new() };
    let names = [(stem, "json"), (stem, "ttir"), (warp::without_target(stem), "meta")];
    let sidecar = |(stem, extension): (&str, &str)| {
        let artifact = format!("{stem}.{extension}");
        let path = image.with_file_name(artifact.rsplit('/').next()?);
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
        let text = std::fs::read(path).ok()?;
        read(&artifact, &text, &mut &text[..])
    };
    names.into_iter().filter_map(sidecar).collect()
}

/// An image's path without its extension.
fn stem(artifact: &str) -> Option<&str> {
    artifact.strip_suffix(".cubin").or(artifact.strip_suffix(".ptx"))
}

/// Gives each image what its sidecars say, and lists a cubin and its own PTX as one kernel.
pub(crate) fn apply(sidecars: &[Sidecar], groups: &mut Vec<Group>, lists_ptx: bool) {
    if !sidecars.is_empty() {
        let mut by_stem = HashMap::<&str, Vec<&SidecarKind>>::default();
        for Sidecar { stem, kind } in sidecars {
            by_stem.entry(stem).or_default().push(kind);
        }
        for unit in images(groups) {
            let artifact = unit.module.artifact.clone();
            let stem = stem(&artifact);
            let of_module = stem.map(warp::without_target).filter(|&short| Some(short) != stem);
            let stems = [Some(&*artifact), stem, of_module].into_iter().flatten();
            stems.filter_map(|stem| by_stem.get(stem)).flatten().for_each(|kind| state(kind, unit));
        }
        variants::tell_apart(
            images(groups)
                .filter_map(|unit| Some((&by_stem.get(stem(&unit.module.artifact)?)?[..], unit))),
        );
    }
    if !lists_ptx {
        twins::fold(images(groups).filter(|unit| unit.module.fatbin_offset.is_none()), stem);
    }
    if !sidecars.is_empty() {
        copies::remove(groups);
    }
}

/// Those that were read in this run, outside host binaries.
fn images(groups: &mut [Group]) -> impl Iterator<Item = &mut Unit> {
    let units =
        groups.iter_mut().filter(|group| !group.is_saved).flat_map(|group| &mut group.units);
    units.filter(|Unit { module, .. }| {
        module.host.is_none() && matches!(module.kind, ModuleKind::Cubin | ModuleKind::Ptx)
    })
}

fn state(sidecar: &SidecarKind, unit: &mut Unit) {
    if let SidecarKind::Compiled { kernel: Some(symbol), .. } = sidecar {
        unit.kernels.retain(|kernel| kernel.symbol().is_some_and(|name| name.symbol() == symbol));
    }
    if let (SidecarKind::Triton { ptxas_flags, .. }, ModuleKind::Ptx) = (sidecar, unit.module.kind)
    {
        unit.module.flags.clone_from(ptxas_flags);
    }
    for kernel in &mut unit.kernels {
        let launch = match sidecar {
            SidecarKind::Triton { launch, options, .. } => {
                kernel.triton = Some(Box::new(*options));
                Some(*launch)
            }
            SidecarKind::TritonIr { .. } => None,
            SidecarKind::Warp(sizes) => {
                let bytes = kernel.symbol().and_then(|name| sizes.get(name.symbol()));
                Launch::of_metadata(None, bytes.copied())
            }
            SidecarKind::Compiled { launch, .. } => *launch,
        };
        if let Some(launch) = launch {
            kernel.launch = Some(Box::new(launch.or(kernel.stated_launch())));
        }
    }
}
