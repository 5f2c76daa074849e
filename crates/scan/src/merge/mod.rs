//! Makes one set of facts of what all the inputs gave.

mod labels;
mod logs;
mod shards;

use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Artifact, Facts, Host, Module, ModuleId, ModuleKind, Unit, Unreadable};
use foldhash::HashSet;

use crate::found::{Found, Group};
use crate::jit;
use crate::options::Options;
use crate::text::profile;
use crate::text_kind::TextKind;

pub(crate) fn facts(
    mut found: Found,
    profiles: &Found,
    inputs: &[Artifact],
    options: &Options,
) -> Facts {
    let mut facts = Facts::default();
    found.append(profiles.clone());
    let is_profile =
        |input: &Artifact| found.profiles.iter().any(|each| each.profile.artifact.is_within(input));
    facts.counts.has_only_profiles = found.groups.is_empty() && inputs.iter().all(is_profile);
    facts.profiles = profile::settle(&mut found, inputs);
    facts.caveats.notes = found.notes;
    for (labels, found) in labels::merge(found.labels, &mut facts) {
        facts.by_label.push(Facts { labels, ..self::facts(found, profiles, inputs, options) });
    }
    facts.counts.has_only_reports = found.groups.iter().all(|group| group.is_saved);
    facts.counts.files = found.files;
    facts.counts.files_without_device_code = found.files_without_device_code;
    facts.counts.images_filtered = found.images_filtered;
    facts.excluded = options.excludes.texts().to_vec();
    found.saved_excluded.retain(|glob| !facts.excluded.contains(glob));
    facts.excluded_by_reports = found.saved_excluded;

    let mut groups = shards::join(found.groups, options);
    facts.counts.images_filtered += shards::mark_partial(&mut groups, found.arch_shards);
    jit::apply(&found.sidecars, &mut groups, options.ptx);
    number(groups, options, &mut facts);
    logs::logs_into_cubins(&mut facts);
    note_objects_beside_libraries(&mut facts);
    facts.counts.archive_bytes = found.archive_bytes.or(found.saved_archive_bytes);

    let mut seen = HashSet::default();
    facts.caveats.unreadable = found.unreadable;
    facts.caveats.unreadable.retain(|fault| seen.insert(fault.clone()));
    if facts.kernels.is_empty() && !facts.counts.has_only_profiles && facts.caveats.is_complete() {
        let fault = no_kernels(&facts, inputs, found.text_kind);
        facts.caveats.unreadable.extend(fault);
    }
    facts
}

/// Gives each module and fatbin its number, in the order of the files.
fn number(groups: Vec<Group>, options: &Options, facts: &mut Facts) {
    facts.modules.reserve_exact(groups.iter().map(|group| group.units.len()).sum());
    let mut fatbins = 0;
    for group in groups {
        let fatbin = group.is_fatbin.then_some(fatbins);
        fatbins += usize::from(group.is_fatbin);
        for mut unit in group.units {
            assume_arch(&mut unit, options);
            let (arch, artifact) = (unit.module.arch, &unit.module.artifact);
            // Which image a recorded GPU loaded depends on them all.
            if arch.is_some() && facts.profiles.is_empty() && !options.archs.selects(arch) {
                facts.counts.images_filtered += 1;
                continue;
            }
            let id = ModuleId::at(facts.modules.len());
            for kernel in &mut unit.kernels {
                (kernel.module, kernel.artifact, kernel.arch) = (id, artifact.clone(), arch);
            }
            facts.kernels.append(unit.kernels);
            facts.modules.push(Module { id, fatbin, ..unit.module });
        }
    }
}

fn assume_arch(unit: &mut Unit, options: &Options) {
    let module = &mut unit.module;
    if let (ModuleKind::Log, None, Some(arch)) = (module.kind, module.arch, options.assume_arch) {
        module.arch = Some(arch.to_real());
        module.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.arch = module.arch);
        unit.kernels.iter_mut().for_each(|kernel| kernel.assume_arch(arch.to_real()));
    }
}

fn note_objects_beside_libraries(facts: &mut Facts) {
    let has = |host| facts.modules.iter().any(|module| module.host == Some(host));
    if !has(Host::Object) || !has(Host::Linked) {
        return;
    }
    let (kernels, modules) = (&facts.kernels, &facts.modules);
    let hosted =
        |host| kernels.iter().filter(move |k| modules[k.module.index()].host == Some(host));
    let linked: HashSet<_> =
        hosted(Host::Linked).map(|kernel| (&kernel.name, kernel.arch)).collect();
    let twice =
        hosted(Host::Object).filter(|kernel| linked.contains(&(&kernel.name, kernel.arch))).count();
    facts.counts.kernels_also_linked = twice;
    if twice > 0 {
        facts.caveats.notes.push(format!(
            "{} counted twice: in an object file, and in the library or executable linked from it. \
             To count each once, add --exclude '*.o' --exclude '*.a' ('*.obj' and '*.lib' on Windows)",
            counted(twice, "kernel"),
        ));
    }
}

fn no_kernels(
    facts: &Facts,
    inputs: &[Artifact],
    text_kind: Option<TextKind>,
) -> Option<Unreadable> {
    // A log that holds only errors or warnings still yields findings, and a filter explains itself.
    let has_messages = facts.modules.iter().any(|module| !module.diagnostics.is_empty());
    if has_messages || facts.counts.images_filtered > 0 {
        return None;
    }
    let has = |kind| facts.modules.iter().any(|module| module.kind == kind);
    let cause = if has(ModuleKind::LtoIr) {
        "It holds only LTO IR, which has no resource usage yet. That is decided at the device link \
         (`nvcc -dlto -dlink`, or the final link): read the linked library or executable"
    } else if has(ModuleKind::TileIr) {
        "It holds only Tile IR, which has no resource usage yet. Build a cubin too, with `-arch=sm_XX`"
    } else if has(ModuleKind::Cubin) || has(ModuleKind::Ptx) {
        "Its device code holds only device functions or data. Read the library or executable that \
         it is linked into"
    } else if let Some(kind) = text_kind {
        &kind.to_string()
    } else {
        "It holds no CUDA device code. Was it built with CUDA enabled, does it load its kernels \
         from another file or compile them at run time, or does --exclude leave too much out?"
    };
    let artifact = listed(inputs.iter().map(|input| &**input), 3).into();
    Some(Unreadable { artifact, place: None, message: format!("no kernels found. {cause}") })
}
