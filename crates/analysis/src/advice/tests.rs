use cubinspect_model::{
    Arch, CodeSpill, Dim3, Kernel, KernelId, Launch, LaunchSource, Module, RegisterCap, Spills,
    TritonOptions,
};

use super::*;
use crate::LaunchOccupancy;

fn kernel(registers: u32, live: u32) -> Kernel {
    let mut kernel = Kernel {
        arch: Some(Arch::sm(90)),
        registers: Some(registers),
        shared_bytes: Some(0),
        stack_bytes: Some(0),
        ..Kernel::default()
    };
    kernel.code.peak_live_registers = Some(live);
    kernel
}

fn spilling(cap: u32, threads: Option<u32>, loop_bytes: u64) -> Kernel {
    let mut kernel = kernel(cap, cap - 2);
    (kernel.register_cap, kernel.max_threads, kernel.stack_bytes) = (Some(cap), threads, Some(96));
    kernel.set_spills(Some(Spills { stores: 96, loads: 96 }), Some(Spills::default()));
    kernel.code.loop_spill_bytes = Some(loop_bytes);
    kernel.code.worst_spill = Some(Box::new(CodeSpill {
        offset: 0,
        loop_depth: (loop_bytes > 0).into(),
        store_bytes: 0,
        load_bytes: 96,
        register_cap: None,
        location: None,
    }));
    kernel
}

/// As if the kernel were latency-bound.
fn best(kernel: &Kernel, threads: Option<u32>) -> Advice {
    let given = Launch::new(threads.map(Dim3::linear), None, LaunchSource::Flag);
    let (launch_occupancy, module) =
        (&LaunchOccupancy::new(kernel, given, None), &Module::default());
    let row = Row {
        id: KernelId::at(0),
        kernel,
        module,
        launch_occupancy,
        analysis: None,
        launches: None,
    };
    fewer_spills(row).map(Advice::Spills).or(more_warps(row).map(Advice::Occupancy)).unwrap()
}

#[test]
fn a_lower_cap_is_advised_only_where_the_live_registers_fit() {
    assert_eq!(best(&kernel(102, 78), Some(256)).register_cap(), Some(80));
    assert_eq!(best(&kernel(102, 79), Some(256)).register_cap(), None);
    let mut unread = kernel(102, 0);
    unread.code.peak_live_registers = None;
    assert_eq!(best(&unread, Some(256)).register_cap(), None);
}

#[test]
fn an_unknown_block_is_never_bounded() {
    let text = best(&kernel(72, 40), None).to_string();
    assert!(!text.contains("__launch_bounds__"), "{text}");
    let text = best(&spilling(64, None, 96), None).to_string();
    assert!(text.contains("__maxnreg__(80)") && text.contains("more than 768 threads"), "{text}");
}

#[test]
fn spills_in_a_loop_get_the_next_cap_that_is_not_cramped() {
    for (cap, threads, next) in [(128, 128, Some(168)), (32, 256, Some(64)), (64, 1024, None)] {
        assert_eq!(best(&spilling(cap, Some(threads), 96), None).register_cap(), next, "{cap}");
    }
    for loop_bytes in [0, 4] {
        assert_eq!(best(&spilling(128, Some(128), loop_bytes), None).register_cap(), None);
    }
}

#[test]
fn triton_hears_of_its_own_options() {
    let triton = |cap, lacks_maxnreg| Kernel {
        launch: Launch::of_metadata(Some(Dim3::linear(128)), Some(0)).map(Box::new),
        triton: Some(Box::new(TritonOptions { lacks_maxnreg, ..TritonOptions::default() })),
        ..spilling(cap, Some(128), 96)
    };
    let advice = |cap| best(&triton(cap, false), None).to_string();
    assert!(advice(128).contains("maxnreg=168") && advice(255).contains("num_warps"));
    assert_eq!(best(&triton(128, true), None).register_cap(), None);
}

#[test]
fn numba_hears_of_its_own_option() {
    let name = cubinspect_model::Name::new("_ZN8__main__4stepB2v1B4cw51Ei").into();
    let advice = best(&Kernel { name, ..spilling(64, None, 96) }, None);
    assert_eq!(advice.new_cap().unwrap().to_string(), "max_registers=80");
}

#[test]
fn new_launch_bounds_keep_the_third() {
    let kernel = Kernel { max_cluster_blocks: Some(2), ..spilling(128, Some(128), 96) };
    assert_eq!(best(&kernel, None).new_cap().unwrap().to_string(), "__launch_bounds__(128, 3, 2)");
}

#[test]
fn new_warpgroup_caps_never_exceed_the_pool_or_squeeze_the_other_side() {
    let advice = |live, spilling_under| {
        let mut kernel = spilling(168, Some(384), 96);
        let cap = |registers| RegisterCap {
            offset: 0,
            registers,
            increases: registers > 168,
            warpgroups: Vec::new(),
            spill_store_bytes: None,
            spill_load_bytes: None,
            location: None,
        };
        kernel.code.register_caps = Some(vec![cap(24), cap(240)]);
        kernel.code.peak_live_registers = Some(live);
        kernel.code.worst_spill.as_mut().unwrap().register_cap = Some(spilling_under);
        best(&kernel, None).register_cap()
    };
    assert_eq!([advice(210, 24), advice(228, 24)], [Some(56), Some(40)]);
    assert_eq!([advice(236, 24), advice(238, 240)], [None, None]);
}

#[test]
fn a_block_size_is_handed_out_only_if_nothing_ties_the_kernel_to_its_own() {
    assert_eq!(best(&kernel(16, 10), Some(32)).block_size(), Some(128));
    let tied = best(&Kernel { barriers: Some(1), ..kernel(16, 10) }, Some(32));
    assert!(!tied.is_change() && tied.to_string().contains("may depend on its block size"));
}
