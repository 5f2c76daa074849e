//! Logs as build systems leave them. `conformance.rs` holds each form against its values.

use serde_json::{Value, json};

use crate::harness::{Folder, find, fixture_text, items, json, log_block, run, utf16};

const LOG: &str = "bin/zoo.cu12.sm_80.log";

fn kernels_of(bytes: impl AsRef<[u8]>) -> Value {
    Folder::new().write("input", bytes).run("report input -f json").exits(0).json()["kernels"]
        .take()
}

#[test]
fn encodings_and_line_ends_change_nothing() {
    for name in [LOG, "bin/zoo.cu13.ptx"] {
        let (text, expected) = (fixture_text(name), kernels_of(fixture_text(name)));
        assert_eq!(kernels_of(text.replace('\n', "\r\n")), expected);
        assert_eq!(kernels_of(format!("\u{feff}{text}")), expected);
        assert_eq!(kernels_of(utf16(&text)), expected);
        assert_eq!(kernels_of(text.trim_end()), expected);
    }
    let text = fixture_text("bin/rdc.cu13.sm_90.log");
    assert_eq!(kernels_of(text.replace('\n', "\r")), kernels_of(&text));
    assert_eq!(kernels_of(text.replace(' ', "\u{a0}")), kernels_of(&text));
}

#[test]
fn a_prefix_on_each_line_changes_nothing() {
    let text = fixture_text(LOG);
    for prefix in [
        "2026-01-02T03:04:05.6789012Z ",
        "2026-01-02T03:04:05.678901Z 01O \x1b[0K",
        "[03:04:05] :\t [Step 2/3] ",
        "#12 34.52 ",
        "3>  ",
        "[kernels 1.0.0] cargo:warning=",
        "warning: kernels@1.0.0: ",
        "│ ",
    ] {
        let wrapped: String = text.lines().map(|line| format!("{prefix}{line}\n")).collect();
        assert_eq!(kernels_of(wrapped), kernels_of(&text), "{prefix}");
    }
}

#[test]
fn numbered_jobs_are_told_apart_and_others_are_not_guessed() {
    let blocks =
        [log_block("a", "sm_80", 0, "10 registers"), log_block("b", "sm_80", 0, "20 registers")];
    let woven = |[first, second]: [&str; 2]| -> String {
        let pairs = blocks[0].lines().zip(blocks[1].lines());
        pairs.map(|(a, b)| format!("{first}{a}\n{second}{b}\n")).collect()
    };
    let registers =
        |kernels: Value| ["a", "b"].map(|name| find(&kernels, "name", name)["registers"].clone());
    assert_eq!(registers(kernels_of(woven(["1>", "2>"]))), [10, 20]);
    assert_eq!(registers(kernels_of(woven(["", ""]))), [Value::Null, Value::Null]);
    run("check @logs/make_j_ambiguous.log").stderr_has("--output-sync");
    run("check @logs/make_j_ambiguous.log --max-registers 255").exits(2);
}

#[test]
fn errors_and_advisories_are_put_in_plain_words() {
    run("check @logs/err_shared_data.log")
        .exits(1)
        .stdout_has("big_tile (sm_80): uses 69,632 bytes");
    run("check @logs/err_not_about_resources.log").exits(2).stderr_has("the compiler failed");
    run("check @logs/c75xx_notes.log")
        .exits(0)
        .stdout_has("serialized")
        .stdout_has("setmaxnreg is ignored");
}

#[test]
fn a_log_without_kernels_says_why_that_happens() {
    let outcome =
        Folder::new().pipe("check -", |input| writeln!(input, "make: Nothing to be done"));
    let causes =
        ["-Xptxas -v", "stderr", "up to date", "compute_XX", "Visual Studio", "read directly"];
    causes.into_iter().fold(outcome.exits(2), |outcome, cause| outcome.stderr_has(cause));
}

#[test]
fn a_log_gives_an_old_binary_its_spills() {
    let report = json("report @bin/zoo.cu11.sm_80.cubin @bin/zoo.cu11.sm_80.log");
    assert_eq!(items(&report["kernels"]).len(), 13);
    let kernel = find(&report["kernels"], "name", "spills");
    assert_eq!(
        json!([kernel["kind"], kernel["spill_store_bytes"], kernel["max_threads"]]),
        json!(["cubin", 984, 1024])
    );
}

#[test]
fn a_log_adds_the_registers_that_a_callee_saves() {
    let report = json("report @bin/zoo.cu13.sm_90.cubin @bin/zoo.cu13.sm_90.log -k recursive");
    assert_eq!(report["kernels"][0]["callee_spill_store_bytes"], 20);
}

#[test]
fn an_architecture_can_be_assumed() {
    let line = "report @logs/old_used_line_only.log";
    assert!(json(line)["kernels"][0]["occupancy"].is_null());
    assert_eq!(
        json(&format!("{line} --assume-arch 1.3"))["kernels"][0]["occupancy"]["arch"],
        "sm_13"
    );
}

#[test]
#[ignore = "gigabytes of input: run with optimisation"]
fn a_gigabyte_of_log_takes_little_memory() {
    let page = "[ 42%] Building CUDA object src/kernels.cu.o\n".repeat(1000) + &fixture_text(LOG);
    let feed = |input: &mut dyn std::io::Write| {
        (0..(1 << 30) / page.len()).try_for_each(|_| input.write_all(page.as_bytes()))
    };
    Folder::with_heap_cap(100).pipe("check -", feed).exits(0).stdout_has("in 13 kernels");
}

#[test]
fn the_linker_counts_no_reserved_shared_memory_from_sm_100() {
    // Its callee declares 512 floats.
    let report = json("report @cases/nvlink.sm_120.log --assume-arch sm_120");
    assert_eq!(find(&report["kernels"], "name", "linked")["shared_bytes"], 2048);
}

#[test]
fn a_linked_cubin_merges_with_the_log_of_both_steps() {
    let report = json("report @bin/rdc.cu13.sm_90.cubin @bin/rdc.cu13.sm_90.log");
    assert_eq!(items(&report["kernels"]).len(), 3);
    assert_eq!(find(&report["kernels"], "name", "linked")["barriers"], 1);
}

#[test]
fn a_failed_build_is_incomplete_and_is_not_recorded() {
    for failure in [
        "bad.cu(1): error: identifier \"x\" is undefined",
        "nvcc error   : 'ptxas' died due to signal 9 (Kill signal)",
        "ninja: build stopped: subcommand failed.",
    ] {
        let folder = Folder::new();
        folder.write("build.log", format!("{}{failure}\n", fixture_text(LOG)));
        folder.run("check build.log").exits(2).stderr_has(failure).stdout_has("13 kernels");
        folder.run("check build.log --baseline base --update-baseline").exits(2);
        assert!(!folder.path("base").exists());
    }
}

#[test]
fn in_a_folder_a_failed_jobs_log_counts_and_a_failed_probes_does_not() {
    let (folder, failure) = (Folder::new(), "make: *** [Makefile:3: all] Error 1\n");
    folder
        .write("a.log", fixture_text(LOG))
        .write("CMakeFiles/CMakeError.log", failure)
        .write("notes.txt", failure);
    folder.run("check .").exits(0);
    folder.write("b.log", failure).run("check .").exits(2).stderr_has("b.log, line 1");
}

#[test]
fn the_front_ends_parameter_overflow_is_a_compiler_error() {
    let error = "big.cu(2): Error: Formal parameter space overflowed (40008 bytes required, max 32764 bytes allowed) in function _Z5sweep5TablePd\n";
    let outcome = Folder::new().write("log", fixture_text(LOG) + error).run("check log");
    outcome
        .exits(1)
        .stdout_has("error[compiler-error]")
        .stdout_has("sweep")
        .stdout_has("40,008 bytes");
}

#[test]
fn an_error_that_is_quoted_twice_counts_once() {
    let error =
        "ptxas error   : Entry function 'k' uses too much shared data (0xd000 bytes, 0xc000 max";
    Folder::new()
        .write("log", format!("{error})\nE log buffer: {error}\n"))
        .run("check log")
        .exits(1)
        .stdout_has("1 error");
}

#[test]
fn a_log_within_json_gives_the_same_kernels() {
    let text = fixture_text(LOG);
    let notebook = json!({ "text": text.split_inclusive('\n').collect::<Vec<_>>() });
    assert_eq!(kernels_of(format!("{notebook:#}")), kernels_of(&text));
    assert_eq!(kernels_of(json!({ "stderr": text }).to_string()), kernels_of(&text));
}

#[test]
fn occupancy_reads_any_line_of_values() {
    for line in [
        "info    : used 150 registers, 0 stack, 0 bytes smem, 984 bytes cmem[0], 0 bytes lmem",
        "used 150 registers, 0 stack, 0 bytes smem",
        "3>  ptxas : info : Used 150 registers",
        "REG:150 STACK:0 SHARED:0 LOCAL:0 CONSTANT[0]:360 TEXTURE:0 SURFACE:0 SAMPLER:0",
        "ptxas info : Compiling entry function 'k' for 'sm_61'\nptxas info : Used 150 registers",
    ] {
        let folder = Folder::new();
        let answer = folder.pipe("occupancy --arch 61 - -f json", |input| write!(input, "{line}"));
        assert_eq!(answer.exits(0).json()["max_block_size"], 384, "{line}");
    }
}
