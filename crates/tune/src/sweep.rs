//! Compiles one kernel as it is, and then under each cap.

use cubinspect_analysis::LaunchOccupancy;
use cubinspect_analysis::advice::caps::{self, CapStep, CapSyntax, USUAL_THREADS};
use cubinspect_analysis::tuning::{Sweep, Tuning};
use cubinspect_gpu::{Demand, Limits};
use cubinspect_model::{Dim3, Facts, Kernel, Launch, LaunchSource, Unanswered};
use cubinspect_ptx::Entry;
use cubinspect_scan::Images;
use rayon::prelude::*;

use crate::callees::Callees;
use crate::compiler::Compiler;
use crate::jobs::Job;
use crate::ptxas::{Error, Ptxas};

pub fn tune(job: Job, facts: &Facts, images: &Images, ptxas: &Ptxas) -> Result<Tuning, Unanswered> {
    let refuse = |cause: String, help: &str| {
        let message = format!("cannot tune {} for {}: {cause}", job.name.display(), job.arch);
        Unanswered { kernels: vec![job.name.clone()], ..Unanswered::new(None, message, help) }
    };
    let failed = |error: Error| refuse(error.to_string(), error.help());
    let limits = Limits::required(job.arch)
        .map_err(|error| refuse(error.to_string(), "upgrade cubinspect"))?;
    let text =
        images.bytes(job.ptx.module).map_err(|fault| refuse(fault.to_string(), "run it again"))?;
    let entry = Entry::find(&text, job.name.symbol()).ok_or_else(|| {
        refuse("its PTX cannot be read".to_owned(), "generate it again with `nvcc -ptx`")
    })?;
    let launch = job.ptx.launch();
    let block = launch.block.map_or(Dim3::linear(USUAL_THREADS), |(block, _)| block);
    if let Some(required) = job.ptx.required_instead(block) {
        return Err(refuse(format!("it requires blocks of {required}"), "leave out --block-size"));
    }
    let toolkit = job.built.and_then(|row| row.module.toolkit.as_deref()).or(entry.toolkit());
    let syntax = match CapSyntax::with_toolkit(job.ptx, toolkit) {
        // nvcc and NVRTC sign their PTX, except in a fatbin.
        Some(CapSyntax::Maxnreg)
            if entry.toolkit().is_none() && job.ptx.module.fatbin.is_none() =>
        {
            Some(CapSyntax::Ptx)
        }
        syntax => syntax,
    };

    let mut compiler = Compiler::new(job, entry, ptxas);
    let mut current = compiler.compile_unchanged().map_err(failed)?;
    // A cubin for an earlier GPU is no measure of this build.
    let built = job.built.map(|row| row.kernel);
    let built = built.filter(|k| k.arch.is_some_and(|arch| arch.capability == job.arch.capability));
    let callees = match compiler.is_relocatable() {
        true => Callees::of(&compiler.entry, job.arch, facts, built),
        false => Callees::None,
    };
    let mismatch = built.and_then(|built| mismatch(built, &current.kernel, &callees));

    let mut notes = Vec::new();
    // A cubin knows better than PTX what else limits the blocks.
    let known = &job.built.map_or(&current.kernel, |row| row.kernel);
    let demand = Demand::of(known, launch.dynamic_shared_bytes()).unwrap_or_default();
    let mut cap_steps = caps::cap_steps(limits, &demand, block.count());
    if syntax.is_none() {
        notes.push(
            "No cap was tried: this Triton has no maxnreg option, which came in Triton 3.".into(),
        );
        cap_steps.clear();
    } else if compiler.entry.mentions("setmaxnreg") {
        notes.push("No cap was tried: its setmaxnreg relies on the registers that it has.".into());
        cap_steps.clear();
    }
    let (all, current_cap) = (cap_steps.len(), current.kernel.register_cap.unwrap_or(u32::MAX));
    let current_cap = current_cap.min(limits.registers_per_thread);
    cap_steps.retain(|cap_step| callees.allow(cap_step.cap, current_cap));
    notes.extend(callees.note().filter(|_| cap_steps.len() < all));
    let is_declared =
        |cap_step: &CapStep| syntax.is_some_and(|s| s.is_set(job.ptx.kernel, *cap_step));
    current.cap_step = cap_steps.extract_if(.., |cap_step| is_declared(cap_step)).next();

    ptxas.progress.planned(cap_steps.len() as u64);
    let compile = |&cap_step: &CapStep| {
        let trial = compiler.compile(syntax.zip(Some(cap_step)));
        ptxas.progress.compiled();
        trial
    };
    let outcomes: Vec<_> = cap_steps.par_iter().with_max_len(1).map(compile).collect();
    let (mut trials, mut highest_refused) = (vec![current], None);
    for (cap_step, outcome) in cap_steps.iter().zip(outcomes) {
        match outcome {
            Ok(trial) => trials.push(trial),
            Err(Error::TooFewRegisters(_)) => _ = highest_refused.get_or_insert(cap_step.cap),
            Err(error) => return Err(failed(error)),
        }
    }
    notes.extend(
        highest_refused.map(|cap| format!("ptxas cannot compile it with {cap} registers.")),
    );
    for trial in &mut trials {
        trial.kernel.registers = trial.kernel.registers.max(Some(callees.registers()));
    }

    let given =
        Launch::new(Some(block), launch.dynamic_shared.map(|(bytes, _)| bytes), LaunchSource::Flag);
    let sweep = Sweep { source: job.ptx, arch: job.arch, threads: block.count(), syntax, mismatch };
    let mut tuning =
        Tuning::new(sweep, &trials, |kernel| LaunchOccupancy::new(kernel, given, None))
            .ok_or_else(|| {
                let help = "`cubinspect check` with the same options names the limit";
                refuse(format!("no block of {} threads can launch", block.count()), help)
            })?;
    notes.extend(toolkit.filter(|toolkit| **toolkit != ptxas.release).map(|toolkit| {
        format!(
            "This is ptxas {}, but CUDA {toolkit} built the input and may allocate registers \
             differently. Name its ptxas with --ptxas.",
            ptxas.release
        )
    }));
    tuning.notes.extend(notes);
    (tuning.ptxas, tuning.ptxas_options) = (ptxas.release.clone(), compiler.flags);
    Ok(tuning)
}

/// How the unchanged kernel, compiled here, differs from the input's own build of it.
fn mismatch(built: &Kernel, compiled: &Kernel, callees: &Callees) -> Option<String> {
    let from_link = if built.linked == Some(true) { callees.registers() } else { 0 };
    let (theirs, ours) = (built.registers?, compiled.registers?.max(from_link));
    let spills = built.own_spills().zip(compiled.own_spills()).filter(|(a, b)| a != b);
    let difference = match spills {
        _ if theirs != ours => format!("has {theirs} registers, but {ours}"),
        Some((theirs, ours)) => format!(
            "spills {}/{} bytes, but {}/{}",
            theirs.stores, theirs.loads, ours.stores, ours.loads
        ),
        None => return None,
    };
    Some(format!(
        "This does not reproduce the input: its kernel {difference} when compiled here. It was \
         built by another ptxas, or with options that it does not record."
    ))
}
