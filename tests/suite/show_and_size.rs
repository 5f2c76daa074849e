//! `show` and `size`.

use serde_json::Value;

use crate::harness::{Folder, find, fixture, items, json, run};

#[test]
fn show_quotes_the_lines_that_spill_or_names_the_flag() {
    run("show @bin/zoo.lineinfo.sm_90.cubin -k spills --source-root @.")
        .exits(0)
        .stdout_has("zoo.cu:31")
        .stdout_has("a[i] = p[i * n + threadIdx.x];");
    run("show @bin/zoo.o -k hungry")
        .exits(0)
        .stdout_has("sm_86      sm_90")
        .stdout_has("-lineinfo");
}

#[test]
fn show_names_the_callee_and_the_memory_that_a_stack_reserves() {
    run("show @bin/rdc.cu13.sm_90.cubin -k linked --gpu h200")
        .stdout_has("registers set by: heavy")
        .stdout_has("stack set by: heavy")
        .stdout_has("264.0 MiB");
    // An H100's driver raised its stack limit to 4,016 bytes for such a kernel.
    let log = "ptxas info : Compiling entry function 'deep' for 'sm_90'\n\
        ptxas info : Used 32 registers, 4008 bytes cumulative stack size\n";
    let shown = Folder::new().write("log", log).json("show log -k deep --gpu h100");
    assert_eq!(shown["kernels"][0]["builds"][0]["reserved_stack_bytes"], 4016 * 2048 * 132);
}

#[test]
fn the_mix_adds_up_to_the_instructions() {
    for input in ["zoo.cu12.sm_70.cubin", "zoo.cu13.sm_120.cubin", "zoo.cu13.ptx"] {
        let report = json(&format!("report @bin/{input}"));
        for kernel in items(&report["kernels"]) {
            let counts = kernel["instruction_mix"].as_object().unwrap().values();
            assert_eq!(kernel["instructions"], counts.flat_map(Value::as_u64).sum::<u64>());
        }
        // The source has 120 multiply-adds, 120 loads and 120 stores.
        let mix = &find(&report["kernels"], "name", "hungry")["instruction_mix"];
        assert_eq!([&mix["fp32"], &mix["global"], &mix["fp64"]], [120, 240, 0], "{input}");
    }
    assert!(json("report @triton")["kernels"][0]["instruction_mix"]["tensor"].as_u64() > Some(0));
    assert!(json("report @bin/zoo.cu12.sm_52.cubin")["kernels"][0]["instruction_mix"].is_null());
}

#[test]
fn the_parts_of_a_size_add_up_to_the_file() {
    for input in [
        "bin/zoo.plain.fatbin",
        "bin/zoo.lz4.fatbin",
        "bin/zoo.lineinfo.sm_90.cubin",
        "cases/hollow.fatbin",
    ] {
        let size = json(&format!("size @{input}"));
        assert_eq!(size["stored_bytes"], fixture(input).len());
        for key in ["stored_bytes", "decoded_bytes"] {
            let sum =
                |list: &[Value]| list.iter().map(|part| part[key].as_u64().unwrap()).sum::<u64>();
            let parts: Vec<_> = size["parts"].as_object().unwrap().values().cloned().collect();
            for list in [items(&size["architectures"]), items(&size["modules"]), &parts] {
                assert_eq!(size[key], sum(list), "{input}");
            }
            for list in ["families", "kernels"] {
                assert_eq!(size["parts"]["kernels"][key], sum(items(&size[list])), "{input}");
            }
        }
    }
}

#[test]
fn duplicates_are_the_same_code_not_the_same_name() {
    let size = json("size @cases/hollow.fatbin --arch 90");
    assert_eq!(items(&size["duplicates"]).len(), 1);
    for name in ["everywhere", "same_code"] {
        find(&size["duplicates"][0]["names"], "name", name);
    }
    assert!(items(&json("size @cases/twins.base.so")["duplicates"]).is_empty());
    run("size @bin/libzoo.so").exits(0).stdout_has("without sm_86:").stdout_has("blur::rows<…>");
}
