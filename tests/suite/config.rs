//! `cubinspect.toml` and the budgets.

use crate::harness::{Folder, Outcome, find, fixture, flagged, run, utf16};

fn check(config: &str, options: &str) -> Outcome {
    Folder::new().write("cubinspect.toml", config).run(&format!("check @bin/zoo.o {options}"))
}

#[test]
fn each_budget_is_inclusive_as_a_flag_and_as_a_key() {
    for (budget, kernel, met, missed) in [
        ("max-registers", "hungry", "255", "254"),
        ("max-shared", "tiled", "4KiB", "4095"),
        ("max-constant", "hungry", "540", "539"),
        ("max-stack", "hungry", "520", "519"),
        ("max-spills", "hungry", "1040", "1039"),
        ("max-instructions", "hungry", "760", "759"),
        ("max-code", "hungry", "12160", "12159"),
        ("min-occupancy", "spills", "50%", "0.51"),
        ("min-blocks-per-sm", "tiled", "8", "9"),
    ] {
        for (value, code) in [(met, 0), (missed, 1)] {
            run(&format!("check @bin/zoo.o --arch 90 -k {kernel} --{budget} {value}")).exits(code);
            let section = format!("[[kernel]]\nname = '{kernel}'\narch = 90\n{budget} = '{value}'");
            check(&section, "").exits(code);
        }
    }
}

#[test]
fn a_later_section_wins_and_flags_win_over_all() {
    let config = "[[kernel]]\nmax-registers = 60\n[[kernel]]\nname = 'hun*'\nmax-registers = 255";
    assert_eq!(flagged(&check(config, "-f json").json(), "budget"), ["spills"]);
    check(config, "--max-registers 255").exits(0);
}

#[test]
fn a_section_gives_the_launch_and_allows_rules() {
    let config = "[rules]\nregister-spill = 'deny'\n\
                  [[kernel]]\nname = 'plain'\nblock-size = '16x8'\ndynamic-shared = '16KiB'\n\
                  [[kernel]]\nname = ['hungry', 'recursive']\nallow = ['register-spill']\nreason = 'cold'";
    let report = check(config, "-f json").exits(1).json();
    assert_eq!(flagged(&report, "register-spill"), ["spills"]);
    let occupancy = &find(&report["kernels"], "name", "plain")["occupancy"];
    assert_eq!([&occupancy["block_size"], &occupancy["dynamic_shared_bytes"]], [128, 16384]);
}

#[test]
fn it_is_found_upward_named_or_ignored_in_any_encoding() {
    let folder = Folder::new();
    folder
        .write("cubinspect.toml", utf16("[rules]\r\nregister-spill = \"Deny\"\r\n"))
        .write("a/b/empty.toml", "");
    for (options, code) in
        [("", 1), ("--no-config", 0), ("--config empty.toml", 0), ("--config absent", 2)]
    {
        Outcome::of(
            folder.command(&format!("check @bin/zoo.o {options}")).current_dir(folder.path("a/b")),
        )
        .exits(code);
    }
}

#[test]
fn paths_are_excluded() {
    let folder = Folder::new();
    folder.write("zoo.o", fixture("bin/zoo.o")).write("libzoo.a", fixture("bin/libzoo.a"));
    folder.write("cubinspect.toml", "exclude = ['*.a']");
    folder.run("check .").exits(0).stdout_has("in 27 kernels");
}

#[test]
fn a_mistake_is_shown_with_its_line_and_the_likely_fix() {
    check("[[kernel]]\nmax_registers = 64", "")
        .exits(2)
        .stderr_has("cubinspect.toml:2: unknown key `max_registers`; did you mean `max-registers`?")
        .stderr_has("2 | max_registers = 64");
}

#[test]
fn a_budget_that_checks_nothing_is_no_pass() {
    check("[[kernel]]\nname = 'hungy'\nmax-registers = 64", "").exits(2).stdout_has("hungry");
    check("[[kernel]]\narch = 'sm_75'\nmax-registers = 64", "")
        .exits(2)
        .stderr_has("matches no kernel");
    run("check @bin/zoo.cu13.ptx --max-registers 64").exits(2).stdout_has("help:");
    run("check @bin/zoo.cu13.sm_90.log --max-instructions 9000").exits(2).stdout_has("help:");
    run("check @bin/zoo.o -k recursive --max-stack 1MiB")
        .neither_stream_has("0 errors, 0 warnings");
}
