//! Rows for the kernels of a profile that comes without any binary.

use cubinspect_model::{Facts, Kernel, KernelKind, Module, ModuleId, ModuleKind};
use foldhash::{HashMap, HashSet};

use super::join::made_out;
use crate::Filter;

/// Adds a module for each architecture, and a kernel for each name and set of values.
pub fn with_rows(mut facts: Facts, filter: &Filter) -> Facts {
    if !facts.modules.is_empty() || !facts.counts.has_only_profiles {
        return facts;
    }
    let (mut archs, mut seen) = (HashMap::default(), HashSet::default());
    for profile in &facts.profiles {
        for run in &profile.runs {
            let arch = *archs.entry(&run.gpu).or_insert_with(|| made_out(&run.gpu, filter).arch);
            let (registers, shared_bytes) =
                (run.shape.registers, run.shape.exact_static_shared_bytes());
            if !seen.insert((&run.name, arch, registers, shared_bytes)) {
                continue;
            }
            let known = facts.modules.iter().position(|module| module.arch == arch);
            let id = ModuleId::at(known.unwrap_or(facts.modules.len()));
            if known.is_none() {
                let (kind, artifact) = (ModuleKind::Profile, profile.artifact.clone());
                facts.modules.push(Module { id, kind, arch, artifact, ..Module::default() });
            }
            facts.kernels.push(Kernel {
                name: run.name.clone().into(),
                kind: KernelKind::Profile,
                artifact: facts.modules[id.index()].artifact.clone(),
                module: id,
                arch,
                registers,
                shared_bytes,
                ..Kernel::default()
            });
        }
    }
    facts
}
