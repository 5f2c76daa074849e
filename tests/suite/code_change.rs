//! `code_change` and the rule `code-change`. `fixtures/src/refactored.cu` says what each build edits.

use std::collections::BTreeSet;
use std::ops::Range;

use cubinspect_cubin::elf::Sections;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::harness::{Folder, find, fixture, fixtures, flagged, items, json, run};

const EDITED: [&str; 11] = [
    "address",
    "any_step",
    "bound",
    "caller",
    "copy",
    "global_table",
    "half_of",
    "lookup",
    "product",
    "through_pointer",
    "twice",
];

/// The base build as `lib.fatbin`, and saved in each form of reference.
fn project() -> Folder {
    let folder = Folder::new();
    folder.write("old/lib.fatbin", fixture("refactored/base.fatbin"));
    folder.write("lib.fatbin", fixture("refactored/base.fatbin"));
    folder.run("report lib.fatbin --code -f json -o code.json").exits(0);
    folder.run("report lib.fatbin -f json -o plain.json").exits(0);
    folder.run("check lib.fatbin --baseline base --update-baseline").exits(0);
    folder
}

const REFERENCES: [&str; 3] = ["old/lib.fatbin", "code.json", "base"];

#[test]
fn every_edit_is_different_on_every_target_and_nothing_else_is() {
    for (suffix, targets) in [("fatbin", 3), ("rdc.fatbin", 1)] {
        let diff = json(&format!("diff @refactored/base.{suffix} @refactored/edited.{suffix}"));
        let changes = items(&diff["changes"]);
        assert!(changes.iter().all(|change| change["code_change"] == "different"));
        let names: BTreeSet<_> = changes.iter().filter_map(|each| each["name"].as_str()).collect();
        assert_eq!(Vec::from_iter(names), EDITED, "{suffix}");
        assert_eq!(changes.len(), targets * EDITED.len());
    }
}

#[test]
fn each_reference_gives_the_same_verdict() {
    let folder = project();
    for reference in REFERENCES {
        let check = format!("check lib.fatbin --baseline {reference} --deny code-change");
        folder.write("lib.fatbin", fixture("refactored/base.fatbin")).run(&check).exits(0);
        folder.write("lib.fatbin", fixture("refactored/moved.fatbin"));
        folder.run(&format!("{check} -k copy -k bound -k global_table -k caller")).exits(0);
        folder.run(&format!("{check} -k lookup --arch sm_90")).exits(0);
        folder.write("lib.fatbin", fixture("refactored/edited.fatbin"));
        let report = folder.run(&format!("{check} -f json")).exits(1).json();
        assert_eq!(Vec::from_iter(BTreeSet::from_iter(flagged(&report, "code-change"))), EDITED);
    }
}

#[test]
fn moved_parameters_and_constants_are_equivalent() {
    let line = "diff @refactored/base.fatbin @refactored/moved.fatbin --arch sm_90";
    let diff = json(line);
    for name in ["copy", "lookup", "bound", "untouched"] {
        assert_eq!(find(&diff["changes"], "name", name)["code_change"], "equivalent", "{name}");
    }
    run(&format!("{line} -k lookup --deny code-change")).exits(0).stdout_has("equivalent");
    run(&format!("{line} -k any_step --deny code-change")).exits(1);
}

#[test]
fn a_kernel_that_is_gone_fails_and_a_new_one_does_not() {
    let [base, moved] = ["base", "moved"].map(|name| format!("@refactored/{name}.fatbin"));
    run(&format!("diff {base} {moved} -k extra -k caller --deny code-change")).exits(0);
    run(&format!("diff {moved} {base} -k extra -k caller --deny code-change")).exits(1);
}

#[test]
fn what_cannot_be_told_is_incomplete() {
    let folder = project();
    folder.run("diff plain.json lib.fatbin --deny code-change").exits(0);
    folder.write("lib.fatbin", fixture("refactored/moved.fatbin"));
    folder
        .run("diff plain.json lib.fatbin -k copy --deny code-change")
        .exits(2)
        .stderr_has("--code");

    // Release 0.1 saved only a hash, which misses callees and shared constants.
    let released = "diff @stored/1/report.json @cases/gate.base.fatbin";
    assert_eq!(json(released)["summary"]["changed"], 0);
    run(&format!("{released} --deny code-change")).exits(2).stderr_has("--code");
}

#[test]
fn the_gate_says_what_an_edit_brought() {
    let folder = project();
    folder.write("lib.fatbin", fixture("refactored/edited.fatbin"));
    for reference in REFERENCES {
        let check = format!("check lib.fatbin --baseline {reference}");
        folder
            .run(&format!("{check} -f markdown"))
            .exits(1)
            .stdout_has("new FP64 arithmetic at refactored.cu:38")
            .stdout_has("no longer uses tensor cores")
            .neither_stream_has("improvement");
    }
    let diff = folder.json("diff old/lib.fatbin lib.fatbin --arch sm_90");
    let twice = find(&diff["changes"], "name", "twice");
    assert!(twice["reasons"].to_string().contains("narrower global loads: 128 → 16 bits"));
    let in_loop = &twice["opcode_changes"][1];
    assert_eq!(in_loop["location"]["line"], 47);
    let narrow = find(&in_loop["opcodes"], "opcode", "LDG.U16");
    assert_eq!([&narrow["old"], &narrow["new"], &narrow["location"]["line"]], [0, 8, 48]);
}

#[test]
fn an_update_rewrites_only_the_lines_of_changed_kernels() {
    let folder = project();
    let before = folder.read("base");
    folder.write("lib.fatbin", fixture("refactored/edited.fatbin"));
    folder.run("check lib.fatbin --baseline base --update-baseline").exits(0);
    let after = folder.read("base");
    let new_lines = after.lines().filter(|line| !before.lines().any(|old| old == *line));
    assert_eq!(Vec::from_iter(new_lines.filter_map(|line| line.split(' ').next())), EDITED);
}

#[test]
fn a_stored_baseline_of_format_3_proves_its_build() {
    let check = "--baseline @stored/3/cubinspect.baseline --deny code-change";
    run(&format!("check @refactored/base.fatbin {check}")).exits(0);
}

/// The bytes of each code section, without its first instruction. That one sets the stack pointer,
/// which most kernels never read, so that any other free register would do.
fn code_sections(cubin: &[u8]) -> Vec<Range<usize>> {
    let headers = Sections::parse(cubin).unwrap().headers;
    let code = headers.iter().filter(|section| section.is_executable());
    code.map(|each| each.sh_offset as usize + 16..(each.sh_offset + each.sh_size) as usize)
        .collect()
}

/// Flips a bit, swaps the first two sources of an instruction, or swaps two instructions.
fn mutate(code: &mut [[u8; 16]], rng: &mut TestRng) {
    let original = code.to_vec();
    while code == original {
        let [a, b] = [(); 2].map(|()| rng.random_range(0..code.len()));
        match rng.random_range(0..4) {
            0 => code.swap(a, b),
            1 => code[a].swap(3, 4),
            _ => code[a][rng.random_range(0..16)] ^= 1 << rng.random_range(0..8),
        }
    }
}

#[test]
fn no_mutant_of_a_real_kernel_passes_for_it() {
    let (folder, mut rng) = (Folder::new(), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let mut mutants = 0;
    for name in fixtures("bin", ".cubin") {
        let original = fixture(&name);
        folder.write("old/k.cubin", &original);
        for _ in 0..4 {
            let mut cubin = original.clone();
            for section in code_sections(&original) {
                mutate(cubin[section].as_chunks_mut().0, &mut rng);
            }
            let outcome = folder.write("new/k.cubin", cubin).run("diff old new -f json");
            // A mutant may be no cubin, as when a spill's mark names another instruction.
            let Ok(diff) = serde_json::from_str::<Value>(&outcome.stdout) else { continue };
            assert_eq!(diff["summary"]["unchanged"], 0, "{name}");
            for change in items(&diff["changes"]) {
                let is_passed =
                    ["identical", "equivalent"].iter().any(|v| change["code_change"] == *v);
                assert!(!is_passed, "{name}: {change}");
                mutants += usize::from(change["code_change"] == "different");
            }
        }
    }
    assert!(mutants > 200, "{mutants}");
}
