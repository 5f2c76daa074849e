//! Cut, corrupted and hostile input: a clear error, and never a panic or a pass.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::{Folder, fixture, fixtures, gzip, items, log_block, ptx, tar, zip};

fn binaries() -> Vec<(String, Vec<u8>)> {
    let suffixes = ["sm_90.cubin", "sm_35.cubin", "sm_120.cubin", ".fatbin", ".o", ".a", ".so"];
    let names = suffixes.into_iter().flat_map(|suffix| fixtures("bin", suffix));
    let windows = ["obj", "big.obj", "lib", "dll"].map(|suffix| format!("cases/hollow.{suffix}"));
    let names = names.chain(fixtures("cases", "speed.fatbin"));
    let mut all: Vec<_> = names.chain(windows).map(|name| (name.clone(), fixture(&name))).collect();
    let members = [("a.cubin", &fixture("bin/nested.cu13.sm_90.cubin")[..])];
    all.extend([("zip".to_owned(), zip(&members)), ("tar.gz".to_owned(), gzip(&tar(&members)))]);
    all
}

#[test]
fn no_cut_binary_passes() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let folder = Folder::with_heap_cap(1024);
    for (name, bytes) in binaries() {
        let lengths = (0..60).map(|_| random.random_range(0..bytes.len()));
        let lengths = lengths.chain([1, 2, 9, 65].map(|lost| bytes.len() - lost));
        let write = |length: usize| {
            let file = format!("cut-{length}-bytes");
            folder.write(&file, &bytes[..length]);
            file
        };
        let files: Vec<_> = lengths.map(write).collect();
        // One process names most of them as unreadable. Any other must fail when it is alone.
        let report = folder.run(&format!("check {} -f json", files.join(" "))).exits(2).json();
        let unreadable = report["unreadable"].to_string();
        for file in files.iter().filter(|file| !unreadable.contains(*file)) {
            let outcome = folder.run(&format!("check {file}"));
            assert_eq!(outcome.code, Some(2), "{name}: {outcome:?}");
            outcome.stderr_has("error: cut");
        }
    }
}

#[test]
fn no_corruption_causes_a_panic() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let texts =
        ["bin/zoo.cu13.ptx", "bin/rdc.cu13.sm_90.log"].map(|name| (name.to_owned(), fixture(name)));
    for (name, sound) in binaries().into_iter().chain(texts) {
        let folder = Folder::with_heap_cap(1024);
        for copy in 0..150 {
            let mut bytes = sound.clone();
            for _ in 0..random.random_range(1..12) {
                // Tables lie at either end.
                let near = random.random_range(0..bytes.len().min(4096));
                let at =
                    [near, bytes.len() - 1 - near, random.random_range(0..bytes.len())][copy % 3];
                let value = [0, 0xff, random.random()][random.random_range(0..3)];
                bytes[at..]
                    .iter_mut()
                    .take(random.random_range(1..9))
                    .for_each(|byte| *byte = value);
            }
            // Every copy is parsed, and a sample has its machine code analysed too.
            folder.write(&format!("{}/{copy}", if copy < 15 { "sample" } else { "rest" }), bytes);
        }
        for command in [
            "check . --ptx -f json",
            "size .",
            "coverage sample",
            "show sample -k * --all",
            "report sample -f html",
        ] {
            let outcome = folder.run(command);
            assert!(matches!(outcome.code, Some(0..=2)), "{name}, {command}: {}", outcome.stderr);
        }
    }
}

#[test]
fn one_damaged_image_loses_nothing_else() {
    let mut library = fixture("bin/libzoo.so");
    let frame = library.windows(4).position(|bytes| bytes == [0x28, 0xb5, 0x2f, 0xfd]).unwrap();
    library[frame] = 0;
    let outcome = Folder::new().write("libzoo.so", library).run("report libzoo.so -f json");
    let report = outcome
        .exits(2)
        .stderr_has("libzoo.so, the sm_86 image at offset 0x")
        .stdout_has("zstd")
        .json();
    assert_eq!(items(&report["kernels"]).len(), 14);
}

#[test]
fn cut_ptx_keeps_its_whole_kernels() {
    let text = ptx("sm_90", ".entry whole() { ret; }\n.entry cut() {\n ret;");
    Folder::new()
        .write("k.ptx", text)
        .run("report k.ptx")
        .exits(2)
        .stdout_has("whole")
        .stderr_has("k.ptx, line");
}

#[test]
fn a_size_field_that_lies_costs_no_memory() {
    let mut fatbin = fixture("bin/zoo.zstd.fatbin");
    fatbin[16 + 56..][..8].copy_from_slice(&(1u64 << 40).to_le_bytes());
    Folder::with_heap_cap(64)
        .write("x", fatbin)
        .run("check x")
        .exits(2)
        .stderr_has("limit of 1 GiB");
}

#[test]
#[ignore = "hundreds of megabytes of input: run with optimisation"]
fn bombs_are_refused() {
    let mut cubin = b"\x7fELF".to_vec();
    cubin.resize(400 << 20, 0);
    let folder = Folder::with_heap_cap(128);
    folder
        .write("x", zip(&[("a", &cubin)]))
        .run("check x")
        .exits(2)
        .stderr_has("limit on decoded size");
    let packed = zstd::encode_all(&tar(&[("a", &cubin)])[..], 1).unwrap();
    folder.write("x", packed).run("check x").exits(2).stderr_has("limit on decoded size");
    let stream = zstd::encode_all(&cubin[..], 1).unwrap();
    folder.write("x", stream).run("check x").exits(2).stderr_has("limit on decoded size");
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| (0..depth).fold(fixture("bin/zoo.o"), |inner, _| zip(&[("a", &inner)]));
    Folder::new().write("x", nested(8)).run("check x").exits(0);
    Folder::new()
        .write("x", nested(9))
        .run("check x")
        .exits(2)
        .stderr_has("limit of 8 nested containers");
}

#[test]
#[ignore = "hundreds of megabytes of input: run with optimisation"]
fn an_endless_line_is_refused_and_the_rest_is_read() {
    let (line, folder) = ("x".repeat(200 << 20), Folder::with_heap_cap(128));
    let log = format!("{line}\n{}", log_block("after", "sm_80", 0, "8 registers"));
    folder
        .write("x", log)
        .run("report x")
        .exits(2)
        .stderr_has("limit of 16 MiB")
        .stdout_has("after");
    folder.write("x", ptx("sm_80", &line)).run("report x").exits(2).stderr_has("limit of 16 MiB");
}

#[test]
fn symbols_that_make_the_demangler_backtrack_stay_mangled() {
    let names = ["L1aI", "S_I", "1NS_I"].map(|part| format!("_Z1fI{}", part.repeat(40)));
    let log = names.each_ref().map(|name| log_block(name, "sm_90", 0, "10 registers")).concat();
    let report = Folder::new().write("log", log).json("report log");
    assert_eq!(
        report["kernels"][0]["display_name"],
        names[0][..100].to_owned() + "…" + &names[0][108..]
    );
}
