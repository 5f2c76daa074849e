//! The gate on builds of several files, and on what a release changes besides its kernels.

use crate::harness::{Folder, fixture, fixture_text, items, json, log_block, run};

/// A folder with an `old` and a `new` build, each of some files and their variants of `gate.cu`.
fn builds(old: &[(&str, &str)], new: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for (side, files) in [("old", old), ("new", new)] {
        for (name, change) in files {
            folder
                .write(&format!("{side}/{name}"), fixture(&format!("cases/gate.{change}.fatbin")));
        }
    }
    folder
}

/// `diff`, and `check` against each kind of baseline, give this code and count alike.
#[track_caller]
pub(crate) fn gates(folder: &Folder, options: &str, code: i32) -> serde_json::Value {
    folder.run("check old --baseline base --update-baseline").exits(0);
    folder.run("report old --code -f json -o old.json").exits(0);
    let diff =
        folder.run(&format!("diff old new -D regression -f json {options}")).exits(code).json();
    for baseline in ["base", "old.json", "old"] {
        let check = folder
            .run(&format!("check new --baseline {baseline} -f json {options}"))
            .exits(code)
            .json();
        for key in ["worse", "improved", "added", "removed"] {
            assert_eq!(
                check["comparison"]["summary"][key], diff["summary"][key],
                "{baseline} {key}"
            );
        }
    }
    diff
}

#[test]
fn files_are_paired_first_and_a_sibling_excuses_nothing() {
    let old = [("p-1.0/lib118.so.1", "spills-appear"), ("p-1.0/lib130.so.1", "base")];
    let new = [("p-1.1/lib130.so.2", "spills-appear"), ("p-1.1/lib134.so.2", "base")];
    let diff = gates(&builds(&old, &new), "", 1);
    assert_eq!(
        diff["files"],
        serde_json::json!({ "added": ["new/p-1.1/lib134.so.2"], "removed": ["old/p-1.0/lib118.so.1"] })
    );
    assert_eq!(diff["causes"][0]["artifacts"][0], "new/p-1.1/lib130.so.2");
    gates(&builds(&old, &[(new[0].0, "base"), (new[1].0, "stack")]), "", 0);
}

#[test]
fn a_dropped_architecture_is_one_finding() {
    let folder = builds(&[("a.so", "base")], &[("a.so", "sm_90-only")]);
    assert_eq!(items(&gates(&folder, "", 1)["changes"]).len(), 5);
    folder
        .run("check new --baseline base")
        .stdout_has("sm_80 dropped (5 kernels)")
        .stdout_has("\n1 error,");
    gates(&folder, "--arch 90", 0);
    folder.run("diff old new --gpu a100 -D regression").exits(1);
}

#[test]
fn lost_ptx_and_a_narrowed_target_strand_gpus() {
    let folder = Folder::new();
    folder
        .write("old/a", fixture("bin/zoo.cu12.sm_100.cubin"))
        .write("new/a", fixture("bin/zoo.cu12.sm_100a.cubin"));
    assert!(
        gates(&folder, "", 1)["causes"][0]["message"].as_str().unwrap().contains("strands sm_103")
    );
    run("diff @bin/zoo.cu12.sm_90.cubin @bin/zoo.cu12.sm_90a.cubin -D regression").exits(0);
    let folder = Folder::new();
    folder
        .write("old/a", fixture("bin/zoo.o"))
        .write("new/a.sm_86.cubin", fixture("bin/zoo.cu13.sm_86.cubin"));
    folder.write("new/a.sm_90.cubin", fixture("bin/zoo.cu13.sm_90.cubin"));
    assert_eq!(gates(&folder, "", 1)["causes"][0]["subject"], "compute_90");
}

#[test]
fn a_worse_kernel_is_no_improvement() {
    let folder = builds(&[("a.so", "base")], &[("a.so", "spills-appear")]);
    gates(&folder, "", 1);
    let report = folder.json("check new --baseline base");
    assert_eq!(
        (&report["summary"]["errors"], items(&report["improvements"]).len()),
        (&2.into(), 0)
    );
}

#[test]
fn third_parties_tolerances_and_paths_have_their_say() {
    let folder =
        builds(&[("a.so", "base"), ("b.so", "base")], &[("a.so", "stack"), ("b.so", "base")]);
    for (config, code) in [
        ("[[kernel]]\npath = 'a.so'\nstack-tolerance = 80", 0),
        ("[[kernel]]\npath = 'b.so'\nstack-tolerance = 80", 1),
        ("[[kernel]]\nname = 'lookup'\nstack-tolerance = 80", 0),
        ("third-party = ['look*', 'absent']", 0),
    ] {
        gates(folder.write("cubinspect.toml", config), "", code);
    }
    assert!(!folder.read("base").contains("lookup"));
    assert_eq!(folder.json("diff old new")["third_party"][0]["new"]["kernels"], 4);
    folder.run("check new --baseline base -k lookup --block-size 2048").exits(1);
    gates(
        folder.write("cubinspect.toml", ""),
        "--exclude-kernel lookup --exclude-kernel absent",
        0,
    );
    folder.write("cubinspect.toml", "[[kernel]]\npath = 'c.so'\nmax-code-growth = '1%'");
    folder.run("diff old new -D regression").exits(2).stderr_has("`c.so`");
}

#[test]
fn one_variant_covers_a_gpu() {
    let folder = builds(&[], &[("lib11.so", "base"), ("lib13.so", "sm_90-only")]);
    folder.run("check new --target a100").exits(1);
    folder.write("cubinspect.toml", "variants = 'lib*.so'").run("check new --target a100").exits(0);
    assert_eq!(folder.json("coverage new --gpu a100")["gpus"][0]["support"], "native");
    folder.run("check new --target t4").exits(1);
}

#[test]
fn what_cannot_be_compared_or_applied_is_no_pass() {
    let kernels = |names: &[&str]| -> String {
        names.iter().map(|name| log_block(name, "sm_90", 0, "32 registers")).collect()
    };
    let folder = Folder::new();
    folder.write("old/log", kernels(&["a", "b", "c"])).write("new/log", kernels(&["a"]));
    gates(&folder, "", 2);
    folder.write("base", "cubinspect-baseline 1\na | sm_90 | shared=0");
    folder.write("new/log", log_block("a", "sm_90", 0, "255 registers"));
    folder.run("check new --baseline base").exits(2).stderr_has("the baseline lacks it");
    run("check @bin/zoo.o --arch 90,80").exits(2).stderr_has("--arch sm_80");
    run("check @bin/zoo.cu13.ptx -k hungry --block-size 1024").exits(2);
    run("check @bin/zoo.cu13.ptx -k hungry --block-size 256").exits(0);
    for section in
        ["name = 'hungyr'\nblock-size = 512", "name = ['plain', 'hungyr']\nmax-stack = 0"]
    {
        folder.write("cubinspect.toml", format!("[[kernel]]\n{section}"));
        folder.run("check @bin/zoo.o").exits(2).stderr_has("`hungyr`");
    }
}

#[test]
fn a_long_name_with_new_arguments_is_held_to_what_it_was() {
    let build = |policy: &str, stacks: [u64; 2]| -> String {
        let padding = "iterator<unsigned long, use_default>, ".repeat(4);
        let name = |op| format!("scan<{policy}, {padding}{op}, {padding}int>");
        let each = ["plus", "multiplies"].into_iter().zip(stacks);
        each.map(|(op, stack)| log_block(&name(op), "sm_90", stack, "32 registers")).collect()
    };
    let folder = Folder::new();
    folder.write("old/log", build("hub", [0, 64])).write("new/log", build("selector", [16, 64]));
    let diff = gates(&folder, "", 1);
    assert_eq!(diff["changes"][0]["display_name"], "scan<…, plus, …>");
    assert_eq!(
        (&diff["changes"][0]["basis"], &diff["summary"]["worse"]),
        (&"arguments".into(), &1.into())
    );
}

#[test]
fn a_harmless_change_rewrites_one_line_of_the_baseline() {
    let folder = builds(&[("a.so", "base")], &[("a.so", "noise")]);
    assert_eq!(gates(&folder, "", 0)["summary"]["changed"], 2);
    let before = folder.read("base");
    folder.run("check new --baseline base --update-baseline").exits(0);
    let after = folder.read("base");
    assert_eq!(after.lines().zip(before.lines()).filter(|(now, was)| now != was).count(), 1);
}

#[test]
fn an_update_for_one_gpu_keeps_what_the_others_had_accepted() {
    let (folder, gate) =
        (Folder::new(), "check @bin/zoo.o --baseline base --target t4 -D register-spill");
    folder.run(&format!("{gate} --update-baseline")).exits(0);
    folder.run(&format!("{gate} --gpu a10 --update-baseline")).exits(0);
    folder.run(gate).exits(0);
    folder.run(&format!("{gate} --arch 90")).exits(0);
}

/// The file of version 2 stands for what users have stored, and is never written again.
#[test]
fn version_1_migrates_and_gates_as_version_2_does() {
    let folder = Folder::new();
    for name in ["cubinspect.toml", "cubinspect.baseline"] {
        folder.write(name, fixture_text(&format!("stored/1/{name}")));
    }
    folder.run("check @cases/gate.base.fatbin --arch 90 --update-baseline").exits(0);
    assert!(folder.read("cubinspect.baseline").starts_with("cubinspect-baseline 3\n"));
    for baseline in ["cubinspect.baseline", "@stored/2/cubinspect.baseline"] {
        folder
            .run(&format!("check @cases/gate.base.fatbin --baseline {baseline}"))
            .exits(0)
            .stdout_has("2 accepted");
        folder.run(&format!("check @cases/gate.registers.fatbin --baseline {baseline}")).exits(1);
    }
}

#[test]
fn a_filter_bills_nothing_of_what_it_leaves_out() {
    let [whole, part] =
        ["", "-k plain"].map(|filter| json(&format!("size @bin/zoo.cu13.sm_90.cubin {filter}")));
    let share = |size: &serde_json::Value| {
        size["parts"]["other"]["stored_bytes"].as_f64().unwrap()
            / size["stored_bytes"].as_f64().unwrap()
    };
    assert!((share(&whole) - share(&part)).abs() < 0.01);
}

#[test]
fn the_page_of_a_diff_follows_the_rules_but_not_to_its_exit_code() {
    let (folder, line) = (Folder::new(), "diff @bin/zoo.o @bin/libzoo.so -f html");
    folder.run(line).exits(0).stdout_has("register-spill");
    folder.write("cubinspect.toml", "[rules]\nregister-spill = 'allow'\nunbounded-stack = 'deny'");
    folder.run(line).exits(0).neither_stream_has("register-spill");
}

#[test]
fn a_side_that_cannot_be_read_is_the_one_cause() {
    let folder = Folder::new();
    let report = json("report @cases/gate.base.fatbin").to_string();
    folder.write("cut.json", &report[..report.len() / 2]);
    let line = "check @cases/gate.base.fatbin --baseline cut.json";
    folder.run(line).exits(2).neither_stream_has("match nothing");

    let mut fatbin = fixture("bin/zoo.plain.fatbin");
    let image = fatbin.windows(4).position(|bytes| bytes == b"\x7fELF").unwrap();
    fatbin[image + 4..image + 64].fill(0xff);
    folder.write("damaged.fatbin", fatbin);
    for line in [
        "check damaged.fatbin --baseline @bin/zoo.plain.fatbin",
        "diff @bin/zoo.plain.fatbin damaged.fatbin",
    ] {
        folder.run(line).exits(2).neither_stream_has("no longer built");
    }
}

#[test]
fn a_filter_may_select_only_what_is_new() {
    let folder = Folder::new();
    let log = |names: &[&str]| -> String {
        names.iter().map(|name| log_block(name, "sm_90", 0, "8 registers")).collect()
    };
    folder.write("old.log", log(&["blur", "scan"])).write("new.log", log(&["blur", "scan", "sum"]));
    folder.write("other.log", log(&["fill"]));
    folder.run("check old.log --baseline base --update-baseline").exits(0);
    folder.run("check new.log --baseline base -k sum").exits(0);
    folder.run("diff old.log new.log -k sum -D regression").exits(0);
    folder.run("diff new.log old.log -k sum -D regression").exits(0);
    folder.run("check new.log --baseline other.log -k sum").exits(2).stderr_has("match nothing");
}

#[test]
fn the_same_kernels_have_the_same_size_however_they_are_selected() {
    let total = |filter| json(&format!("size @bin/zoo.o {filter}"))["stored_bytes"].clone();
    assert_eq!(total(""), total("-k *"));
    assert_eq!(total("--exclude-kernel plain"), total("--exclude-kernel plain -k *"));
}

#[test]
fn a_report_saved_with_a_filter_invents_no_missing_image() {
    let folder = Folder::new();
    for filter in ["--gpu h100", "--arch 90"] {
        folder.run(&format!("report @bin/zoo.o {filter} -f json -o part.json")).exits(0);
        let outcome = folder.run("check part.json --target a10").exits(2);
        outcome.stderr_has("saved with a filter").neither_stream_has("no kernel image");
    }
}

#[test]
fn a_saved_block_of_no_threads_is_refused() {
    let folder = Folder::new();
    for (key, value) in
        [("required_block", serde_json::json!([0, 1, 1])), ("max_threads", 0.into())]
    {
        let mut report = json("report @bin/zoo.o");
        report["kernels"][0][key] = value;
        folder.write("edited.json", report.to_string());
        folder
            .run("launch edited.json --gpu h100 --problem 1000")
            .exits(2)
            .stderr_has("not a report");
    }
}

#[test]
fn a_mark_in_a_path_opens_no_archive() {
    let folder = Folder::new();
    for path in ["new!/k.cubin", "a!b/k!.cubin"] {
        folder.write(path, fixture("bin/zoo.cu13.sm_90.cubin"));
        folder.run(&format!("check {path} -f github")).stdout_has(&format!("file={path}"));
    }
}
