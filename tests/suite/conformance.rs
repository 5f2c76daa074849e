//! Every value against what NVIDIA's compilers, disassembler and driver say.

use serde_json::{Value, json};

use crate::harness::{find, fixture_json, fixtures, flagged, items, json, run, table};

/// Each expected kernel matches a reported one of its own, on every key that it states.
fn assert_same_kernels(input: &str, expected: &[Value], reported: &[Value]) {
    let mut pool: Vec<_> = reported.iter().collect();
    for want in expected {
        let agrees = |got: &&Value| want.as_object().unwrap().iter().all(|(k, v)| got[k] == *v);
        let at = pool.iter().position(agrees).unwrap_or_else(|| {
            let named: Vec<_> = pool.iter().filter(|got| got["name"] == want["name"]).collect();
            panic!("{input}: expected {want}, got {}", json!(named))
        });
        pool.remove(at);
    }
    assert!(pool.is_empty(), "{input}: {} kernels too many", pool.len());
}

fn assert_as_recorded(input: &str, answer: &str) {
    let (expected, outcome) = (fixture_json(answer), run(&format!("report @{input} -f json")));
    let report = outcome.json();
    outcome.exits(if report["complete"] == true { 0 } else { 2 });
    assert!(
        expected.get("complete").is_none_or(|complete| *complete == report["complete"]),
        "{input}"
    );
    assert_same_kernels(input, items(&expected["kernels"]), items(&report["kernels"]));
    for rule in expected["rules"].as_array().into_iter().flatten() {
        assert!(!flagged(&report, rule.as_str().unwrap()).is_empty(), "{input}: no {rule}");
    }
    let errors = items(&report["findings"]).iter().filter(|f| f["rule"] == "compiler-error");
    assert_eq!(errors.count() as u64, expected["compiler_errors"].as_u64().unwrap_or(0), "{input}");
}

#[test]
fn binaries_ptx_and_their_logs_agree_with_the_compiler() {
    for answer in fixtures("expected", ".json") {
        assert_as_recorded(&answer.replace("expected/", "bin/").replace(".json", ""), &answer);
    }
}

#[test]
fn every_form_of_log_gives_its_values() {
    for answer in fixtures("logs", ".json") {
        assert_as_recorded(&answer.replace(".json", ".log"), &answer);
    }
}

/// The cubins that the recorded GPU loads, each with the driver's answers.
pub(crate) fn driver_answers(driver: &Value) -> impl Iterator<Item = (&String, &[Value])> {
    let files = driver["files"].as_object().unwrap().iter();
    files
        .filter(|(name, rows)| name.ends_with(".cubin") && rows.is_array())
        .map(|(n, r)| (n, items(r)))
}

#[test]
fn occupancy_agrees_with_the_driver() {
    let driver = fixture_json("driver.json");
    for (file, rows) in driver_answers(&driver) {
        for (at, dynamic) in items(&driver["dynamic_shared"]).iter().enumerate() {
            for (column, block) in items(&driver["block_sizes"]).iter().enumerate() {
                let line =
                    format!("report @bin/{file} --block-size {block} --dynamic-shared {dynamic}");
                let report = json(&line);
                for row in rows {
                    let kernel = find(&report["kernels"], "name", row["name"].clone());
                    for key in ["registers", "shared_bytes", "max_block_size"] {
                        assert_eq!(kernel[key], row[key], "{line}: {key} of {}", row["name"]);
                    }
                    // The driver's query ignores launch bounds, though its launch does not.
                    let launches = block.as_u64() <= row["max_block_size"].as_u64();
                    let blocks =
                        if launches { &row["blocks_per_sm"][at][column] } else { &json!(0) };
                    assert_eq!(
                        kernel["occupancy"]["blocks_per_sm"], *blocks,
                        "{line}: {}",
                        row["name"]
                    );
                }
            }
        }
    }
}

#[test]
fn check_refuses_the_launches_that_the_driver_refused() {
    let driver = fixture_json("driver.json");
    let rows = &driver["files"]["zoo.cu13.sm_90.cubin"];
    for launch in rows[0]["launch_without_opt_in"].as_object().unwrap().keys() {
        let options = format!("--block-size {}", launch.replace('/', " --dynamic-shared "));
        let report = json(&format!("check @bin/zoo.cu13.sm_90.cubin -D shared-opt-in {options}"));
        for row in items(rows) {
            let refuses = |f: &Value| f["kernel"] == row["name"] && f["severity"] == "error";
            let failed = row["launch_without_opt_in"][launch] != "CUDA_SUCCESS";
            assert_eq!(
                items(&report["findings"]).iter().any(refuses),
                failed,
                "{launch} {}",
                row["name"]
            );
        }
    }
}

#[test]
fn spill_lines_agree_with_the_disassembler() {
    let report = json("report @bin/zoo.lineinfo.sm_90.cubin");
    let mut sites = Vec::new();
    for kernel in items(&report["kernels"]) {
        sites.extend(items(&kernel["spill_sites"]).iter().map(|site| {
            let at = &site["location"];
            [&kernel["name"], &at["file"], &at["line"], &site["store_bytes"], &site["load_bytes"]]
                .map(|value| value.to_string().replace('"', ""))
        }));
    }
    sites.sort();
    assert_eq!(sites, table("spill-lines.tsv"));
}

#[test]
fn a_module_states_its_banks_globals_toolkit_and_flags() {
    for (file, toolkit) in
        [("zoo.cu13.sm_86", "13.5"), ("zoo.cu12.sm_80", "12.9"), ("zoo.cu11.sm_80", "11.8")]
    {
        let (cubin, log) =
            (json(&format!("report @bin/{file}.cubin")), json(&format!("report @bin/{file}.log")));
        let (module, logged) = (&cubin["modules"][0], &log["modules"][0]);
        assert_eq!(module["toolkit"], toolkit);
        assert_eq!(module["constant_bytes"]["3"], 4000);
        assert_eq!(module["constant_bytes"], logged["constant_bytes"]);
        assert_eq!(module["global_bytes"], logged["global_bytes"]);
    }
    let module = &json("report @bin/zoo.lineinfo.sm_90.cubin")["modules"][0];
    assert_eq!(module["flags"], "-lineinfo -arch sm_90");
}
