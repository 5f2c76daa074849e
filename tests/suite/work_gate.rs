//! The gate's verdict on work. On an H200, nbody's edit `precise` took 2.03 times the time of `base`,
//! `called` 1.47 and `unroll8` 1.04.

use crate::harness::{Folder, fixture, json, run};

const SIZE: &str = "--block-size 256 --grid 528 --argument 3=8192";

fn project(options: &str) -> Folder {
    let folder = Folder::new();
    folder.write("old/k.cubin", fixture("edits/nbody.base.cubin"));
    folder.run(&format!("report old/k.cubin --code -f json -o code.json {options}")).exits(0);
    folder.run("report old/k.cubin -f json -o plain.json").exits(0);
    folder.run(&format!("check old/k.cubin --baseline base --update-baseline {options}")).exits(0);
    folder
}

fn edit<'a>(folder: &'a Folder, name: &str) -> &'a Folder {
    folder.write("k.cubin", fixture(&format!("edits/nbody.{name}.cubin")))
}

#[test]
fn each_reference_agrees_with_the_clock() {
    for options in ["", SIZE] {
        let folder = project(options);
        for reference in ["old/k.cubin", "code.json", "base"] {
            let check = format!("check k.cubin --baseline {reference} {options}");
            edit(&folder, "unroll8").run(&check).exits(0);
            let slower = edit(&folder, "precise").run(&check).exits(1);
            slower.stdout_has("× the work (estimated)").stdout_has(" at nbody.cu:");
        }
    }
}

#[test]
fn diff_gives_the_ratio_and_fails_only_when_asked() {
    let line = "diff @edits/nbody.base.cubin @edits/nbody.precise.cubin";
    let ratio = json(line)["changes"][0]["work_ratio"].as_f64().unwrap();
    assert!((1.5..2.5).contains(&ratio), "{ratio}");
    run(&format!("{line} --deny regression")).exits(1);
}

#[test]
fn a_tolerance_accepts_more_work() {
    let folder = project("");
    for (section, code) in [
        ("[regression]\nwork-tolerance = '200%'", 0),
        ("[regression]\nwork-tolerance = '200%'\n[[kernel]]\nwork-tolerance = 0.1", 1),
        ("[regression]\nwork-tolerance = 1.5", 2),
    ] {
        folder.write("cubinspect.toml", section);
        edit(&folder, "precise").run("check k.cubin --baseline base").exits(code);
    }
}

#[test]
fn a_report_without_work_passes_only_equal_code() {
    let folder = project("");
    edit(&folder, "base").run("check k.cubin --baseline plain.json").exits(0);
    edit(&folder, "unroll8")
        .run("check k.cubin --baseline plain.json")
        .exits(2)
        .stderr_has("--code");
    folder.run("diff k.cubin plain.json --deny regression").exits(2).stderr_has("--code");
    folder.run("diff plain.json k.cubin").exits(0);
}

#[test]
fn work_at_another_size_is_not_compared() {
    let folder = project(SIZE);
    for reference in ["code.json", "base"] {
        let check = format!("check k.cubin --baseline {reference}");
        edit(&folder, "unroll8").run(&check).exits(2).stderr_has("`arguments`");
    }
}

#[test]
fn logs_are_judged_on_resources_with_one_note() {
    let log = crate::harness::log_block("k", "sm_90", 0, "Used 32 registers");
    let folder = Folder::new();
    let outcome =
        folder.write("a.log", &log).write("b.log", &log).run("check b.log --baseline a.log");
    assert_eq!(outcome.exits(0).stderr.matches("1 kernel compared by resources only").count(), 1);
}

#[test]
fn a_launch_is_given_by_flags_or_by_the_configuration() {
    let work = |folder: &Folder, options: &str| {
        let shown = folder.json(&format!("show @edits/nbody.base.cubin {options}"));
        shown["kernels"][0]["builds"][0]["work"].clone()
    };
    let by_flags = work(&Folder::new(), SIZE);
    // As Nsight Compute counted them.
    let share = by_flags["instructions"].as_f64().unwrap() / 631_090_944.0;
    assert!((0.95..1.05).contains(&share), "{share}");
    for arguments in ["['3=8192']", "{ 3 = 8192 }"] {
        let folder = Folder::new();
        let section = format!("[[kernel]]\nblock-size = 256\ngrid = 528\narguments = {arguments}");
        assert_eq!(work(folder.write("cubinspect.toml", section), ""), by_flags);
    }
    run("show @edits/nbody.base.cubin --argument n=4").exits(2).stderr_has("3=4096");
}

#[test]
fn stored_work_still_gates() {
    for stored in ["cubinspect.baseline", "code-report.json"] {
        let options = format!("--baseline @stored/3/{stored} --arch 90 -k twice");
        run(&format!("check @refactored/base.fatbin {options}")).exits(0);
        run(&format!("check @refactored/edited.fatbin {options}")).exits(1).stdout_has("the work");
    }
}
