//! Which PTX to compile for which architecture.

use cubinspect_analysis::{Answer, Row, Survey};
use cubinspect_gpu::compatibility::{choose, runs};
use cubinspect_model::units::listed;
use cubinspect_model::{Arch, KernelKind, Name, Unanswered, Variant};
use indexmap::IndexMap;

/// One kernel for one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    pub(crate) name: &'a Name,
    pub(crate) ptx: Row<'a>,
    /// The input's own machine code for this architecture.
    pub(crate) built: Option<Row<'a>>,
    pub(crate) arch: Arch,
}

/// With no `targets`, each architecture that the input has PTX for is taken. A kernel that a
/// pattern names exactly comes first.
pub fn jobs<'a>(survey: &'a Survey, targets: &[Arch]) -> Answer<Vec<Job<'a>>> {
    let mut builds = IndexMap::<_, Vec<Row>>::new();
    for row in survey.rows() {
        let Some(name) = row.kernel.symbol() else { continue };
        // Triton keeps a kernel's PTX and its cubin side by side.
        let file = &*row.kernel.artifact;
        let stem = file.strip_suffix(".ptx").or(file.strip_suffix(".cubin")).unwrap_or(file);
        builds.entry((name, stem)).or_default().push(row);
    }
    let (mut value, mut lacking) = (Vec::new(), Vec::new());
    for (&(name, _), rows) in &builds {
        let found = jobs_of(name, rows, targets);
        if found.len() < targets.len().max(1) {
            lacking.push(name);
        }
        value.extend(found);
    }
    // An object file's PTX serves as well for the log or the cubin that lies beside it.
    let is_served =
        |name| value.iter().filter(|job| job.name == name).count() >= targets.len().max(1);
    lacking.retain(|name| !is_served(*name));
    lacking.dedup();
    let patterns = &survey.filter().patterns;
    value.sort_by_key(|job| {
        !patterns.iter().any(|pattern| pattern.is_exactly(&job.ptx.kernel.name))
    });
    Answer { value, caveats: survey.caveats().with(no_ptx(&lacking, targets)) }
}

fn jobs_of<'a>(name: &'a Name, rows: &[Row<'a>], targets: &[Arch]) -> Vec<Job<'a>> {
    let of_kind = |kind| {
        let rows = rows.iter().filter(move |row| row.kernel.kind == kind);
        rows.filter_map(|&row| Some((row.kernel.arch?, row)))
    };
    let sources = || of_kind(KernelKind::Ptx).filter(|(_, row)| row.module.image.is_some());
    let mut wanted = targets.to_vec();
    if wanted.is_empty() {
        let has_source = |arch: &Arch| sources().any(|(ptx, _)| runs(ptx, arch.capability));
        wanted.extend(of_kind(KernelKind::Cubin).map(|(arch, _)| arch).filter(has_source));
    }
    if wanted.is_empty() {
        wanted.extend(sources().map(|(arch, _)| arch));
    }
    let mut jobs = Vec::<Job>::new();
    for target in wanted {
        let Some((source, ptx)) = choose(sources(), target.capability) else { continue };
        let variant =
            if source.variant == Variant::Plain { target.variant } else { source.variant };
        let arch = Arch { variant, ..target.to_real() };
        let built = choose(of_kind(KernelKind::Cubin), target.capability).map(|(_, row)| row);
        if jobs.iter().all(|job| job.arch != arch) {
            jobs.push(Job { name, ptx, built, arch });
        }
    }
    jobs
}

fn no_ptx(names: &[&Name], targets: &[Arch]) -> Option<Unanswered> {
    let kernels = listed(names.iter().map(|name| name.display()), 5);
    let message = match targets {
        [] => format!("the input holds no PTX of {kernels}"),
        _ => format!(
            "the input holds no PTX of {kernels} that compiles for {}",
            listed(targets.iter().map(Arch::to_string), 5)
        ),
    };
    let help = "give the output of `nvcc -ptx`, or a binary that embeds PTX, as \
        `-gencode arch=compute_90,code=compute_90` makes it";
    let kernels = names.iter().map(|&name| name.clone()).collect();
    (!names.is_empty()).then(|| Unanswered { kernels, ..Unanswered::new(None, message, help) })
}
