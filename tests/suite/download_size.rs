//! The right answers come from packing the same files again without a part.

use serde_json::Value;

use crate::harness::{Folder, find, fixture, gzip, items, json, tar, zip};

fn download(entry: &Value) -> u64 {
    entry["download_bytes"].as_u64().unwrap_or_else(|| panic!("{entry}"))
}

/// Host code that packs to nothing, and so would skew one ratio for the whole file.
fn library(fatbin: &[u8]) -> Vec<u8> {
    [&[1, 0].repeat(1 << 19), fatbin].concat()
}

#[test]
fn an_architecture_takes_what_packing_without_it_saves() {
    type Packer = fn(&[u8]) -> Vec<u8>;
    let packers: [Packer; 3] = [
        |file| zip(&[("pkg/lib.bin", file)]),
        |file| gzip(&tar(&[("before", &[0; 70_000]), ("pkg/lib.bin", file)])),
        gzip,
    ];
    for name in ["bin/zoo.plain.fatbin", "bin/zoo.zstd.fatbin"] {
        let (whole, report) = (fixture(name), json(&format!("report @{name}")));
        let image = find(&report["modules"], "kind", "cubin");
        let [start, length] =
            ["offset", "stored_bytes"].map(|key| image[key].as_u64().unwrap() as usize);
        let without = [&whole[..start], &whole[(start + length).min(whole.len())..]].concat();
        for pack in packers {
            let packed = pack(&library(&whole));
            let saved = (packed.len() - pack(&library(&without)).len()) as f64;
            let size = Folder::new().write("download", packed).json("size download");
            let said = download(find(&size["architectures"], "arch", image["arch"].clone())) as f64;
            assert!((said / saved - 1.0).abs() < 0.15, "{name}: {said} against {saved}");
            assert_eq!(size["download_is_estimate"], true);
        }
    }
}

#[test]
fn each_list_adds_up_and_a_saved_report_keeps_it() {
    let wheel = zip(&[
        ("a/libzoo.so", &fixture("bin/libzoo.so")),
        ("a/libzoo.a", &fixture("bin/libzoo.a")),
    ]);
    let folder = Folder::new();
    let size = folder.write("a.whl", &wheel).json("size a.whl");
    assert!(size["archive_bytes"] == wheel.len() && download(&size) < wheel.len() as u64);
    for list in ["architectures", "files", "modules"] {
        assert_eq!(items(&size[list]).iter().map(download).sum::<u64>(), download(&size), "{list}");
    }
    folder.run("report a.whl -f json -o saved.json").exits(0);
    assert_eq!(folder.json("size saved.json"), size);
    folder
        .run("size a.whl")
        .stdout_has("≈ download")
        .stdout_has("libzoo.so: ")
        .neither_stream_has(" at 0x");
    assert!(json("size @bin/libzoo.so")["download_bytes"].is_null());
}
