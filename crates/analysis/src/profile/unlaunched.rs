//! The bytes of device code that a workload never launches.

use std::cmp::Reverse;

use cubinspect_model::{Artifact, KernelId};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Serialize;

use crate::Survey;
use crate::bytes::Bytes;

/// Kernels' own code and constants, as in `parts.kernels`. Each list has its largest first.
#[derive(Debug, Default, Serialize)]
pub struct Unlaunched {
    #[serde(flatten)]
    pub all: Idle,
    /// The part that is builds of launched kernels for other GPUs.
    pub other_gpus: Bytes,
    /// Whole images, symbols and all, that lie in a fatbin or file of which nothing was launched.
    pub idle_modules: Bytes,
    pub files: Vec<IdleFile>,
    pub families: Vec<IdleFamily>,
}

#[derive(Debug, Default, Serialize)]
pub struct Idle {
    #[serde(flatten)]
    pub bytes: Bytes,
    /// Each build counts.
    pub kernels: usize,
    /// The rest: what ran, or may have.
    pub launched: Bytes,
}

#[derive(Debug, Serialize)]
pub struct IdleFile {
    pub artifact: Artifact,
    #[serde(flatten)]
    pub idle: Idle,
}

#[derive(Debug, Serialize)]
pub struct IdleFamily {
    pub family: String,
    #[serde(flatten)]
    pub idle: Idle,
}

/// The kernels of one fatbin or loose image, each with its bytes, and all its bytes.
pub(crate) struct Measured {
    pub(crate) kernels: Vec<(KernelId, Bytes)>,
    pub(crate) total: Bytes,
}

/// `None` without a profile, or with one that lost launches.
pub(crate) fn unlaunched(survey: &Survey, modules: Vec<Measured>) -> Option<Unlaunched> {
    let (workload, facts) =
        (survey.workload().filter(|each| each.loss().is_none())?, survey.facts());
    let mut answer = Unlaunched::default();
    let mut files = IndexMap::<&Artifact, Idle, RandomState>::default();
    let mut families = IndexMap::<&str, Idle, RandomState>::default();
    let compiled = workload.unmatched.iter().flat_map(|each| &each.candidates);
    let compiled: HashSet<_> = compiled.collect();
    for Measured { kernels, total } in modules {
        let mut is_needed = kernels.is_empty();
        for (id, bytes) in kernels {
            let kernel = &facts[id];
            let is_idle = workload.launches(id).is_some_and(<[_]>::is_empty);
            let has_twin = !workload.launches_of_any_build(id).is_empty();
            is_needed |= !is_idle || kernel.symbol().is_some_and(|name| compiled.contains(name));
            if is_idle && has_twin {
                answer.other_gpus.add(bytes);
            }
            let file = files.entry(&kernel.artifact).or_default();
            for idle in [&mut answer.all, file, families.entry(kernel.name.family()).or_default()] {
                idle.kernels += usize::from(is_idle);
                if is_idle { idle.bytes.add(bytes) } else { idle.launched.add(bytes) }
            }
        }
        if !is_needed {
            answer.idle_modules.add(total);
        }
    }
    files.sort_by_cached_key(|_, idle| Reverse(idle.bytes));
    families.retain(|_, idle| idle.kernels > 0);
    families.sort_by_cached_key(|_, idle| Reverse(idle.bytes));
    for (artifact, idle) in files {
        answer.files.push(IdleFile { artifact: artifact.clone(), idle });
    }
    for (family, idle) in families {
        answer.families.push(IdleFamily { family: family.to_owned(), idle });
    }
    Some(answer)
}
