//! TorchInductor pickles a copy of each of Triton's cubins into its graph cache.

use cubinspect_model::{Kernel, Module, ModuleKind, Unit};
use foldhash::HashSet;

use crate::found::Group;

/// Removes each cubin that has no metadata, and is the same as one that has.
pub(super) fn remove(groups: &mut Vec<Group>) {
    let key = |module: &Module, kernel: &Kernel| {
        let sizes = (module.decoded_bytes, kernel.code_bytes, kernel.registers);
        (kernel.name.clone(), module.arch, sizes, kernel.code_hash)
    };
    let mut originals = HashSet::default();
    for Unit { module, kernels } in groups.iter().flat_map(|group| &group.units) {
        let described = kernels.iter().filter(|kernel| kernel.triton.is_some());
        originals.extend(described.map(|kernel| key(module, kernel)));
    }
    let is_copy = |Unit { module, kernels }: &Unit| match &kernels[..] {
        [kernel] if module.kind == ModuleKind::Cubin && module.host.is_none() => {
            kernel.triton.is_none() && originals.contains(&key(module, kernel))
        }
        _ => false,
    };
    groups.retain_mut(|group| {
        group.units.retain(|unit| group.is_fatbin || group.is_saved || !is_copy(unit));
        !group.units.is_empty()
    });
}
