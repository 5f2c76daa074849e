//! `tune`, the only question that starts a process.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use cubinspect_gpu::Gpu;
use cubinspect_model::units::counted;
use cubinspect_model::{Arch, Needs, Variant};
use cubinspect_tune::{Ptxas, jobs, tune};
use rayon::prelude::*;

use crate::answer::Body;
use crate::session::Session;
use crate::{Answer, Error, Input, Scanner, input};

/// Each takes about ten compilations, so a loose pattern could run for hours.
const MAX_KERNELS: usize = 32;

/// The flags that only `cubinspect tune` has. Start from the default, and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TuneOptions {
    /// The compiler to run. The default is the one in `CUDA_HOME`, `CUDA_PATH` or `PATH`.
    pub ptxas: Option<PathBuf>,
    /// How long one compilation may take.
    pub timeout: Duration,
    /// Whether to tune every kernel that matches, even more than 32.
    pub all: bool,
}

impl Default for TuneOptions {
    fn default() -> TuneOptions {
        TuneOptions { ptxas: None, timeout: Duration::from_secs(120), all: false }
    }
}

impl Scanner {
    /// Compiles the chosen [kernels](Scanner::kernel) under each register cap, by running ptxas.
    ///
    /// # Errors
    ///
    /// Wherever `cubinspect tune` would exit with 2.
    pub fn tune(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        options: &TuneOptions,
    ) -> Result<Answer, Error> {
        let mut request = self.request(Needs::PTX_TEXT)?;
        let is_chosen =
            options.all || !request.filter.patterns.is_empty() || request.filter.launched;
        request.lists_ptx = true;
        // --arch names what to compile for, which PTX for an earlier architecture serves too.
        let mut targets = std::mem::take(&mut request.filter.archs.0);
        targets.extend(self.gpus.iter().map(|&Gpu { capability, .. }| Arch {
            is_virtual: false,
            capability,
            variant: Variant::Plain,
        }));

        let session = Session::new(request).map_err(Error::new)?;
        let (survey, _, images) = session.survey(&with_triton_siblings(input::collect(inputs)));
        let names: HashSet<_> = survey.rows().map(|row| &row.kernel.name).collect();
        if !is_chosen && names.len() > 1 {
            return Err(Error::new(format!(
                "tune needs --kernel PATTERN to choose among {}; `cubinspect report` lists them",
                counted(names.len(), "kernel")
            )));
        }
        let cubinspect_analysis::Answer { value: jobs, mut caveats } = jobs(&survey, &targets);
        if !options.all && jobs.len() > MAX_KERNELS {
            return Err(Error::new(format!(
                "{} builds of kernels match\n  help: narrow --kernel or --arch, or pass --all",
                jobs.len()
            )));
        }
        let mut tunings = Vec::new();
        if !jobs.is_empty() {
            let progress = self.request.progress.clone().unwrap_or_default();
            let ptxas = Ptxas::find(options.ptxas.as_deref(), options.timeout, progress.for_tune())
                .map_err(|error| Error::new(format!("{error}\n  help: {}", error.help())))?;
            let outcomes = jobs
                .par_iter()
                .filter(|_| !progress.is_cancelled())
                .map(|&job| tune(job, survey.facts(), &images, &ptxas));
            for outcome in outcomes.collect::<Vec<_>>() {
                match outcome {
                    Ok(tuning) => tunings.push(tuning),
                    Err(unanswered) => caveats.unanswered.push(unanswered),
                }
            }
        }
        self.answer(Body::Tune(tunings), caveats)
    }
}

/// Triton keeps a kernel's PTX, cubin and launch in three files, of which one may be named.
fn with_triton_siblings(mut inputs: Vec<cubinspect_scan::Input>) -> Vec<cubinspect_scan::Input> {
    let siblings = inputs.iter().filter_map(|input| {
        let cubinspect_scan::Input::Path(path) = input else { return None };
        let siblings = ["ptx", "cubin", "json"].map(|extension| path.with_extension(extension));
        (siblings.contains(path) && siblings.iter().all(|sibling| sibling.is_file()))
            .then_some(siblings)
    });
    // A file that is named twice is read once.
    let siblings: Vec<_> = siblings.flatten().map(cubinspect_scan::Input::Path).collect();
    inputs.extend(siblings);
    inputs
}
