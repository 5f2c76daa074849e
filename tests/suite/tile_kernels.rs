//! Kernels that were compiled from Tile IR.

use crate::harness::{json, run};

#[test]
fn static_shared_memory_may_reach_the_opt_in_size() {
    let kernel = &json("report @tile/matmul.cubin")["kernels"][0];
    assert_eq!((&kernel["tile_kernel"], &kernel["shared_bytes"]), (&true.into(), &114_688.into()));
    run("check @tile/matmul.cubin --target a100").exits(0);
    run("check @tile/matmul.cubin --target a10").exits(1).stdout_has("shared-limit");
}

#[test]
fn the_block_of_a_launch_is_1() {
    run("check @tile/twice.o --block-size 1").exits(0);
    let outcome = run("launch @tile/twice.o --gpu h100 --problem 1000000").exits(2);
    outcome.stderr_has("<<<tiles, 1>>>").neither_stream_has("dim3 block");
}

#[test]
fn only_r580_compiles_tile_ir() {
    run("coverage @tile/twice.o --gpu b200").exits(0).stdout_has("JIT").stdout_has("r580");
}
