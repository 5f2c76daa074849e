//! The bytes of device code, grouped by file, template, kernel and variable.

use std::cmp::Reverse;

use cubinspect_model::{Arch, Artifact, Kernel, KernelName, Module, Name, Text, Variable};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::bytes::Bytes;

/// One `__device__` or `__constant__` variable, in all images.
#[derive(Debug, Default, Serialize)]
pub struct VariableSize {
    pub name: String,
    #[serde(flatten)]
    pub total: Bytes,
    pub copies: usize,
    /// The copies beyond the first for each file and architecture.
    #[serde(skip)]
    pub(super) repeated: Bytes,
}

/// The device code of one file or archive member.
#[derive(Debug, Default, Serialize)]
pub struct FileSize {
    pub artifact: Artifact,
    #[serde(flatten)]
    pub total: Bytes,
    pub modules: usize,
}

/// A fatbin with all its images, or a loose image.
#[derive(Debug, Serialize)]
pub struct ModuleSize {
    pub artifact: Artifact,
    pub offset: Option<u64>,
    pub source: Option<Text>,
    /// The family of its largest kernel.
    pub largest_family: Option<String>,
    /// The families that take most of it, which tell what an unnamed module is.
    pub chief_families: Vec<String>,
    #[serde(flatten)]
    pub total: Bytes,
    pub images: usize,
}

/// A template with all its instances, on all architectures.
#[derive(Debug, Default, Serialize)]
pub struct FamilySize {
    pub family: String,
    #[serde(flatten)]
    pub total: Bytes,
    pub instances: usize,
}

/// One name on all architectures.
#[derive(Debug, Default, Serialize)]
pub struct KernelSize {
    #[serde(flatten)]
    pub name: KernelName,
    #[serde(flatten)]
    pub total: Bytes,
    pub copies: usize,
}

/// The same machine code, more than once for one architecture. The bytes are those of all copies
/// but one.
#[derive(Debug, Default, Serialize)]
pub struct Duplicate {
    pub arch: Option<Arch>,
    #[serde(flatten)]
    pub wasted: Bytes,
    pub copies: usize,
    pub names: Vec<KernelName>,
}

/// Folds items into one entry for each key, in order of first appearance.
fn fold_by<I, K: std::hash::Hash + Eq, T: Default>(
    items: impl Iterator<Item = (K, I)>,
    mut add: impl FnMut(&mut T, I),
) -> Vec<T> {
    let (mut entries, mut indexes) = (Vec::new(), HashMap::default());
    for (key, item) in items {
        let index = *indexes.entry(key).or_insert(entries.len());
        entries.resize_with(entries.len().max(index + 1), T::default);
        add(&mut entries[index], item);
    }
    entries
}

pub(super) fn largest_families(kernels: &[(&Kernel, Bytes)]) -> Vec<String> {
    const CHIEFS: usize = 2;
    let mut families = fold_by(
        kernels.iter().map(|item| (item.0.name.family(), item)),
        |family: &mut (&str, Bytes), (kernel, bytes)| {
            family.0 = kernel.name.family();
            family.1.add(*bytes);
        },
    );
    families.sort_by_key(|(_, bytes)| Reverse(*bytes));
    families.into_iter().take(CHIEFS).map(|(family, _)| family.to_owned()).collect()
}

pub(super) fn by_file(modules: &[ModuleSize]) -> Vec<FileSize> {
    let items = modules.iter().map(|module| (&module.artifact, module));
    let mut files = fold_by(items, |file: &mut FileSize, module| {
        (file.artifact, file.modules) = (module.artifact.clone(), file.modules + 1);
        file.total.add(module.total);
    });
    files.sort_by_key(|file| Reverse(file.total));
    files
}

pub(super) fn by_name(kernels: &[(&Kernel, Bytes)]) -> Vec<KernelSize> {
    let mut sizes = fold_by(
        kernels.iter().map(|item| (&item.0.name, item)),
        |size: &mut KernelSize, (kernel, bytes)| {
            (size.name, size.copies) = (kernel.name.clone(), size.copies + 1);
            size.total.add(*bytes);
        },
    );
    sizes.sort_by_key(|size| Reverse(size.total));
    sizes
}

pub(super) fn by_variable(variables: &[(&Module, &Variable, Bytes)]) -> Vec<VariableSize> {
    let mut seen = foldhash::HashSet::default();
    let mut sizes = fold_by(
        variables.iter().map(|item| (item.1, item)),
        |size: &mut VariableSize, &(module, variable, bytes)| {
            if size.copies == 0 {
                size.name = Name::new(&variable.name).readable().to_owned();
            }
            size.copies += 1;
            size.total.add(bytes);
            if !seen.insert((variable, &module.artifact, module.arch)) {
                size.repeated.add(bytes);
            }
        },
    );
    sizes.sort_by_key(|size| Reverse(size.total));
    sizes
}

pub(super) fn by_family(kernels: &[KernelSize]) -> Vec<FamilySize> {
    let families: Vec<_> = kernels.par_iter().map(|kernel| kernel.name.family()).collect();
    let items = families.iter().zip(kernels).map(|item| (item.0, item));
    let mut sizes = fold_by(items, |size: &mut FamilySize, (family, kernel)| {
        size.family = (*family).to_owned();
        size.instances += 1;
        size.total.add(kernel.total);
    });
    sizes.sort_by_key(|size| Reverse(size.total));
    sizes
}

pub(super) fn duplicates(kernels: &[(&Kernel, Bytes)]) -> Vec<Duplicate> {
    let hashed = kernels
        .iter()
        .filter_map(|item| Some(((item.0.arch, item.0.code_hash?, item.0.code_bytes), item)));
    let mut groups = fold_by(hashed, |group: &mut Duplicate, (kernel, bytes)| {
        if group.copies > 0 {
            group.wasted.add(*bytes);
        }
        (group.arch, group.copies) = (kernel.arch, group.copies + 1);
        group.names.push(kernel.name.clone());
    });
    groups.retain(|group| group.copies > 1);
    for group in &mut groups {
        let mut seen = foldhash::HashSet::default();
        group.names.retain(|name| seen.insert(name.clone()));
    }
    groups.sort_by_key(|group| Reverse(group.wasted));
    groups
}
