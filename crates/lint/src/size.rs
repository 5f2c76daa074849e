//! Where a binary's bytes of device code go.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cubinspect_model::{
    Arch, Kernel, KernelKind, KernelName, ModuleKind, Name, Report, Text, Unanswered,
};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

/// Bytes as they are stored in the file, and once decompressed.
///
/// An image is compressed as a whole, so the stored bytes of anything smaller are its share of
/// the image's, in proportion to its decoded bytes. LTO IR counts as stored in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Bytes {
    pub stored_bytes: u64,
    pub decoded_bytes: u64,
}

impl Bytes {
    pub fn add(&mut self, other: Bytes) {
        self.stored_bytes = self.stored_bytes.saturating_add(other.stored_bytes);
        self.decoded_bytes = self.decoded_bytes.saturating_add(other.decoded_bytes);
    }

    /// Takes `decoded` bytes out, with their share of the stored ones.
    fn take(&mut self, decoded: u64) -> Bytes {
        let decoded_bytes = decoded.min(self.decoded_bytes);
        let share = u128::from(self.stored_bytes) * u128::from(decoded_bytes)
            / u128::from(self.decoded_bytes.max(1));
        let part = Bytes { stored_bytes: share as u64, decoded_bytes };
        self.stored_bytes -= part.stored_bytes;
        self.decoded_bytes -= part.decoded_bytes;
        part
    }
}

/// What the bytes are. The five add up to the whole.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Parts {
    /// Each kernel's machine code and its own constant banks.
    pub kernels: Bytes,
    /// The rest of the cubins: symbols, attributes, device functions, data, padding.
    pub other: Bytes,
    pub debug: Bytes,
    pub ptx: Bytes,
    pub other_ir: Bytes,
}

impl Parts {
    pub fn named(&self) -> [(&'static str, Bytes); 5] {
        [
            ("kernel code and constants", self.kernels),
            ("symbols, attributes, data and functions", self.other),
            ("debug sections", self.debug),
            ("PTX", self.ptx),
            ("LTO and Tile IR", self.other_ir),
        ]
    }

    fn add(&mut self, other: &Parts) {
        let mine = [
            &mut self.kernels,
            &mut self.other,
            &mut self.debug,
            &mut self.ptx,
            &mut self.other_ir,
        ];
        mine.into_iter().zip(other.named()).for_each(|(mine, (_, bytes))| mine.add(bytes));
    }
}

/// What `cubinspect size` prints. Every list has its largest first.
#[derive(Debug, Default, Serialize)]
pub struct Size {
    #[serde(flatten)]
    pub total: Bytes,
    pub parts: Parts,
    /// Dropping one saves its `stored_bytes`.
    pub architectures: Vec<ArchSize>,
    pub modules: Vec<ModuleSize>,
    /// These two add up to `parts.kernels`.
    pub families: Vec<FamilySize>,
    pub kernels: Vec<KernelSize>,
    pub duplicates: Vec<Duplicate>,
}

#[derive(Debug, Default, Serialize)]
pub struct ArchSize {
    pub arch: Option<Arch>,
    #[serde(flatten)]
    pub total: Bytes,
    pub parts: Parts,
    pub images: usize,
    pub kernels: usize,
}

/// A fatbin with all its images, or a loose image.
#[derive(Debug, Serialize)]
pub struct ModuleSize {
    pub artifact: Text,
    pub offset: Option<u64>,
    pub source: Option<Text>,
    /// The family of its largest kernel, which tells what an unnamed module is.
    pub largest_family: Option<String>,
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

fn family(name: &KernelName) -> String {
    name.0.as_ref().map_or_else(String::new, Name::family)
}

pub fn size(report: &mut Report) -> Size {
    if report.complete && report.modules.iter().all(|module| module.kind == ModuleKind::Log) {
        report.unanswered.push(Unanswered::new(
            None,
            "a log states no sizes".to_owned(),
            "read the binary instead",
        ));
        report.tally();
    }
    measure(report)
}

/// The same for a report that need not have any sizes.
pub fn measure(report: &Report) -> Size {
    let mut rows = vec![Vec::new(); report.modules.len()];
    report
        .kernels
        .iter()
        .filter(|k| k.kind == KernelKind::Cubin)
        .for_each(|kernel| rows[kernel.module].push(kernel));
    let mut size = Size::default();
    let mut by_arch = BTreeMap::<_, ArchSize>::new();
    let mut kernels = Vec::new();
    for group in report.modules.chunk_by(|a, b| a.fatbin.is_some() && a.fatbin == b.fatbin) {
        let (mut total, first_kernel) = (Bytes::default(), kernels.len());
        for module in group {
            let Some(stored_bytes) = module.stored_bytes else { continue };
            let whole =
                Bytes { stored_bytes, decoded_bytes: module.decoded_bytes.unwrap_or(stored_bytes) };
            let (mut rest, mut parts) = (whole, Parts::default());
            for &kernel in &rows[module.id] {
                let constants = kernel.constant_bytes.as_ref().map_or(0, |banks| banks.total());
                let bytes = rest.take(kernel.code_bytes.unwrap_or(0).saturating_add(constants));
                parts.kernels.add(bytes);
                kernels.push((kernel, bytes));
            }
            parts.debug = rest.take(module.debug_bytes.unwrap_or(0));
            match module.kind {
                ModuleKind::Ptx => parts.ptx = rest,
                ModuleKind::LtoIr | ModuleKind::TileIr => parts.other_ir = rest,
                _ => parts.other = rest,
            }
            let arch = by_arch.entry(module.arch).or_default();
            (arch.arch, arch.images, arch.kernels) =
                (module.arch, arch.images + 1, arch.kernels + rows[module.id].len());
            arch.total.add(whole);
            arch.parts.add(&parts);
            size.parts.add(&parts);
            total.add(whole);
        }
        let largest = kernels[first_kernel..].iter().max_by_key(|(_, bytes)| bytes.decoded_bytes);
        size.total.add(total);
        size.modules.extend(group[0].stored_bytes.map(|_| ModuleSize {
            artifact: group[0].artifact.clone(),
            offset: group[0].offset,
            source: group.iter().find_map(|module| module.source.clone()),
            largest_family: largest.map(|(kernel, _)| family(&kernel.name)),
            total,
            images: group.len(),
        }));
    }
    size.architectures = by_arch.into_values().collect();
    size.architectures.sort_by_key(|arch| Reverse(arch.total));
    size.modules.sort_by_key(|module| Reverse(module.total));
    (size.kernels, size.duplicates) = (by_name(&kernels), duplicates(&kernels));
    size.families = by_family(&size.kernels);
    size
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

fn by_name(kernels: &[(&Kernel, Bytes)]) -> Vec<KernelSize> {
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

fn by_family(kernels: &[KernelSize]) -> Vec<FamilySize> {
    let families: Vec<_> = kernels.par_iter().map(|kernel| family(&kernel.name)).collect();
    let items = families.iter().zip(kernels).map(|item| (item.0, item));
    let mut sizes = fold_by(items, |size: &mut FamilySize, (family, kernel)| {
        size.family.clone_from(family);
        size.instances += 1;
        size.total.add(kernel.total);
    });
    sizes.sort_by_key(|size| Reverse(size.total));
    sizes
}

fn duplicates(kernels: &[(&Kernel, Bytes)]) -> Vec<Duplicate> {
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
