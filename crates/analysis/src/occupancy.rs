//! One kernel with its launch, on one GPU.

use cubinspect_gpu::{Demand, Limits, WARP};
use cubinspect_model::metric::{Context, Metric, Reading};
use cubinspect_model::{
    Capability, CodeAnalysis, Dim3, Kernel, KernelId, KernelKind, Launch, LaunchSource, Limiter,
    Missing, Module, Occupancy, ProfiledLaunch, Rounded, Totals,
};

/// What a kernel's metadata, or else its launch bounds, say of its launch.
fn own_launch(kernel: &Kernel) -> Launch {
    let declared = kernel.required_block.or(kernel.max_threads.map(Dim3::linear));
    kernel.stated_launch().or(Launch::new(declared, None, LaunchSource::Declared))
}

/// A kernel that only a profile knows may use any amount. One that only a log knows counts as using none.
fn is_dynamic_shared_unknown(kernel: &Kernel, launch: Launch) -> bool {
    launch.dynamic_shared.is_none()
        && kernel.uses_dynamic_shared.unwrap_or(kernel.kind == KernelKind::Profile)
}

/// How a kernel fits on a GPU.
#[derive(Clone, Debug)]
pub struct LaunchOccupancy {
    pub launch: Launch,
    limits: Result<&'static Limits, Missing>,
    occupancy: Result<Occupancy, Missing>,
}

impl LaunchOccupancy {
    /// Without `gpu`, the kernel is judged for the capability that it was built for.
    pub fn new(kernel: &Kernel, given: Launch, gpu: Option<Capability>) -> LaunchOccupancy {
        LaunchOccupancy::recorded(kernel, given, gpu, None)
    }

    /// At a launch that a profile records, and without `gpu` on the GPU that it ran on.
    pub fn recorded(
        kernel: &Kernel,
        given: Launch,
        gpu: Option<Capability>,
        profiled: Option<&ProfiledLaunch>,
    ) -> LaunchOccupancy {
        let arch = profiled.and_then(|launch| launch.arch).or(kernel.arch);
        let capability = gpu.or(arch.map(|arch| arch.capability));
        let limits = match capability {
            Some(capability) => Limits::of(capability).ok_or(Missing::Limits),
            None => Err(Missing::Architecture),
        };
        let profiled = profiled.map(|launch| from_profile(kernel, launch, limits.ok()));
        let mut launch = given.or(profiled.unwrap_or_default());
        // The 1 in a tile kernel's launch stands for the block that its compiler chose.
        launch.block.take_if(|(block, _)| kernel.tile_kernel && block.count() == 1);
        let launch = launch.or(own_launch(kernel));
        // Triton turns the mode on by itself, and a launch that ran with more had it on.
        let may_be_oversized =
            kernel.triton.is_some() || profiled.is_some() && given.dynamic_shared.is_none();
        let limits = limits
            .map(|usual| if may_be_oversized { in_force(usual, kernel, launch) } else { usual });
        let occupancy =
            demand(kernel, launch).and_then(|demand| Ok(fit(kernel, launch, &demand, limits?)));
        LaunchOccupancy { launch, limits, occupancy }
    }

    pub fn occupancy(&self) -> Result<&Occupancy, Missing> {
        self.occupancy.as_ref().map_err(|missing| *missing)
    }
}

fn from_profile(kernel: &Kernel, launch: &ProfiledLaunch, limits: Option<&Limits>) -> Launch {
    let dynamic = || {
        let shared =
            Rounded { bytes: launch.shared_bytes?, error_bytes: launch.shared_rounding_bytes };
        limits?.within_rounding(shared).checked_sub(kernel.shared_bytes_beside_launch()?)
    };
    Launch::new(launch.block, dynamic().or(launch.dynamic_shared_bytes), LaunchSource::Profile)
}

/// The limits of the oversized shared memory mode, if the launch needs them and the GPU has it.
fn in_force(usual: &'static Limits, kernel: &Kernel, launch: Launch) -> &'static Limits {
    let bytes = kernel.shared_bytes.unwrap_or(0).saturating_add(launch.dynamic_shared_bytes());
    let is_oversized = bytes > usual.max_shared_per_block;
    is_oversized.then(|| usual.oversized()).flatten().unwrap_or(usual)
}

fn demand(kernel: &Kernel, launch: Launch) -> Result<Demand, Missing> {
    kernel.registers.ok_or(Missing::Registers)?;
    Demand::of(kernel, launch.dynamic_shared_bytes()).ok_or(Missing::Shared)
}

fn required_instead(kernel: &Kernel, block: Dim3) -> Option<Dim3> {
    let is_met = |required: &Dim3| block == *required || block == Dim3::linear(required.count());
    kernel.required_block.filter(|required| !is_met(required))
}

fn fit(kernel: &Kernel, launch: Launch, demand: &Demand, limits: &Limits) -> Occupancy {
    let (block, block_size_source) = launch.block.unwrap_or_else(|| {
        // Where nothing fits, the largest block shows what is in the way.
        let largest = || limits.max_block_size(demand.registers, None).max(WARP);
        (Dim3::linear(limits.best_block_size(demand).unwrap_or_else(largest)), LaunchSource::Best)
    });
    let mut fit = limits.fit(demand, block.count());
    if limits.refuses_block(block).is_some() || required_instead(kernel, block).is_some() {
        (fit.blocks_per_sm, fit.warps_per_sm, fit.fraction) = (0, 0, 0.0);
        fit.limited_by = vec![Limiter::BlockSize];
    }
    let is_unknown = is_dynamic_shared_unknown(kernel, launch);
    Occupancy {
        block_size: block.count(),
        block_size_source,
        dynamic_shared_bytes: (!is_unknown).then(|| launch.dynamic_shared_bytes()),
        upper_bound: is_unknown && fit.blocks_per_sm > 0,
        blocks_per_sm: fit.blocks_per_sm,
        warps_per_sm: fit.warps_per_sm,
        fraction: fit.fraction,
        limited_by: fit.limited_by,
        arch: limits.arch(),
    }
}

/// A kernel with all that is known of it.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub id: KernelId,
    pub kernel: &'a Kernel,
    pub module: &'a Module,
    pub launch_occupancy: &'a LaunchOccupancy,
    /// `None` unless its machine code has been analysed since the scan.
    pub analysis: Option<&'a CodeAnalysis>,
    /// Its recorded shapes, the most time first. `None` if it is not known whether it ran.
    pub launches: Option<&'a [ProfiledLaunch]>,
}

impl<'a> Row<'a> {
    pub fn read(&self, metric: &Metric) -> Reading {
        let context = Context {
            dynamic_shared_bytes: self.launch().dynamic_shared_bytes(),
            is_dynamic_shared_unknown: self.is_dynamic_shared_unknown(),
            occupancy: self.occupancy().ok(),
            code: Some(self.code()),
        };
        metric.read(self.kernel, context)
    }

    /// True if it uses dynamic shared memory of a size that nothing states. Its occupancy is then
    /// an upper bound, on which no advice may build.
    pub fn is_dynamic_shared_unknown(&self) -> bool {
        is_dynamic_shared_unknown(self.kernel, self.launch())
    }

    /// Fails where [`Row::is_dynamic_shared_unknown`].
    pub fn has_known_dynamic_shared(&self) -> Result<(), Missing> {
        if self.is_dynamic_shared_unknown() { Err(Missing::DynamicShared) } else { Ok(()) }
    }

    pub fn totals(&self) -> Totals {
        Totals::of(self.launches.unwrap_or_default())
    }

    pub fn has_never_run(&self) -> bool {
        self.launches.is_some_and(<[_]>::is_empty)
    }

    pub fn launch(&self) -> Launch {
        self.launch_occupancy.launch
    }

    pub fn limits(&self) -> Result<&'static Limits, Missing> {
        self.launch_occupancy.limits
    }

    pub fn occupancy(&self) -> Result<&'a Occupancy, Missing> {
        self.launch_occupancy.occupancy()
    }

    pub fn demand(&self) -> Result<Demand, Missing> {
        demand(self.kernel, self.launch())
    }

    /// The shape that the kernel requires, if `block` is not it. A bare count stands for any shape.
    pub fn required_instead(&self, block: Dim3) -> Option<Dim3> {
        required_instead(self.kernel, block)
    }

    /// Fails for unlinked code that calls out: the link can raise any of its values.
    pub fn is_final(&self) -> Result<(), Missing> {
        let calls_out = self.kernel.linked == Some(false) && self.kernel.stack_bytes.is_none();
        if calls_out { Err(Missing::FinalValues) } else { Ok(()) }
    }

    pub fn max_block_size(&self) -> Option<u32> {
        Some(self.limits().ok()?.max_block_size(self.kernel.registers?, self.kernel.max_threads))
    }
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Arch;

    use super::*;

    #[test]
    fn a_given_block_wins_over_metadata_and_that_over_bounds() {
        let mut kernel = Kernel { max_threads: Some(512), ..Kernel::default() };
        let block = |kernel: &Kernel, block| {
            LaunchOccupancy::new(kernel, Launch::new(block, None, LaunchSource::Flag), None)
                .launch
                .block
        };
        assert_eq!(block(&kernel, None), Some((Dim3::linear(512), LaunchSource::Declared)));
        kernel.launch = Launch::of_metadata(Some(Dim3::linear(128)), None).map(Box::new);
        assert_eq!(block(&kernel, None), Some((Dim3::linear(128), LaunchSource::Metadata)));
        let given = Dim3::new([8, 8, 1]).unwrap();
        assert_eq!(block(&kernel, Some(given)), Some((given, LaunchSource::Flag)));
    }

    #[test]
    fn occupancy_names_the_value_that_it_lacks() {
        let lacks = |kernel| LaunchOccupancy::new(&kernel, Launch::default(), None).occupancy.err();
        let known = Kernel { registers: Some(32), shared_bytes: Some(0), ..Kernel::default() };
        assert_eq!(lacks(Kernel::default()), Some(Missing::Registers));
        assert_eq!(lacks(known.clone()), Some(Missing::Architecture));
        assert_eq!(lacks(Kernel { arch: Some(Arch::sm(90)), ..known }), None);
    }
}
