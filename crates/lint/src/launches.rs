//! A block and a grid for each kernel on each GPU, and the bounds that would gain it a block.

use cubinspect_gpu::bounds::{self, Bounds};
use cubinspect_gpu::plan::{self, Request};
use cubinspect_gpu::{Demand, Gpu, Limits};
use cubinspect_model::units::{counted, listed};
use cubinspect_model::{
    Arch, BlockSource, Dim3, Kernel, KernelName, Limiter, Name, Report, Unanswered,
};
use foldhash::HashMap;
use serde::Serialize;

use crate::Settings;
use crate::coverage::{Groups, Support};
use crate::subject::Subject;

/// What is asked of `cubinspect launch`.
#[derive(Debug)]
pub struct Question {
    /// Each with its count of SMs.
    pub gpus: Vec<(Gpu, u32)>,
    pub problem: Option<[u64; 3]>,
    pub shared_bytes_per_thread: u64,
    /// Whether the GPUs share the problem, or each takes the whole.
    pub split: bool,
}

#[derive(Debug, Serialize)]
pub struct Launch {
    /// The kernel's symbol.
    pub kernel: Option<Name>,
    pub display_name: String,
    pub gpu: String,
    pub sm_count: u32,
    /// The image that this GPU loads.
    pub arch: Option<Arch>,
    pub block: Dim3,
    /// Null without a problem, or if no legal grid covers it.
    pub grid: Option<[u64; 3]>,
    /// The blocks that the GPU holds at once: the grid for a grid-stride loop, and the largest
    /// for a cooperative launch.
    pub min_grid: u64,
    pub cluster: Option<Dim3>,
    /// True if `grid` and `min_grid` count clusters, as the kernel declares.
    pub grid_counts_clusters: bool,
    pub dynamic_shared_bytes: u64,
    pub needs_opt_in: bool,
    pub blocks_per_sm: u32,
    pub fraction: f64,
    pub limited_by: Vec<Limiter>,
    pub waves: Option<u64>,
    pub last_wave_fraction: Option<f64>,
    /// This GPU's part of the problem, and where that starts.
    pub problem: Option<[u64; 3]>,
    pub offset: Option<[u64; 3]>,
}

pub fn launches(report: &mut Report, settings: &Settings, question: &Question) -> Vec<Launch> {
    let sm_counts: Vec<_> = question.gpus.iter().map(|(_, sm_count)| *sm_count).collect();
    let shares =
        question.problem.filter(|_| question.split).map(|problem| plan::split(problem, &sm_counts));
    let groups = Groups::of(report);
    let (mut launches, mut plans) = (Vec::new(), HashMap::default());
    let mut refused = std::collections::BTreeMap::<_, Vec<KernelName>>::new();
    for (index, (gpu, sm_count)) in question.gpus.iter().enumerate() {
        let (offset, share) = shares.as_ref().map(|shares| shares[index]).unzip();
        let problem = share.or(question.problem);
        if problem.is_some_and(|problem| problem.contains(&0)) {
            continue;
        }
        for placement in groups.placements(gpu.capability) {
            let kernel = &report.kernels[placement.row];
            let mut refuse = |reason: Refusal| {
                refused.entry((gpu.label(), reason)).or_default().push(kernel.name.clone())
            };
            let own = settings.for_kernel(kernel);
            let subject = Subject::new(kernel, &own, Some(gpu.capability));
            let request = request(&subject, placement.support, question, problem, *sm_count);
            let planned = request.and_then(|(limits, request)| {
                let plan = plans
                    .entry((gpu.capability, request))
                    .or_insert_with(|| plan::plan(limits, &request));
                Ok((limits, request.demand, plan.clone().ok_or(DOES_NOT_FIT)?))
            });
            let (limits, demand, plan) = match planned {
                Ok(planned) => planned,
                Err(reason) => {
                    refuse(reason);
                    continue;
                }
            };
            if problem.is_some() && plan.grid.is_none() {
                refuse((
                    "no legal grid covers the problem",
                    "loop over it in the kernel, with the grid-stride grid",
                ));
            }
            let shared_bytes = demand.shared_bytes_at(plan.block.count());
            let dynamic_shared_bytes = shared_bytes - kernel.shared_bytes.unwrap_or(0);
            let (waves, last_wave_fraction) = plan.waves().unzip();
            let grid_counts_clusters = kernel.grid_counts_clusters == Some(true);
            let unit =
                kernel.cluster_size.filter(|_| grid_counts_clusters).unwrap_or(Dim3::linear(1));
            let in_units = |grid: [u64; 3]| {
                std::array::from_fn(|axis| grid[axis] / u64::from(unit.0[axis].max(1)))
            };
            let launch = Launch {
                kernel: kernel.symbol().cloned(),
                display_name: kernel.display_name().to_owned(),
                gpu: gpu.name.clone(),
                sm_count: *sm_count,
                arch: kernel.arch,
                block: plan.block,
                grid: plan.grid.map(in_units),
                min_grid: plan.min_grid / u64::from(unit.count().max(1)),
                cluster: kernel.cluster_size,
                grid_counts_clusters,
                dynamic_shared_bytes,
                needs_opt_in: dynamic_shared_bytes > 0 && shared_bytes > limits.shared_per_block,
                blocks_per_sm: plan.fit.blocks_per_sm,
                fraction: plan.fit.fraction,
                limited_by: plan.fit.limited_by,
                waves: waves.and_then(|waves| waves.try_into().ok()),
                last_wave_fraction,
                problem,
                offset,
            };
            launches.push(launch);
        }
    }
    for ((gpu, (cause, cure)), names) in refused {
        let (count, first) =
            (counted(names.len(), "kernel"), listed(names.iter().map(KernelName::display), 5));
        let unanswered =
            Unanswered::new(None, format!("on {gpu}, {cause} for {count}: {first}"), cure);
        report.unanswered.push(Unanswered {
            kernels: names.into_iter().filter_map(|name| name.0).collect(),
            ..unanswered
        });
    }
    report.tally();
    launches
}

/// Why there is no launch to propose, and what to do.
type Refusal = (&'static str, &'static str);

const DOES_NOT_FIT: Refusal =
    ("the launch would fail", "`cubinspect check` with the same options names the limit");

fn request(
    subject: &Subject,
    support: Support,
    question: &Question,
    problem: Option<[u64; 3]>,
    sm_count: u32,
) -> Result<(&'static Limits, Request), Refusal> {
    let kernel = subject.kernel;
    match support {
        Support::Native => {}
        Support::Jit => {
            return Err((
                "the driver compiles PTX, so the registers are not known",
                "build a cubin for this GPU",
            ));
        }
        _ => {
            return Err((
                "there is no kernel image",
                "build for this GPU, or leave such kernels out with --kernel",
            ));
        }
    }
    let known =
        subject.is_final().and(subject.limits()).and_then(|limits| Ok((limits, subject.demand()?)));
    let (limits, demand) =
        known.map_err(|missing| ("the figures are not known", missing.cure(kernel.kind)))?;
    // Launch bounds only cap the block; these fix it.
    let fixed = subject
        .block
        .filter(|(_, source)| *source != BlockSource::Declared)
        .map(|(block, _)| block);
    let is_refused = fixed.is_some_and(|block| subject.required_instead(block).is_some());
    let block = kernel.required_block.or(fixed);
    let cluster_limit = limits.max_cluster.or(limits.portable_cluster).unwrap_or(0);
    if is_refused
        || block.is_some_and(|block| limits.refuses_block(block).is_some())
        || kernel.cluster_size.is_some_and(|cluster| cluster.count() > cluster_limit)
    {
        return Err(DOES_NOT_FIT);
    }
    let demand = Demand { shared_bytes_per_thread: question.shared_bytes_per_thread, ..demand };
    Ok((limits, Request { demand, block, cluster: kernel.cluster_size, problem, sm_count }))
}

/// A kernel as it stands, and the launch bounds at which it gains blocks.
#[derive(Debug, Serialize)]
pub struct Ladder {
    #[serde(flatten)]
    pub name: KernelName,
    pub arch: Option<Arch>,
    pub registers: u32,
    pub block_size: u32,
    pub blocks_per_sm: u32,
    #[serde(skip)]
    pub bounds: Vec<Bounds>,
}

/// The ladders of a judged report's kernels.
pub fn ladders(report: &mut Report) -> Vec<Ladder> {
    let ladder = |kernel: &Kernel| {
        let occupancy = kernel.occupancy.as_ref()?;
        let limits = Limits::of(occupancy.arch.capability)?;
        // New bounds replace those that it has.
        let demand =
            Demand { max_threads: None, ..Demand::of(kernel, occupancy.dynamic_shared_bytes)? };
        let rungs = bounds::ladder(limits, &demand, occupancy.block_size).into_iter();
        Some(Ladder {
            name: kernel.name.clone(),
            arch: kernel.arch,
            registers: demand.registers,
            block_size: occupancy.block_size,
            blocks_per_sm: limits.blocks(&demand, occupancy.block_size),
            bounds: rungs.map(|rung| Bounds { kernel: kernel.symbol().cloned(), ..rung }).collect(),
        })
    };
    let ladders: Vec<_> = report.kernels.iter().filter_map(ladder).collect();
    if ladders.len() < report.kernels.len() {
        let message = format!(
            "the registers or the architecture of {} are not known",
            counted(report.kernels.len() - ladders.len(), "kernel")
        );
        report.unanswered.push(Unanswered::new(
            None,
            message,
            "read a cubin, or a log with --assume-arch",
        ));
        report.tally();
    }
    ladders
}
