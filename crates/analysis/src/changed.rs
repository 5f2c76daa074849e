//! The kernels of two builds whose machine code a comparison must analyse.

use cubinspect_model::{Arch, CodeHash, KernelId};
use foldhash::{HashMap, HashSet};

use crate::Survey;

/// Those whose code may differ from that of their counterpart, for the old build and the new.
/// Pairing is not needed to tell: a name that has the same code in both, build for build, is
/// unchanged, and an architecture that only one of them has cannot be compared.
pub fn changed_kernels(sides: [&Survey; 2]) -> [Vec<KernelId>; 2] {
    let images = |survey: &Survey| Vec::from_iter(survey.facts().modules.iter().map(|m| m.image));
    if images(sides[0]) == images(sides[1]) {
        return Default::default();
    }
    let mut builds = HashMap::<_, [Vec<(Option<CodeHash>, KernelId)>; 2]>::default();
    let mut targets = [(); 2].map(|()| HashSet::default());
    let capability = |arch: Option<Arch>| arch.map(|arch| arch.capability);
    for (side, survey) in sides.into_iter().enumerate() {
        for row in survey.rows() {
            let (kernel, target) = (row.kernel, capability(row.kernel.arch));
            targets[side].insert(target);
            builds.entry((&kernel.name, target)).or_default()[side]
                .push((kernel.code_hash, row.id));
        }
    }
    let mut changed = [Vec::new(), Vec::new()];
    for ((_, target), both) in builds {
        let [old, new] = both.each_ref().map(|builds| builds.iter().map(|(hash, _)| hash));
        // One GPU may load another architecture's image from each build.
        let is_shared = sides[1].gpu().is_some() || targets.iter().all(|all| all.contains(&target));
        if is_shared && !old.eq(new) {
            for (changed, builds) in changed.iter_mut().zip(both) {
                changed.extend(builds.into_iter().map(|(_, id)| id));
            }
        }
    }
    changed
}
