//! The `-gencode` that builds a module for one more GPU.

use cubinspect_analysis::placement::Group;
use cubinspect_model::{Arch, Capability, Variant};

/// The first capability that has an `a` target.
const FIRST_SPECIFIC: Capability = Capability(90);

/// A module that is built for an `a` or `f` target needs such a target again: under the plain one,
/// its instructions do not compile, or a guard turns the kernel into a stub.
pub(super) fn gencode(group: &Group, gpu: Capability) -> String {
    let archs = || group.modules.iter().filter_map(|module| module.arch);
    let special = || archs().filter(|arch| arch.variant != Variant::Plain);
    let sibling = special().find(|arch| arch.capability.major() == gpu.major());
    let is_portable = archs().any(|arch| arch.variant == Variant::Plain);
    let foreign = special().next().filter(|_| sibling.is_none() && !is_portable);
    let variant = match sibling {
        Some(sibling) => sibling.variant,
        None if foreign.is_some() && gpu >= FIRST_SPECIFIC => Variant::Specific,
        None => Variant::Plain,
    };
    let target = Arch { variant, ..Arch::sm(gpu.0) };
    let option = format!("-gencode arch={},code={target}", target.to_virtual());
    match foreign {
        Some(arch) => {
            format!("{option} (after porting any instructions specific to {})", arch.to_real())
        }
        None => option,
    }
}
