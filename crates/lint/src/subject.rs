//! One kernel with its launch, on one GPU: all that a rule looks at.

use cubinspect_gpu::{Demand, Limits};
use cubinspect_model::{BlockSource, Capability, Dim3, Kernel, Limiter, Occupancy};

use crate::KernelSettings;
use crate::rule::Missing;

pub(crate) struct Subject<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) settings: &'a KernelSettings,
    /// The block that it is launched with, if anything says.
    pub(crate) block: Option<(Dim3, BlockSource)>,
    pub(crate) dynamic_shared: u64,
    limits: Result<&'static Limits, Missing>,
    occupancy: Result<Occupancy, Missing>,
}

impl<'a> Subject<'a> {
    /// Without `gpu`, the kernel is judged for the capability that it was built for.
    pub(crate) fn new(
        kernel: &'a Kernel,
        settings: &'a KernelSettings,
        gpu: Option<Capability>,
    ) -> Subject<'a> {
        let capability =
            gpu.or(kernel.arch.map(|arch| arch.capability)).ok_or(Missing::Architecture);
        let declared = kernel.required_block.or(kernel.max_threads.map(Dim3::linear));
        let recorded = kernel.launch.map(|launch| Dim3::linear(launch.block_size));
        let mut subject = Subject {
            kernel,
            settings,
            block: (settings.block_size.map(|block| (block, BlockSource::Given)))
                .or(recorded.map(|block| (block, BlockSource::Metadata)))
                .or(declared.map(|block| (block, BlockSource::Declared))),
            dynamic_shared: (settings.dynamic_shared)
                .or(kernel.launch.map(|launch| launch.dynamic_shared_bytes))
                .unwrap_or(0),
            limits: capability.and_then(|capability| Limits::of(capability).ok_or(Missing::Limits)),
            occupancy: Err(Missing::Registers),
        };
        subject.occupancy = subject.work_out_occupancy();
        subject
    }

    fn work_out_occupancy(&self) -> Result<Occupancy, Missing> {
        let (demand, limits) = (self.demand()?, self.limits?);
        let (block, block_size_source) = self.block.unwrap_or_else(|| {
            // Where nothing fits, the largest block shows what is in the way.
            let largest =
                || limits.max_block_size(demand.registers, None).max(cubinspect_gpu::WARP);
            (
                Dim3::linear(limits.best_block_size(&demand).unwrap_or_else(largest)),
                BlockSource::Best,
            )
        });
        let mut fit = limits.fit(&demand, block.count());
        if limits.refuses_block(block).is_some() || self.required_instead(block).is_some() {
            (fit.blocks_per_sm, fit.warps_per_sm, fit.fraction) = (0, 0, 0.0);
            fit.limited_by = vec![Limiter::BlockSize];
        }
        Ok(Occupancy {
            block_size: block.count(),
            block_size_source,
            dynamic_shared_bytes: self.dynamic_shared,
            blocks_per_sm: fit.blocks_per_sm,
            warps_per_sm: fit.warps_per_sm,
            fraction: fit.fraction,
            limited_by: fit.limited_by,
            arch: limits.arch(),
        })
    }

    /// The shape that the kernel requires, if `block` is not it. A bare count stands for any shape.
    pub(crate) fn required_instead(&self, block: Dim3) -> Option<Dim3> {
        let is_met =
            |required: &Dim3| block == *required || block == Dim3::linear(required.count());
        self.kernel.required_block.filter(|required| !is_met(required))
    }

    pub(crate) fn limits(&self) -> Result<&'static Limits, Missing> {
        self.limits
    }

    pub(crate) fn occupancy(&self) -> Result<&Occupancy, Missing> {
        self.occupancy.as_ref().map_err(|missing| *missing)
    }

    pub(crate) fn into_occupancy(self) -> Option<Occupancy> {
        self.occupancy.ok()
    }

    pub(crate) fn registers(&self) -> Result<u32, Missing> {
        self.kernel.registers.ok_or(Missing::Registers)
    }

    pub(crate) fn demand(&self) -> Result<Demand, Missing> {
        self.registers()?;
        Demand::of(self.kernel, self.dynamic_shared).ok_or(Missing::Shared)
    }

    /// Static and dynamic shared memory together.
    pub(crate) fn shared_bytes(&self) -> Result<u64, Missing> {
        Ok(self.kernel.shared_bytes.ok_or(Missing::Shared)?.saturating_add(self.dynamic_shared))
    }

    /// `49,152 bytes of shared memory (4,096 static + 45,056 dynamic)`.
    pub(crate) fn shared_in_words(&self) -> String {
        let grouped = cubinspect_model::units::grouped;
        match (self.kernel.shared_bytes.unwrap_or(0), self.dynamic_shared) {
            (fixed, 0) => format!("{} bytes of static shared memory", grouped(fixed)),
            (0, dynamic) => format!("{} bytes of dynamic shared memory", grouped(dynamic)),
            (fixed, dynamic) => format!(
                "{} bytes of shared memory ({} static + {} dynamic)",
                grouped(fixed.saturating_add(dynamic)),
                grouped(fixed),
                grouped(dynamic)
            ),
        }
    }

    /// Fails for unlinked code that calls out: the link can raise any of its figures.
    pub(crate) fn is_final(&self) -> Result<(), Missing> {
        let calls_out = self.kernel.linked == Some(false) && self.kernel.stack_bytes.is_none();
        if calls_out { Err(Missing::FinalFigures) } else { Ok(()) }
    }

    pub(crate) fn max_block_size(&self) -> Option<u32> {
        Some(self.limits.ok()?.max_block_size(self.kernel.registers?, self.kernel.max_threads))
    }
}
