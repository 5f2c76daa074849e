//! Kernel names: ids that baselines hold, and the join with a profile.

use serde_json::json;

use crate::harness::{Folder, find, items, log_block, table};

/// A build log with a kernel for each form of name.
pub(crate) fn log_of_every_form() -> String {
    let block = |[symbol, ..]: [String; 5]| log_block(&symbol, "sm_90", 0, "8 registers");
    table("names.tsv").into_iter().map(block).collect()
}

/// Users' baselines hold the ids and the sketches, so a change to either needs a migration.
#[test]
fn ids_and_display_names_are_as_released() {
    let folder = Folder::new();
    let report = folder.write("build.log", log_of_every_form()).json("report build.log");
    folder.run("check build.log --baseline base --update-baseline").exits(0);
    let (kernels, baseline, rows) =
        (items(&report["kernels"]), folder.read("base"), table("names.tsv"));
    assert_eq!(kernels.len(), rows.len());
    for (kernel, [symbol, id, display_name, family, sketch]) in kernels.iter().zip(rows) {
        let keys = ["name", "id", "display_name", "family"];
        assert_eq!(
            keys.map(|key| kernel[key].as_str().unwrap()),
            [&symbol, &id, &display_name, &family]
        );
        let is_recorded = |line: &str| line.starts_with(&id) && line.contains(&sketch);
        assert!(sketch == "-" || baseline.lines().any(is_recorded), "{id}");
    }
}

/// As in an autotuner's trace.
#[test]
fn each_of_a_templates_many_instances_gets_its_own_launches() {
    let instances = 1..=300u64;
    let block = |n| log_block(&format!("_Z4gemmILi{n}EEvPf"), "sm_90", 0, "32 registers");
    let event = |n| {
        let args = json!({"device": 0, "grid": [1, 1, 1], "block": [128, 1, 1]});
        json!({"ph": "X", "cat": "kernel", "name": format!("void gemm<{n}>(float*)"), "dur": n, "args": args})
    };
    let trace = json!({
        "deviceProperties": [{"id": 0, "computeMajor": 9, "computeMinor": 0}],
        "traceEvents": Vec::from_iter(instances.clone().map(event)),
    });
    let folder = Folder::new();
    folder.write("build.log", String::from_iter(instances.clone().map(block)));
    let report =
        folder.write("trace.json", trace.to_string()).json("check build.log --profile trace.json");
    assert_eq!(items(&report["kernels"]).len(), 300);
    for n in instances {
        let kernel = find(&report["kernels"], "id", format!("gemm<{n}>"));
        assert_eq!(kernel["launches"][0]["duration_ns"], n * 1000);
    }
}
