//! Makes one report of what all the inputs gave.

use std::hash::BuildHasher;

use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Host, Kernel, Module, ModuleKind, Report, Text, Unanswered, Unit};
use foldhash::HashSet;

use crate::found::{Found, Group};
use crate::{Options, memory, merge, triton};

pub(crate) fn report(mut found: Found, inputs: &[Text], options: &Options) -> Report {
    let mut report = Report { notes: found.notes, ..Report::default() };
    // A label stands if the shards that have it agree on it.
    report.labels = found.labels.iter().cloned().collect();
    for (key, value) in &found.labels {
        if report.labels.get(key) != Some(value) {
            report.labels.remove(key);
        }
    }
    drop_repeats(&mut found.groups, options);
    triton::apply(
        found.launches,
        found.groups.iter_mut().flat_map(|group| &mut group.units),
        options.ptx,
    );

    let units = || found.groups.iter().flat_map(|group| &group.units);
    report.kernels.reserve_exact(units().map(|unit| unit.kernels.len()).sum());
    memory::prefer_huge_pages(report.kernels.spare_capacity_mut());
    report.modules.reserve_exact(units().count());
    let (mut fatbins, mut without_arch) = (0, 0);
    for group in found.groups {
        let fatbin = group.is_fatbin.then_some(fatbins);
        fatbins += usize::from(group.is_fatbin);
        for mut unit in group.units {
            assume_arch(&mut unit, options);
            if !options.archs.selects(unit.module.arch) {
                if unit.module.arch.is_some() {
                    found.images_filtered += 1;
                    continue;
                }
                without_arch += std::mem::take(&mut unit.kernels).len();
            }
            let (id, artifact) = (report.modules.len(), &unit.module.artifact);
            let place = |kernel| Kernel {
                module: id,
                artifact: artifact.clone(),
                arch: unit.module.arch,
                ..kernel
            };
            report.kernels.extend(unit.kernels.into_iter().map(place));
            report.modules.push(Module { id, fatbin, ..unit.module });
        }
    }
    merge::logs_into_cubins(&mut report);

    let mut seen = HashSet::default();
    report.unreadable =
        found.unreadable.into_iter().filter(|fault| seen.insert(fault.clone())).collect();
    report.summary.files = found.files;
    report.summary.files_without_device_code = found.files_without_device_code;
    report.summary.images_filtered = found.images_filtered;
    note_objects_beside_libraries(&mut report);
    if without_arch > 0 {
        let message = format!(
            "--arch cannot judge {}: the log names no architecture",
            counted(without_arch, "kernel")
        );
        report.unanswered.push(Unanswered::new(None, message, "give it with --assume-arch"));
    } else if report.kernels.is_empty() && report.unreadable.is_empty() {
        explain_no_kernels(&mut report, inputs, found.may_be_log, options);
    }
    report.update_complete();
    report
}

fn assume_arch(unit: &mut Unit, options: &Options) {
    let module = &mut unit.module;
    if let (ModuleKind::Log, None, Some(arch)) = (module.kind, module.arch, options.assume_arch) {
        module.arch = Some(arch.to_real());
        module.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.arch = module.arch);
        unit.kernels.iter_mut().for_each(|kernel| kernel.assume_arch(arch.to_real()));
    }
}

/// A saved report may hold what another shard, or the binary beside it, holds too.
fn drop_repeats(groups: &mut Vec<Group>, options: &Options) {
    if !groups.iter().any(|group| group.is_saved) {
        return;
    }
    let hasher = foldhash::quality::FixedState::default();
    let digest = |Unit { module, kernels }: &Unit| {
        let figures = |k: &Kernel| {
            (k.name.clone(), k.registers, k.shared_bytes, k.stack_bytes, k.spills(), k.instructions)
        };
        let figures: Vec<_> = kernels.iter().map(figures).collect();
        let place =
            (&module.artifact, module.offset, module.kind, module.arch, module.stored_bytes);
        hasher.hash_one((place, figures, &module.diagnostics))
    };
    let fresh = groups.iter().filter(|group| !group.is_saved).flat_map(|group| &group.units);
    let mut seen: HashSet<_> = fresh.map(digest).collect();
    for group in groups.iter_mut().filter(|group| group.is_saved) {
        group.units.retain(|unit| {
            !options.excludes.matches(&unit.module.artifact) && seen.insert(digest(unit))
        });
    }
    groups.retain(|group| !group.units.is_empty());
}

fn note_objects_beside_libraries(report: &mut Report) {
    let has = |host| report.modules.iter().any(|module| module.host == Some(host));
    if !has(Host::Object) || !has(Host::Linked) {
        return;
    }
    let (kernels, modules) = (&report.kernels, &report.modules);
    let hosted = |host| kernels.iter().filter(move |k| modules[k.module].host == Some(host));
    let linked: HashSet<_> =
        hosted(Host::Linked).map(|kernel| (&kernel.name, kernel.arch)).collect();
    let twice =
        hosted(Host::Object).filter(|kernel| linked.contains(&(&kernel.name, kernel.arch))).count();
    report.summary.kernels_also_linked = twice;
    if twice > 0 {
        report.notes.push(format!(
            "{} counted twice: in an object file, and in the library or executable linked from it. \
             To count each once, add --exclude '*.o' --exclude '*.a' ('*.obj' and '*.lib' on Windows)",
            counted(twice, "kernel"),
        ));
    }
}

fn explain_no_kernels(report: &mut Report, inputs: &[Text], may_be_log: bool, options: &Options) {
    // A log that holds only errors or warnings still yields findings.
    if report.modules.iter().any(|module| !module.diagnostics.is_empty()) {
        return;
    }
    if report.summary.images_filtered > 0 {
        let help = "run without --arch to see which architectures the input holds";
        report
            .unanswered
            .push(Unanswered::empty_filter(&format!("--arch {}", options.archs), help));
        return;
    }
    let has = |kind| report.modules.iter().any(|module| module.kind == kind);
    let cause = if has(ModuleKind::LtoIr) {
        "It holds only LTO IR, which has no figures yet. They appear at the device link \
         (`nvcc -dlto -dlink`, or the final link): read the linked library or executable"
    } else if has(ModuleKind::TileIr) {
        "It holds only Tile IR, which has no figures yet. Build a cubin too, with `-arch=sm_XX`"
    } else if has(ModuleKind::Cubin) || has(ModuleKind::Ptx) {
        "Its device code holds only device functions or data. Read the library or executable that \
         it is linked into"
    } else if may_be_log {
        NO_KERNELS_IN_LOG
    } else {
        "It holds no CUDA device code. Was it built with CUDA enabled, does it load its kernels \
         from another file or compile them at run time, or does --exclude leave too much out?"
    };
    let artifact = listed(inputs.iter().map(|input| &**input), 3).into();
    report.unreadable.append(
        &mut Found::fault(&artifact, None, format!("no kernels found. {cause}")).unreadable,
    );
}

const NO_KERNELS_IN_LOG: &str = "In a build log, that usually means:
  - `-Xptxas -v` is missing from the nvcc flags
  - stderr was not captured: add `2>&1`
  - the build was up to date, so nothing was compiled
  - only compute_XX was built, so ptxas did not run
  - Visual Studio's output verbosity hides it: set it to Normal or higher
  - its lines were altered, or it is UTF-16 without a byte-order mark
  The binary can be read directly, with no flags and no rebuild: cubinspect check libfoo.so";
