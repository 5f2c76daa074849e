//! Compiles one kernel's PTX as its producer did, under a register cap or without one.

use cubinspect_analysis::advice::caps::{CapStep, CapSyntax};
use cubinspect_analysis::tuning::Trial;
use cubinspect_model::{CodeDepth, CodeRequest, Kernel, Names, Needs, ProblemSize};
use cubinspect_ptx::Entry;
use cubinspect_scan::{CodeJob, Options};

use crate::flags::{self, RELOCATABLE};
use crate::jobs::Job;
use crate::ptxas::{Error, Ptxas};

pub(crate) struct Compiler<'a> {
    job: Job<'a>,
    pub(crate) entry: Entry<'a>,
    ptxas: &'a Ptxas<'a>,
    pub(crate) flags: Vec<String>,
    /// What to work out from each build's machine code.
    request: CodeRequest,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(job: Job<'a>, entry: Entry<'a>, ptxas: &'a Ptxas<'a>) -> Compiler<'a> {
        let modules = [Some(job.ptx.module), job.built.map(|row| row.module)];
        let recorded = modules.iter().flatten().filter_map(|module| module.flags.as_deref());
        let flags = flags::codegen_flags(&Vec::from_iter(recorded).join(" "));
        let request = job.ptx.code_request(
            Needs::code(CodeDepth::Listing).and(Needs::WORK),
            &ProblemSize::default(),
        );
        Compiler { job, entry, ptxas, flags, request }
    }

    pub(crate) fn is_relocatable(&self) -> bool {
        self.flags.iter().any(|flag| flag == RELOCATABLE)
    }

    /// The kernel with the bounds that it has. A loose PTX file does not record `-rdc`, which shows
    /// only in its unresolved symbols.
    pub(crate) fn compile_unchanged(&mut self) -> Result<Trial, Error> {
        match self.compile(None) {
            Err(Error::Unresolved(_)) if !self.is_relocatable() => {
                self.flags.push(RELOCATABLE.to_owned());
                self.compile(None)
            }
            outcome => outcome,
        }
    }

    pub(crate) fn compile(&self, cap: Option<(CapSyntax, CapStep)>) -> Result<Trial, Error> {
        let directives = cap.map(|(syntax, cap_step)| syntax.directives(cap_step));
        let (name, arch) = (self.job.name, self.job.arch.to_string());
        let mut options = vec!["-arch", &arch];
        options.extend(self.flags.iter().map(String::as_str));
        if self.entry.has_other_kernels() {
            options.extend(["-e", name.symbol()]);
        }
        let compiled = self.ptxas.compile(&self.entry.extract(directives.as_deref()), &options)?;

        let options = Options { instructions: true, keeps_cubins: true, ..Options::default() };
        let (facts, images) = cubinspect_scan::scan_bytes("the trial", &compiled.cubin, &options);
        let is_it =
            |kernel: &Kernel| kernel.symbol().is_some_and(|it| it.symbol() == name.symbol());
        let mut kernel = facts.kernels.iter().find(|k| is_it(k)).ok_or(Error::NoKernel)?.clone();
        let job = CodeJob { module: &facts[kernel.module], name, request: self.request };
        let (_, analysis) = images.analyse(&[job], None).0.pop().ok_or(Error::NoKernel)?;
        kernel.code = analysis.facts.clone().into();
        // Before CUDA 12.6 only the log tells of spills.
        if kernel.spill_store_bytes.is_none() {
            let log = cubinspect_ptxas::read(compiled.log.as_slice(), &Names::default());
            if let Some(told) = log.units.into_iter().flat_map(|unit| unit.kernels).find(is_it) {
                kernel.set_spills(told.own_spills(), told.callee_spills());
            }
        }
        kernel.launch.clone_from(&self.job.ptx.kernel.launch);
        kernel.triton.clone_from(&self.job.ptx.kernel.triton);
        let listing = analysis.detail.as_ref().and_then(|code| code.instructions.clone());
        Ok(Trial {
            cap_step: cap.map(|(_, cap_step)| cap_step),
            is_current: cap.is_none(),
            units: analysis.facts.work.as_ref().map(|work| work.units.clone()).unwrap_or_default(),
            kernel,
            listing: listing.unwrap_or_default(),
        })
    }
}
