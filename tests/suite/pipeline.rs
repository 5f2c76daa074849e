//! Each input is read once, and code is analysed after kernels are selected.

use cubinspect::{Input, Scanner};
use cubinspect_model::CodeDepth;
use cubinspect_scan::{CodeJob, Options, scan};

use crate::harness::{Folder, fixture, fixture_path, gzip, items, json, run, tar, zip};

fn keeping() -> Options<'static> {
    Options { keeps_cubins: true, ..Options::default() }
}

#[test]
fn code_is_analysed_alike_in_a_file_an_archive_and_a_pipe() {
    let fatbin = fixture("code/everyday.sm_90.fatbin");
    let code = |shown: serde_json::Value| {
        let kernels = items(&shown["kernels"]).iter();
        Vec::from_iter(kernels.map(|kernel| kernel["builds"][0]["code"].clone()))
    };
    let expected = code(json("show @code/everyday.sm_90.fatbin -k *"));
    assert!(expected.len() > 1 && expected.iter().all(|code| code["loops"].is_array()));
    let members = [("k.fatbin", &fatbin[..])];
    for bytes in [fatbin.clone(), zip(&members), gzip(&tar(&members))] {
        let piped = Folder::new().pipe("show - -k * -f json", |input| input.write_all(&bytes));
        assert_eq!(code(piped.exits(0).json()), expected);
    }
}

#[test]
fn diff_finds_conflicts_in_a_piped_build() {
    let padded = fixture("accesses/padded.fatbin");
    let piped = Folder::new()
        .pipe("diff - @code/everyday.sm_90.fatbin --block-size 32x8", |to| to.write_all(&padded));
    piped.stdout_has("new: 32-way bank conflict");
}

#[cfg(unix)]
#[test]
fn a_piped_profile_serves_both_sides_of_a_gate() {
    let trace = fixture("profiles/solver_cuda_gpu_trace.csv");
    let line =
        "check @profiles/solver.fatbin --baseline @profiles/solver.fatbin --profile /dev/stdin";
    Folder::new().pipe(line, |input| input.write_all(&trace)).exits(0);
}

#[test]
fn a_profile_among_the_inputs_sees_the_images_that_arch_leaves_out() {
    let (build, trace) = ("@profiles/solver.fatbin", "@profiles/solver_cuda_gpu_trace.csv");
    let named = run(&format!("report {build} --profile {trace} --arch sm_80"));
    let listed = run(&format!("report {build} {trace} --arch sm_80"));
    assert_eq!((listed.code, listed.stdout), (named.code, named.stdout));
}

#[test]
fn identical_images_share_one_reading_and_one_analysis() {
    let input = |name| [cubinspect_scan::Input::Path(fixture_path(name))];
    let ([old, new], images) = scan([&input("bin/zoo.o"), &input("bin/libzoo.a")], &keeping());
    let jobs = [&old, &new].map(|facts| {
        let kernel = &facts.kernels[0];
        let (module, name) = (&facts[kernel.module], kernel.symbol().unwrap());
        CodeJob { module, name, request: CodeDepth::Detail.into() }
    });
    assert_eq!(jobs[0].module.image, jobs[1].module.image);
    assert_ne!(jobs[0].module.artifact, jobs[1].module.artifact);
    let (done, faults) = images.analyse(&jobs, None);
    assert!(faults.is_empty() && std::sync::Arc::ptr_eq(&done[0].1, &done[1].1));
}

#[test]
fn a_file_that_changes_before_its_analysis_is_unreadable() {
    let folder = Folder::new();
    folder.write("k.cubin", fixture("bin/zoo.cu13.sm_90.cubin"));
    let ([facts], images) =
        scan([&[cubinspect_scan::Input::Path(folder.path("k.cubin"))]], &keeping());
    folder.write("k.cubin", fixture("bin/zoo.cu12.sm_90.cubin"));
    let (module, name) = (&facts.modules[0], facts.kernels[0].symbol().unwrap());
    let (done, faults) =
        images.analyse(&[CodeJob { module, name, request: CodeDepth::Costs.into() }], None);
    assert!(done.is_empty() && faults[0].message.contains("changed"), "{faults:?}");
}

#[test]
fn the_library_reads_bytes() {
    let input = Input::bytes("in memory", fixture("bin/zoo.cu13.sm_90.cubin"));
    let report = Scanner::new().kernel("hungry").scan([input]).unwrap();
    let kernel = report.kernels().next().unwrap();
    assert_eq!((kernel.artifact(), kernel.registers()), ("in memory", Some(255)));
}

#[cfg(unix)]
#[test]
fn a_piped_profile_serves_every_point_of_a_trend() {
    let name = "profiles/solver_cuda_gpu_trace.csv";
    let line = "trend @profiles/solver.fatbin @profiles/solver.fatbin --profile";
    let trace = fixture(name);
    let piped =
        Folder::new().pipe(&format!("{line} /dev/stdin -f json"), |to| to.write_all(&trace));
    assert_eq!(piped.exits(0).json()["points"], json(&format!("{line} @{name}"))["points"]);
}

#[test]
fn reports_in_a_piped_archive_keep_their_labels_apart() {
    let folder = Folder::new();
    let reports = [("a", "sm_86"), ("b", "sm_90")].map(|(name, arch)| {
        let line = format!("report @bin/zoo.o --arch {arch} --label build={name} -f json");
        folder.write(&format!("{name}.json"), run(&line).stdout);
        folder.read(&format!("{name}.json"))
    });
    let loose = folder.run("report a.json b.json -f openmetrics").exits(0);
    let archive = tar(&[("a.json", reports[0].as_bytes()), ("b.json", reports[1].as_bytes())]);
    let piped = folder.pipe("report - -f openmetrics", |input| input.write_all(&archive));
    assert_eq!(piped.exits(0).stdout_has("build=\"b\"").stdout, loose.stdout);
}

#[test]
fn a_mark_in_a_name_is_no_container_in_any_command() {
    let folder = Folder::new();
    folder.write("a!b/k!1.cubin", fixture("bin/zoo.cu13.sm_90.cubin"));
    folder.write("saved.json", folder.run("report a!b -f json").stdout);
    for input in ["a!b", "saved.json"] {
        folder.run(&format!("check {input} -f github")).stdout_has("file=a!b/k!1.cubin");
    }
    folder.run("report a!b --exclude 1.cubin").exits(0);
    folder.run("check a!b --baseline k.baseline --update-baseline").exits(0);
    assert!(folder.read("k.baseline").contains("k!1.cubin"));
    folder.run("check a!b --baseline k.baseline --locked").exits(0);
}
