//! Dynamic shared memory of a size that nothing states.

use crate::harness::{Folder, find, fixture, items, json, run};

const ALONE: &str = "@dynamic/whole.fatbin --arch sm_80 -k dynamic_alone";

#[test]
fn every_form_of_code_tells_which_kernels_use_it() {
    for input in ["whole.fatbin", "unlinked.fatbin", "linked.fatbin", "k.ptx"] {
        let report = json(&format!("report @dynamic/{input}"));
        assert!(items(&report["kernels"]).len() >= 7);
        for kernel in items(&report["kernels"]) {
            let (name, arch) = (kernel["name"].as_str().unwrap(), &kernel["arch"]);
            let expected = name.starts_with("dynamic");
            assert_eq!(kernel["uses_dynamic_shared"], expected, "{name} in {input} for {arch}");
        }
    }
}

#[test]
fn occupancy_is_an_upper_bound_in_every_format_until_the_size_is_given() {
    for (format, mark) in [
        ("text", "≤ 100%"),
        ("markdown", "≤ 100%"),
        ("json", r#""dynamic_shared_bytes":null,"upper_bound":true"#),
        ("csv", ",true\n"),
        ("openmetrics --per-kernel", "kernel_occupancy_upper_bound_ratio{"),
    ] {
        run(&format!("report {ALONE} -f {format}")).exits(0).stdout_has(mark);
        run(&format!("report {ALONE} --dynamic-shared 0 -f {format}")).neither_stream_has(mark);
    }
    let report = json("report @dynamic/whole.fatbin --arch sm_80");
    assert_eq!(find(&report["kernels"], "name", "only_static")["occupancy"]["upper_bound"], false);
}

#[test]
fn a_budget_fails_on_the_bound_and_never_passes_on_it() {
    for budget in ["--max-shared 1KiB", "--min-occupancy 50%", "--min-blocks-per-sm 2"] {
        let line = format!("check {ALONE} {budget}");
        run(&line).exits(2).stderr_has("--dynamic-shared");
        run(&format!("{line} --dynamic-shared 1KiB")).exits(0);
        run(&format!("{line} --allow-unknown dynamic*")).exits(0);
    }
    run("check @dynamic/whole.fatbin -k dynamic_after_static --max-shared 1KiB").exits(1);
    run(&format!("check {ALONE} --block-size 32 --min-occupancy 75%")).exits(1).stdout_has("≤ 50%");
    run(&format!("launch {ALONE} --gpu a100")).exits(2).stderr_has("--dynamic-shared");
}

#[test]
fn targets_count_what_they_could_not_check_once() {
    let line = "check @dynamic/whole.fatbin --target a100,h100";
    let outcome = run(line).exits(0).stderr_has("check 5 kernels with dynamic shared memory");
    assert_eq!(outcome.stderr.matches("could not check").count(), 1);
    run(&format!("{line} --deny shared-limit")).exits(2);
    run(&format!("{line} --dynamic-shared 1KiB")).exits(0).neither_stream_has("could not check");
}

#[test]
fn a_profile_without_the_size_leaves_it_unknown() {
    let folder = Folder::new();
    folder.write("p.csv", "Time (%),Total Time (ns),Instances,Name\n100,5000,1,dynamic_alone\n");
    let line =
        "check @dynamic/whole.fatbin --profile p.csv --gpu h100 --launched --max-shared 1KiB";
    folder.run(line).exits(2).stderr_has("dynamic shared memory");
}

#[test]
fn a_triton_cubin_apart_from_its_metadata_passes_no_gate() {
    let folder = Folder::new();
    folder.write("new/matmul.cubin", fixture("triton/matmul.cubin"));
    folder.run("check new --max-shared 1KiB").exits(2);
    folder.run("check new --baseline @triton").exits(2).stderr_has("dynamic shared memory");
    folder.write("saved.json", folder.run("report new -f json").stdout);
    folder.run("check saved.json --max-shared 1KiB").exits(2);
}
