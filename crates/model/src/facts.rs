//! All that the inputs state. Once a scan has returned it, nothing changes it.

use std::collections::BTreeMap;
use std::ops::Index;

use cubinspect_names::DisplayNames;

use crate::{
    Caveats, Kernel, KernelId, KernelName, Kernels, Module, ModuleId, ModuleKind, Profile,
};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The labels on which the saved reports among the inputs agree.
    pub labels: BTreeMap<String, String>,
    /// If they disagree on one, and it was asked for: the facts of each set of labels.
    pub by_label: Vec<Facts>,
    /// The globs of the files that this scan passed over.
    pub excluded: Vec<String>,
    /// Any further ones under which a report among the inputs was saved.
    pub excluded_by_reports: Vec<String>,
    pub modules: Vec<Module>,
    pub kernels: Kernels,
    pub profiles: Vec<Profile>,
    pub counts: InputCounts,
    pub caveats: Caveats,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct InputCounts {
    pub files: usize,
    pub files_without_device_code: usize,
    pub images_filtered: usize,
    /// True if the inputs are profiles and nothing else, so that their kernels make the rows.
    pub has_only_profiles: bool,
    /// True if every module comes from a saved report.
    pub has_only_reports: bool,
    pub kernels_also_linked: usize,
    /// The size of the inputs that are archives, if any is.
    pub archive_bytes: Option<u64>,
}

impl Facts {
    pub fn kernel_ids(&self) -> impl ExactSizeIterator<Item = KernelId> + use<> {
        (0..self.kernels.len()).map(KernelId::at)
    }

    pub fn names(&self) -> foldhash::HashSet<&KernelName> {
        self.kernels.iter().map(|kernel| &kernel.name).collect()
    }

    /// Gives each kernel, wherever it is named, the display name that tells it from the others here.
    pub fn with_display_names(mut self) -> Facts {
        let display_names = DisplayNames::new(self.kernels.iter().filter_map(Kernel::symbol));
        let apply = |name: &mut _| display_names.apply(name);
        (0..self.kernels.len()).for_each(|at| self.kernels[at].name.0.iter_mut().for_each(apply));
        for module in &mut self.modules {
            module.entries.iter_mut().flatten().for_each(apply);
            module.diagnostics.iter_mut().flat_map(|each| &mut each.function).for_each(apply);
        }
        let runs = self.profiles.iter_mut().flat_map(|profile| &mut profile.runs);
        runs.for_each(|run| apply(&mut run.name));
        self
    }

    pub fn has_logs(&self) -> bool {
        self.modules.iter().any(|module| module.kind == ModuleKind::Log)
    }

    pub fn has_several_files(&self) -> bool {
        self.modules.iter().any(|module| module.artifact != self.modules[0].artifact)
    }
}

impl Index<KernelId> for Facts {
    type Output = Kernel;

    fn index(&self, id: KernelId) -> &Kernel {
        &self.kernels[id.index()]
    }
}

impl Index<ModuleId> for Facts {
    type Output = Module;

    fn index(&self, id: ModuleId) -> &Module {
        &self.modules[id.index()]
    }
}
