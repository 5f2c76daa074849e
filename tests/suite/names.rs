//! Kernel names: ids that baselines hold, variants, and the join with a profile.

use serde_json::{Value, json};

use crate::harness::{Folder, Outcome, find, items, log_block, run, table};

/// A build log with a kernel for each form of name.
pub(crate) fn log_of_every_form() -> String {
    let block = |[symbol, ..]: [String; 5]| log_block(&symbol, "sm_90", 0, "8 registers");
    table("names.tsv").into_iter().map(block).collect()
}

/// Users' baselines hold the ids, so a change to one needs a migration.
#[test]
fn ids_and_display_names_are_as_released() {
    let folder = Folder::new();
    let report = folder.write("build.log", log_of_every_form()).json("report build.log");
    let (kernels, rows) = (items(&report["kernels"]), table::<5>("names.tsv"));
    assert_eq!(kernels.len(), rows.len());
    for (kernel, [symbol, id, display_name, family, _]) in kernels.iter().zip(rows) {
        let keys = ["name", "id", "display_name", "family"];
        assert_eq!(
            keys.map(|key| kernel[key].as_str().unwrap()),
            [&symbol, &id, &display_name, &family]
        );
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

#[test]
fn a_printed_label_selects_the_triton_variants_that_have_it() {
    let table = run("report @profiles/triton -f markdown").stdout;
    let names = crate::printed::names("markdown", &table);
    let name = &names[0];
    let labelled = names.iter().filter(|other| *other == name).count();
    assert!(name.contains("num_warps=") && labelled < names.len(), "{table}");

    let folder = Folder::new();
    let count = |option: &str| {
        let report =
            Outcome::of(folder.command("report @profiles/triton -f json").args([option, name]));
        items(&report.exits(0).json()["kernels"]).len()
    };
    assert_eq!([count("--kernel"), count("--exclude-kernel")], [labelled, names.len() - labelled]);
    let section = format!("[[kernel]]\nname = {}\nmax-registers = 1", Value::from(&**name));
    let report = folder.write("cubinspect.toml", section).json("check @profiles/triton");
    let over_budget = items(&report["findings"]).iter().filter(|each| each["rule"] == "budget");
    assert_eq!(over_budget.count(), labelled);
}
