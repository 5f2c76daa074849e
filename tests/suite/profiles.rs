//! Profiles. The right launches are the driver's, in `solver.launches.jsonl`.

use std::io::Read;

use serde_json::{Value, json};

use crate::harness::{Folder, find, fixture, fixture_text, flagged, gzip, items, json, run, utf16};

const SOLVER: &str = "@profiles/solver.o.gz";
const EXACT: &str = "@profiles/solver.sqlite.gz";
/// For sm_75, sm_80 and sm_90. Its anonymous namespace differs, so only a name finds `tile`.
const PORTABLE: &str = "@profiles/solver.fatbin @profiles/solver.ncu-raw.csv.gz";

const RELAX: &str = "_ZN6solver5relaxEPfi";
const RELAX_WIDE: &str = "_ZN6solver10relax_wideEPfi";
const STAGE: &str = "_ZN6solver5stageEPfi";
const SMOOTH: &str = "_ZN6solver6smoothIfLi2ELNS_4EdgeE0EEEvPT_PKS2_i";

fn unzipped(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let packed = fixture(&format!("profiles/{name}.gz"));
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    bytes
}

fn launches<'a>(report: &'a Value, symbol: &str) -> &'a [Value] {
    items(&find(&report["kernels"], "name", symbol)["launches"])
}

#[track_caller]
fn assert_launches_are_the_drivers(report: &Value, rounding: u64) {
    let lines = fixture_text("profiles/solver.launches.jsonl");
    for line in lines.lines() {
        let right: Value = serde_json::from_str(line).unwrap();
        let shared = |launch: &Value| launch["dynamic_shared_bytes"].as_u64().unwrap();
        let is_right = |ours: &Value| {
            ["count", "grid", "block", "blocks_per_sm"].iter().all(|key| ours[key] == right[key])
                && shared(ours).abs_diff(shared(&right)) <= rounding
        };
        let ours = launches(report, right["name"].as_str().unwrap());
        assert!(ours.iter().any(is_right), "{right} is not among {ours:?}");
    }
    let shapes = items(&report["kernels"]).iter().map(|kernel| items(&kernel["launches"]).len());
    assert_eq!(shapes.sum::<usize>(), lines.lines().count());
    assert_eq!(report["profile"]["launches"], 22);
    assert_eq!(report["profile"]["unmatched"], json!([]));
    assert_eq!(report["complete"], true);
}

/// A PyTorch trace on a GPU of this version, from names and block sizes.
fn trace(version: [u32; 2], launches: &[(&str, u32)]) -> String {
    let event = |(name, threads): &(&str, u32)| {
        let args = json!({"device": 0, "grid": [1024, 1, 1], "block": [threads, 1, 1], "shared memory": 256});
        json!({"ph": "X", "cat": "kernel", "name": name, "dur": 2, "args": args})
    };
    let device =
        json!({"id": 0, "computeMajor": version[0], "computeMinor": version[1], "numSms": 58});
    let events: Vec<_> = launches.iter().map(event).collect();
    json!({"deviceProperties": [device], "traceEvents": events}).to_string()
}

#[test]
fn every_export_gives_the_drivers_launches() {
    for (export, rounding) in [
        ("solver.sqlite.gz", 0),
        ("solver.ncu-raw.csv.gz", 0),
        ("solver.ncu-raw-mangled.csv.gz", 0),
        ("solver.ncu-stdout.txt.gz", 0),
        ("solver.ncu-details.csv.gz", 5),
        ("solver_cuda_gpu_trace.csv", 500),
    ] {
        let report = json(&format!("report {SOLVER} --profile @profiles/{export}"));
        assert_launches_are_the_drivers(&report, rounding);
        assert_eq!(report["notes"].to_string().contains("rounded"), rounding > 0, "{export}");
    }
}

#[test]
fn a_database_is_read_in_place_and_left_as_it_was() {
    let (folder, bytes) = (Folder::new(), unzipped("solver.sqlite"));
    folder.write("runs/a#%.sqlite", &bytes);
    assert_launches_are_the_drivers(&folder.json(&format!("check {SOLVER} runs/a#%.sqlite")), 0);
    assert_eq!(std::fs::read(folder.path("runs/a#%.sqlite")).unwrap(), bytes);
    assert_eq!(std::fs::read_dir(folder.path("runs")).unwrap().count(), 1);
}

#[test]
fn a_csv_saved_by_a_spreadsheet_reads_the_same() {
    for name in ["solver.ncu-details.csv", "solver.ncu-raw.csv"] {
        let resaved = |delimiter, point| {
            let mut writer = csv::WriterBuilder::new();
            let mut writer = writer.flexible(true).delimiter(delimiter).from_writer(Vec::new());
            let mut reader = csv::ReaderBuilder::new();
            let bytes = unzipped(name);
            for row in reader.flexible(true).has_headers(false).from_reader(&bytes[..]).records() {
                let cell = |text: &str| match text.replace(',', "").parse::<f64>() {
                    Ok(number) => number.to_string().replace('.', point),
                    Err(_) => text.to_owned(),
                };
                writer.write_record(row.unwrap().iter().map(cell)).unwrap();
            }
            String::from_utf8(writer.into_inner().unwrap()).unwrap().replace('\n', "\r\n")
        };
        let expected = json(&format!("report {SOLVER} @profiles/{name}.gz"));
        let marked = format!("\u{feff}{}", resaved(b',', ".")).into_bytes();
        for bytes in [marked, resaved(b';', ",").into_bytes(), utf16(&resaved(b'\t', "."))] {
            let report =
                Folder::new().write("p.csv", bytes).json(&format!("report {SOLVER} p.csv"));
            assert_eq!(report["kernels"], expected["kernels"], "{name}: {}", report["unreadable"]);
        }
    }
}

#[test]
fn sums_give_times_and_no_shape() {
    let report = json(&format!("report {SOLVER} @profiles/solver_cuda_gpu_kern_sum.csv"));
    let [launch] = launches(&report, RELAX) else { panic!("{report}") };
    assert_eq!([&launch["count"], &launch["duration_ns"]], [4, 15_678_630]);
    assert!(launch["block"].is_null() && launch["dynamic_shared_bytes"].is_null());
    assert_eq!(find(&report["kernels"], "name", STAGE)["occupancy"]["block_size_source"], "best");

    let several = "report @profiles/solver.fatbin @profiles/solver_cuda_gpu_kern_sum.csv";
    run(several).exits(2).stderr_has("--gpu");
    assert_eq!(launches(&json(&format!("{several} --gpu h100")), RELAX).len(), 1);
}

#[test]
fn the_slowest_shape_sets_the_occupancy_unless_one_is_given() {
    let occupancy = |options: &str, symbol: &str| {
        let report = json(&format!("report {SOLVER} {EXACT} {options}"));
        let fit = &find(&report["kernels"], "name", symbol)["occupancy"];
        json!([fit["block_size"], fit["block_size_source"], fit["dynamic_shared_bytes"]])
    };
    assert_eq!(occupancy("", SMOOTH), json!([32, "profile", 0]));
    assert_eq!(occupancy("", STAGE), json!([128, "profile", 102_400]));
    assert_eq!(occupancy("--block-size 64", STAGE), json!([64, "given", 102_400]));
    assert_eq!(json(&format!("report {SOLVER}"))["kernels"][0]["launches"], Value::Null);
}

#[test]
fn warnings_on_kernels_that_never_ran_are_folded_and_their_errors_count() {
    let check = format!("check {SOLVER} {EXACT}");
    run(&check)
        .exits(0)
        .stdout_has("1 warning on 1 kernel that never ran")
        .neither_stream_has("relax_wide");
    assert_eq!(flagged(&json(&check), "register-spill"), [RELAX_WIDE, RELAX]);
    let denied = run(&format!("{check} --deny register-spill")).exits(1).stdout_has("2 errors");
    assert!(denied.stdout.find("solver::relax ") < denied.stdout.find("solver::relax_wide"));
    assert_eq!(flagged(&json(&format!("{check} --launched")), "register-spill"), [RELAX]);
    run(&format!("check {SOLVER} --launched")).exits(2).stderr_has("--profile");
}

#[test]
fn only_the_image_that_the_gpu_loads_has_run() {
    let folder = Folder::new();
    folder.write("l4.json", trace([8, 9], &[("solver::stage(float*, int)", 256), ("gemm", 128)]));
    let report = folder.json("report @profiles/solver.fatbin l4.json --launched");
    let [kernel] = items(&report["kernels"]) else { panic!("{report}") };
    assert_eq!([&kernel["arch"], &kernel["occupancy"]["arch"]], ["sm_80", "sm_89"]);
    // An SM of an L4 holds 1,536 threads, and the trace's 256 bytes are all static.
    let launch = &kernel["launches"][0];
    assert_eq!([&launch["blocks_per_sm"], &launch["dynamic_shared_bytes"]], [6, 0]);
    let absent = &report["profile"]["unmatched"][0];
    assert_eq!(json!([absent["name"], absent["duration_ns"]]), json!(["gemm", 2000]));

    folder.run(&format!("report {SOLVER} l4.json")).exits(2).stderr_has("no image");
    let filtered = folder.json("report @profiles/solver.fatbin l4.json --arch 75");
    assert!(launches(&filtered, STAGE).is_empty());
}

#[test]
fn one_symbol_in_two_modules_is_one_kernel_and_two_symbols_are_a_doubt() {
    let report = json(&format!("report {SOLVER} {PORTABLE} --arch 90"));
    let relax = items(&report["kernels"]).iter().filter(|kernel| kernel["name"] == RELAX);
    assert_eq!(relax.map(|kernel| &kernel["launches"][0]["count"]).collect::<Vec<_>>(), [4, 4]);
    assert_eq!(report["profile"]["launches"], 22);
    let [doubt] = items(&report["profile"]["unmatched"]) else { panic!("{report}") };
    assert_eq!(doubt["cause"], "ambiguous");
    for symbol in items(&doubt["candidates"]) {
        assert!(find(&report["kernels"], "name", symbol.clone())["launches"].is_null());
    }
    assert_eq!(items(&doubt["candidates"]).len(), 2);
}

#[test]
fn a_compiled_trace_joins_the_right_variants_of_its_triton_cache() {
    let report = json("report @profiles/triton @profiles/train-compiled.trace.json.gz");
    for kernel in items(&report["kernels"]) {
        let (metadata, launches) = (&kernel["launch"], items(&kernel["launches"]));
        assert_eq!(launches.len(), usize::from(metadata["block_size"] == 128), "{kernel}");
        let shared = "dynamic_shared_bytes";
        assert!(launches.iter().all(|launch| launch[shared] == metadata[shared]));
    }
}

#[test]
fn profiles_add_up_and_a_folder_of_them_serves() {
    let folder = Folder::new();
    for rank in ["ranks/0.csv", "ranks/1.csv"] {
        folder.write(rank, fixture("profiles/solver_cuda_gpu_trace.csv"));
    }
    for profiles in ["--profile ranks/0.csv --profile ranks/1.csv", "--profile ranks", "ranks"] {
        let report = folder.json(&format!("report {SOLVER} {profiles}"));
        assert_eq!(launches(&report, RELAX)[0]["count"], 8, "{profiles}");
        assert_eq!(report["profile"]["duration_ns"], 2 * 15_970_986);
    }
    // One that merely lies in a build folder does not change the verdict on that build.
    folder.write("ranks/solver.o", unzipped("solver.o"));
    folder.run("check ranks").exits(0).stdout_has("relax_wide").stderr_has("--profile");
}

#[test]
fn a_profile_alone_is_a_report() {
    let report = json("report @profiles/jax.trace.json.gz --gpu h100");
    let gemm = find(&report["kernels"], "name", "gemm_fusion_dot_general_2");
    assert_eq!(
        json!([gemm["kind"], gemm["registers"], gemm["stack_bytes"]]),
        json!(["profile", 182, null])
    );
    // JAX's own `occ_pct`.
    assert_eq!(gemm["occupancy"]["fraction"], 0.0625);

    let report = json(&format!("report {EXACT}"));
    assert_launches_are_the_drivers(&report, 0);
    run("report @profiles/train-compiled.trace.json.gz").exits(0).stdout_has("nvjet");
    run(&format!("check {EXACT} --max-spills 0")).exits(2).stderr_has("binary");
}

#[test]
fn every_launch_is_held_against_a_target() {
    let outcome =
        run(&format!("check {PORTABLE} --target t4 --target 4090 --format json")).exits(1);
    let report = outcome.json();
    let errors = items(&report["findings"]).iter().filter(|finding| finding["severity"] == "error");
    let errors: Vec<_> = errors.map(|f| json!([f["rule"], f["kernel"], f["target"]])).collect();
    assert_eq!(errors, ["sm_75", "sm_89"].map(|gpu| json!(["shared-limit", STAGE, gpu])));
    run(&format!("check {PORTABLE} --target a100")).exits(0);
    run(&format!("check {SOLVER} {EXACT} --target t4")).exits(1).stdout_has("missing-target");
}

#[test]
fn a_grid_smaller_than_the_gpu_is_underfilled() {
    let rule = "underfilled-grid";
    assert_eq!(
        flagged(&json(&format!("check {SOLVER} {EXACT} --warn {rule}")), rule),
        ["_Z5tallyPf"]
    );
    assert!(flagged(&json(&format!("check {SOLVER} {EXACT}")), rule).is_empty());
    run(&format!("check {SOLVER} --deny {rule}")).exits(2).stderr_has("--profile");
}

#[test]
fn waves_are_those_of_nsight_compute() {
    let shown = json(&format!("show {SOLVER} {EXACT} --kernel solver::s"));
    let first = &shown["kernels"][0];
    assert_eq!(first["name"], STAGE);
    assert_eq!(first["builds"][0]["launches"][0]["waves"], 2.0);
    run(&format!("show {SOLVER} {EXACT} --kernel clear")).stdout_has("7.76");
}

#[test]
fn size_counts_what_is_never_launched() {
    let report = json(&format!("report {SOLVER} {EXACT}"));
    let idle = items(&report["kernels"]).iter().filter(|kernel| kernel["launches"] == json!([]));
    let bytes = |kernel: &Value| {
        let banks = kernel["constant_bytes"].as_object().unwrap().values();
        banks.chain([&kernel["code_bytes"]]).filter_map(Value::as_u64).sum::<u64>()
    };
    let unlaunched = &json(&format!("size {SOLVER} --profile {EXACT}"))["unlaunched"];
    assert_eq!(unlaunched["decoded_bytes"], idle.map(bytes).sum::<u64>());
    assert_eq!(unlaunched["files"][0]["decoded_bytes"], unlaunched["decoded_bytes"]);
    assert_eq!(unlaunched["families"][0]["family"], "solver::relax_wide");
}

#[test]
fn launches_survive_in_a_saved_report() {
    let folder = Folder::new();
    for inputs in [PORTABLE, EXACT, &format!("{PORTABLE} --kernel relax_wide")] {
        let saved = folder.run(&format!("report {inputs} --format json"));
        let again = folder.write("saved.json", &saved.stdout).json("report saved.json saved.json");
        for key in ["kernels", "profile", "findings", "complete"] {
            assert_eq!(again[key], saved.json()[key], "{key} of {inputs}");
        }
    }
}

#[test]
fn launches_reach_csv_and_the_metrics() {
    let report = format!("report {SOLVER} {EXACT} --kernel {RELAX}");
    run(&format!("{report} --format csv"))
        .stdout_has(",launches,duration_ns")
        .stdout_has(",4,15678630");
    run(&format!("{report} --format openmetrics --per-kernel"))
        .stdout_has("cubinspect_profile_launches 22")
        .stdout_has("cubinspect_kernel_duration_seconds{");
}

#[test]
fn a_cut_profile_is_incomplete_and_keeps_what_was_read() {
    let trace = unzipped("train-compiled.trace.json");
    let [database, table] = ["solver.sqlite", "solver.ncu-details.csv"].map(unzipped);
    for bytes in [gzip(&trace), fixture("profiles/jax.trace.json.gz"), trace, database, table] {
        let folder = Folder::new();
        folder.write("cut", &bytes[..bytes.len() * 7 / 8]);
        let report = folder.run("report cut --format json").exits(2).json();
        assert!(report["profile"]["launches"].as_u64() > Some(0), "{}", report["unreadable"]);
    }
}

#[test]
fn what_is_no_usable_profile_is_told_with_its_fix() {
    for (bytes, fix) in [
        (&b"NVIDIA Tegra Profiler Report 2025@3@2\0\0\0\0"[..], "nsys export --type sqlite"),
        (b"NVR\0\x02\0\0\0", "ncu --import"),
        (b"{\"traceEvents\": []}", "CUDA activity"),
        (b"==PROF== Connected to process 7\n  Duration  us  3.14\n", "ncu --csv"),
        (trace([9, 0], &[("gemm", 128)]).as_bytes(), "pass the binaries"),
    ] {
        for option in ["", "--profile"] {
            Folder::new()
                .write("p", bytes)
                .run(&format!("check {SOLVER} {option} p"))
                .exits(2)
                .stderr_has(fix);
        }
    }
    run(&format!("check {SOLVER} --profile {SOLVER}")).exits(2).stderr_has("no profile");
}

#[test]
fn a_profile_on_one_side_alone_changes_nothing() {
    let (folder, profile) = (Folder::new(), format!("--profile {EXACT}"));
    for [recorded, checked] in [["", &profile], [&profile, ""]] {
        folder
            .run(&format!("check {SOLVER} {recorded} --baseline base --update-baseline"))
            .exits(0);
        let report = folder.json(&format!("check {SOLVER} {checked} --baseline base"));
        let summary = &report["comparison"]["summary"];
        assert_eq!([&summary["worse"], &summary["improved"]], [0, 0], "{checked}");
    }
}

#[test]
fn launches_that_were_lost_leave_unanswered_what_needs_them_all() {
    let warning = r#"{"WARNING": ["Exceeded max GPU buffer count (33 >= 33)"],"#;
    let folder = Folder::new();
    folder.write("p.json", trace([9, 0], &[(RELAX, 128)]).replacen('{', warning, 1));
    folder.run(&format!("report {SOLVER} p.json -f json -o saved.json")).exits(0);
    for input in [&format!("{SOLVER} p.json"), "saved.json"] {
        let check = |options: &str| folder.run(&format!("check {input} {options}"));
        check("--max-registers 255").exits(0).stderr_has("launches are missing");
        for options in ["--launched", "--min-occupancy 1%", "--max-shared 200000"] {
            check(options).exits(2).stderr_has("needs every launch").stderr_has("fewer steps");
        }
        let report = folder.json(&format!("report {input}"));
        assert!(find(&report["kernels"], "name", STAGE)["launches"].is_null());
    }
    folder.run("check p.json --max-shared 200000").exits(2).stderr_has("needs every launch");
}

#[test]
#[ignore = "two million events: run with optimisation"]
fn a_trace_at_xlas_event_limit_has_lost_launches() {
    for (events, code) in [(999_999, 0), (1_000_000, 2)] {
        let start = r#"{"metadata":{"highres-ticks":true},"traceEvents":[{"ph":"M"},"#;
        let kernel = r#"{"ph":"X","dur":1,"name":"k","args":{"kernel_details":"regs:16"}},"#;
        let host = r#"{"ph":"X","dur":1},"#.repeat(events - 1);
        let text = [start, kernel, &host, "{}]}"].concat();
        Folder::new().write("p.json", text).run("check p.json --launched").exits(code);
    }
}

#[test]
fn a_binary_that_is_no_profile_is_told_what_one_is() {
    let folder = Folder::new();
    folder.write("host.xplane.pb", [1, 2, 3]);
    let outcome = folder.run(&format!("check {SOLVER} --profile host.xplane.pb"));
    outcome.exits(2).stderr_has("--profile takes");
}
