//! The cause that `show` names for each kind of fault, how much it prints, and the lines to paste.
//! `tests/integrations/test_advice.py` follows the same advice with the real compiler.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::harness::{Folder, find, fixture, items, json, run};

const REMEDIES: &str = "@advice/remedies.fatbin";

fn advice(kernel: &str) -> Value {
    json(&format!("show {REMEDIES} -k {kernel}"))["kernels"][0]["advice"].take()
}

fn first_text(kernel: &str) -> String {
    advice(kernel)[0]["text"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_summary_has_at_most_50_lines_with_the_advice_in_the_first_12() {
    for (line, columns) in [
        ("@advice/before.fatbin -k attn", "80"),
        ("@advice/before.fatbin -k gemm --block-size 256", "60"),
        ("@advice/specialised.fatbin", "200"),
        ("@bin/zoo.o -k spills", "80"),
    ] {
        let folder = Folder::new();
        let mut show = folder.command(&format!("show {line}"));
        let shown = crate::harness::Outcome::of(show.env("COLUMNS", columns)).exits(0).stdout;
        let lines = Vec::from_iter(shown.lines());
        assert!(lines.len() <= 50 && lines[1].contains("verdict:"), "{shown}");
        assert!(lines[..12].iter().any(|line| line.starts_with("  1.")), "{shown}");
    }
}

#[test]
fn the_bottleneck_comes_with_its_assumptions_and_ranks_the_loops() {
    run(&format!("show {REMEDIES} -k warpgroup"))
        .stdout_has("limited by the tensor cores")
        .stdout_has("tensor 100%")
        .stdout_has("assumes:");
    let shown = run(&format!("show {REMEDIES} -k mirror")).stdout;
    assert!(shown.lines().any(|line| line.starts_with("loop") && line.contains("work")), "{shown}");
}

#[test]
fn a_stub_gets_no_bottleneck() {
    run("show @cases/hollow.fatbin -k * --arch 80 --top 9")
        .stdout_has("verdict: its body is empty");
}

#[test]
fn more_occupancy_is_only_for_a_kernel_that_is_latency_bound() {
    let kinds = |kernel| {
        let all = advice(&format!("{kernel} --block-size 32"));
        items(&all).iter().any(|item| item["kind"] == "block-size" || item["kind"] == "occupancy")
    };
    assert_eq!(["chase", "warpgroup", "mirror"].map(kinds), [true, false, false]);
    assert_eq!(advice("warpgroup"), serde_json::json!([]));
}

#[test]
fn a_padding_is_given_in_bytes_and_only_where_it_fits() {
    assert_eq!(advice("turn")[0]["padding_bytes"], 16);
    assert!(first_text("turn").contains("rows are 512 bytes"));
    assert!(advice("mirror")[0]["padding_bytes"].is_null());
    assert!(first_text("mirror").contains("limit of 48.0 KiB"));
}

#[test]
fn the_real_cause_is_named() {
    for (kernel, cause) in [
        ("gather", "parameter 1 (counted from 0; 128 bytes)"),
        ("gather", "__grid_constant__"),
        // ptxas -v states a frame of 2,432 bytes.
        ("search", "walk takes 2,432 bytes"),
        ("total", "`double` variable"),
        ("scaled", "`double` as a template argument"),
        ("row_sums", "the stride between threads is a parameter"),
    ] {
        assert!(first_text(kernel).contains(cause), "{kernel}: {}", advice(kernel));
    }
    assert_eq!(items(&advice("gather")).len(), 1);
    run(&format!("show {REMEDIES} -k row_sums")).neither_stream_has("none is wasteful");
}

#[test]
fn source_that_is_newer_than_the_build_is_marked() {
    let folder = Folder::new();
    folder.write("k.fatbin", fixture("advice/remedies.fatbin"));
    folder.write("remedies.cu", fixture("src/remedies.cu"));
    let set_age = |name, seconds| {
        let file = File::options().write(true).open(folder.path(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(seconds)).unwrap();
    };
    set_age("remedies.cu", 60);
    folder.run("show k.fatbin -k total").stdout_has("sum +=").neither_stream_has("newer");
    set_age("k.fatbin", 120);
    folder.run("show k.fatbin -k total").stdout_has("[file is newer than the build]");
}

#[test]
fn lines_to_paste_keep_what_the_kernel_needs() {
    assert_eq!(advice("mix")[0]["paste"], "__launch_bounds__(256, 4, 2)");
    run(&format!("launch {REMEDIES} -k exchange --gpu h100 --block-size 256"))
        .stdout_has(
            "cudaFuncSetAttribute(exchange, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);",
        )
        .stdout_has("upper bound");
    run(&format!("check {REMEDIES} -k turn --target b200"))
        .stdout_has("code=sm_100a (after porting");
    run("check @bin/zoo.cu13.sm_90.cubin -k plain --target b200").stdout_has("code=sm_100 or");
}

#[test]
fn size_lists_device_data_and_ranks_the_cuts() {
    let size = json("size @advice/tables.fatbin");
    // Two objects, each for two architectures, of 1,024 words.
    let table = find(&size["variables"], "name", "jump_table");
    assert!(table["copies"] == 4 && table["decoded_bytes"] == 4 * 4096, "{table}");
    assert_eq!(find(&size["savings"], "kind", "duplicate-data")["decoded_bytes"], 2 * 4096);
    let dropped = items(&size["savings"]).iter().filter(|saving| saving["kind"] == "architecture");
    assert!(dropped.map(|saving| &saving["arch"]).eq(["sm_86"]));
    assert!(
        items(&size["savings"]).is_sorted_by_key(|each| -each["stored_bytes"].as_i64().unwrap())
    );
    run("size @advice/tables.fatbin").stdout_has("without compute_86: kernels missing on H100");
    assert_eq!(json("size @advice/tables.fatbin --arch 86")["savings"], serde_json::json!([]));
}
