//! Which kernel is which after a refactoring. Each case must end alike against every kind of reference.

use serde_json::Value;

use crate::gate::gates;
use crate::harness::{Folder, fixture, items, json, log_block};

/// A file, and its kernels on sm_90: each a name and, after `=`, its bytes of stack.
type Build<'a> = &'a [(&'a str, &'a [&'a str])];

/// Every file also has kernels of its own that stay, so that the builds belong together.
fn logs(old: Build, new: Build) -> Folder {
    let folder = Folder::new();
    for (side, files) in [("old", old), ("new", new)] {
        let anchors = (0..8).map(|n| log_block(&format!("anchor{n}"), "sm_90", 0, "8 registers"));
        folder.write(&format!("{side}/anchors.log"), String::from_iter(anchors));
        for (file, kernels) in files {
            let blocks = kernels.iter().map(|kernel| {
                let (name, stack) = kernel.split_once('=').unwrap_or((kernel, "0"));
                let (name, arch) = name.split_once('@').unwrap_or((name, "sm_90"));
                log_block(name, arch, stack.parse().unwrap(), "32 registers")
            });
            folder.write(&format!("{side}/{file}"), String::from_iter(blocks));
        }
    }
    folder
}

/// Saved reports of a real kernel that is given each of these names. After `=` stands `stack` for
/// one with more stack, or `stub` for an empty one.
fn reports(old: &[&str], new: &[&str]) -> Folder {
    let folder = Folder::new();
    let whole = json("report @cases/gate.base.fatbin --arch 90 --code");
    for (side, names) in [("old", old), ("new", new)] {
        let mut report = whole.clone();
        report["summary"]["images_filtered"] = 0.into();
        let model = items(&whole["kernels"]).iter().find(|each| each["id"] == "stage").unwrap();
        for (at, name) in names.iter().enumerate() {
            let (mut kernel, (name, edit)) =
                (model.clone(), name.split_once('=').unwrap_or((name, "")));
            kernel["name"] = name.into();
            kernel["code_digest"] = format!("{:012x}", 2 * at + usize::from(side == "new")).into();
            kernel["code_bytes"] = (if side == "new" { 8192 } else { 4096 }).into();
            match edit {
                "stack" => kernel["stack_bytes"] = 64.into(),
                "stub" => kernel["empty"] = true.into(),
                _ => {}
            }
            report["kernels"].as_array_mut().unwrap().push(kernel);
        }
        folder.write(&format!("{side}/report.json"), report.to_string());
    }
    folder
}

fn worse(diff: &Value) -> Vec<&str> {
    let worse = items(&diff["changes"]).iter().filter(|change| change["status"] == "worse");
    let mut ids: Vec<_> = worse.map(|change| change["id"].as_str().unwrap()).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn a_new_name_hides_no_regression() {
    for (old, new) in [
        (&["topk"][..], &["topk_rows=stack"][..]),
        (&["sum_of_rows"], &["sum=stack"]),
        (&["gemm"], &["gemm<80>=stack"]),
        (&["gemm<8>"], &["gemm=stack"]),
        (&["gemm<8>", "gemm<9>"], &["ops::gemm<8, false>=stack", "ops::gemm<9, false>"]),
        (&["gemm<8>"], &["gemmTiled<8, 4>=stack", "gemmTiled<16, 4>"]),
    ] {
        let diff = gates(&reports(old, new), "", 1);
        assert_eq!(worse(&diff), [new[0].trim_end_matches("=stack")]);
    }
    gates(&reports(&["topk"], &["softmax=stack"]), "", 0);
}

#[test]
fn a_new_file_hides_no_regression() {
    let (kept, moved) =
        (("a.log", &["scale<float>", "f"][..]), ["gemm<8, false>=8", "gemm<9, false>"]);
    let old = [("a.log", &["f", "gemm<8>", "gemm<9>"][..])];
    let diff = gates(&logs(&old, &[("a.log", &["f"]), ("gemm.log", &moved)]), "", 1);
    assert_eq!(worse(&diff), ["gemm<8, false>"]);

    let folder =
        logs(&[kept, ("b.log", &["scale<float>"])], &[kept, ("c.log", &["scale<float>=8"])]);
    let diff = gates(&folder, "", 1);
    assert_eq!(
        (&diff["changes"][0]["basis"], &diff["files"]["added"][0]),
        (&"moved".into(), &"new/c.log".into())
    );
}

#[test]
fn a_file_is_known_by_its_folder_when_another_takes_its_name() {
    let new = [("cu12/k.log", &["k=8"][..]), ("cu13/k.log", &["k"])];
    gates(&logs(&[("cu12/k.log", &["k"])], &new), "", 1);
}

#[test]
fn an_overload_that_comes_is_not_taken_for_the_old_one() {
    let old = [("a.log", &["_Z4fillPf"][..])];
    gates(&logs(&old, &[("a.log", &["_Z4fillPf=8", "_Z4fillPd"])]), "", 1);
    gates(&logs(&old, &[("a.log", &["_Z4fillPf", "_Z4fillPd=8"])]), "", 0);
}

#[test]
fn a_new_instance_is_not_a_damaged_old_one() {
    let old = ["k<Scale<2>>", "k<Scale<4>>"];
    gates(&reports(&old, &["k<Hopper<A>>", "k<Hopper<B>>", "k<Ampere<C>>=stub"]), "", 0);
    gates(&reports(&old[..1], &["k<Hopper<Scale<2>>>", "k<Ampere<Scale<2>>>=stub"]), "", 0);
    gates(&reports(&old, &["k<A>", "k<B>", "k<C>", "k<D>=stack", "k<E>=stack"]), "", 0);
    // Too few are left that could be the old ones.
    gates(&reports(&old, &["k<Hopper<A>>", "k<Ampere<B>>=stub", "k<Ampere<C>>=stub"]), "", 1);
    gates(&reports(&old, &["k<A>", "k<B>", "k<C>=stack"]), "", 1);
    gates(&reports(&old[..1], &["k<Scale<2>, true>=stub", "k<Scale<4>, true>"]), "", 1);
}

#[test]
fn a_family_in_doubt_can_lose_an_architecture() {
    let old = [("a.log", &["k<A>", "k<B>", "k<A>@sm_80", "k<B>@sm_80"][..])];
    let diff = gates(&logs(&old, &[("a.log", &["k<C>", "k<D>"])]), "", 1);
    assert_eq!(
        (&diff["causes"][0]["subject"], &diff["summary"]["worse"]),
        (&"sm_80".into(), &2.into())
    );
}

#[test]
fn siblings_that_go_take_neither_architectures_nor_deleted_kernels_along() {
    let (was, now) =
        (&["q<8>", "q<8>@sm_80", "old"][..], &["q<8, false>", "q<8, false>@sm_80"][..]);
    let old = [("lib120.so", was), ("lib121.so", was), ("lib130.so", was)];
    gates(&logs(&old, &[("lib130.so", now), ("lib132.so", now)]), "", 0);
}

#[test]
fn a_library_with_another_hash_is_the_same_library() {
    let old = [("libdep.e5f20359.so.12", &["decode", "encode", "resize"][..])];
    let diff = gates(&logs(&old, &[("libdep.8dd2b5e6.so.12", &["decode"])]), "", 0);
    assert_eq!(items(&diff["files"]["removed"]).len(), 0);
}

#[test]
fn a_large_family_is_paired_in_little_memory() {
    let folder = Folder::with_heap_cap(200);
    for (file, form, stack) in [("old.log", "k<#>", 0), ("new.log", "k<Tile<#>, Tag>", 8)] {
        let block = |n: u64| {
            let stack = if n == 0 { 400 } else { stack };
            log_block(&form.replace('#', &n.to_string()), "sm_90", stack, "32 registers")
        };
        folder.write(file, String::from_iter((0..3000).map(block)));
    }
    folder.run("diff old.log new.log -D regression").exits(1).stdout_has("2,999 worse");
}

#[test]
fn the_argument_that_changed_is_shown() {
    let name = |op: &str| {
        format!("scan<{0}{op}, {0}int>", "iterator<unsigned long, use_default>, ".repeat(4))
    };
    let (old, new) = (name("plus<float>"), name("saturating<float>") + "=8");
    let folder = logs(&[("a.log", &[&old])], &[("a.log", &[&new])]);
    gates(&folder, "", 1);
    let reasons = |reference| {
        let report = folder.json(&format!("check new --baseline {reference}"));
        report["comparison"]["changes"][0]["reasons"].to_string()
    };
    assert!(reasons("old").contains("from scan<…, plus<…>, …> to scan<…, saturating<…>, …>"));
    assert!(reasons("base").contains("it is now with saturating"), "{}", reasons("base"));
}

#[test]
fn a_kernel_with_another_name_is_known_by_its_code() {
    let folder = Folder::new();
    folder.write("old/k", fixture("cases/gate.base.fatbin"));
    folder.write("new/k", fixture("cases/gate.renamed-worse.fatbin"));
    assert_eq!(gates(&folder, "", 1)["changes"][0]["basis"], "renamed");
}
