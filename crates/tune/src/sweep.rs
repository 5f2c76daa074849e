//! Compiles one kernel as it is, and then under each cap.

use cubinspect_analysis::LaunchOccupancy;
use cubinspect_analysis::advice::caps::{self, CapStep, Lever, USUAL_THREADS};
use cubinspect_analysis::tuning::{Trial, Tuning};
use cubinspect_gpu::{Demand, Limits};
use cubinspect_model::{
    Arch, CodeDepth, Dim3, Instruction, Kernel, Launch, LaunchSource, Names, Unanswered,
};
use cubinspect_ptx::Entry;
use cubinspect_scan::{CodeJob, Images, Options};
use rayon::prelude::*;

use crate::flags;
use crate::jobs::Job;
use crate::ptxas::{Error, Ptxas};

/// Hears of compilations that are planned, and of each that ends.
pub trait Progress: Sync {
    fn planned(&self, count: u64);
    fn compiled(&self);
}

pub fn tune(
    job: Job,
    images: &Images,
    ptxas: &Ptxas,
    progress: &dyn Progress,
) -> Result<Tuning, Unanswered> {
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
        refuse("its PTX cannot be read".to_owned(), "write it anew with `nvcc -ptx`")
    })?;

    let launch = job.ptx.launch();
    let block = launch.block.map_or(Dim3::linear(USUAL_THREADS), |(block, _)| block);
    if let Some(required) = job.ptx.required_instead(block) {
        return Err(refuse(format!("it requires blocks of {required}"), "leave out --block-size"));
    }
    let threads = block.count();
    // A cubin knows better than PTX what else limits the blocks.
    let known = Kernel { registers: Some(0), ..job.built.unwrap_or(job.ptx).kernel.clone() };
    let demand = Demand::of(&known, launch.dynamic_shared_bytes()).unwrap_or_default();
    // `setmaxnreg` counts on the registers that the kernel starts with.
    let cap_steps = match entry.mentions("setmaxnreg") {
        true => Vec::new(),
        false => caps::cap_steps(limits, &demand, threads),
    };

    let lever = Lever::of(job.ptx);
    let compiler = Compiler { job, entry, ptxas, lever };
    let is_declared = |cap_step: &CapStep| compiler.is_declared(*cap_step);
    let mut planned: Vec<_> = cap_steps.iter().copied().map(Some).collect();
    if !cap_steps.iter().any(is_declared) {
        planned.push(None);
    }
    progress.planned(planned.len() as u64);
    let try_one = |&cap_step: &Option<CapStep>| {
        let is_current = cap_step.as_ref().is_none_or(is_declared);
        let kernel = compiler.compile(cap_step.filter(|_| !is_current));
        progress.compiled();
        (cap_step, is_current, kernel)
    };
    let mut trials = Vec::new();
    let mut refused = Vec::new();
    for (cap_step, is_current, kernel) in
        planned.par_iter().with_max_len(1).map(try_one).collect::<Vec<_>>()
    {
        match (kernel, cap_step) {
            (Ok((kernel, listing)), _) => {
                trials.push(Trial { cap_step, is_current, kernel, listing })
            }
            // Some instructions need more registers than a low cap leaves.
            (Err(Error::Refused(_)), Some(cap_step)) if !is_current => refused.push(cap_step.cap),
            (Err(error), _) => return Err(failed(error)),
        }
    }

    let given = Launch::new(Some(block), Some(launch.dynamic_shared_bytes()), LaunchSource::Flag);
    let stand = |kernel: &Kernel| LaunchOccupancy::new(kernel, given, None);
    let mut tuning = Tuning::new(job.ptx, job.arch, threads, &trials, stand).ok_or_else(|| {
        refuse(
            format!("no block of {threads} threads can launch"),
            "`cubinspect check` with the same options names the limit",
        )
    })?;
    tuning.ptxas = ptxas.release.clone();
    tuning.notes.extend(other_compiler(job, &compiler.entry, &trials, ptxas));
    if let Some(cap) = refused.first() {
        tuning.notes.push(format!("ptxas refuses to compile it with {cap} registers."));
    }
    Ok(tuning)
}

struct Compiler<'a> {
    job: Job<'a>,
    entry: Entry<'a>,
    ptxas: &'a Ptxas,
    lever: Lever,
}

impl Compiler<'_> {
    /// True if the PTX sets this very cap already.
    fn is_declared(&self, cap_step: CapStep) -> bool {
        let kernel = self.job.ptx.kernel;
        let declared = (kernel.max_threads, kernel.min_blocks, kernel.register_cap);
        match self.lever {
            Lever::LaunchBounds => {
                declared == (Some(cap_step.threads), Some(cap_step.min_blocks), None)
            }
            Lever::Direct | Lever::Triton => (declared.1, declared.2) == (None, Some(cap_step.cap)),
        }
    }

    /// Without a step, the kernel keeps the bounds that it has.
    fn compile(&self, cap_step: Option<CapStep>) -> Result<(Kernel, Vec<Instruction>), Error> {
        let directives = cap_step.map(|cap_step| self.lever.directives(cap_step));
        let recorded = self.job.built.unwrap_or(self.job.ptx).module.flags.as_deref();
        let codegen_flags = flags::codegen_flags(recorded.unwrap_or_default());
        let arch = self.job.arch.to_string();
        let mut options = vec!["-arch", &arch];
        options.extend(codegen_flags.iter().map(String::as_str));
        if self.entry.has_other_kernels() {
            options.extend(["-e", self.job.name.symbol()]);
        }
        let compiled = self.ptxas.compile(&self.entry.extract(directives.as_deref()), &options)?;

        let options = Options { instructions: true, keeps_cubins: true, ..Options::default() };
        let (facts, images) = cubinspect_scan::scan_bytes("the trial", &compiled.cubin, &options);
        let name = self.job.name;
        let is_it =
            |kernel: &&Kernel| kernel.symbol().is_some_and(|it| it.symbol() == name.symbol());
        let mut kernel = facts.kernels.iter().find(is_it).ok_or(Error::NoKernel)?.clone();
        let job =
            CodeJob { module: &facts[kernel.module], name, request: CodeDepth::Listing.into() };
        let (_, analysis) = images.analyse(&[job], None).0.pop().ok_or(Error::NoKernel)?;
        kernel.code = analysis.facts.clone();
        let listing = analysis.detail.as_ref().and_then(|code| code.instructions.clone());
        // Before CUDA 12.6 only the log tells of spills.
        if kernel.spill_store_bytes.is_none() {
            let log = cubinspect_ptxas::read(compiled.log.as_slice(), &Names::default());
            if let Some(told) =
                log.units.into_iter().flat_map(|unit| unit.kernels).find(|told| is_it(&told))
            {
                kernel.set_spills(told.own_spills(), told.callee_spills());
            }
        }
        kernel.triton = self.job.ptx.kernel.triton;
        Ok((kernel, listing.unwrap_or_default()))
    }
}

/// Says so if the values may not be those that the input's own build would give.
fn other_compiler(job: Job, entry: &Entry, trials: &[Trial], ptxas: &Ptxas) -> Option<String> {
    let toolkit = job.built.and_then(|row| row.module.toolkit.as_deref()).or(entry.toolkit());
    if let Some(toolkit) = toolkit.filter(|toolkit| **toolkit != ptxas.release) {
        return Some(format!(
            "This is ptxas {}, not the one that built the input (CUDA {toolkit}), which may give \
             other figures. Name that one with --ptxas.",
            ptxas.release
        ));
    }
    let built = job.built?.kernel;
    let theirs = built.registers?;
    let ours = trials.iter().find(|trial| trial.is_current)?.kernel.registers?;
    (theirs != ours).then(|| {
        format!(
            "The input's code for {} has {theirs} registers, not {ours}: it was built from other \
             PTX, with other options or by another ptxas.",
            Arch::label(built.arch)
        )
    })
}
