//! Opcode counts, kinds of loop, `--require` and `--forbid`, on `fixtures/src/features.cu`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::{Folder, flagged, items, json, run, table};

const TARGETS: [&str; 3] = ["sm_80", "sm_90", "sm_120"];
const SM_90: &str = "@features/sm_90.fatbin";

fn code(file: &str, options: &str) -> Value {
    let mut shown = json(&format!("show @features/{file}.fatbin {options}"));
    shown["kernels"][0]["builds"][0]["code"].take()
}

fn having(input: &str, pattern: &str) -> String {
    let report = json(&format!("report {input} --forbid {pattern}"));
    let mut kernels = flagged(&report, "instruction");
    kernels.sort_unstable();
    kernels.join(" ")
}

#[test]
fn counts_are_cuobjdumps() {
    let mut found = BTreeMap::<_, u64>::new();
    for file in TARGETS {
        for kernel in items(&json(&format!("show @features/{file}.fatbin -k *"))["kernels"]) {
            for (opcode, count) in kernel["builds"][0]["code"]["opcodes"].as_object().unwrap() {
                let key =
                    [file, kernel["name"].as_str().unwrap(), opcode.split('.').next().unwrap()];
                *found.entry(key.map(str::to_owned)).or_default() += count.as_u64().unwrap();
            }
        }
    }
    let rows = table("features/cuobjdump.tsv").into_iter();
    let expected =
        rows.map(|[file, kernel, name, count]| ([file, kernel, name], count.parse().unwrap()));
    assert_eq!(found, expected.collect());
}

#[test]
fn each_feature_is_found_on_every_target() {
    for file in TARGETS {
        let (tma, copies) = if file == "sm_80" { ("", "staged") } else { ("bulk", "bulk staged") };
        // There a bulk copy to a cluster calls a routine of the driver.
        let callers = if file == "sm_120" { "bulk calls" } else { "calls" };
        for (pattern, kernels) in [
            ("tensor", "matmul"),
            ("tma", tma),
            ("async-copy", copies),
            ("fp64", "calls"),
            ("local", "indexed"),
            ("call", callers),
            ("cas-loop", "buckets product"),
            ("ldg.e.constant.128", "copy4"),
        ] {
            let input = format!("@features/{file}.fatbin");
            assert_eq!(having(&input, pattern), kernels, "{pattern} on {file}");
        }
    }
}

#[test]
fn the_main_loop_multiplies_and_other_loops_are_named() {
    for file in TARGETS {
        let kinds = |kernel: &str| {
            let code = code(file, &format!("-k {kernel}"));
            let kinds = items(&code["loops"]).iter().map(|each| each["kind"].as_str().unwrap());
            kinds.collect::<Vec<_>>().join(" ")
        };
        let found = ["buckets", "claims", "polls", "tests", "chases"].map(kinds);
        assert_eq!(
            found,
            ["plain compare-and-swap", "plain", "spin-wait", "spin-wait", "plain"],
            "{file}"
        );
        run(&format!("show @features/{file}.fatbin -k matmul")).stdout_has("has 2 HMMA.16816.F32,");
    }
    let buckets = code("sm_90", "-k buckets");
    assert_eq!(buckets["main_loop"], buckets["loops"][0]["header"]);
    run(&format!("show {SM_90} -k product"))
        .stdout_has("(compare-and-swap)")
        .stdout_has("no main loop");
    run(&format!("show {SM_90} -k bulk")).stdout_has("2 spin-waits");
}

#[test]
fn a_listing_can_be_limited_to_a_loop() {
    let all = code("sm_90", "-k buckets");
    let [outer, inner] = items(&all["loops"]) else { panic!("{all}") };
    let offset = format!("{:#x}", inner["header"].as_u64().unwrap());
    for (choice, expected) in [("main", outer), (&*offset, inner)] {
        let listed = code("sm_90", &format!("-k buckets --loop {choice}"));
        assert_eq!(expected["instructions"], items(&listed["instructions"]).len());
    }
    run("show @code/everyday.sm_90.fatbin -k attn --loop everyday.cu:46")
        .exits(0)
        .stdout_has("STS");
    run(&format!("show {SM_90} -k copy4 --loop main")).exits(2).stderr_has("matches no loop");
}

#[test]
fn a_requirement_fails_the_kernels_that_lack_it() {
    run(&format!("check {SM_90} -k matmul --require tensor,HMMA.16816 --forbid fp64")).exits(0);
    run(&format!("check {SM_90} -k copy4 --require LDG.128 --require tensor"))
        .exits(1)
        .stdout_has("lacks the required `tensor`");
    run(&format!("check {SM_90} --forbid LDG.129")).exits(2).stderr_has("`LDG.128`");
    run(&format!("check {SM_90} --deny instruction")).exits(2).stderr_has("--require");
}

#[test]
fn sections_add_up_and_only_their_kernels_are_analysed() {
    let folder = Folder::new();
    let check =
        |config: &str| folder.write("cubinspect.toml", config).run(&format!("check {SM_90}"));
    let exception = "[[kernel]]\nforbid = ['fp64']\n[[kernel]]\nname = 'calls'\nrequire = ";
    check(&format!("{exception}'fp64'")).exits(0);
    check(&format!("{exception}'call'")).exits(1);
    check("[[kernel]]\nname = 'gone'\nrequire = 'tma'").exits(2).stderr_has("matches no kernel");
    check("[[kernel]]\nrequire = 'HMAA'").exits(2).stderr_has("`HMMA`");
    check("[[kernel]]\nname = 'bulk'\nrequire = 'tma'").exits(0);
    for kernel in items(&folder.json(&format!("report {SM_90}"))["kernels"]) {
        assert_eq!(kernel["opcode_summary"].is_object(), kernel["name"] == "bulk");
    }
}

#[test]
fn callees_of_other_sections_count() {
    assert_eq!(having("@features/rdc.fatbin", "fp64"), "calls");
    // Only its callee, from another object, has a barrier.
    run("check @bin/rdc.cu13.sm_90.cubin -k linked* --require BAR.SYNC --forbid tensor").exits(0);
    let unlinked = |options: &str| run(&format!("check @bin/rdc.caller.o -k linked* {options}"));
    unlinked("--forbid BAR").exits(2).stderr_has("callees");
    unlinked("--require BAR").exits(2);
    unlinked("--require STG").exits(0);
    unlinked("--forbid call").exits(1);
}

#[test]
fn an_input_without_counts_cannot_pass() {
    let folder = Folder::new();
    folder.run(&format!("report {SM_90} -f json -o plain.json")).exits(0);
    for input in
        ["plain.json", "@bin/zoo.cu13.ptx", "@bin/zoo.cu13.sm_90.log", "@bin/zoo.cu12.sm_52.cubin"]
    {
        folder
            .run(&format!("check {input} --forbid tma"))
            .exits(2)
            .stderr_has("instruction cannot");
        folder.run(&format!("check {input} --forbid tma --allow-unknown *")).exits(0);
    }
}

#[test]
fn a_report_saved_with_code_checks_like_its_source() {
    let folder = Folder::new();
    for source in [SM_90, "@features/rdc.fatbin", "@code/everyday.sm_90.fatbin"] {
        folder.run(&format!("report {source} --code -f json -o saved.json")).exits(0);
        let findings = |input: &str| {
            let options = "--require tensor --forbid fp64,cas-loop,call,LDG.128";
            folder.json(&format!("check {input} {options}"))["findings"].take()
        };
        assert_ne!(items(&findings(source)).len(), 0);
        assert_eq!(findings("saved.json"), findings(source));
    }
}

#[test]
fn no_baseline_accepts_a_broken_requirement() {
    let folder = Folder::new();
    let check = |options: &str| folder.run(&format!("check {SM_90} {options}"));
    check("--baseline base --update-baseline --require EXIT").exits(0);
    check("--baseline base --update-baseline --require tensor").exits(1);
    check("--baseline base --require tensor").exits(1);
    check(&format!("--baseline {SM_90} --require tensor")).exits(1);
}
