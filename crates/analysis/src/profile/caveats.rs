//! What a join could not settle.

use cubinspect_model::units::{counted, grouped, listed};
use cubinspect_model::{Caveats, Facts, Kernel, KernelKind, Run, Unanswered};
use foldhash::HashSet;

use super::{Cause, Unmatched, Workload};
use crate::Filter;

const BY_SYMBOL: &str = "record mangled names to tell them apart: `nsys export --type sqlite`, or `ncu \
                         --print-kernel-base mangled`";

pub(super) fn of(workload: &Workload, facts: &Facts, filter: &Filter) -> Caveats {
    let mut caveats = Caveats::default();
    let with_cause = |cause| workload.unmatched.iter().filter(move |each| each.cause == cause);
    let first = |cause| {
        let names: Vec<_> = with_cause(cause).map(|each| each.name.display()).collect();
        (!names.is_empty())
            .then(|| format!("{}: {}", counted(names.len(), "name"), listed(&names, 3)))
    };
    if let Some(names) = first(Cause::Ambiguous) {
        caveats.notes.push(format!(
            "the profile is ambiguous: several kernels match, so none gets the launches of {names}; {BY_SYMBOL}"
        ));
    }
    if let Some(names) = first(Cause::UnknownGpu) {
        let message = format!(
            "the profile does not say which GPU it ran on, and there are builds for several of {names}"
        );
        caveats.unanswered.push(Unanswered::new(None, message, "name the GPU with --gpu"));
    } else if !facts.kernels.is_empty() {
        caveats.unanswered.extend(unmatched(workload));
    }
    if workload
        .ran
        .iter()
        .any(|&id| facts[id].kind == KernelKind::Profile && facts[id].arch.is_none())
    {
        let note = "the profile does not say which GPU it ran on; for occupancy and waves, name it with --gpu";
        caveats.notes.push(note.to_owned());
    }
    if filter.launched {
        caveats.unanswered.extend(workload.unanswered(None, "--launched"));
    } else if let Some((file, loss)) = workload.loss() {
        caveats.notes.push(format!(
            "launches are missing from {file}, so any kernel may have run: {}; {}",
            loss.cause(),
            loss.fix()
        ));
    }
    caveats.notes.extend(rounding(workload));
    caveats.notes.extend(other_build(workload, facts));
    let is_kept = |kernel: &Kernel| filter.archs.selects(kernel.arch);
    let is_other_gpu = |run: &Run| {
        run.gpu.arch.zip(filter.capability()).is_some_and(|(arch, gpu)| arch.capability != gpu)
    };
    let mut runs = workload.profiles.iter().flat_map(|(profile, _)| &profile.runs);
    if !workload.ran.is_empty()
        && (runs.all(is_other_gpu) || !workload.ran.iter().any(|&id| is_kept(&facts[id])))
    {
        caveats.notes.push(
            "the profile was recorded on another GPU than the one selected, and only the images \
             that it loaded have run; to check its launches for another GPU, use --target"
                .to_owned(),
        );
    }
    caveats
}

/// A profile that matches nothing is of another program.
fn unmatched(workload: &Workload) -> Option<Unanswered> {
    let mut unmatched = Vec::new();
    for (profile, kernels) in &workload.profiles {
        let is_matched = kernels.iter().flatten().any(|&id| workload.has_run(id));
        if !is_matched && !profile.runs.iter().any(|run| run.left_out) {
            unmatched.push(profile);
        }
    }
    let names: HashSet<_> = unmatched.first()?.runs.iter().map(|run| &run.name).collect();
    let is_own = |each: &&Unmatched| names.contains(&each.name);
    let mut causes = workload.unmatched.iter().filter(is_own).map(|each| each.cause);
    let help = match causes.find(|&cause| cause != Cause::Absent) {
        Some(Cause::Ambiguous) => BY_SYMBOL,
        Some(Cause::Jit) => {
            "the recorded GPU compiled these kernels from PTX: list its kernels with --ptx"
        }
        Some(_) => {
            "the inputs have no image of these kernels for the recorded GPU: read the build that ran"
        }
        None => "pass the binaries that the program loaded, or the profile alone",
    };
    let files = listed(unmatched.iter().map(|profile| &*profile.artifact), 3);
    Some(Unanswered::new(
        None,
        format!("no launch in {files} matches a kernel of the inputs"),
        help,
    ))
}

fn rounding(workload: &Workload) -> Option<String> {
    let launches = workload.ran.iter().flat_map(|&id| workload.launches_of_any_build(id));
    let most =
        launches.map(|launch| launch.shared_rounding_bytes).max().filter(|&most| most > 0)?;
    Some(format!(
        "this export has rounded shared memory, by up to {} bytes; `nsys export --type sqlite` and \
         `ncu --csv --page raw --print-units base` are exact",
        grouped(most)
    ))
}

/// The driver may allocate more registers than a binary uses, but never fewer.
fn other_build(workload: &Workload, facts: &Facts) -> Option<String> {
    let differs = |kernel: &Kernel, Run { shape, .. }: &Run| {
        let registers = shape.registers.zip(kernel.registers);
        kernel.kind == KernelKind::Cubin
            && (registers.is_some_and(|(recorded, own)| recorded > 0 && recorded < own)
                || kernel.shared_bytes.is_some_and(|own| {
                    shape.static_shared.is_some_and(|recorded| !recorded.allows(own))
                        || shape.total_shared_bytes.is_some_and(|total| total < own)
                }))
    };
    let mut names = Vec::new();
    for (profile, kernels) in &workload.profiles {
        for (run, kernels) in profile.runs.iter().zip(kernels) {
            let is_stale = |&id| workload.has_run(id) && differs(&facts[id], run);
            if kernels.iter().all(is_stale) {
                names.extend(kernels.first().map(|&id| facts[id].display_name()));
            }
        }
    }
    names.sort_unstable();
    names.dedup();
    (!names.is_empty()).then(|| {
        format!(
            "the profile may be from another build: it has different registers or static shared memory \
             for {}: {}",
            counted(names.len(), "kernel"),
            listed(&names, 3)
        )
    })
}
