//! Nothing is said to run that does not.

use serde_json::{Value, json};

use crate::harness::{Folder, Outcome, find, fixture, flagged, json, ptx, run};

fn with_ptx(head: &str, parameters: u64, command: &str) -> Outcome {
    let text = format!("{head}\n.entry k(.param .b8 p[{parameters}]) {{ ret; }}\n");
    Folder::new().write("k.ptx", text).run(&format!("{command} k.ptx"))
}

fn on(input: &str, gpu: &str) -> Value {
    json(&format!("coverage @{input} --gpu {gpu}"))["gpus"][0].take()
}

#[test]
fn ptx_too_old_for_its_target_is_one_error_and_runs_nowhere() {
    with_ptx(".version 7.8 .target sm_89", 8, "check --target rtx4090").exits(0);
    let old = ".version 7.5 .target sm_89";
    for command in ["check", "check --target rtx4090,h100"] {
        with_ptx(old, 8, command)
            .exits(1)
            .stdout_has("error[invalid-ptx]")
            .stdout_has(".version 7.8")
            .stdout_has("1 error");
    }
    with_ptx(old, 8, "coverage --gpu h100")
        .stdout_has("no kernel image")
        .stdout_has("does not allow its target");
}

#[test]
fn narrow_addresses_fail_from_hopper_on() {
    let narrow = ".version 5.0 .target sm_60 .address_size 32";
    with_ptx(narrow, 8, "check").exits(0);
    with_ptx(narrow, 8, "check --target a100").exits(0).stdout_has("only CUDA 11 and older");
    with_ptx(narrow, 8, "check --target h100")
        .exits(1)
        .stdout_has("error[invalid-ptx]")
        .stdout_has("1 error");
    with_ptx(".version 7.8 .target sm_90 .address_size 32", 8, "check --target h100")
        .exits(1)
        .stdout_has("1 error");
}

#[test]
fn large_parameters_need_ptx_8_1() {
    with_ptx(".version 8.0 .target sm_80", 4352, "check --target h100").exits(0);
    with_ptx(".version 8.1 .target sm_80", 4353, "check --target h100").exits(0);
    let outcome = with_ptx(".version 8.0 .target sm_80", 4353, "check --target h100");
    outcome.exits(1).stdout_has("error[parameter-limit]").stdout_has("1 error");
}

/// As programs built in these two ways did on an H100.
#[test]
fn the_driver_links_rdc_code_anew_only_if_every_object_has_ptx() {
    run("check @field/rdc.with-ptx.so --target h100").exits(0).stdout_has("warning[jit-only]");
    run("check @field/rdc.without-ptx.so --target h100").exits(1).stdout_has("-rdc objects");
    run("check @field/rdc.with-ptx.so --target t4").exits(1);
    run("check @field/rdc.without-ptx.so --target a100").exits(0).stdout_has("1 kernel");

    let folder = Folder::new();
    folder.run("report @field/rdc.with-ptx.so -f json -o saved.json").exits(0);
    folder.run("check saved.json --target h100").exits(0).stdout_has("warning[jit-only]");
}

#[test]
fn size_counts_both_sections_of_an_rdc_library() {
    let library = fixture("field/rdc.with-ptx.so");
    let elf = cubinspect_cubin::elf::Sections::parse(&library).unwrap();
    let holds_code = |name| [&b".nv_fatbin"[..], b"__nv_relfatbin"].contains(&name);
    let sections =
        elf.headers.iter().filter(|section| holds_code(elf.name_start(section).unwrap()));
    let size = json("size @field/rdc.with-ptx.so");
    assert_eq!(size["stored_bytes"], sections.map(|section| section.sh_size).sum::<u64>());
    assert_ne!(size["parts"]["link_inputs"]["stored_bytes"], 0);
}

#[test]
fn the_driver_is_the_newest_that_the_code_or_the_gpu_needs() {
    assert_eq!(on("field/zstd.sm_70.fatbin", "v100")["driver"], "CUDA 12.4 (r550)");
    let old_ptx =
        with_ptx(".version 7.3 .target sm_70", 8, "coverage --gpu rtx5090 -f json").json();
    assert_eq!(old_ptx["gpus"][0]["jit_driver"], "CUDA 12.8 (r570)");
}

#[test]
fn orin_takes_sm_80_code_with_a_late_driver() {
    let orin = on("bin/zoo.cu12.sm_80.cubin", "orin");
    assert_eq!([&orin["support"], &orin["driver"]], ["native", "CUDA 13.2 (r595)"]);
    run("check @bin/zoo.cu12.sm_80.cubin --target orin")
        .exits(0)
        .stdout_has("warning[missing-target]");
    run("check @bin/zoo.cu12.sm_80.cubin --target orin --deny missing-target").exits(1);
}

#[test]
fn tensor_memory_leaves_room_for_one_block() {
    let report = json("report @field/tensor.sm_100a.cubin --block-size 128");
    let occupancy = |name| &find(&report["kernels"], "name", name)["occupancy"];
    assert_eq!(
        [&occupancy("allocates")["blocks_per_sm"], &occupancy("plain")["blocks_per_sm"]],
        [1, 16]
    );
    assert_eq!(occupancy("allocates")["limited_by"], json!(["tensor-memory"]));

    let folder = Folder::new();
    folder.run("check @field/tensor.sm_100a.cubin --baseline base --update-baseline").exits(0);
    folder.run("check @field/tensor.sm_100a.cubin --baseline base").exits(0);
}

fn triton(cubin: &str, shared: u64, columns: u32) -> Value {
    let metadata = json!({ "num_warps": 4, "shared": shared, "tmem_size": columns });
    let folder = Folder::new();
    folder
        .write("k.cubin", fixture(cubin))
        .write("k.json", metadata.to_string())
        .json("check . -k plain")
}

#[test]
fn triton_may_ask_for_all_of_tensor_memory_and_no_more() {
    for (cubin, limit) in [("field/tensor.sm_100a.cubin", 512), ("field/plain.sm_107.cubin", 576)] {
        assert_eq!(triton(cubin, 0, limit)["summary"]["errors"], 0);
        let over = triton(cubin, 0, limit + 1);
        assert_eq!(flagged(&over, "tensor-memory-limit"), ["plain"]);
        assert_eq!(over["kernels"][0]["occupancy"]["blocks_per_sm"], 0);
    }
}

#[test]
fn only_a_launch_that_turns_it_on_has_oversized_shared_memory() {
    let (cubin, most) = ("field/plain.sm_107.cubin", 334_848);
    let fitting = triton(cubin, most, 0);
    assert_eq!(
        [&fitting["summary"]["errors"], &fitting["kernels"][0]["occupancy"]["blocks_per_sm"]],
        [0, 1]
    );
    assert_eq!(flagged(&triton(cubin, most + 1, 0), "shared-limit"), ["plain"]);
    assert_eq!(triton(cubin, 150_000, 0)["kernels"][0]["occupancy"]["blocks_per_sm"], 1);
    run(&format!("check @{cubin} --dynamic-shared {most}")).exits(1).stdout_has("oversized");
}

/// NVIDIA's table of minor version compatibility.
#[test]
fn a_cubin_needs_the_first_driver_of_its_toolkits_major_release() {
    for (cubin, gpu, driver) in [
        ("zoo.cu11.sm_80", "a100", "CUDA 11.0 (r450)"),
        ("zoo.cu12.sm_80", "a100", "CUDA 12.0 (r525)"),
        ("zoo.cu13.sm_75", "t4", "CUDA 13.0 (r580)"),
    ] {
        assert_eq!(on(&format!("bin/{cubin}.cubin"), gpu)["driver"], driver);
    }
}

#[test]
fn an_arch_specific_instruction_needs_its_target() {
    let folder = Folder::new();
    let check = |target, instruction| {
        folder.write("k.ptx", ptx(target, &format!(".entry k() {{ {instruction}; ret; }}")));
        folder.run("report k.ptx -f json -o saved.json");
        folder.run("check saved.json --target gb10")
    };
    let convert = "cvt.rn.f16x2.e2m1x2 r, b";
    check("sm_121", convert).exits(1).stdout_has("code=sm_121a").stdout_has("1 error");
    check("sm_120f", convert).exits(0);
    check("sm_121a", "wgmma.fence.sync.aligned").exits(1).stdout_has("has it: sm_90a.");
}
