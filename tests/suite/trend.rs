use serde_json::{Value, json};

use crate::harness::{Folder, fixture, items, json, zip};

/// Three saved reports, in the second of which a kernel spills more.
fn releases() -> Folder {
    let folder = Folder::new();
    for (version, build) in [(1, "base"), (2, "spills-grow"), (3, "sm_90-only")] {
        let labels = format!("--label version=v{version} --label branch=main");
        let line = format!("report @cases/gate.{build}.fatbin {labels} -f json -o {version}.json");
        folder.run(&line).exits(0);
    }
    folder
}

fn each(trend: &Value, key: &str) -> Value {
    items(&trend["points"]).iter().map(|point| point[key].clone()).collect()
}

#[test]
fn points_are_named_by_their_labels_and_agree_with_diff_and_size() {
    let folder = releases();
    let trend = folder.json("trend 1.json 2.json 3.json");
    assert_eq!(each(&trend, "label"), json!(["v1", "v2", "v3"]));
    let (diff, points) = (folder.json("diff 1.json 2.json"), &trend["points"]);
    assert_eq!(points[0]["code_bytes"], diff["summary"]["old_code_bytes"]);
    assert_eq!(points[1]["code_bytes"], diff["summary"]["new_code_bytes"]);
    let spills = |side: &Value| side["spill_bytes"].as_i64().unwrap();
    let changes = items(&diff["changes"]).iter();
    let growth: i64 = changes.map(|change| spills(&change["new"]) - spills(&change["old"])).sum();
    assert!(growth > 0 && growth == spills(&points[1]) - spills(&points[0]));
    assert_eq!(
        points[2]["stored_bytes"],
        json("size @cases/gate.sm_90-only.fatbin")["stored_bytes"]
    );
    assert_eq!(
        folder.json("trend 1.json 2.json")["movers"][0]["family"],
        diff["changes"][0]["family"]
    );
    folder.run("trend 1.json 2.json -f csv").exits(0).stdout_has("\nv2,2.json,true,");
    folder.run("trend 1.json 1.json").exits(0).stdout_has("No family moved");
}

#[test]
fn what_is_unknown_or_unreadable_is_no_zero() {
    let trend = json("trend @bin/zoo.cu13.sm_90.log @bin/zoo.cu13.ptx");
    assert_eq!(each(&trend, "label"), json!(["zoo.cu13.sm_90.log", "zoo.cu13.ptx"]));
    assert!(
        trend["points"][0]["stored_bytes"].is_null() && trend["points"][1]["spill_bytes"].is_null()
    );
    let cut = releases().run("trend 1.json absent.json 3.json -f json").exits(2);
    assert_eq!(each(&cut.stderr_has("absent.json").json(), "label"), json!(["v1", "v3"]));
}

#[test]
fn a_filter_need_only_match_in_one_build() {
    let folder = releases();
    folder.run("trend 1.json @bin/zoo.o -k hungry").exits(0);
    folder.run("trend 1.json @bin/zoo.o -k nothing_like_it").exits(2);
}

#[test]
fn reports_with_different_labels_keep_their_own_samples() {
    let folder = releases();
    let metrics = |files| {
        let text = folder.run(&format!("report {files} -f openmetrics --per-kernel")).exits(0);
        Vec::from_iter(text.stdout.lines().map(str::to_owned))
    };
    let (mut both, mut apart) =
        (metrics("1.json 2.json"), [metrics("1.json"), metrics("2.json")].concat());
    both.sort();
    apart.sort();
    apart.dedup();
    assert_eq!(both, apart);
    folder.run("report 1.json 2.json").exits(0).stderr_has("version=v1, version=v2");
    folder.run("report 1.json 2.json @bin/zoo.o -f openmetrics").exits(2).stderr_has("kept apart");
}

#[test]
fn no_findings_is_a_sample_of_zero() {
    let zero = r#"cubinspect_findings{arch="sm_90",rule="",severity="error"} 0"#;
    Folder::new().run("report @bin/zoo.cu13.sm_90.cubin -f openmetrics").stdout_has(zero);
}

#[test]
fn a_kernels_series_survives_a_release() {
    let (folder, library) = (Folder::new(), fixture("bin/libzoo.so"));
    let [old, new] = ["1.9.0", "2.0.0rc1"].map(|version| {
        let wheel = format!("{version}/zoo-{version}-py3-none-any.whl");
        folder.write(&wheel, zip(&[("zoo/libzoo.so", &library)]));
        folder.run(&format!("report {wheel} -f openmetrics --per-kernel")).exits(0).stdout
    });
    assert!(old == new && new.contains("artifact=\"zoo.whl!zoo/libzoo.so\""), "{new}");
}
