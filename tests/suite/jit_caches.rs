//! The caches of frameworks that compile at run time.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::harness::{Folder, Outcome, find, fixture, fixture_text, items, json, ptx, root, run};

/// The values are the driver's, as `recipes/jit_caches.py` prints them.
#[test]
fn cupys_and_the_drivers_entries_hold_one_kernel_each() {
    let report = json("report @caches");
    assert_eq!(items(&report["kernels"]).len(), 2);
    for name in ["from_cupy", "from_ptx"] {
        let kernel = find(&report["kernels"], "name", name);
        assert_eq!([&kernel["registers"], &kernel["stack_bytes"]], [64, 888], "{name}");
    }
    run("show @caches -k from_cupy --listing").exits(0).stdout_has("FFMA");
}

#[test]
fn a_damaged_entry_of_cupys_is_not_passed_over() {
    let (folder, entry) = (Folder::new(), fixture("caches/cupy.cubin"));
    folder.write("cache/a.cubin", &entry).write("cache/b.cubin", &entry[..entry.len() / 2]);
    folder.run("check cache").exits(2).stderr_has("b.cubin");
}

#[test]
fn a_pickle_is_searched_however_much_text_opens_it() {
    let text = "define void @kernel() {}\n".repeat(400);
    let parts =
        [b"\x80\x05".to_vec(), text.into(), fixture("triton/matmul.ptx"), b"\x94B".to_vec()];
    let folder = Folder::new();
    folder.write("cache/k.nbc", [parts.concat(), fixture("triton/matmul.cubin")].concat());
    let kinds = |line| {
        Vec::from_iter(items(&folder.json(line)["kernels"]).iter().map(|k| k["kind"].clone()))
    };
    assert_eq!(kinds("report cache"), ["cubin"]);
    assert_eq!(kinds("report cache --ptx"), ["ptx", "cubin"]);
}

#[test]
fn numbas_names_do_not_depend_on_the_order_of_compilation() {
    let kernel =
        |count| ptx("sm_90", &format!(".entry _ZN3app4stepB2v{count}B4cw51Ef() {{ ret; }}"));
    let folder = Folder::new();
    folder.write("old/k.ptx", kernel(1)).write("new/k.ptx", kernel(7));
    assert_eq!(folder.json("report new")["kernels"][0]["id"], "app::step");
    folder.run("check old --baseline base --update-baseline").exits(0);
    // As release 0.1 wrote it.
    folder.write("base", folder.read("base").replace("app::step", "app::step[abi:v1][abi:cw51]"));
    assert_eq!(folder.json("check new --baseline base")["comparison"]["summary"]["unchanged"], 1);
}

#[test]
fn a_cubin_and_its_ptx_are_one_kernel_that_newer_gpus_can_compile() {
    let folder = Folder::new();
    for extension in ["cubin", "ptx"] {
        folder
            .write(&format!("dump/k.{extension}"), fixture(&format!("triton/matmul.{extension}")));
    }
    assert_eq!(folder.json("report dump")["summary"]["kernels"], 1);
    folder.run("check dump --target b200").exits(0).stdout_has("jit-only");
}

#[test]
fn torchinductors_copy_of_a_cubin_does_not_count_again() {
    let folder = Folder::new();
    folder.write("fxgraph/entry", [&b"\x80\x04B"[..], &fixture("triton/matmul.cubin")].concat());
    folder.run("check fxgraph @triton --max-shared 128KiB").exits(0).stdout_has("in 1 kernel");
    folder.run("check fxgraph --max-shared 128KiB").exits(2).stdout_has("in 1 kernel");
}

#[test]
fn warps_metadata_gives_each_kernel_its_dynamic_shared_memory() {
    let folder = Folder::new();
    folder.write("cache/wp_app.sm80.cubin", fixture("triton/matmul.cubin"));
    folder.write("cache/wp_app.meta", json!({"matmul_smem_bytes": 160_000}).to_string());
    for input in ["cache", "cache/wp_app.sm80.cubin"] {
        folder.run(&format!("check {input} --target rtx3090")).exits(1).stdout_has("160,000");
        folder.run(&format!("check {input} --target a100 --max-shared 160000")).exits(0);
    }
}

#[test]
fn a_total_of_specialized_warps_is_not_called_an_option() {
    let folder = Folder::new();
    let metadata =
        fixture_text("triton/matmul.json").replace("\"num_warps\": 8", "\"num_warps\": 12");
    folder.write("k.cubin", fixture("triton/matmul.cubin")).write("k.json", metadata);
    folder.run("report k.cubin").stdout_has("total_warps=12").neither_stream_has("num_warps=12");
}

#[test]
fn what_cannot_be_read_names_what_can() {
    let folder = Folder::new();
    for name in ["jit_f", "jit_g"] {
        folder.write(&format!("jax/{name}-{}-cache", "0a".repeat(32)), [1; 64]);
    }
    let outcome = folder.run("check jax @triton").exits(2);
    assert_eq!(outcome.stderr.matches("--xla_dump_to").count(), 1);
    folder
        .write("k.tilebc", b"\x7fTileIR\0\x0d\x01")
        .run("report k.tilebc")
        .exits(2)
        .stderr_has("Tile IR");
}

#[test]
fn labels_tell_all_of_tritons_variants_apart() {
    let table = run("report @variants/old -f markdown").stdout;
    let labels = crate::printed::names("markdown", &table);
    assert_eq!(labels.iter().filter(|label| label.contains("tiles=1024xf32, folder=")).count(), 2);
    for label in &labels {
        let mut command = Folder::new().command("report @variants/old -f json");
        let report = Outcome::of(command.current_dir(root()).args(["-k", label])).exits(0).json();
        assert_eq!(items(&report["kernels"]).len(), 1, "{label}");
    }
    run("check @variants/old --max-registers 1 --all").exits(1).stdout_has("scale [tiles=");
}

#[test]
fn variants_pair_despite_their_hashed_folders() {
    // The recipe's variants differ in these, on both sides.
    let traits = |artifact: &Value| {
        let text =
            fs::read_to_string(artifact.as_str().unwrap().replace(".cubin", ".ttir")).unwrap();
        ["f16", "<512x", "math.sqrt"].map(|mark| text.contains(mark))
    };
    let diff = json("diff @variants/old @variants/new");
    assert_eq!(items(&diff["changes"]).len(), 4);
    for change in items(&diff["changes"]) {
        assert_eq!(traits(&change["old_artifact"]), traits(&change["artifact"]), "{change}");
    }
    assert_eq!([&diff["files"]["added"], &diff["files"]["removed"]], [&json!([]); 2]);

    let folder = Folder::new();
    folder.run("check @variants/old --baseline base --update-baseline").exits(0);
    folder.run("check @variants/old --baseline base --locked").exits(0);
    let gate = folder.json("check @variants/new --baseline base");
    let sizes = |changes: &Value| {
        let each = |change: &Value| ["old", "new"].map(|side| change[side]["code_bytes"].as_u64());
        BTreeSet::from_iter(items(changes).iter().map(each))
    };
    assert_eq!(sizes(&gate["comparison"]["changes"]), sizes(&diff["changes"]));
}
