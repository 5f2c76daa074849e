//! Debug builds, serialized wgmma, early loads and stubs: as findings, and as regressions.

use crate::harness::{
    Folder, Outcome, find, fixture, fixture_text, flagged, items, json, log_block, ptx, run,
};

fn warned(rule: &str, input: &str) -> String {
    flagged(&json(&format!("check @pitfalls/{input} --warn {rule}")), rule).join(" ")
}

/// `check` of `new` against `old` as a build, a saved report and a baseline.
fn gates(old: &str, new: &str) -> [Outcome; 3] {
    let folder = Folder::new();
    let [old, new] = [old, new].map(|name| fixture(&format!("pitfalls/{name}.fatbin")));
    folder.write("old/k.fatbin", old).write("new/k.fatbin", new);
    folder.write("old.json", folder.run("report old/k.fatbin --code -f json").stdout);
    folder.run("check old/k.fatbin --baseline old.txt --update-baseline").exits(0);
    ["old/k.fatbin", "old.json", "old.txt"]
        .map(|old| folder.run(&format!("check new/k.fatbin --baseline {old}")))
}

#[test]
fn a_debug_build_of_any_toolkit_is_one_finding_that_stands_first() {
    for toolkit in ["cu11", "cu12", "cu13"] {
        let line = format!("@pitfalls/debug.{toolkit}.fatbin");
        let report = json(&format!("check {line} --warn low-occupancy --block-size 2048"));
        let rules: Vec<_> = items(&report["findings"]).iter().map(|each| &each["rule"]).collect();
        assert_eq!(rules[0], "debug-build");
        assert!(rules.len() > 1 && rules[1..].iter().all(|rule| *rule == "block-size-limit"));
        run(&format!("show {line} -k early")).stdout_has("1. ").stdout_has("without -G");
    }
}

#[test]
fn line_tables_are_no_debug_build() {
    for input in ["pitfalls/sound.fatbin", "pitfalls/sound.ptx", "triton"] {
        run(&format!("check @{input} --deny debug-build")).exits(0);
    }
}

#[test]
fn ptx_and_a_logs_commands_tell_a_debug_build() {
    let (folder, block) = (Folder::new(), log_block("k", "sm_90", 0, "8 registers"));
    folder.write("k.ptx", ptx("sm_90, debug", ".entry k() { ret; }")).write("bare.log", &block);
    folder.write("debug.log", format!("nvcc -G -Xptxas -v -c k.cu\n{block}"));
    for (input, code) in [("k.ptx", 1), ("debug.log", 1), ("bare.log", 2)] {
        folder.run(&format!("check {input} --deny debug-build")).exits(code);
    }
}

#[test]
fn a_new_debug_build_is_the_one_regression() {
    for outcome in gates("sound", "debug.cu13") {
        outcome.exits(1).stdout_has("debug build").stdout_has("1 error, 0 warnings");
    }
    for new in ["debug.cu13", "sound"] {
        gates("debug.cu13", new).into_iter().for_each(|outcome| _ = outcome.exits(0));
    }
}

#[test]
fn a_baseline_from_before_these_fields_makes_nothing_new() {
    for input in ["debug.cu13", "wgmma.cu13", "broken"] {
        let (folder, line) =
            (Folder::new(), format!("check @pitfalls/{input}.fatbin --baseline b"));
        folder.run(&format!("{line} --update-baseline")).exits(0);
        let text = folder.read("b").replace(" debug=", " x=").replace(" serialized-wgmma=", " y=");
        folder.write("b", text.replace("empty=yes", "empty=no")).run(&line).exits(0);
    }
}

#[test]
fn wgmma_is_serialized_where_ptxas_says_so() {
    for toolkit in ["cu12", "cu13"] {
        let log = fixture_text(&format!("pitfalls/wgmma.{toolkit}.log"));
        let lines = log.lines().filter(|line| line.contains("are serialized"));
        let mut said: Vec<_> = lines.map(|line| line.split('\'').nth(1).unwrap()).collect();
        said.sort_unstable();
        let input = format!("wgmma.{toolkit}.fatbin");
        assert_eq!(warned("serialized-wgmma", &input), said.join(" "));
        let report = json(&format!("report @pitfalls/{input}"));
        for (name, cause) in [
            ("asserts", "call"),
            ("crowded", "registers"),
            ("diverges", "branch"),
            ("reads", "accumulator"),
        ] {
            let kernel = find(&report["kernels"], "name", name);
            assert_eq!(kernel["wgmma_serialization"]["cause"], cause);
        }
    }
}

#[test]
fn serialized_wgmma_is_said_once_and_survives_a_saved_report() {
    let (folder, binary) = (Folder::new(), "@pitfalls/wgmma.cu13.fatbin");
    let saved = folder.write("r.json", run(&format!("report {binary} -f json")).stdout);
    assert_eq!(
        saved.json("check r.json")["findings"],
        json(&format!("check {binary}"))["findings"]
    );
    run(&format!("check {binary} @pitfalls/wgmma.cu13.log -k asserts"))
        .stdout_has("likely by an `assert`")
        .neither_stream_has("compiler-advisory");
}

#[test]
fn newly_serialized_wgmma_is_a_regression() {
    for outcome in gates("wgmma.ndebug", "wgmma.cu13") {
        outcome.exits(1).stdout_has("now serialized, likely by an `assert`").stdout_has("1 error");
    }
}

#[test]
fn an_early_load_has_its_line() {
    assert_eq!(warned("early-load", "sound.fatbin"), "early");
    run("check @pitfalls/sound.fatbin --deny early-load").exits(1).stdout_has("pitfalls.cu:26");
    run("check @pitfalls/sound.fatbin").neither_stream_has("early-load");
}

#[test]
fn a_message_is_an_empty_body_and_a_check_of_parameters_is_not() {
    for input in ["broken.fatbin", "broken.ptx"] {
        assert_eq!(warned("empty-kernel", input), "product unsupported");
    }
}

#[test]
fn a_lost_wait_and_a_body_that_became_a_message_are_regressions() {
    let of_ptx = run("diff @pitfalls/sound.ptx @pitfalls/broken.ptx --deny regression");
    for outcome in gates("sound", "broken").into_iter().chain([of_ptx]) {
        outcome.exits(1).stdout_has("no longer waits").stdout_has("but print a message");
    }
}

#[test]
fn taking_the_address_of_a_virtual_function_is_no_recursion() {
    run("check @pitfalls/virtual.fatbin --deny unbounded-stack").exits(0);
}
