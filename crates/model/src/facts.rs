//! All that the inputs state. Once a scan has returned it, nothing changes it.

use std::collections::BTreeMap;
use std::ops::Index;

use crate::{Caveats, Kernel, KernelId, KernelName, Kernels, Module, ModuleId, Profile};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The labels on which the saved reports among the inputs agree.
    pub labels: BTreeMap<String, String>,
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
