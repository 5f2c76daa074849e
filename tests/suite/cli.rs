//! Options, the terminal, and pipes.

use crate::harness::{Folder, Outcome, items, json, log_block, run};

fn many_kernels() -> Folder {
    let block =
        |id| log_block(&format!("kernel_{id}"), "sm_80", 0, &format!("{} registers", id % 200));
    let folder = Folder::new();
    folder.write("log", (0..5000).map(block).collect::<String>());
    folder
}

#[test]
fn filters_take_every_spelling() {
    let count =
        |options: &str| items(&json(&format!("report @bin/zoo.o {options}"))["kernels"]).len();
    assert_eq!(["--arch sm_90", "--arch 90", "--arch 9.0", "--arch SM_90"].map(count), [14; 4]);
    assert_eq!(["-k blur::rows<float", "-k _ZN4blur4rowsIf", "-k blur*257>"].map(count), [2; 3]);
    run("check @bin/zoo.cu13.sm_90a.cubin --arch sm_90").exits(0);
}

#[test]
fn a_filter_that_matches_nothing_is_no_pass() {
    run("check @bin/zoo.o --kernel hungy").exits(2).stderr_has("hungry");
    run("check @bin/zoo.o --arch sm_75").exits(2).stderr_has("--arch sm_75");
    run("check @src/zoo.cu").exits(2).stderr_has("no kernels found");
}

#[test]
fn a_large_input_gives_a_screenful() {
    let outcome = many_kernels().run("report log").exits(0).stdout_has("10 of 5,000 kernels shown");
    assert!(outcome.stdout.lines().count() < 30);
}

#[test]
fn sort_and_top_choose_the_rows() {
    let text = run("report @bin/zoo.cu13.sm_90.cubin --sort registers --top 2").stdout;
    let names: Vec<_> =
        text.lines().skip(1).take(3).map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(names, ["hungry", "spills", ""]);
}

#[test]
fn text_fits_the_window_and_has_colour_only_on_request() {
    let folder = Folder::new();
    for width in [60, 80, 120] {
        for line in
            ["report @bin", "report @bin/zoo.o", "size @bin/zoo.o", "coverage @bin/zoo.o", "rules"]
        {
            let outcome = Outcome::of(folder.command(line).env("COLUMNS", width.to_string()))
                .neither_stream_has("\x1b");
            assert!(
                outcome.stdout.lines().all(|row| row.chars().count() <= width),
                "{}",
                outcome.stdout
            );
        }
    }
    Outcome::of(
        folder.command("check @bin/zoo.o").env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"),
    )
    .stdout_has("\x1b[");
}

#[test]
fn a_closed_pipe_ends_quietly_and_keeps_the_exit_code() {
    let folder = many_kernels();
    for format in ["text", "json", "csv", "sarif", "html"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let line = format!("check log --all --max-registers 1 -f {format}");
        Outcome::of(folder.command(&line).stdout(writer)).exits(1).neither_stream_has("pipe");
    }
}

#[test]
fn output_is_not_read_back_from_the_folder_that_holds_it() {
    let folder = many_kernels();
    let texts = [(); 2].map(|()| {
        folder.run("report . -f json -o report.json").exits(0);
        folder.read("report.json")
    });
    assert!(texts[0] == texts[1]);
}

#[test]
fn completions_and_man_pages_come_from_the_definitions() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        run(&format!("completions {shell}")).exits(0).stdout_has("update-baseline");
    }
    let folder = Folder::new();
    folder.run("man pages").exits(0);
    assert!(folder.read("pages/cubinspect-check.1").contains(r"update\-baseline"));
}

#[test]
fn json_and_color_are_flags() {
    let line = "check @bin/zoo.cu13.sm_90.cubin";
    assert_eq!(run(&format!("{line} --json")).json(), json(line));
    run(&format!("{line} --json -f csv")).exits(2);
    run(&format!("{line} --color always")).stdout_has("\x1b[");
    run(&format!("{line} --color never")).neither_stream_has("\x1b[");
}

#[test]
fn denied_warnings_fail_unless_allowed_or_accepted() {
    let line = "check @bin/zoo.cu13.sm_90.cubin -k hungry -D warnings";
    run(line).exits(1).stdout_has("error[register-spill]");
    run(&format!("{line} -A register-spill")).exits(0);
    run(&format!("{line} --baseline @bin/zoo.cu13.sm_90.cubin")).exits(0);
}

#[test]
fn lower_case_matches_any_case_but_not_in_a_gate() {
    let folder = Folder::new();
    folder.write("k.log", crate::harness::log_block("SoftMax", "sm_90", 0, "Used 8 registers"));
    for (line, code) in [
        ("report k.log -k softmax", 0),
        ("diff k.log k.log -k softmax", 0),
        ("report k.log -k Softmax", 2),
        ("check k.log -k softmax", 2),
        ("diff k.log k.log -k softmax -D regression", 2),
    ] {
        folder.run(line).exits(code);
    }
}
