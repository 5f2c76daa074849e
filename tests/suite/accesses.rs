//! Bank conflicts and sectors. The tables in `fixtures/accesses` are Nsight Compute's counts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::{Folder, find, flagged, items, json, run, table};

const EVERYDAY: &str = "@code/everyday.sm_90.fatbin";
const PADDED: &str = "@accesses/padded.fatbin";
const STRIDES: &str = "@accesses/strides.fatbin";
const SAMPLES: &str = "@accesses/samples.fatbin";
const TILES: &str = "@accesses/tiles.fatbin";
const STENCIL: &str = "-k stencil --block-size 32x8";

struct Counted {
    kernel: String,
    block: String,
    offset: u64,
    space: String,
    transactions: f64,
    ideal: f64,
}

fn counters(set: &str) -> Vec<Counted> {
    let rows = table(&format!("accesses/{set}.tsv")).into_iter();
    let counted = rows.map(|[kernel, block, offset, space, requests, transactions, ideal, _]| {
        let mean = |total: String| total.parse::<f64>().unwrap() / requests.parse::<f64>().unwrap();
        let (transactions, ideal) = (mean(transactions), mean(ideal));
        Counted { kernel, block, offset: offset.parse().unwrap(), space, transactions, ideal }
    });
    counted.collect()
}

/// For each kernel that `show` lists.
fn accesses(line: &str) -> BTreeMap<String, Vec<Value>> {
    let shown = json(&format!("show {line}"));
    let each = |kernel: &Value| {
        let list = items(&kernel["builds"][0]["code"]["accesses"]).to_vec();
        (kernel["name"].as_str().unwrap().to_owned(), list)
    };
    items(&shown["kernels"]).iter().map(each).collect()
}

fn threads(block: &str) -> u32 {
    block.split('x').map(|extent| extent.parse::<u32>().unwrap()).product()
}

/// Returns the share that is known.
fn check_against_counters(set: &str, gives_shape: bool) -> f64 {
    let (mut rows, mut by_block, mut known) = (counters(set), BTreeMap::new(), 0);
    // With no shape, the answers are for whole warps.
    rows.retain(|row| gives_shape || threads(&row.block).is_multiple_of(32));
    for row in &rows {
        let flag = if gives_shape { format!("--block-size {}", row.block) } else { String::new() };
        let line = format!("@accesses/{set}.fatbin -k * --all {flag}");
        let found = by_block.entry(flag).or_insert_with(|| accesses(line.trim()));
        let is_it = |each: &&Value| each["offset"] == row.offset && each["space"] == row.space;
        let access = found[&row.kernel].iter().find(is_it).unwrap();
        assert_eq!(access["transactions"].is_null(), access["unknown"].is_string());
        for (key, counted) in [("transactions", row.transactions), ("ideal", row.ideal)] {
            let Some(said) = access[key].as_f64() else { continue };
            assert!((said - counted).abs() <= 0.05 * counted, "{}: {counted} {access}", row.kernel);
        }
        known += u32::from(access["unknown"].is_null());
    }
    f64::from(known) / rows.len() as f64
}

#[test]
fn what_is_known_is_what_the_profiler_counted() {
    for set in ["strides", "divergent", "textbook", "samples", "tiles"] {
        assert!(check_against_counters(set, true) >= 0.75, "{set}");
        assert!(check_against_counters(set, false) > 0.25, "{set}");
    }
}

#[test]
fn other_targets_compute_the_same_addresses() {
    let rows = counters("strides");
    for sm in [75, 80, 120] {
        for block in ["128x1x1", "32x32x1"] {
            let found = accesses(&format!(
                "@accesses/strides.sm_{sm}.fatbin -k * --all --block-size {block}"
            ));
            for (kernel, list) in found {
                let own = rows.iter().filter(|row| row.kernel == kernel && row.block == block);
                let counted: BTreeSet<_> = own
                    .map(|row| format!("{} {}", json!(row.space), json!(row.transactions)))
                    .collect();
                if counted.is_empty()
                    || ["looked_up", "column_by_parameter", "row_sums"].contains(&&*kernel)
                {
                    continue;
                }
                let said =
                    list.iter().map(|each| format!("{} {}", each["space"], each["transactions"]));
                assert_eq!(said.collect::<BTreeSet<_>>(), counted, "sm_{sm} {kernel}");
            }
        }
    }
}

#[test]
fn what_the_code_cannot_tell_is_unknown_with_its_cause() {
    let divergent = "@accesses/divergent.fatbin";
    for (file, kernel, cause) in [
        (STRIDES, "looked_up", "data"),
        (STRIDES, "column_by_parameter", "parameter-stride"),
        // A bare count does not say how long the rows are.
        (STRIDES, "transpose_plain", "block-shape"),
        (divergent, "shifted", "alignment"),
        (divergent, "first_few", "lanes"),
        (divergent, "sum_modulo", "skipped"),
        (TILES, "pipeline", "skipped"),
        (TILES, "odd_rows", "ragged"),
        (TILES, "first_warps", "varies"),
        (TILES, "until_small", "varies"),
    ] {
        let found = accesses(&format!("{file} -k {kernel} --block-size 128"));
        assert!(found.values().flatten().any(|each| each["unknown"] == cause), "{kernel}");
    }
}

#[test]
fn rows_with_a_pitch_are_known_for_vectors_alone() {
    let causes = |line: String| -> BTreeSet<_> {
        accesses(&line).values().flatten().map(|each| each["unknown"].to_string()).collect()
    };
    assert_eq!(causes(format!("{TILES} -k turn_vectors --block-size 256")), ["null".into()].into());
    let scalars = causes(format!("{STRIDES} -k product_rows --block-size 16x16"));
    assert!(scalars.contains("\"parameter\""));
}

#[test]
fn an_access_with_no_sure_mean_still_has_its_verdict() {
    let line = format!("{SAMPLES} -k matrix_vector --block-size 128");
    let found = accesses(&line).into_values().next().unwrap();
    let ragged = find(&json!(found), "unknown", "ragged").clone();
    assert_eq!(ragged["transactions"], Value::Null);
    // Each lane reads half of a `half2`.
    assert_eq!(ragged["nominal"], json!({"transactions": 4.0, "ideal": 2.0}));
    assert_eq!(ragged["wasteful"], true);
    run(&format!("show {line}")).stdout_has("32 global loads");
}

#[test]
fn one_row_can_be_given_where_a_bare_count_will_not_do() {
    let check = |block| {
        run(&format!("check {TILES} -k group_sums -D uncoalesced-access --block-size {block}"))
    };
    check("256").exits(2).stderr_has("256x1");
    check("256x1").exits(1).stdout_has("8 sectors instead of 4");
}

#[test]
fn show_names_a_conflict_and_a_padding_that_fixes_it() {
    run(&format!("show {EVERYDAY} {STENCIL}"))
        .stdout_has("32-way bank conflict")
        .stdout_has("pad each row by 4 bytes.");
    run(&format!("show {PADDED} {STENCIL}"))
        .neither_stream_has("bank conflict")
        .stdout_has("none is wasteful");
    run(&format!("show {EVERYDAY} -k stencil"))
        .neither_stream_has("none is wasteful")
        .stdout_has("--block-size 32x8");

    let gemm = accesses(&format!("{EVERYDAY} -k gemm")).into_values().next().unwrap();
    let stores = gemm.iter().filter(|each| {
        each["store"] == true && each["wasteful"] == true && each["space"] == "shared"
    });
    let lines: BTreeSet<_> = stores
        .map(|each| {
            format!("{} {} {}", each["location"]["line"], each["ways"], each["padding"]["bytes"])
        })
        .collect();
    assert_eq!(lines, ["18 2 16".to_owned(), "19 2 16".to_owned()].into());
}

#[test]
fn the_rules_gate_and_never_pass_for_lack_of_a_shape() {
    run(&format!("check {EVERYDAY} {STENCIL}")).exits(0).neither_stream_has("conflict");
    run(&format!("check {EVERYDAY} {STENCIL} -D bank-conflict"))
        .exits(1)
        .stdout_has("everyday.cu:70");
    run(&format!("check {PADDED} {STENCIL} -D bank-conflict -D uncoalesced-access")).exits(0);
    run(&format!("check {PADDED} -k stencil -D bank-conflict")).exits(2).stderr_has("32x8");
    let report = json(&format!(
        "check {STRIDES} --block-size 32x32 -k column_write -k copy -k one_field -W uncoalesced-access"
    ));
    assert_eq!(flagged(&report, "uncoalesced-access"), ["column_write", "one_field"]);
}

#[test]
fn a_saved_report_checks_like_its_source_or_says_that_it_cannot() {
    let folder = Folder::new();
    folder
        .run(&format!("report {EVERYDAY} {STENCIL} -W bank-conflict --format json -o with.json"))
        .exits(0);
    folder.run(&format!("report {EVERYDAY} {STENCIL} --format json -o without.json")).exits(0);
    let finding = |input: &str| {
        let report = folder.json(&format!("check {input} {STENCIL} -D bank-conflict"));
        find(&report["findings"], "rule", "bank-conflict")["message"].clone()
    };
    assert_eq!(finding("with.json"), finding(EVERYDAY));
    folder.run("check with.json --block-size 8x32 -D bank-conflict").exits(2);
    folder.run("check without.json --block-size 32x8 -D bank-conflict").exits(2);
}

#[test]
fn diff_names_a_conflict_that_is_new_or_gone() {
    run(&format!("diff {PADDED} {EVERYDAY} {STENCIL}")).stdout_has("new: 32-way bank conflict");
    run(&format!("diff {EVERYDAY} {PADDED} {STENCIL}")).stdout_has("gone: 32-way bank conflict");
    run(&format!("diff {EVERYDAY} {PADDED} -k gemm")).neither_stream_has("conflict");
}
