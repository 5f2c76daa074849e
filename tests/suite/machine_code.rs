//! Machine code: loops, live registers and costs. `fixtures/src/everyday.cu` has the lines.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Folder, find, fixture, flagged, items, json, run, table};

const EVERYDAY: &str = "@code/everyday.sm_90.fatbin";

fn code(line: &str) -> Value {
    json(&format!("show {line}"))["kernels"][0]["builds"][0]["code"].take()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// `LDG.128:4 MUFU.EX2:1`.
fn modifier_counts(code: &Value) -> String {
    let mut counts = BTreeMap::<String, u32>::new();
    for each in items(&code["instructions"]).iter().filter(|each| each["modifiers"] != json!([])) {
        let parts = std::iter::once(&each["opcode"]).chain(items(&each["modifiers"]));
        let parts: Vec<_> = parts.map(|part| part.as_str().unwrap()).collect();
        *counts.entry(parts.join(".")).or_default() += 1;
    }
    counts.iter().map(|(name, count)| format!("{name}:{count}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn registers_modifiers_loops_and_peaks_are_nvdisasms() {
    for [file, kernel, reads, writes, peak, loops, modifiers] in table("code/nvdisasm.tsv") {
        let code = code(&format!("@code/{file}.fatbin -k {kernel} --listing"));
        let sum = |key: &str| {
            let mut sum = 0;
            for (place, each) in (1..).zip(items(&code["instructions"])) {
                if each["opcode"] != "CALL" && each["opcode"] != "RET" {
                    sum += place * items(&each[key]).iter().map(|r| number(r) + 1).sum::<u64>();
                }
            }
            sum.to_string()
        };
        assert_eq!((sum("reads"), sum("writes")), (reads, writes), "{file} {kernel}");
        assert_eq!(modifier_counts(&code), modifiers.trim_matches('-'), "{file} {kernel}");
        let found = items(&code["loops"]).iter().map(|l| format!("{}:{}", l["header"], l["depth"]));
        assert_eq!(found.collect::<Vec<_>>().join(" "), loops.trim_matches('-'), "{file} {kernel}");
        if let Ok(peak) = peak.parse() {
            assert!(number(&code["peak_live_registers"]).abs_diff(peak) <= 2, "{file} {kernel}");
        }
    }
}

#[test]
fn the_listing_shows_modifiers_and_the_guarded_branch_that_closes_a_loop() {
    let line = format!("{EVERYDAY} -k gemm --listing");
    let code = code(&line);
    let header = &code["loops"][0]["header"];
    let branch =
        items(&code["instructions"]).iter().rfind(|each| each["target"] == *header).unwrap();
    run(&format!("show {line}"))
        .stdout_has("LDS.128")
        .stdout_has(&format!("@{}", branch["guard"].as_str().unwrap()))
        .stdout_has(&format!("BRA {:04x}", number(header)));
}

#[test]
fn a_spill_is_reported_where_it_is_deepest() {
    let report = json(&format!("check {EVERYDAY} -D loop-spill"));
    for rule in ["register-spill", "loop-spill"] {
        let finding = find(&report["findings"], "rule", rule);
        assert_eq!(finding["location"]["line"], 52);
        assert!(finding["message"].as_str().unwrap().contains("in a loop"));
    }
    let attn = find(&report["kernels"], "display_name", "attn");
    assert_eq!(attn["spill_sites"][0]["location"]["line"], 44);
    let bytes = number(&attn["loop_spill_bytes"]);
    run(&format!("check {EVERYDAY} --max-loop-spills {bytes}")).exits(0);
    run(&format!("check {EVERYDAY} --max-loop-spills {}", bytes - 1)).exits(1);
}

#[test]
fn loop_spills_are_unknown_where_the_input_does_not_tell() {
    for input in ["zoo.cu13.sm_90.log", "zoo.cu11.sm_90.cubin", "zoo.cu12.sm_52.cubin"] {
        run(&format!("check @bin/{input} -k spills -D loop-spill")).exits(2);
        run(&format!("check @bin/{input} -k tiled --max-loop-spills 0")).exits(0);
    }
    let build = &json("show @bin/zoo.cu12.sm_52.cubin -k tiled")["kernels"][0]["builds"][0];
    assert!(build["code"].is_null() && build["code_unknown"].as_str().unwrap().contains("sm_70"));
}

#[test]
fn costs_are_told_from_slow_paths_and_buffers() {
    let has = |kernel: &str, wanted: Value| {
        let code = code(&format!("{EVERYDAY} -k {kernel}"));
        let facts =
            |c: &Value| json!([c["kind"], c["location"]["line"], c["loop_depth"], c["slow_path"]]);
        assert!(
            items(&code["costs"]).iter().any(|cost| facts(cost) == wanted),
            "{}",
            code["costs"]
        );
    };
    has("gelu", json!(["fp64", 100, 1, false]));
    has("permute", json!(["division", 105, 1, false]));
    has("hist", json!(["local-array", 87, 1, false]));
    has("rope", json!(["fp64", 109, 0, true]));
    has("report", json!(["call", 111, 0, false]));

    let report = json(&format!("check {EVERYDAY} -W double-precision,slow-division,local-memory"));
    assert_eq!(flagged(&report, "double-precision"), ["_Z4geluPfi"]);
    assert_eq!(flagged(&report, "slow-division"), ["_Z7permutePKfPfxxx"]);
    assert_eq!(find(&report["findings"], "rule", "slow-division")["location"]["line"], 105);
    run(&format!("check {EVERYDAY} -W local-memory -k report"))
        .stdout_has("arguments of printf")
        .neither_stream_has("Index arrays");
    run(&format!("check {EVERYDAY} -W local-memory -k hist")).stdout_has("indexed at run time");
}

#[test]
fn a_product_keeps_its_accumulators_and_has_no_half_precision() {
    let build = &json(&format!("show {EVERYDAY} -k gemm"))["kernels"][0]["builds"][0];
    assert!(number(&build["code"]["loops"][0]["live_through"]) >= 64);
    assert_eq!(build["instruction_mix"]["half"], 0);
    assert!(build["code"].get("instructions").is_none());
}

#[test]
fn the_users_line_comes_before_the_librarys() {
    let file = "@code/inlined.sm_80.fatbin";
    let spill = code(&format!("{file} -k inlined"))["spills"][0]["location"].take();
    assert_eq!(spill["file"], "src/third_party/tile.cuh");
    let outermost = items(&spill["inlined_from"]).last().unwrap();
    assert_eq!(*outermost, json!({ "file": "src/inlined.cu", "line": 8 }));
    run(&format!("check {file}")).stdout_has("at src/inlined.cu:8");
    run(&format!("show {file} -k inlined --source-root @."))
        .stdout_has("mix(tile);")
        .stdout_has("inlined.cu:8 inlines tile.cuh:9");
}

#[test]
fn spills_count_under_their_setmaxnreg_and_a_lone_kernel_needs_no_name() {
    let caps = code("@code/specialised.sm_90a.fatbin")["register_caps"].take();
    assert_eq!(find(&caps, "registers", 240)["spill_store_bytes"], 0);
    assert!(number(&find(&caps, "registers", 24)["spill_store_bytes"]) > 0);
    run("check @code/specialised.sm_90a.fatbin")
        .exits(0)
        .stdout_has("under a setmaxnreg of 24")
        .neither_stream_has("relax");
    run(&format!("show {EVERYDAY}")).exits(2).stderr_has("--kernel");
}

#[test]
fn a_request_that_the_pool_cannot_meet_is_an_error() {
    assert_eq!(flagged(&json("check @code/pool.sm_90a.fatbin"), "register-pool"), ["starved"]);
    // With no third warpgroup to give registers up, 168 + (168 - 24) still covers 240.
    run("check @code/pool.sm_90a.fatbin -k balanced --block-size 256").exits(0);
    run("check @code/pool.sm_90a.fatbin -k balanced --block-size 128").exits(1);
}

#[test]
fn the_requests_of_several_warpgroups_add_up() {
    let file = "@code/shares.sm_90a.fatbin";
    let report = json(&format!("check {file}"));
    let mut flagged = flagged(&report, "register-pool");
    flagged.sort();
    assert_eq!(flagged, ["greedy", "greedy_by_shuffle"]);
    run(&format!("check {file}")).exits(1).stdout_has("40 + 240 + 240 = 520");
    run(&format!("check {file} --block-size 256")).exits(0);
}

#[test]
fn a_saved_report_answers_for_its_code() {
    let folder = Folder::new();
    let rules = "-D loop-spill,double-precision,slow-division,local-memory";
    folder.write("code.json", run("report @code -f json --code").stdout);
    assert_eq!(
        folder.json(&format!("check code.json {rules}"))["findings"],
        json(&format!("check @code {rules}"))["findings"]
    );
    folder.write("plain.json", run("report @code -f json").stdout);
    let rules = "-D loop-spill,double-precision,local-memory";
    assert_eq!(
        folder.json(&format!("check plain.json {rules}"))["findings"],
        json(&format!("check @code {rules}"))["findings"]
    );
    folder.run("check plain.json -k starved").exits(1);
    folder.run("check plain.json -D slow-division").exits(2).stderr_has("--code");
}

#[test]
fn an_unknown_opcode_leaves_the_code_unknown_and_the_rest_known() {
    let mut cubin = fixture("bin/zoo.cu13.sm_90.cubin");
    // Every EXIT becomes opcode 0.
    let exit = 0x794du64.to_le_bytes();
    for word in cubin.as_chunks_mut::<16>().0.iter_mut().filter(|word| word.starts_with(&exit)) {
        word[..2].copy_from_slice(&[0, 0x70]);
    }
    let folder = Folder::new();
    let build =
        &folder.write("k.cubin", cubin).json("show k.cubin -k spills")["kernels"][0]["builds"][0];
    assert!(build["code"].is_null() && build["loop_spill_bytes"].is_null());
    assert!(build["code_unknown"].as_str().unwrap().contains("opcode 0x0 at offset"));
    assert!(number(&build["spill_store_bytes"]) > 0);
    folder.run("check k.cubin -D loop-spill").exits(2);
}
