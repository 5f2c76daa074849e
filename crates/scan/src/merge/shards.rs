//! Puts saved reports together again: shards of one build, or a report beside its binary.

use std::hash::BuildHasher;

use cubinspect_model::{Artifact, Kernel, Module, Unit};
use foldhash::{HashMap, HashSet};

use crate::found::Group;
use crate::options::Options;

/// Each image stands once with all its kernels, and the images of a fatbin stand together.
pub(crate) fn join(groups: Vec<Group>, options: &Options) -> Vec<Group> {
    if !groups.iter().any(|group| group.is_saved) {
        return groups;
    }
    let fresh = groups.iter().filter(|group| !group.is_saved).flat_map(|group| &group.units);
    let mut seen: HashSet<_> = fresh.map(digest).collect();
    let starts = fatbin_starts(&groups);
    let (mut joined, mut fatbins) = (Vec::<Group>::new(), HashMap::default());
    for (mut group, start) in groups.into_iter().zip(starts) {
        if group.is_saved {
            group.units.retain(|unit| {
                !options.excludes.matches(&unit.module.artifact) && seen.insert(digest(unit))
            });
        }
        if group.units.is_empty() {
            continue;
        }
        match start.map(|start| *fatbins.entry(start).or_insert(joined.len())) {
            Some(at) if at < joined.len() => {
                group.units.into_iter().for_each(|unit| add(&mut joined[at], unit))
            }
            _ => joined.push(group),
        }
    }
    joined
}

/// Marks the images of inputs that the shards by architecture do not add up to. Returns how many
/// images are missing.
pub(crate) fn mark_partial(groups: &mut [Group], shards: Vec<(usize, Vec<Artifact>)>) -> usize {
    // The shards of one input agree on how many images it has.
    let mut inputs = HashMap::<_, HashSet<_>>::default();
    shards.into_iter().for_each(|(images, files)| inputs.entry(images).or_default().extend(files));
    let mut missing = 0_usize;
    for (images, files) in inputs {
        let units = groups.iter_mut().flat_map(|group| &mut group.units);
        let own: Vec<_> = units.filter(|unit| files.contains(&unit.module.artifact)).collect();
        let absent = images.saturating_sub(own.len());
        own.into_iter().for_each(|unit| unit.module.siblings_left_out |= absent > 0);
        missing = missing.max(absent);
    }
    missing
}

fn place(module: &Module) -> impl std::hash::Hash + PartialEq {
    (&module.artifact, module.offset, module.kind, module.arch, module.stored_bytes)
}

fn metrics(kernel: &Kernel) -> u64 {
    let resources =
        (kernel.registers, kernel.shared_bytes, kernel.stack_bytes, kernel.stated_spills());
    foldhash::quality::FixedState::default().hash_one((
        &kernel.name,
        resources,
        kernel.instructions,
    ))
}

fn digest(Unit { module, kernels }: &Unit) -> u64 {
    let metrics: Vec<_> = kernels.iter().map(metrics).collect();
    foldhash::quality::FixedState::default().hash_one((place(module), metrics, &module.diagnostics))
}

/// Shards that were saved by kernel hold parts of one image.
fn add(fatbin: &mut Group, unit: Unit) {
    match fatbin.units.iter_mut().find(|other| place(&other.module) == place(&unit.module)) {
        Some(image) => {
            image.module.kernels_left_out &= unit.module.kernels_left_out;
            let known: HashSet<_> = image.kernels.iter().map(metrics).collect();
            image.kernels.extend(
                unit.kernels.into_iter().filter(|kernel| !known.contains(&metrics(kernel))),
            );
        }
        None => {
            let at =
                fatbin.units.partition_point(|other| other.module.offset <= unit.module.offset);
            fatbin.units.insert(at, unit);
        }
    }
}

/// For each saved fatbin, its file and where it starts there. The first reports did not record
/// that. For them, parts that follow each other are of one fatbin if they share a kernel and no
/// architecture.
fn fatbin_starts(groups: &[Group]) -> Vec<Option<(Artifact, u64)>> {
    let mut starts = vec![None; groups.len()];
    let mut unplaced = Vec::new();
    for (at, group) in
        groups.iter().enumerate().filter(|(_, group)| group.is_saved && group.is_fatbin)
    {
        let first = &group.units[0].module;
        match (first.fatbin_offset, first.offset) {
            (Some(start), _) => starts[at] = Some((first.artifact.clone(), start)),
            (None, Some(offset)) => unplaced.push(((first.artifact.clone(), offset), at)),
            (None, None) => {}
        }
    }
    unplaced.sort_unstable();
    let (mut current, mut archs, mut names) =
        (None::<(Artifact, u64)>, HashSet::default(), HashSet::default());
    for (start, at) in unplaced {
        let units = &groups[at].units;
        let own_names = || units.iter().flat_map(|unit| &unit.kernels).map(|kernel| &kernel.name);
        let continues = current.as_ref().is_some_and(|current| current.0 == start.0)
            && units.iter().all(|unit| !archs.contains(&unit.module.arch))
            && own_names().any(|name| names.contains(name));
        if !continues {
            (current, archs, names) = (Some(start), HashSet::default(), HashSet::default());
        }
        archs.extend(units.iter().map(|unit| unit.module.arch));
        names.extend(own_names());
        starts[at].clone_from(&current);
    }
    starts
}
