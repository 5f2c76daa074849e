//! A cubin and the PTX that it was assembled from are one kernel, as they are in a fatbin.

use cubinspect_model::{Artifact, ModuleKind, Unit};
use foldhash::{HashMap, HashSet};

/// Leaves only the names of PTX whose kernels are all in a cubin of its file, or of its `stem`.
pub(super) fn fold<'a>(images: impl Iterator<Item = &'a mut Unit>, stem: fn(&str) -> Option<&str>) {
    let (ptx, cubins): (Vec<_>, Vec<_>) =
        images.partition(|unit| unit.module.kind == ModuleKind::Ptx);
    if ptx.is_empty() {
        return;
    }
    let place = |artifact: &Artifact| stem(artifact).unwrap_or(artifact).to_owned();
    let mut compiled = HashMap::<_, HashSet<_>>::default();
    for Unit { module, kernels } in cubins.into_iter().map(|unit| &*unit) {
        let names = kernels.iter().map(|kernel| &kernel.name);
        compiled.entry(place(&module.artifact)).or_default().extend(names);
    }
    for Unit { module, kernels } in ptx {
        let Some(names) = compiled.get(&place(&module.artifact)) else { continue };
        if !kernels.is_empty() && kernels.iter().all(|kernel| names.contains(&kernel.name)) {
            module.entries = Some(kernels.drain(..).filter_map(|kernel| kernel.name.0).collect());
        }
    }
}
