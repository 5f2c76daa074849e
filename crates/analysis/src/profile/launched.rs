//! One kernel's launches, shape by shape, and how each fits on the GPU that it ran on.

use std::cmp::Reverse;

use cubinspect_gpu::{Demand, Limits};
use cubinspect_model::{Kernel, ProfiledLaunch, Rounded, Run, add_durations};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// Beside each run stands the static shared memory of the build that ran.
pub(super) fn by_shape(kernel: &Kernel, runs: &[(&Run, Option<u64>)]) -> Vec<ProfiledLaunch> {
    let mut shapes = IndexMap::<_, ProfiledLaunch, RandomState>::default();
    for &(run, static_bytes) in runs {
        let new = launched(kernel, run, static_bytes);
        let key = (
            new.grid,
            new.block,
            new.dynamic_shared_bytes,
            new.shared_bytes,
            new.arch,
            new.sm_count,
        );
        let known =
            shapes.entry(key).or_insert(ProfiledLaunch { count: 0, duration_ns: None, ..new });
        known.count = known.count.saturating_add(new.count);
        known.duration_ns = add_durations(known.duration_ns, new.duration_ns);
        known.shared_rounding_bytes = known.shared_rounding_bytes.max(new.shared_rounding_bytes);
    }
    let mut all: Vec<_> = shapes.into_values().collect();
    all.sort_by_key(|launch| Reverse((launch.duration_ns, launch.count)));
    all
}

fn launched(kernel: &Kernel, run: &Run, static_bytes: Option<u64>) -> ProfiledLaunch {
    let Run { shape, gpu, count, duration_ns, .. } = run;
    let dynamic = shape.dynamic_shared(static_bytes);
    let own = kernel.shared_bytes.map(Rounded::exact).or(shape.static_shared);
    let sum = own.zip(dynamic).map(|(own, dynamic)| Rounded {
        bytes: own.bytes.saturating_add(dynamic.bytes),
        error_bytes: own.error_bytes.saturating_add(dynamic.error_bytes),
    });
    let shared = sum.or(shape.total_shared_bytes.map(Rounded::exact));
    let arch = gpu.arch.or(kernel.arch.map(|arch| arch.to_real()));
    let limits = arch.and_then(|arch| Limits::of(arch.capability));
    let blocks_per_sm = || {
        let (limits, shared) = (limits?, shared?);
        let demand =
            Demand { shared_bytes: limits.within_rounding(shared), ..Demand::of(kernel, 0)? };
        Some(limits.fit(&demand, shape.block?.count()).blocks_per_sm)
    };
    let blocks_per_sm = blocks_per_sm();
    let waves = || {
        let resident = u64::from(blocks_per_sm?) * u64::from(gpu.sm_count?);
        Some(shape.grid?.product() as f64 / resident as f64).filter(|waves| waves.is_finite())
    };
    ProfiledLaunch {
        grid: shape.grid,
        block: shape.block,
        dynamic_shared_bytes: dynamic.map(|dynamic| dynamic.bytes),
        shared_bytes: shared.map(|shared| shared.bytes),
        shared_rounding_bytes: shared.or(dynamic).map_or(0, |shared| shared.error_bytes),
        count: *count,
        duration_ns: *duration_ns,
        time_share: None,
        blocks_per_sm,
        waves: waves(),
        arch,
        sm_count: gpu.sm_count,
    }
}
