//! The work model against a GPU's counters and times. `fixtures/edits` has the builds of a few of
//! the edits that its tables list.

use std::collections::BTreeMap;

use cubinspect_model::{Capability, CodeRequest, Work, WorkChange};
use cubinspect_sass::{Section, summarize};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::harness::{fixture, fixture_path, fixture_text, json, run};

type Row = BTreeMap<String, String>;

/// Each build that is kept, with its row of `table`.
fn builds(table: &str) -> Vec<(String, Row)> {
    let mut found = Vec::new();
    for set in ["initial", "first", "second", "third"] {
        let text = fixture_text(&format!("edits/{set}/cuda/{table}.tsv"));
        let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
        let header = lines.next().unwrap();
        for row in lines.map(|cells| Row::from_iter(header.clone().zip(cells))) {
            let path = format!("edits/{set}/cuda/{}.{}.cubin", row["kernel"], row["edit"]);
            found.extend(fixture_path(&path).exists().then_some((path, row)));
        }
    }
    assert!(found.len() > 30);
    found
}

fn shown(path: &str, options: &str) -> Value {
    json(&format!("show @{path} {options}"))["kernels"][0]["builds"][0].take()
}

fn launch(row: &Row) -> String {
    let [grid, block, n, m] = ["grid", "block", "n", "m"].map(|key| &row[key]);
    format!("--grid {grid} --block-size {block} --argument 3={n} --argument 4={m}")
}

fn assert_near(estimate: &Value, counted: &str, what: &str) {
    let share = estimate.as_f64().unwrap() / counted.parse::<f64>().unwrap();
    assert!((0.95..1.05).contains(&share), "{what}: {share}");
}

#[test]
fn counts_are_within_five_percent_of_the_profilers() {
    for ((path, timed), (_, counted)) in builds("timed").into_iter().zip(builds("counted")) {
        // Its rows are shorter than the assumed ones.
        if timed["kernel"] == "spmv" {
            continue;
        }
        let work = &shown(&path, &launch(&timed))["work"];
        assert_near(&work["instructions"], &counted["instructions"], &path);
        assert_near(&work["sectors"], &counted["l1_sectors"], &path);
        if timed["kernel"] == "checksum" && timed["edit"] == "base" {
            assert_near(&work["shared_wavefronts"], &counted["shared_wavefronts"], &path);
            for pipe in ["alu", "fma", "lsu"] {
                assert_near(&work["pipes"][pipe], &counted[pipe], pipe);
            }
        }
    }
}

#[test]
fn the_gate_agrees_with_the_clock() {
    for (path, row) in builds("timed").into_iter().filter(|(_, row)| row["edit"] != "base") {
        let base = path.replace(&format!(".{}.", row["edit"]), ".base.");
        let is_slower = row["ratio"].parse::<f64>().unwrap() >= 1.25;
        let check = format!("check @{path} --baseline @{base} --block-size {}", row["block"]);
        run(&check).exits(is_slower.into());
    }
}

#[test]
fn less_in_flight_is_named_as_the_cause() {
    for (kernel, edit, cause) in [
        ("initial/cuda/staged", "waits_for_all", "waited for at once"),
        ("second/cuda/scatter", "fenced", "a fence is new in a loop"),
        ("second/cuda/column_sum", "unroll2", "far fewer loads are in flight"),
    ] {
        let [old, new] = ["base", edit].map(|edit| format!("@edits/{kernel}.{edit}.cubin"));
        run(&format!("diff {old} {new} --block-size 128")).exits(0).stdout_has(cause);
    }
}

#[test]
fn other_targets_ask_for_the_same_sectors() {
    let find = |table| builds(table).into_iter().find(|(path, _)| path.contains("heat.base"));
    let [(_, timed), (_, counted)] = ["timed", "counted"].map(|table| find(table).unwrap());
    for sm in [75, 86, 120] {
        let path = format!("edits/heat.sm_{sm}.cubin");
        assert_near(
            &shown(&path, &launch(&timed))["work"]["sectors"],
            &counted["l1_sectors"],
            &path,
        );
    }
}

#[test]
fn a_billion_iterations_are_counted_like_a_few() {
    let instructions = |rows: u32| {
        let options = format!("--grid 1 --block-size 32 --argument 3={rows}");
        shown("edits/second/cuda/column_sum.base.cubin", &options)["work"]["instructions"].take()
    };
    let [few, more, many] = [8, 16, 1 << 30].map(|rows| instructions(rows).as_f64().unwrap());
    assert_eq!(many, few + (more - few) * f64::from((1 << 27) - 1));
}

#[test]
fn an_argument_settles_addresses() {
    let known = |options: &str| {
        let build = shown("edits/second/cuda/column_sum.base.cubin", options);
        let accesses = build["code"]["accesses"].as_array().unwrap().iter();
        accesses.filter(|access| access["transactions"] == 4.0).count()
    };
    assert_eq!([known("--block-size 256"), known("--block-size 256 --argument 4=4096")], [2, 10]);
}

/// The instructions of a cubin's only kernel: from `LDC R1` to the branch to itself.
fn code_of(path: &str) -> Vec<[u8; 16]> {
    let bytes = fixture(path);
    let words = bytes.as_chunks().0.iter().copied();
    let code = words.skip_while(|word| !word.starts_with(&[0x82, 0x7b, 0x01, 0xff]));
    code.take_while(|word| !word.starts_with(&[0x47, 0x79, 0xfc, 0x00, 0xfc, 0xff])).collect()
}

fn estimate(code: &[[u8; 16]]) -> Option<Box<Work>> {
    let parameters = [0x210..0x218, 0x218..0x220, 0x220..0x228, 0x228..0x22c, 0x22c..0x230];
    let parameters = &Vec::from_iter((0..).zip(parameters));
    let section = Section { parameters, ..Section::bare(code.as_flattened(), Capability(90)) };
    summarize(&section, CodeRequest { work: true, ..CodeRequest::default() }).facts.work
}

const MUTATED: [&str; 4] = [
    "edits/first/cuda/spmv.base.cubin",
    "edits/first/cuda/heat.base.cubin",
    "edits/first/cuda/cub_reduce.direct.cubin",
    "edits/initial/cuda/staged.base.cubin",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96, rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn mutated_code_ends_and_is_never_worse_than_itself(
        path in select(&MUTATED[..]),
        flips in prop::collection::vec((any::<Index>(), 12..122usize), 0..6),
        swaps in prop::collection::vec(any::<[Index; 2]>(), 0..3),
        occupancy in 0.01..1.0,
    ) {
        let mut code = code_of(path);
        let count = code.len();
        flips.iter().for_each(|(word, bit)| code[word.index(count)][bit / 8] ^= 1 << (bit % 8));
        swaps.iter().for_each(|[a, b]| code.swap(a.index(count), b.index(count)));
        let work = estimate(&code);
        prop_assert!(work.is_some() || flips.len() + swaps.len() > 0);
        if let Some(work) = work {
            let change = WorkChange::between([&work.summary; 2], [occupancy; 2], 0.0).unwrap();
            prop_assert_eq!((change.ratio, change.regression), (1.0, None));
        }
    }
}
