//! Analyses the machine code of chosen kernels, from the images that a scan has kept.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock};

use cubinspect_cubin::{CodeSection, Cubin};
use cubinspect_model::{
    CodeAnalysis, CodeDepth, CodeDigest, CodeRequest, Module, Name, Names, Unreadable,
};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::machine_code::{self, Sass};
use super::payload::Decoders;
use super::store::{Handle, Images, unreadable};
use super::{callees, digests};
use crate::error::{Error, contain, lock};
use crate::progress::{Progress, proceed};

/// One kernel of a cubin, and what is wanted of it.
#[derive(Clone, Copy)]
pub struct CodeJob<'a> {
    pub module: &'a Module,
    pub name: &'a Name,
    pub request: CodeRequest,
}

/// A job with its place in the caller's list.
struct Task<'a> {
    index: usize,
    job: &'a CodeJob<'a>,
    handle: &'a Handle,
}

type Done = Vec<(usize, Arc<CodeAnalysis>)>;

/// The digest of a kernel's own code, the normalized one that covers its callees, and the request.
type Question = (u128, Option<CodeDigest>, CodeRequest);

#[derive(Default)]
struct Analyser {
    known: Mutex<HashMap<Question, Arc<OnceLock<Arc<CodeAnalysis>>>>>,
    names: Names,
    /// True if there are too few images to keep the threads busy.
    splits_images: bool,
}

impl Images {
    /// Each image is decoded once, and equal code is analysed once. Returns the analyses with the
    /// indexes of their jobs, and the images that failed. A job whose image is not held has neither.
    pub fn analyse(
        &self,
        jobs: &[CodeJob],
        progress: Option<&dyn Progress>,
    ) -> (Done, Vec<Unreadable>) {
        let tasks = jobs.iter().enumerate().filter_map(|(index, job)| {
            Some(Task { index, job, handle: self.handle(job.module.image)? })
        });
        let mut tasks: Vec<_> = tasks.collect();
        tasks.sort_by_key(|Task { handle, .. }| {
            (Reverse(handle.payload.len), handle.payload.digest, handle.part.start)
        });
        let payloads = tasks.chunk_by(|a, b| a.handle.payload.digest == b.handle.payload.digest);
        let splits_images = payloads.clone().count() <= 2 * rayon::current_num_threads();
        let analyser = Analyser { splits_images, ..Analyser::default() };
        let decoders = Decoders::default();
        let run = |tasks: &[Task]| {
            let fail = |tasks: &[Task], error| unreadable(tasks[0].job.module, &error);
            if let Err(cancelled) = proceed(progress) {
                return vec![Err(fail(tasks, Error::Refused(cancelled)))];
            }
            let outcomes = self.decode(&tasks[0].handle.payload, &decoders, |decoded| {
                let images = tasks.chunk_by(|a, b| a.handle.part == b.handle.part);
                Vec::from_iter(images.map(|tasks| {
                    contain(|| analyser.image(&decoded[tasks[0].handle.part.clone()], tasks))
                        .map_err(|error| fail(tasks, error))
                }))
            });
            outcomes.unwrap_or_else(|error| vec![Err(fail(tasks, error))])
        };
        let (done, mut faults): (Vec<_>, Vec<_>) =
            payloads.par_bridge().flat_map_iter(run).partition_map(|outcome| match outcome {
                Ok(done) => rayon::iter::Either::Left(done),
                Err(fault) => rayon::iter::Either::Right(fault),
            });
        faults.sort_by_cached_key(ToString::to_string);
        (done.concat(), faults)
    }
}

impl Analyser {
    fn image(&self, bytes: &[u8], tasks: &[Task]) -> Result<Done, Error> {
        let cubin = Cubin::parse(bytes, &Sass)?;
        let by_symbol =
            cubin.kernel_sections().map(|code| (String::from_utf8_lossy(code.symbol), code));
        let sections: HashMap<_, _> = by_symbol.collect();
        let counted = tasks.iter().filter(|task| task.job.request.depth >= CodeDepth::Opcodes);
        let counted: HashSet<_> = counted.map(|task| task.job.name.symbol()).collect();
        let callees = callees::opcodes(&cubin, |symbol| counted.contains(symbol))?;
        let compared = tasks.iter().filter(|task| task.job.request.work);
        let compared: HashSet<_> = compared.map(|task| task.job.name.symbol()).collect();
        let digests = digests::normalized(
            &cubin,
            &self.names,
            compared.iter().filter_map(|&name| sections.get(name)),
        )?;
        let run = |Task { index, job, .. }: &Task| {
            let code = sections.get(job.name.symbol())?;
            let normalized = digests.get(&code.function).copied().flatten();
            let mut analysis = self.kernel(code, normalized, job.request);
            if let Some(callees) = callees.get(job.name.symbol())
                && let Some(summary) = &mut Arc::make_mut(&mut analysis).facts.opcode_summary
            {
                summary.add_callee(callees);
            }
            Some((*index, analysis))
        };
        Ok(match self.splits_images {
            true => tasks.par_iter().with_max_len(1).filter_map(run).collect(),
            false => tasks.iter().filter_map(run).collect(),
        })
    }

    fn kernel(
        &self,
        code: &CodeSection,
        normalized: Option<CodeDigest>,
        request: CodeRequest,
    ) -> Arc<CodeAnalysis> {
        let analyse = || {
            let mut analysis = machine_code::analyse(code, request);
            analysis.facts.normalized_digest = normalized;
            Arc::new(analysis)
        };
        let Some(digest) = machine_code::digest(code) else { return analyse() };
        let cell = lock(&self.known).entry((digest, normalized, request)).or_default().clone();
        cell.get_or_init(analyse).clone()
    }
}
