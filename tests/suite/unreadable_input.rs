//! Nothing that was meant to be checked passes unread.

use crate::harness::{Folder, fixture, gzip, run, tar, zip};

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

#[test]
fn a_named_file_in_an_unknown_format_is_not_passed_over() {
    let script = "#!/bin/sh\n".to_owned() + &"# The payload follows.\n".repeat(300);
    let packed = gzip(&tar(&[("k.o", &fixture("bin/zoo.o"))]));
    let zipped = zip(&[("k.o", &fixture("bin/zoo.o"))]);
    let mut without_kernels = fixture("bin/libzoo.so");
    for at in 0..without_kernels.len() - 4 {
        if [&b"\x50\xed\x55\xba"[..], b".nv_"].contains(&&without_kernels[at..at + 4]) {
            without_kernels[at] = b'_';
        }
    }
    let without_kernels = [without_kernels, vec![7; 20_000]].concat();
    for prefix in [script.as_bytes(), b"#!/usr/bin/python3\n", b"\x01\x02\x03", &without_kernels] {
        for payload in [&packed, &zipped] {
            let folder = Folder::new();
            folder.write("d/x", [prefix, payload].concat());
            folder.run("check @bin/zoo.o d/x").exits(2).stderr_has("format is not recognised");
            folder.run("check @bin/zoo.o d").exits(0);
        }
    }
    Folder::new().write("x", script).run("check @bin/zoo.o x").exits(0);
}

#[test]
fn data_around_an_archive_is_read_or_is_an_error() {
    let object = fixture("bin/zoo.o");
    let (tarred, zipped) = (tar(&[("k.o", &object)]), zip(&[("k.o", &object)]));
    let check = |parts: &[&[u8]]| Folder::new().write("x", parts.concat()).run("check x");
    check(&[&tarred, &[0; 2048], &tarred, &object]).exits(0).stdout_has("81 kernels");
    check(&[&tarred, b"\x01\x02\x03"]).exits(2).stderr_has("after the end marker");
    check(&[&zipped, &zipped]).exits(2).stderr_has("precede the zip archive");
    check(&[&zipped, b"more"]).exits(2).stderr_has("4 bytes follow the zip archive");
    check(&[&zipped, &[0; 512]]).exits(0);
}

#[test]
fn a_text_without_kernels_is_called_what_it_is() {
    let array = |name: &str, item: fn(&u8) -> String| {
        let items: Vec<_> = fixture(name)[..256].iter().map(item).collect();
        format!("unsigned char code[] = {{\n{}\n}};\n", items.join(", "))
    };
    for (name, text, kind) in [
        ("k.cu", "__global__ void k() {}".into(), "source code"),
        ("k.h", array("bin/zoo.cu13.sm_90.cubin", |byte| format!("{byte:#04x}")), "C array"),
        ("k.cpp", array("bin/zoo.zstd.fatbin", u8::to_string), "C array"),
        ("k.txt", "[6/8] Executing 'cuda_gpu_kern_sum' stats report\n".into(), "nsys export"),
        ("k.txt", "    Section: Launch Statistics\n".into(), "--csv"),
        ("k.sass", "\n\tcode for sm_90\n".into(), "SASS listing"),
        ("k.ll", "; ModuleID = 'k.cu'\n".into(), "compiler IR"),
        ("k.json", "{\"a\": 1}".into(), "It is JSON"),
        ("notes", "Nothing to see.\n".into(), "plain text"),
    ] {
        let outcome = Folder::new().write(name, text).run(&format!("check {name}"));
        outcome.exits(2).stderr_has(kind).neither_stream_has("Xptxas");
    }
}

#[test]
fn a_container_image_is_refused_once_and_a_whiteout_is_no_library() {
    let layer = tar(&[("k.o", &fixture("bin/zoo.o")), ("lib/.wh.libk.so.1", b"")]);
    let layout = ("oci-layout", &br#"{"imageLayoutVersion": "1.0.0"}"#[..]);
    let manifest = ("manifest.json", &br#"[{"Config": "c", "Layers": ["l"]}]"#[..]);
    for index in [&[layout][..], &[manifest], &[layout, manifest]] {
        let image = tar(&[&[("l", &layer[..])], index].concat());
        let outcome = Folder::new().write("x", image).run("check x").exits(2);
        assert_eq!(outcome.stderr.matches("docker export").count(), 1, "{outcome:?}");
    }
    Folder::new().write("x", layer).run("check x").exits(0);
}

/// CUPTI embeds such cubins.
#[test]
fn an_embedded_cubin_may_have_sections_after_its_section_table() {
    let mut cubin = fixture("bin/ladder.cu13.sm_90.cubin");
    let elf = cubinspect_cubin::elf::Sections::parse(&cubin).unwrap();
    let is_info = |section| matches!(elf.name_start(section), Ok(b".nv.info"));
    let index = elf.headers.iter().position(is_info).unwrap();
    let data = elf.data(&elf.headers[index]).unwrap().to_vec();
    let (sh_offset, end) = (elf.header.e_shoff as usize + 64 * index + 24, cubin.len() as u64);
    cubin[sh_offset..][..8].copy_from_slice(&end.to_le_bytes());
    let blob = [&[1; 64][..], &cubin, &data, &[1; 64]].concat();
    let report = Folder::new().write("x", blob).run("report x -f json").exits(0).json();
    assert_eq!(report["modules"][0]["stored_bytes"], cubin.len() + data.len());
}

#[test]
fn a_link_past_2_gib_points_to_size() {
    let log = "k.o:(.text+0xa): relocation truncated to fit: R_X86_64_PC32 against `.nvFatBinSegment'\n\
               collect2: error: ld returned 1 exit status\n";
    Folder::new().write("x", log).run("check x").exits(2).stderr_has("`cubinspect size`");
}
