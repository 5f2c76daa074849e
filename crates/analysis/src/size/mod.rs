//! Where a binary's bytes of device code go.

mod groups;
pub mod savings;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cubinspect_model::{Arch, KernelId, KernelKind, Module, ModuleKind, Unanswered};
use serde::Serialize;

pub use self::groups::{Duplicate, FamilySize, FileSize, KernelSize, ModuleSize, VariableSize};
use self::groups::{by_family, by_file, by_name, by_variable, duplicates, largest_families};
use self::savings::{Fatbins, GpuCost, Saving, SavingKind};
pub use crate::bytes::Bytes;
use crate::profile::unlaunched::{Measured, Unlaunched, unlaunched};
use crate::{Answer, Survey};

/// What the bytes are. They add up to the whole.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Parts {
    /// Each kernel's machine code and its own constant banks.
    pub kernels: Bytes,
    /// The initial values of large variables.
    pub data: Bytes,
    /// The rest of the cubins: symbols, attributes, device functions, small variables, padding.
    pub other: Bytes,
    pub debug: Bytes,
    pub ptx: Bytes,
    pub other_ir: Bytes,
    /// The cubins of `-rdc` objects, which are kept beside the code linked from them.
    pub link_inputs: Bytes,
}

impl Parts {
    pub fn named(&self) -> [(&'static str, Bytes); 7] {
        [
            ("kernel code and constants", self.kernels),
            ("device data", self.data),
            ("symbols, attributes and device functions", self.other),
            ("debug sections", self.debug),
            ("PTX", self.ptx),
            ("LTO and Tile IR", self.other_ir),
            ("unlinked cubins that -rdc keeps", self.link_inputs),
        ]
    }

    fn empty(none: Bytes) -> Parts {
        Parts {
            kernels: none,
            data: none,
            other: none,
            debug: none,
            ptx: none,
            other_ir: none,
            link_inputs: none,
        }
    }

    fn total(&self) -> Bytes {
        let mut total = Bytes::default();
        self.named().into_iter().for_each(|(_, bytes)| total.add(bytes));
        total
    }

    fn add(&mut self, other: &Parts) {
        let mine = [
            &mut self.kernels,
            &mut self.data,
            &mut self.other,
            &mut self.debug,
            &mut self.ptx,
            &mut self.other_ir,
            &mut self.link_inputs,
        ];
        mine.into_iter().zip(other.named()).for_each(|(mine, (_, bytes))| mine.add(bytes));
    }
}

/// The selected kernels' part of an image's kernels. They bear that part of its other bytes.
#[derive(Clone, Copy, Default)]
struct Share {
    selected: u64,
    all: u64,
}

impl Share {
    fn of(self, mut bytes: Bytes) -> Bytes {
        if self.selected == self.all {
            return bytes;
        }
        let part =
            u128::from(bytes.decoded_bytes) * u128::from(self.selected) / u128::from(self.all);
        bytes.take(part as u64)
    }
}

/// What `cubinspect size` prints. Every list has its largest first.
#[derive(Debug, Default, Serialize)]
pub struct Size {
    #[serde(flatten)]
    pub total: Bytes,
    /// False if there are no `download_bytes`, or if the archive stores the code as it is.
    pub download_is_estimate: bool,
    /// The size of the archives, with all else that they hold.
    pub archive_bytes: Option<u64>,
    pub parts: Parts,
    /// Dropping one saves its bytes.
    pub architectures: Vec<ArchSize>,
    pub files: Vec<FileSize>,
    pub modules: Vec<ModuleSize>,
    /// These two add up to `parts.kernels`.
    pub families: Vec<FamilySize>,
    pub kernels: Vec<KernelSize>,
    pub duplicates: Vec<Duplicate>,
    /// These add up to `parts.data`.
    pub variables: Vec<VariableSize>,
    /// What could be cut. Empty under a filter.
    pub savings: Vec<Saving>,
    /// Null without a profile.
    pub unlaunched: Option<Unlaunched>,
}

#[derive(Debug, Default, Serialize)]
pub struct ArchSize {
    pub arch: Option<Arch>,
    #[serde(flatten)]
    pub total: Bytes,
    pub parts: Parts,
    pub images: usize,
    pub kernels: usize,
    /// Of dropping it. Null under a filter.
    pub cost: Option<GpuCost>,
}

pub fn size(survey: &Survey) -> Answer<Size> {
    let caveats = survey.caveats();
    let is_log = survey.facts().modules.iter().all(|module| !module.kind.is_image());
    let unanswered = (is_log && caveats.is_complete()).then(|| {
        Unanswered::new(
            None,
            "a log or a profile records no sizes".to_owned(),
            "read the binary instead",
        )
    });
    let mut value = measure(survey);
    let is_partial = |module: &Module| module.kernels_left_out || module.siblings_left_out;
    if survey.filter().is_all() && !survey.facts().modules.iter().any(is_partial) {
        value.find_savings(&Fatbins::of(survey.facts()));
    }
    Answer { value, caveats: caveats.with(unanswered) }
}

impl Size {
    fn find_savings(&mut self, fatbins: &Fatbins) {
        /// Smaller savings are not worth a change to the build.
        const LEAST_SHARE: u64 = 100;
        let [mut kernels, mut data] = [Bytes::default(); 2];
        self.duplicates.iter().for_each(|duplicate| kernels.add(duplicate.wasted));
        self.variables.iter().for_each(|variable| data.add(variable.repeated));
        self.savings = vec![
            Saving::new(SavingKind::DuplicateKernels, kernels),
            Saving::new(SavingKind::DuplicateData, data),
            fatbins.uncompressed(),
            fatbins.debug_sections(),
            fatbins.link_inputs(),
        ];
        for each in &mut self.architectures {
            let Some(arch) = each.arch else { continue };
            let cost = each.cost.insert(fatbins.cost_of_dropping(arch)).clone();
            if fatbins.is_covered(arch, &cost) {
                let saving = Saving::new(SavingKind::Architecture, each.total);
                self.savings.push(Saving { arch: Some(arch), cost, ..saving });
            }
        }
        self.savings
            .retain(|saving| saving.bytes.stored_bytes > self.total.stored_bytes / LEAST_SHARE);
        self.savings.sort_by_key(|saving| Reverse(saving.bytes));
    }
}

/// The same for an input that need not have any sizes. The bytes of what the filter leaves out
/// count for nothing.
pub fn measure(survey: &Survey) -> Size {
    let (facts, filter) = (survey.facts(), survey.filter());
    let mut rows = vec![Vec::new(); facts.modules.len()];
    for id in facts.kernel_ids() {
        rows[facts[id].module.index()].push(id);
    }
    // An image that lists no kernels is left out once the filter leaves out any by name or by GPU.
    let is_left_out =
        |id: KernelId| filter.archs.selects(facts[id].arch) && !survey.is_selected(id);
    let is_by_kernel = filter.gpu.is_some() || facts.kernel_ids().any(is_left_out);
    let is_counted = |module: &&Module| match &rows[module.id.index()][..] {
        [] => !is_by_kernel && filter.archs.selects(module.arch),
        kernels => kernels.iter().any(|&id| survey.is_selected(id)),
    };
    let modules: Vec<_> = facts.modules.iter().filter(is_counted).collect();
    survey.prepare_names();
    let mut size = Size { archive_bytes: facts.counts.archive_bytes, ..Size::default() };
    let mut by_arch = BTreeMap::<_, ArchSize>::new();
    let mut kernels = Vec::new();
    let (mut measured, mut variables) = (Vec::new(), Vec::new());
    for group in modules.chunk_by(|a, b| a.fatbin.is_some() && a.fatbin == b.fatbin) {
        let (mut total, first_kernel) = (Bytes::default(), kernels.len());
        let mut own = Vec::new();
        for module in group {
            let Some(mut rest) = Bytes::of_image(module) else { continue };
            size.download_is_estimate |=
                rest.download_bytes.is_some_and(|bytes| bytes != rest.stored_bytes);
            let mut parts = Parts::empty(rest.take(0));
            let first_of_module = kernels.len();
            let mut share = Share::default();
            for &id in
                rows[module.id.index()].iter().filter(|&&id| facts[id].kind == KernelKind::Cubin)
            {
                let kernel = &facts[id];
                let constants = kernel.constant_bytes.as_ref().map_or(0, |banks| banks.total());
                let bytes = rest.take(kernel.code_bytes.unwrap_or(0).saturating_add(constants));
                share.all += bytes.decoded_bytes;
                if survey.is_selected(id) {
                    share.selected += bytes.decoded_bytes;
                    parts.kernels.add(bytes);
                    kernels.push((kernel, bytes));
                    own.push((id, bytes));
                }
            }
            for variable in &module.variables {
                let bytes = share.of(rest.take(variable.bytes));
                parts.data.add(bytes);
                variables.push((*module, variable, bytes));
            }
            parts.debug = share.of(rest.take(module.debug_bytes.unwrap_or(0)));
            let rest = share.of(rest);
            match module.kind {
                ModuleKind::Ptx => parts.ptx = rest,
                ModuleKind::LtoIr | ModuleKind::TileIr => parts.other_ir = rest,
                // Only beside linked code are they left undecoded.
                _ if module.is_link_input() && module.debug_bytes.is_none() => {
                    parts.link_inputs = rest
                }
                _ => parts.other = rest,
            }
            let arch = by_arch.entry(module.arch).or_default();
            let whole = parts.total();
            arch.arch = module.arch;
            arch.images += 1;
            arch.kernels += kernels.len() - first_of_module;
            arch.total.add(whole);
            arch.parts.add(&parts);
            size.parts.add(&parts);
            total.add(whole);
        }
        let largest = kernels[first_kernel..].iter().max_by_key(|(_, bytes)| bytes.decoded_bytes);
        size.total.add(total);
        measured.push(Measured { kernels: own, total });
        size.modules.extend(group[0].stored_bytes.map(|_| ModuleSize {
            artifact: group[0].artifact.clone(),
            offset: group[0].offset,
            source: group.iter().find_map(|module| module.source.clone()),
            largest_family: largest.map(|(kernel, _)| kernel.name.family().to_owned()),
            chief_families: largest_families(&kernels[first_kernel..]),
            total,
            images: group.len(),
        }));
    }
    size.architectures = by_arch.into_values().collect();
    size.architectures.sort_by_key(|arch| Reverse(arch.total));
    size.files = by_file(&size.modules);
    size.modules.sort_by_key(|module| Reverse(module.total));
    (size.kernels, size.duplicates) = (by_name(&kernels), duplicates(&kernels));
    size.variables = by_variable(&variables);
    size.families = by_family(&size.kernels);
    size.unlaunched = unlaunched(survey, measured);
    size
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Filter;
    use crate::survey::testing::facts;
    use cubinspect_model::Launch;

    #[test]
    fn a_kernel_left_out_is_not_billed_as_something_else() {
        let mut facts = facts(&["a sm_90 small 8 0", "a sm_90 large 24 0"]);
        facts.modules[0].stored_bytes = Some(8192);
        let filter = Filter { patterns: vec!["small".into()], ..Filter::default() };
        let size = measure(&Survey::new(facts, filter, |_, _| Launch::default()));
        let parts = [size.parts.kernels, size.parts.other, size.total];
        assert_eq!(parts.map(|bytes| bytes.stored_bytes), [1024, 1024, 2048]);
    }
}
