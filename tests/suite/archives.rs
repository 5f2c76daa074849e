//! Compressors and archivers, as they write in the field.

use std::io::{Cursor, Write};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use zip::CompressionMethod;

use crate::harness::{Folder, fixture, fixtures, gzip, items, json, tar, zip};

const FATBIN: &str = "cases/hollow.fatbin";
const FATBIN_KERNELS: usize = 7;

fn xz(bytes: &[u8]) -> Vec<u8> {
    let mut encoder =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// As `zstd --long=31` writes to a pipe.
fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    let mut frame = encoder.finish().unwrap();
    // The window's size follows the magic number and the flags.
    frame[5] = (31 - 10) << 3;
    frame
}

type Compressor = fn(&[u8]) -> Vec<u8>;
const COMPRESSORS: [Compressor; 4] = [gzip, zstd, xz, bzip2];

fn deb(files: &[u8]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, bytes) in [("debian-binary", &b"2.0\n"[..]), ("data.tar.xz", &xz(files))] {
        writeln!(archive, "{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`", 0, 0, 0, 644, bytes.len())
            .unwrap();
        archive.extend(bytes);
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

fn noise(random: &mut TestRng, len: usize) -> Vec<u8> {
    [0; 8].into_iter().chain((8..len).map(|_| random.random())).collect()
}

#[track_caller]
fn kernels_in(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let report = Folder::new().write("x", bytes).run("report x -f json").exits(0).json();
    items(&report["kernels"]).to_vec()
}

#[test]
fn any_frames_with_any_padding_give_the_same_file() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (folder, whole) = (Folder::new(), tar(&[("k.fatbin", &fixture(FATBIN))]));
    for (copy, compress) in COMPRESSORS.repeat(5).into_iter().enumerate() {
        let mut stream = Vec::new();
        for part in whole.chunks(random.random_range(2000..whole.len() * 2)) {
            stream.extend(compress(part));
            stream.resize(stream.len() + random.random_range(0..600), 0);
        }
        folder.write(&copy.to_string(), stream);
    }
    let report = folder.run("report . -f json").exits(0).json();
    assert_eq!(items(&report["kernels"]).len(), 20 * FATBIN_KERNELS);
}

#[test]
fn no_cut_stream_passes_and_no_changed_one_panics() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let files = tar(&[("k.fatbin", &fixture("field/zstd.sm_70.fatbin"))]);
    let mut sound = COMPRESSORS.map(|compress| compress(&files)).to_vec();
    sound.extend([deb(&files), fixture("field/thin.a")]);
    for name in fixtures("field", ".tar.gz") {
        let mut archive = Vec::new();
        std::io::copy(&mut flate2::read::GzDecoder::new(&fixture(&name)[..]), &mut archive)
            .unwrap();
        // Without the padding that follows the end marker.
        let end = archive.iter().rposition(|&byte| byte != 0).unwrap().next_multiple_of(512);
        sound.push(archive[..end].to_vec());
    }
    let (cut, changed) = (Folder::new(), Folder::with_heap_cap(1024));
    for (copy, bytes) in sound.iter().cycle().take(sound.len() * 20).enumerate() {
        cut.write(
            &copy.to_string(),
            &bytes[..random.random_range(600.min(bytes.len() / 2)..bytes.len())],
        );
        let mut bytes = bytes.clone();
        for _ in 0..3 {
            let at = random.random_range(0..bytes.len().min(2048));
            bytes[at] = random.random();
        }
        changed.write(&copy.to_string(), bytes);
    }
    let report = cut.json("report .");
    for copy in 0..sound.len() * 20 {
        let is_its = |fault: &Value| {
            fault["artifact"].as_str().unwrap().split('!').next() == Some(&format!("./{copy}"))
        };
        assert!(items(&report["unreadable"]).iter().any(is_its), "cut copy {copy} passed");
    }
    changed.run("check .").exits(2);
}

#[test]
fn old_and_sparse_tar_files_are_read() {
    for name in fixtures("field", ".tar.gz") {
        let report = json(&format!("report @{name}"));
        assert_eq!(report["complete"], true, "{name}");
        assert_eq!(report["modules"][0]["offset"], 64 << 10, "{name}");
        assert!(
            report["kernels"][0]["artifact"].as_str().unwrap().ends_with(".gz!holes.bin"),
            "{name}"
        );
    }
}

#[test]
fn a_debian_package_is_read() {
    let kernels = kernels_in(deb(&tar(&[("./usr/lib/k.fatbin", &fixture(FATBIN))])));
    assert_eq!(kernels[0]["artifact"], "x!data.tar.xz!usr/lib/k.fatbin");
}

#[test]
fn a_thin_archives_members_count_once_and_must_be_there() {
    let folder = Folder::new();
    folder.write("lib/thin.a", fixture("field/thin.a"));
    folder.run("check lib/thin.a @bin/zoo.o").exits(2).stderr_has("needs lib/objects/zoo.o");
    folder.write("lib/objects/zoo.o", fixture("bin/zoo.o"));
    assert_eq!(
        folder.json("report lib/thin.a")["kernels"][0]["artifact"],
        "lib/thin.a!objects/zoo.o"
    );
    folder.run("check lib").exits(0).stdout_has("27 kernels");
}

#[test]
fn a_zip_file_may_use_any_usual_method_and_another_is_not_damage() {
    let packed = |method| {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive
            .start_file("k", zip::write::SimpleFileOptions::default().compression_method(method))
            .unwrap();
        archive.write_all(&fixture(FATBIN)).unwrap();
        archive.finish().unwrap().into_inner()
    };
    for method in [CompressionMethod::Bzip2, CompressionMethod::Zstd, CompressionMethod::Xz] {
        assert_eq!(kernels_in(packed(method)).len(), FATBIN_KERNELS);
    }
    // The method stands in the member's own header and in the directory. 98 is PPMd.
    let mut archive = packed(CompressionMethod::Stored);
    let directory = archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    (archive[8], archive[directory + 10]) = (98, 98);
    Folder::new()
        .write("x", archive)
        .run("check x")
        .exits(2)
        .stderr_has("not supported")
        .neither_stream_has("damaged");
}

#[test]
fn gzipped_code_is_found_anywhere_in_data_and_gzipped_data_is_searched() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let parts = [
        gzip(&fixture("bin/zoo.cu13.ptx")),
        gzip(b"a manual"),
        gzip(&fixture("edits/nbody.base.cubin")),
        fixture(FATBIN),
    ];
    for _ in 0..4 {
        let mut data = Vec::new();
        for part in &parts {
            let gap = random.random_range(4096..200_000);
            data.extend(noise(&mut random, gap));
            data.extend(part);
        }
        assert_eq!(kernels_in(gzip(&data)).len(), 14 + 1 + FATBIN_KERNELS);
    }
    let cut = [&[0; 4096], &parts[0][..parts[0].len() / 2]].concat();
    Folder::new()
        .write("x", cut)
        .run("check x")
        .exits(2)
        .stderr_has("gzip stream at offset 0x1000");
}

#[test]
fn a_large_member_gives_what_the_file_on_disk_does() {
    const GAP: usize = 17 << 20;
    // The library's section table moves far behind its sections and their names.
    let mut library = fixture("bin/libzoo.so");
    let table =
        library.split_off(u64::from_le_bytes(library[0x28..0x30].try_into().unwrap()) as usize);
    library.resize(GAP, 1);
    library[0x28..0x30].copy_from_slice(&(GAP as u64).to_le_bytes());
    library.extend(table);
    let weights = [vec![1; GAP - 999], fixture(FATBIN), vec![1; 1 << 20]].concat();
    for file in [library, weights] {
        let modules = |bytes: &[u8]| {
            let report = Folder::new().write("x", bytes).run("report x -f json").exits(0).json();
            let place = |module: &Value| {
                ["section", "offset", "stored_bytes"].map(|key| module[key].clone())
            };
            items(&report["modules"]).iter().map(place).collect::<Vec<_>>()
        };
        assert_eq!(modules(&zip(&[("member", &file)])), modules(&file));
    }
}
