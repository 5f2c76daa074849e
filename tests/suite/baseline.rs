//! The gate: a committed baseline, and `diff`. Each case is one change to `fixtures/src/gate.cu`.

use crate::harness::{Folder, Outcome, find, fixture, fixture_text, items, json, run};

const GATE: &str = "--baseline base --deny register-spill";

fn adopted(input: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("check @{input} {GATE} --update-baseline")).exits(0);
    folder
}

fn check(folder: &Folder, change: &str) -> Outcome {
    folder.run(&format!("check @cases/gate.{change}.fatbin {GATE}"))
}

#[test]
fn a_baseline_is_sorted_text_without_folders_or_hashes() {
    let text = adopted("cases/gate.base.fatbin").read("base");
    assert!(text.starts_with("cubinspect-baseline 3\n"));
    let lines: Vec<_> = text.lines().skip(3).filter(|line| !line.starts_with('@')).collect();
    assert_eq!(lines[0], "[gate.base.fatbin] sm_80,sm_90");
    assert!(lines.len() == 6 && lines[1..].is_sorted(), "{text}");
    assert!(lines[5].starts_with("stage | all | registers=10 shared=4096 "), "{text}");
    assert!(!text.contains("cases") && !text.contains("GLOBAL"), "{text}");
    assert_eq!(
        adopted("cases/linked.gate.cubin").read("base"),
        adopted("cases/linked.moved.cubin").read("base").replace("moved", "gate")
    );
}

#[test]
fn what_is_no_worse_passes() {
    let folder = adopted("cases/gate.base.fatbin");
    for change in ["base", "noise", "parameters", "renamed"] {
        check(&folder, change).exits(0).stdout_has("0 errors, 0 warnings").stdout_has("2 accepted");
    }
    check(&folder, "better").exits(0).stdout_has("spills shrank").stdout_has("--update-baseline");
}

#[test]
fn each_kind_of_regression_fails() {
    let folder = adopted("cases/gate.base.fatbin");
    for (change, message) in [
        ("registers", "blocks per SM fell: 3 → 1"),
        ("shared", "blocks per SM fell: 16 → 3"),
        ("spills-appear", "spills appeared"),
        ("spills-grow", "spills grew"),
        ("stack", "stack grew: 800 → 880"),
        ("sm_90-only", "no longer built for sm_80"),
        ("renamed-worse", "it was named solve"),
    ] {
        check(&folder, change).exits(1).stdout_has("error[regression]").stdout_has(message);
        let line = format!("diff @cases/gate.base.fatbin @cases/gate.{change}.fatbin");
        assert_eq!(json(&line)["changes"][0]["status"], "worse", "{change}");
        run(&line).exits(0);
        run(&format!("{line} --deny regression")).exits(1);
    }
}

#[test]
fn tolerances_and_code_growth_can_be_set() {
    let folder = adopted("cases/gate.base.fatbin");
    for (setting, change, code) in [
        ("stack-tolerance = 80", "stack", 0),
        ("stack-tolerance = 79", "stack", 1),
        ("stack-tolerance = 48\nspill-tolerance = '1KiB'", "spills-grow", 0),
        ("occupancy-tolerance = '25%'", "registers", 0),
        ("occupancy-tolerance = '24%'", "registers", 1),
        ("stack-tolerance = 80\nmax-code-growth = '20%'", "stack", 0),
        ("stack-tolerance = 80\nmax-code-growth = '10%'", "stack", 1),
        ("stack-tolerance = 80\nmax-total-code-growth = '3%'", "stack", 1),
    ] {
        folder.write("cubinspect.toml", format!("[regression]\n{setting}"));
        assert_eq!(check(&folder, change).code, Some(code), "{setting}");
    }
}

#[test]
fn a_kernel_is_known_in_another_folder_and_with_another_cub() {
    let summary = |line| json(line)["summary"].take();
    assert_eq!(summary("diff @cases/linked.gate.cubin @cases/linked.moved.cubin")["unchanged"], 5);
    assert_eq!(
        summary("diff @cases/versioned.cu12.fatbin @cases/versioned.cu13.fatbin")["unchanged"],
        1
    );
}

#[test]
fn namesakes_are_compared_as_a_group() {
    let folder = adopted("cases/twins.base.so");
    folder.run(&format!("check @cases/twins.reordered.so {GATE}")).exits(0);
    // The worse of the two got better, which must not hide the other.
    folder
        .run(&format!("check @cases/twins.one-worse.so {GATE}"))
        .exits(1)
        .stdout_has("spills appeared");
}

#[test]
fn the_baseline_of_another_project_is_no_pass() {
    let folder = adopted("cases/gate.base.fatbin");
    folder.run("check @bin/ladder.cu13.sm_90.cubin --baseline base").exits(2).stderr_has("match");
    folder.run("check @bin/zoo.o --baseline absent").exits(2).stderr_has("--update-baseline");
}

#[test]
fn a_filter_neither_loses_an_architecture_nor_drops_it_from_the_file() {
    let folder = adopted("cases/gate.base.fatbin");
    let (before, line) =
        (folder.read("base"), format!("check @cases/gate.sm_90-only.fatbin --arch 90 {GATE}"));
    folder.run(&line).exits(0);
    folder.run(&format!("{line} --update-baseline")).exits(0);
    assert_eq!(folder.read("base"), before);
}

#[test]
fn only_a_whole_build_replaces_a_baseline_and_nothing_else_is_replaced() {
    let folder = adopted("cases/gate.base.fatbin");
    let before = folder.read("base");
    folder.write("cut", &fixture("cases/gate.base.fatbin")[..9000]).write("notes", "mine");
    folder.run("check cut --baseline base --update-baseline").exits(2);
    folder.run("check @bin/zoo.o --baseline notes --update-baseline").exits(2);
    assert_eq!([folder.read("base"), folder.read("notes")], [&before, "mine"]);
}

#[test]
fn a_baseline_survives_an_editor_and_names_a_merge_conflict() {
    let folder = adopted("cases/gate.base.fatbin");
    let text = folder.read("base");
    check(folder.write("base", format!("\u{feff}{}", text.replace('\n', "\r\n"))), "base").exits(0);
    check(folder.write("base", text + "<<<<<<< HEAD\n"), "base")
        .exits(2)
        .stderr_has("base:12: a merge conflict");
}

#[test]
fn a_name_that_looks_like_a_merge_conflict_reads_back() {
    let folder = Folder::new();
    let log = fixture_text("bin/zoo.cu13.sm_90.log").replace("plain", "<<<<<<<k");
    let line = "check build.log --baseline base";
    folder.write("build.log", log).run(&format!("{line} --update-baseline")).exits(0);
    assert!(folder.read("base").contains("\n<<<<<<<k | "));
    folder.run(line).exits(0);
}

/// These files stand for what users have stored, and are never written again.
#[test]
fn files_of_version_1_still_open() {
    let folder = Folder::new();
    for name in ["cubinspect.toml", "cubinspect.baseline"] {
        folder.write(name, fixture_text(&format!("stored/1/{name}")));
    }
    folder
        .run("check @stored/1/report.json")
        .exits(0)
        .stdout_has("10 kernels")
        .stdout_has("2 accepted");
    folder.run("check @cases/gate.registers.fatbin").exits(1).stdout_has("blocks per SM fell");
    let diff = json("diff @stored/1/report.json @cases/gate.base.fatbin");
    assert_eq!(diff["summary"]["unchanged"], 10);
    // A long name stands in a baseline shortened, with a digest: neither may ever change.
    run("check @stored/1/long-names.log --baseline @stored/1/long-names.baseline")
        .exits(0)
        .stdout_has("0 changed, 2 unchanged")
        .stderr_has("of format 1");
}

#[test]
fn diff_lists_the_worst_first_with_the_change_in_code() {
    let diff = json("diff @cases/twins.base.so @cases/twins.one-worse.so");
    let statuses: Vec<_> = items(&diff["changes"]).iter().map(|change| &change["status"]).collect();
    assert_eq!(statuses, ["worse", "improved"]);
    let (old, new) = ("@bin/zoo.cu11.sm_90.cubin", "@bin/zoo.cu13.sm_90.cubin");
    let added = json(&format!("diff {old} {new}"));
    let added = find(&added["changes"], "name", "clustered");
    assert_eq!(
        (&added["status"], &added["code_bytes_change"]),
        (&"added".into(), &added["new"]["code_bytes"])
    );
    assert_eq!(json(&format!("diff {new} {old}"))["summary"]["removed"], 1);
    run(&format!("diff {old} {new} -f markdown")).exits(0).stdout_has("| clustered | sm_90 |");
}
