//! The advice of `show`, `launch` and `diff` on kernels that were timed.

use serde_json::Value;

use crate::harness::{Folder, find, items, json, run};

/// `after` has (256, 3) on `gemm`, (128, 3) for (128, 4) on `attn`, and no doubles or 64-bit indices.
const BEFORE: &str = "@advice/before.fatbin";
const AFTER: &str = "@advice/after.fatbin";

fn advice(line: &str) -> Value {
    json(&format!("show {line}"))["kernels"][0]["advice"].take()
}

fn text(item: &Value) -> &str {
    item["text"].as_str().unwrap()
}

#[test]
fn a_cap_that_would_spill_is_not_advised() {
    for block in ["", "--block-size 256"] {
        let all = advice(&format!("{BEFORE} -k gemm {block}"));
        let sets = |item: &Value| !item["register_cap"].is_null() || !item["block_size"].is_null();
        assert!(!items(&all).iter().any(sets), "{all}");
    }
    run(&format!("show {BEFORE} -k gemm --block-size 256")).neither_stream_has("3 blocks");
    run(&format!("check {BEFORE} -k gemm --block-size 256 --min-occupancy 50%"))
        .stdout_has("3 blocks of 256 per SM allow at most 80 registers")
        .stdout_has("cubinspect tune");
}

#[test]
fn spills_in_a_loop_get_the_next_bounds_and_then_advice_rests() {
    let first = &advice(&format!("{BEFORE} -k attn"))[0];
    assert_eq!(first["register_cap"], 168);
    assert!(text(first).contains("__launch_bounds__(128, 3)") && text(first).contains("4 → 3"));
    let findings = json(&format!("check {BEFORE} -k attn"))["findings"].take();
    assert_eq!(find(&findings, "rule", "register-spill")["help"], first["text"]);
    let then = advice(&format!("{AFTER} -k attn"));
    assert!(items(&then).iter().all(|item| item["register_cap"].is_null()), "{then}");
}

#[test]
fn spills_under_setmaxnreg_get_new_caps() {
    // With these caps ptxas 13.0 spills on neither side.
    let all = advice("@advice/specialised.fatbin");
    assert!(text(&all[0]).contains("from 24 to 72, and lower the other from 240 to 216"), "{all}");
    assert!(!all.to_string().contains("launch_bounds"), "{all}");
    let findings = json("check @advice/specialised.fatbin")["findings"].take();
    assert_eq!(find(&findings, "rule", "register-spill")["help"], all[0]["text"]);
}

#[test]
fn costs_are_named_only_where_the_author_can_fix_them() {
    let first = |kernel| advice(&format!("{BEFORE} -k {kernel}"))[0].clone();
    assert!(text(&first("gelu")).contains("FP64 arithmetic in a loop at everyday.cu:100"));
    assert!(text(&first("permute")).contains("division in a loop at everyday.cu:105"));
    assert_eq!(first("hist")["kind"], "local-array");
    assert_eq!([first("rope"), first("report")], [Value::Null, Value::Null]);
}

#[test]
fn what_was_not_examined_is_not_called_fine() {
    run("show @bin/zoo.cu13.ptx -k plain")
        .stdout_has("cubinspect tune")
        .neither_stream_has("no change");
    run("show @bin/zoo.cu13.sm_90.log -k plain").stdout_has("not examined");
}

#[test]
fn a_kernel_that_may_depend_on_its_block_gets_none_to_paste() {
    let line = format!("launch {BEFORE} -k reduce --gpu h100");
    run(&line).exits(0).stdout_has("may depend on its block size").neither_stream_has("1024");
    let launch = &json(&line)["launches"][0];
    assert!(launch["block"][0] == 1024 && launch["block_caveat"].is_string(), "{launch}");
    run(&format!("{line} --block-size 256")).stdout_has("dim3 block(256, 1, 1);");
    run(&format!("show {BEFORE} -k reduce")).stdout_has("may depend on its block size");
}

#[test]
fn triton_is_spoken_to_in_its_own_terms() {
    run("report @triton").stdout_has("num_warps=8, num_stages=3").stdout_has("131,072");
    run("show @triton -k matmul").stdout_has("num_stages").neither_stream_has("__launch_bounds__");
    run("launch @triton --gpu a100").neither_stream_has("cudaFuncSetAttribute");
}

#[test]
fn a_block_given_up_to_be_rid_of_spills_in_a_loop_is_no_regression() {
    let changes = json(&format!("diff {BEFORE} {AFTER}"))["changes"].take();
    let [attn, gemm] = ["attn", "gemm"].map(|name| find(&changes, "display_name", name));
    assert!(attn["status"] == "improved" && attn["trade_off"] == true, "{attn}");
    assert!(attn["reasons"].to_string().contains("likely cause: register cap 128 → 168"), "{attn}");
    assert!(gemm["status"] == "worse" && gemm["trade_off"] == false, "{gemm}");

    let folder = Folder::new();
    folder.run(&format!("check {BEFORE} --baseline b --update-baseline")).exits(0);
    folder.run(&format!("check {AFTER} --baseline b -k attn")).exits(0);
    // A baseline that has neither the work nor where its spills lie is judged by occupancy.
    let keep = |word: &&str| !word.starts_with("loop-spills=") && !word.starts_with("work=");
    let bare = |line: &str| Vec::from_iter(line.split(' ').filter(keep)).join(" ") + "\n";
    folder.write("b", folder.read("b").lines().map(bare).collect::<String>());
    folder.run(&format!("check {AFTER} --baseline b -k attn")).exits(1);
}

#[test]
fn a_diff_names_new_costs_with_their_lines() {
    run(&format!("diff {AFTER} {BEFORE} --all"))
        .stdout_has("new FP64 arithmetic in a loop at everyday.cu:100")
        .stdout_has("64-bit integer division in a loop at everyday.cu:105");
}
