//! A block and a grid for each kernel on each GPU.

use std::collections::BTreeMap;

use cubinspect_gpu::plan::{self, Plan, Request};
use cubinspect_gpu::{Demand, Gpu, Limits};
use cubinspect_model::units::{counted, listed};
use cubinspect_model::{
    Arch, Dim3, Kernel, KernelName, Launch, LaunchSource, Limiter, Name, Unanswered,
};
use foldhash::HashMap;
use serde::Serialize;

use crate::advice::block_dependence;
use crate::advice::caps::triton_options;
use crate::placement::{Groups, Support};
use crate::{Answer, LaunchOccupancy, Row, Survey};

/// What is asked of `cubinspect launch`.
#[derive(Debug)]
pub struct Question {
    pub devices: Vec<Device>,
    pub problem: Option<[u64; 3]>,
    pub shared_bytes_per_thread: u64,
    /// Whether the GPUs share the problem, or each takes the whole.
    pub split: bool,
}

#[derive(Debug)]
pub struct Device {
    pub gpu: Gpu,
    pub sm_count: u32,
}

#[derive(Debug, Serialize)]
pub struct Proposal {
    /// The kernel's symbol.
    pub kernel: Option<Name>,
    pub display_name: String,
    pub gpu: String,
    pub sm_count: u32,
    /// The image that this GPU loads.
    pub arch: Option<Arch>,
    pub block: Dim3,
    /// Why the kernel may not work with `block`. Null if nothing suggests that, or if the block
    /// was given or is the only one that launches.
    pub block_caveat: Option<String>,
    /// True if `block` is a guess that could break the kernel, and so is not to be pasted.
    #[serde(skip)]
    pub is_block_a_guess: bool,
    /// The options with which Triton launches it.
    #[serde(skip)]
    pub triton: Option<String>,
    /// Null without a problem, or if no legal grid covers it.
    pub grid: Option<[u64; 3]>,
    /// The blocks that the GPU holds at once: the grid for a grid-stride loop, and the largest
    /// for a cooperative launch. With clusters it is an upper bound.
    pub min_grid: u64,
    pub cluster: Option<Dim3>,
    /// True if `grid` and `min_grid` count clusters, as the kernel declares.
    pub grid_counts_clusters: bool,
    pub dynamic_shared_bytes: u64,
    pub needs_opt_in: bool,
    /// True if the launch needs `cudaFuncAttributeNonPortableClusterSizeAllowed`.
    pub needs_cluster_opt_in: bool,
    pub blocks_per_sm: u32,
    pub fraction: f64,
    pub limited_by: Vec<Limiter>,
    pub waves: Option<u64>,
    pub last_wave_fraction: Option<f64>,
    /// This GPU's part of the problem, and where that starts.
    pub problem: Option<[u64; 3]>,
    pub offset: Option<[u64; 3]>,
}

pub fn launches(
    survey: &Survey,
    question: &Question,
    given: impl Fn(&Kernel) -> Launch,
) -> Answer<Vec<Proposal>> {
    let sm_counts: Vec<_> = question.devices.iter().map(|device| device.sm_count).collect();
    let shares =
        question.problem.filter(|_| question.split).map(|problem| plan::split(problem, &sm_counts));
    let groups = Groups::of(survey.facts());
    let (mut value, mut plans) = (Vec::new(), HashMap::default());
    let mut refused = BTreeMap::<_, Vec<&KernelName>>::new();
    for (index, device) in question.devices.iter().enumerate() {
        let (offset, share) = shares.as_ref().map(|shares| shares[index]).unzip();
        let problem = share.or(question.problem);
        if problem.is_some_and(|problem| problem.contains(&0)) {
            continue;
        }
        let gpu = device.gpu.capability;
        for placement in groups.placements(gpu) {
            if !placement.member.builds.iter().any(|build| survey.is_selected(build.kernel)) {
                continue;
            }
            let row = survey.row(placement.kernel);
            let launch_occupancy = &LaunchOccupancy::new(row.kernel, given(row.kernel), Some(gpu));
            let row = Row { launch_occupancy, ..row };
            let asked = request(row, placement.support, question, problem, device.sm_count);
            let proposal = asked.and_then(|(limits, request)| {
                let plan =
                    plans.entry((gpu, request)).or_insert_with(|| plan::plan(limits, &request));
                let plan = plan.clone().ok_or(DOES_NOT_FIT)?;
                Ok(Proposal { offset, ..propose(row, device, limits, &request, plan) })
            });
            let refusal = match &proposal {
                Ok(proposal) => (problem.is_some() && proposal.grid.is_none()).then_some(NO_GRID),
                Err(refusal) => Some(*refusal),
            };
            if let Some(refusal) = refusal {
                refused
                    .entry((device.gpu.label(), refusal))
                    .or_default()
                    .push(placement.member.name);
            }
            value.extend(proposal);
        }
    }
    let unanswered = refused.into_iter().map(|((gpu, (cause, fix)), names)| {
        let count = counted(names.len(), "kernel");
        let first = listed(names.iter().map(|name| name.display()), 5);
        Unanswered {
            kernels: names.into_iter().filter_map(|name| name.0.clone()).collect(),
            ..Unanswered::new(None, format!("on {gpu}, {cause} for {count}: {first}"), fix)
        }
    });
    Answer { value, caveats: survey.caveats().with(unanswered) }
}

fn propose(row: Row, device: &Device, limits: &Limits, request: &Request, plan: Plan) -> Proposal {
    let kernel = row.kernel;
    let shared_bytes = request.demand.shared_bytes_at(plan.block.count());
    let dynamic_shared_bytes = shared_bytes - kernel.shared_bytes.unwrap_or(0);
    let (waves, last_wave_fraction) = plan.waves().unzip();
    let grid_counts_clusters = kernel.grid_counts_clusters == Some(true);
    let unit = kernel.cluster_size.filter(|_| grid_counts_clusters).unwrap_or(Dim3::linear(1));
    let in_units = |grid: [u64; 3]| {
        std::array::from_fn(|axis| grid[axis] / u64::from(unit.extents()[axis].max(1)))
    };
    // Shared memory that the user says grows with the block ties the kernel to none.
    let fixed_dynamic_bytes =
        if request.demand.shared_bytes_per_thread > 0 { 0 } else { dynamic_shared_bytes };
    let block_caveat =
        block_dependence(kernel, fixed_dynamic_bytes).filter(|_| request.block.is_none());
    let is_declared = kernel.max_threads.map(Dim3::linear) == Some(plan.block);
    Proposal {
        is_block_a_guess: block_caveat.is_some() && !is_declared,
        block_caveat,
        triton: triton_options(row),
        kernel: kernel.symbol().cloned(),
        display_name: kernel.display_name().to_owned(),
        gpu: device.gpu.name.clone(),
        sm_count: device.sm_count,
        arch: kernel.arch,
        block: plan.block,
        grid: plan.grid.map(in_units),
        min_grid: plan.min_grid / u64::from(unit.count().max(1)),
        cluster: kernel.cluster_size,
        grid_counts_clusters,
        dynamic_shared_bytes,
        needs_opt_in: dynamic_shared_bytes > 0 && shared_bytes > limits.shared_per_block,
        needs_cluster_opt_in: kernel.cluster_size.map(Dim3::count) > limits.portable_cluster,
        blocks_per_sm: plan.fit.blocks_per_sm,
        fraction: plan.fit.fraction,
        limited_by: plan.fit.limited_by,
        waves: waves.and_then(|waves| waves.try_into().ok()),
        last_wave_fraction,
        problem: request.problem,
        offset: None,
    }
}

/// Why there is no launch to propose, and what to do.
type Refusal = (&'static str, &'static str);

const NO_GRID: Refusal =
    ("no legal grid covers the problem", "loop over it in the kernel, with the grid-stride grid");
const DOES_NOT_FIT: Refusal =
    ("the launch would fail", "`cubinspect check` with the same options names the limit");

fn request(
    row: Row,
    support: Support,
    question: &Question,
    problem: Option<[u64; 3]>,
    sm_count: u32,
) -> Result<(&'static Limits, Request), Refusal> {
    let kernel = row.kernel;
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
    if kernel.tile_kernel {
        return Err((
            "the binary does not state the tile shape that decides the grid",
            "launch a tile kernel as kernel<<<tiles, 1>>>: one block for each tile, and a block of 1",
        ));
    }
    if row.is_dynamic_shared_unknown() && question.shared_bytes_per_thread == 0 {
        return Err((
            "the size of the dynamic shared memory is not known",
            "give it with --dynamic-shared or --dynamic-shared-per-thread",
        ));
    }
    let known = row.is_final().and(row.limits()).and_then(|limits| Ok((limits, row.demand()?)));
    let (limits, demand) =
        known.map_err(|missing| ("the resources are not known", missing.fix(kernel.kind)))?;
    // Launch bounds only cap the block; these fix it.
    let fixed = row
        .launch()
        .block
        .filter(|(_, source)| *source != LaunchSource::Declared)
        .map(|(block, _)| block);
    let is_refused = fixed.is_some_and(|block| row.required_instead(block).is_some());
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
