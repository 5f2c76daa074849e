//! Which GPUs run which kernels.

use crate::harness::{Folder, find, flagged, json, run};

#[test]
fn each_gpu_gets_native_code_jit_or_nothing_kernel_by_kernel() {
    let coverage = json("coverage @cases/hollow.fatbin");
    for (arch, expected) in [
        ("sm_70", [0, 0, 4]),
        ("sm_75", [0, 3, 1]),
        ("sm_89", [3, 0, 1]),
        ("sm_90", [4, 0, 0]),
        ("sm_120", [0, 3, 1]),
    ] {
        let gpu = find(&coverage["gpus"], "arch", arch);
        assert_eq!(
            ["native_kernels", "jit_kernels", "missing_kernels"].map(|key| &gpu[key]),
            expected
        );
    }
    assert_eq!(find(&coverage["gpus"], "arch", "sm_75")["jit_driver"], "CUDA 13.5");
    run("coverage @cases/hollow.fatbin").exits(0).stdout_has("its sm_80 image lacks hopper_only");
}

#[test]
fn an_a_target_runs_on_one_capability_and_an_f_target_on_its_family() {
    let coverage = json("coverage @cases/specific.fatbin");
    for (arch, support) in
        [("sm_90", "native"), ("sm_100", "native"), ("sm_103", "native"), ("sm_120", "missing")]
    {
        assert_eq!(find(&coverage["gpus"], "arch", arch)["support"], support, "{arch}");
    }
    run("check @bin/zoo.cu12.sm_100a.cubin --target sm_103").exits(1);
    run("check @bin/zoo.cu12.sm_100.cubin --target sm_103").exits(0);
}

#[test]
fn one_module_does_not_cover_for_another() {
    let report =
        json("check @cases/gate.sm_90-only.fatbin @bin/zoo.o --target a10 -k crowded -k plain");
    assert_eq!(flagged(&report, "missing-target"), ["_Z7crowdedPfi"]);
}

#[test]
fn targets_raise_missing_target_and_jit_only() {
    run("check @bin/zoo.o --target h100").exits(0).neither_stream_has("jit-only");
    run("check @bin/zoo.o --target b200").exits(0).stdout_has("warning[jit-only]");
    run("check @bin/zoo.o --target t4").exits(1).stdout_has("error[missing-target]");
    run("check @bin/zoo.o --target t4 --arch 90").exits(1);
}

#[test]
fn a_kernel_for_one_architecture_can_be_allowed() {
    let (folder, targets) = (Folder::new(), "targets = ['sm_89', 'h100']\n");
    folder
        .write("cubinspect.toml", targets)
        .run("check @cases/hollow.fatbin")
        .exits(1)
        .stdout_has("hopper_only");
    let section = "[[kernel]]\nname = 'hopper_*'\nallow = ['missing-target']\nreason = 'needs TMA'";
    folder
        .write("cubinspect.toml", format!("{targets}{section}"))
        .run("check @cases/hollow.fatbin")
        .exits(0);
}

#[test]
fn shared_memory_and_occupancy_are_judged_for_the_target() {
    let line = "check @bin/zoo.cu12.sm_80.cubin -k dynamic_shared";
    for launch in
        ["--dynamic-shared 120KiB", "--dynamic-shared 0 --block-size 1024 --min-blocks-per-sm 2"]
    {
        run(&format!("{line} {launch} --target a100")).exits(0);
        run(&format!("{line} {launch} --target sm_86")).exits(1).stdout_has("sm_86");
    }
}

#[test]
fn old_gpus_are_folded_unless_they_are_asked_about() {
    run("coverage @bin/zoo.o")
        .stdout_has("H100")
        .stdout_has("Older GPUs")
        .neither_stream_has("K80");
    for option in ["--all", "--gpu k80"] {
        run(&format!("coverage @bin/zoo.o {option}")).stdout_has("K80").neither_stream_has("Older");
    }
}
