//! One side of a comparison: the kernels of a build, of a saved report or of a baseline.

use std::borrow::Cow;
use std::sync::OnceLock;

use cubinspect_gpu::compatibility;
use cubinspect_model::metric::{self, Context, Metric, Reading};
use cubinspect_model::{
    Arch, Capability, Class, CodeFacts, Compilation, CostTotal, Kernel, KernelId, Launch,
    ModuleKind, PairingEvidence, ProfiledLaunch, WorkSummary,
};
use foldhash::HashMap;

use super::files::{recorded_names, stable_paths};
use super::omissions::Omissions;
use crate::placement::Groups;
use crate::{Filter, LaunchOccupancy, Row, Survey};

/// It borrows its kernels, and works nothing out about one until that has changed.
#[derive(Debug)]
pub struct Side<'a> {
    pub(super) kernels: Vec<SideKernel<'a>>,
    pub(super) filter: &'a Filter,
    /// `None` for a baseline, which has ids in place of symbols, and no code.
    pub(super) survey: Option<&'a Survey>,
    /// False if it does not say which file holds which kernel.
    pub(super) names_files: bool,
    pub(super) omissions: Omissions,
}

/// What a baseline states of a kernel.
#[derive(Debug)]
pub struct BaselineKernel<'a> {
    pub kernel: &'a Kernel,
    /// What it records of the launch, or else the settings say.
    pub launch: Launch,
    pub ptx: Option<&'a [Arch]>,
    pub evidence: &'a PairingEvidence,
    /// That of its whole file.
    pub compilation: &'a Compilation,
    pub costs: Option<&'a [CostTotal]>,
    pub tensor_instructions: Option<u64>,
    pub work: Option<&'a WorkSummary>,
}

#[derive(Debug)]
pub(super) struct SideKernel<'a> {
    pub(super) id: KernelId,
    kernel: &'a Kernel,
    /// The PTX that stands beside it. `None` if that is not known.
    pub(super) ptx: Option<Cow<'a, [Arch]>>,
    pub(super) is_selected: bool,
    /// False if `--gpu` does not load it.
    pub(super) is_loaded: bool,
    origin: Origin<'a>,
}

#[derive(Debug)]
enum Origin<'a> {
    Build(&'a Survey),
    Baseline(Box<Recorded<'a>>),
}

#[derive(Debug)]
struct Recorded<'a> {
    stated: BaselineKernel<'a>,
    gpu: Option<Capability>,
    launch_occupancy: OnceLock<Box<LaunchOccupancy>>,
}

impl<'a> Side<'a> {
    pub fn of_build(survey: &'a Survey) -> Side<'a> {
        let facts = survey.facts();
        let ptx = Groups::of(facts).ptx_by_kernel(facts.kernels.len());
        let kernel = |(id, ptx): (KernelId, Option<Vec<Arch>>)| SideKernel {
            id,
            kernel: &facts[id],
            ptx: ptx.map(Cow::from),
            is_selected: false,
            is_loaded: survey.is_loaded(id),
            origin: Origin::Build(survey),
        };
        let mut kernels: Vec<_> = facts.kernel_ids().zip(ptx).map(kernel).collect();
        survey.selected().iter().for_each(|id| kernels[id.index()].is_selected = true);
        let (filter, omissions) = (survey.filter(), Omissions::of(facts, survey.filter()));
        Side { kernels, filter, survey: Some(survey), names_files: true, omissions }
    }

    /// A kernel's id is its index in `records`.
    pub fn of_baseline(
        records: Vec<BaselineKernel<'a>>,
        names_files: bool,
        filter: &'a Filter,
    ) -> Side<'a> {
        let gpu = filter.capability();
        let loaded = gpu.map(|gpu| loaded_records(&records, gpu));
        let kernel = |(index, stated): (usize, BaselineKernel<'a>)| {
            let (kernel, is_loaded) = (stated.kernel, loaded.as_ref().is_none_or(|all| all[index]));
            let (ptx, gpu) = (stated.ptx.map(Cow::from), gpu.filter(|_| is_loaded));
            SideKernel {
                id: KernelId::at(index),
                kernel,
                ptx,
                is_selected: is_loaded
                    && filter.archs.selects(kernel.arch)
                    && filter.names(&kernel.name),
                is_loaded,
                origin: Origin::Baseline(Box::new(Recorded {
                    stated,
                    gpu,
                    launch_occupancy: OnceLock::new(),
                })),
            }
        };
        let kernels = records.into_iter().enumerate().map(kernel).collect();
        Side { kernels, filter, survey: None, names_files, omissions: Omissions::default() }
    }

    pub(super) fn is_baseline(&self) -> bool {
        self.survey.is_none()
    }

    /// True if it knows only the kernels that ran.
    pub(super) fn is_profile(&self) -> bool {
        let modules = self.survey.map_or(&[][..], |survey| &survey.facts().modules);
        !modules.is_empty() && modules.iter().all(|module| module.kind == ModuleKind::Profile)
    }

    /// False if what seems to be missing for `arch` may be there.
    pub(super) fn is_whole_for(&self, arch: Option<Arch>) -> bool {
        self.survey.is_none_or(|survey| survey.facts().caveats.unreadable.is_empty())
            && !self.omissions.may_hide(arch)
    }

    /// What a baseline would keep of each path of a build.
    pub(super) fn recorded_names(&self) -> HashMap<&'a str, &'a str> {
        let paths = self.survey.map(|survey| stable_paths(survey.facts())).unwrap_or_default();
        recorded_names(paths.into_values()).into_iter().collect()
    }

    pub(super) fn archive_bytes(&self) -> Option<u64> {
        self.survey?.facts().counts.archive_bytes
    }
}

/// A baseline knows no fatbins: the GPU loads one of the builds of each copy of a kernel.
fn loaded_records(records: &[BaselineKernel], gpu: Capability) -> Vec<bool> {
    let (mut copies, mut builds) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
    for (index, BaselineKernel { kernel, evidence, .. }) in records.iter().enumerate() {
        let name = (&kernel.artifact, kernel.name.identity(), &evidence.mark);
        let copy = *copies.entry((name, kernel.arch)).and_modify(|copy| *copy += 1).or_insert(0);
        builds.entry((name, copy)).or_default().extend(kernel.arch.map(|arch| (arch, index)));
    }
    let mut loaded = vec![false; records.len()];
    for (arch, index) in builds.into_values().filter_map(|all| compatibility::choose(all, gpu)) {
        loaded[index] = !arch.is_virtual;
    }
    loaded
}

impl<'a> SideKernel<'a> {
    pub(super) fn kernel(&self) -> &'a Kernel {
        self.kernel
    }

    /// Its module and machine code, which a baseline does not keep.
    pub(super) fn row(&self) -> Option<Row<'a>> {
        match self.origin {
            Origin::Build(survey) => Some(survey.row(self.id)),
            Origin::Baseline(_) => None,
        }
    }

    pub(super) fn code(&self) -> &'a CodeFacts {
        self.row().map_or(&self.kernel.code, |row| row.code())
    }

    pub(super) fn costs(&self) -> Option<Vec<CostTotal>> {
        match &self.origin {
            Origin::Build(_) => {
                Some(self.code().cost_counts.as_ref()?.iter().map(CostTotal::from).collect())
            }
            Origin::Baseline(recorded) => recorded.stated.costs.map(<[_]>::to_vec),
        }
    }

    pub(super) fn tensor_instructions(&self) -> Option<u64> {
        match &self.origin {
            Origin::Build(_) => Some(self.kernel.instruction_mix.as_ref()?[Class::Tensor]),
            Origin::Baseline(recorded) => recorded.stated.tensor_instructions,
        }
    }

    pub(super) fn work(&self) -> Option<&'a WorkSummary> {
        match &self.origin {
            Origin::Build(_) => Some(&self.code().work.as_ref()?.summary),
            Origin::Baseline(recorded) => recorded.stated.work,
        }
    }

    pub(super) fn identity(&self) -> &'a str {
        self.kernel.name.identity()
    }

    pub(super) fn stable_id(&self) -> &'a str {
        match self.origin {
            Origin::Build(survey) => survey.stable_id(self.id),
            Origin::Baseline(_) => self.identity(),
        }
    }

    /// What tells it from the other kernels of its name.
    pub(super) fn mark(&self) -> Option<&'a str> {
        match &self.origin {
            Origin::Build(survey) => survey.mark(self.id),
            Origin::Baseline(recorded) => recorded.stated.evidence.mark.as_deref(),
        }
    }

    /// `None` for a build, which has the symbol and the code that this stands for.
    pub(super) fn evidence(&self) -> Option<&'a PairingEvidence> {
        match &self.origin {
            Origin::Build(_) => None,
            Origin::Baseline(recorded) => Some(recorded.stated.evidence),
        }
    }

    /// The same for how it was compiled.
    pub(super) fn recorded_compilation(&self) -> Option<&'a Compilation> {
        match &self.origin {
            Origin::Build(_) => None,
            Origin::Baseline(recorded) => Some(recorded.stated.compilation),
        }
    }

    /// The launch that took most time in a profile.
    pub(super) fn longest_launch(&self) -> Option<&'a ProfiledLaunch> {
        self.row()?.launches?.first()
    }

    pub(super) fn dynamic_shared_bytes(&self) -> u64 {
        self.launch_occupancy().launch.dynamic_shared_bytes()
    }

    pub(super) fn launch_occupancy(&self) -> &LaunchOccupancy {
        match &self.origin {
            Origin::Build(survey) => survey.row(self.id).launch_occupancy,
            Origin::Baseline(recorded) => recorded.launch_occupancy.get_or_init(|| {
                Box::new(LaunchOccupancy::new(self.kernel, recorded.stated.launch, recorded.gpu))
            }),
        }
    }

    pub(super) fn read(&self, metric: &Metric) -> Reading {
        let context = Context {
            dynamic_shared_bytes: self.dynamic_shared_bytes(),
            occupancy: self.launch_occupancy().occupancy().ok(),
            ..Context::default()
        };
        metric.read(self.kernel, context)
    }

    /// True if judging `new` against it could find nothing, not even a gap.
    pub(super) fn is_unchanged_in(&self, new: &SideKernel) -> bool {
        fn agree<T: PartialEq>(was: Option<T>, now: Option<T>) -> bool {
            was.is_none() || was == now
        }
        let judged = |side: &SideKernel| {
            let kernel = side.kernel;
            let block = kernel.stated_launch().threads();
            (
                (kernel.arch, kernel.registers, kernel.shared_bytes, kernel.barriers),
                (kernel.max_threads, kernel.required_block, block, side.dynamic_shared_bytes()),
                (kernel.own_spills(), kernel.callee_spills(), kernel.loop_spill_bytes()),
                (metric::STACK.of(kernel), kernel.code_bytes, kernel.empty),
            )
        };
        let (was, now) = (self.kernel, new.kernel);
        was.code_bytes.is_some()
            && agree(was.code_hash, now.code_hash)
            && agree(was.debug, now.debug)
            && agree(was.serialized_wgmma, now.serialized_wgmma)
            && agree(was.waits_for_grid, now.waits_for_grid)
            && agree(was.code_digest, now.code_digest)
            && agree(was.virtual_resources, now.virtual_resources)
            && self.longest_launch().or(new.longest_launch()).is_none()
            && judged(self) == judged(new)
    }
}
