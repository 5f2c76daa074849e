//! Nothing that was meant to be checked passes unread.

use crate::harness::{Folder, fixture, run, zip};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:abc\nsize 123\n";

#[test]
fn a_named_file_that_is_not_read_gives_its_cause() {
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (POINTER.into(), "git lfs pull"),
        (fixture("field/fill.optixir"), "OptiX IR"),
        (b"7z\xbc\xaf\x27\x1c\0\x04".into(), "7z is not supported"),
    ] {
        let outcome = Folder::new().write("x", bytes).run("check @bin/zoo.o x");
        outcome.exits(2).stderr_has(cause).stdout_has("27 kernels");
    }
}

#[test]
fn so_does_an_archive_or_a_library_in_a_folder() {
    for (name, bytes) in [
        ("more.rpm", &b"\xed\xab\xee\xdb\x03\0"[..]),
        ("libk.so.1", POINTER.as_bytes()),
        ("k.cubin", b""),
    ] {
        let folder = Folder::new();
        folder.write("zoo.o", fixture("bin/zoo.o")).write("stamp", "").write("logo.png", POINTER);
        folder.run("check .").exits(0);
        folder.write(name, bytes).run("check .").exits(2).stderr_has(name);
        folder.run(&format!("check . --exclude {name}")).exits(0);
    }
}

#[test]
fn a_shard_that_is_empty_or_cut_anywhere_is_missed() {
    let report = run("report @cases/hollow.fatbin -f json").stdout;
    for length in [0, 1, 9, 24, 36, 40, 200, report.len() - 2] {
        let shards =
            zip(&[("80.json", report.as_bytes()), ("90.json", &report.as_bytes()[..length])]);
        Folder::new().write("x", shards).run("check x").exits(2).stderr_has("90.json");
    }
    Folder::new()
        .write("zoo.o", fixture("bin/zoo.o"))
        .write("settings.json", "")
        .run("check .")
        .exits(0);
}

#[test]
fn a_named_path_is_read_whatever_is_excluded() {
    let folder = Folder::new();
    let members = [("k.o", &fixture("bin/zoo.o")[..]), ("tests/k.o", &fixture("bin/zoo.o"))];
    folder.write("vendor/a/k.zip", zip(&members));
    for path in ["vendor/a/k.zip", "vendor/a"] {
        folder
            .run(&format!("check {path} --exclude vendor --exclude tests"))
            .exits(0)
            .stdout_has("27 kernels");
    }
    folder.run("check . --exclude vendor").exits(2);
}
