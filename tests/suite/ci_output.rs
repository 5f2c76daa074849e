//! Where results go: files, and what GitHub and GitLab make of them.

use std::collections::HashSet;

use serde_json::Value;

use crate::harness::{Folder, Outcome, fixture, items, log_block};

fn many_errors(count: usize) -> Folder {
    let blocks = (0..count).map(|at| log_block(&format!("k{at}"), "sm_80", 0, "300 registers"));
    let folder = Folder::new();
    folder.write("log", blocks.collect::<String>());
    folder
}

#[test]
fn sarif_holds_what_github_keeps_and_says_what_it_leaves_out() {
    let folder = many_errors(5003);
    let run = folder.run("check log -f sarif").exits(1).stderr_has("3 are left out").json()["runs"]
        [0]
    .take();
    let results = items(&run["results"]);
    let hashes: HashSet<_> = results
        .iter()
        .filter_map(|result| result["partialFingerprints"]["primaryLocationLineHash"].as_str())
        .collect();
    assert_eq!([results.len(), hashes.len()], [5000, 5000]);
    assert_eq!(results[0]["locations"][0]["physicalLocation"]["region"]["startLine"], 1);
    assert_eq!(run["invocations"][0]["toolExecutionNotifications"][0]["level"], "warning");
}

#[test]
fn ten_annotations_of_each_level_are_shown_and_the_rest_counted() {
    let folder = many_errors(12);
    folder
        .write("cut.cubin", &fixture("bin/zoo.cu13.sm_75.cubin")[..999])
        .write("zoo.o", fixture("bin/zoo.o"));
    let text =
        folder.run("check . -f github").exits(2).stdout_has("3 more errors not annotated").stdout;
    assert_eq!(text.matches("::error ").count(), 10);
    assert!(text.contains("::warning "));
}

#[test]
fn gitlab_can_merge_the_reports_of_two_builds_of_one_kernel() {
    let folder = Folder::new();
    let fingerprints = |path: &str| -> HashSet<Value> {
        let issues = folder
            .write(path, fixture("bin/libzoo.so"))
            .run(&format!("check {path} -f gitlab"))
            .json();
        items(&issues).iter().map(|issue| issue["fingerprint"].clone()).collect()
    };
    let first = fingerprints("cu12/libzoo.so.1.0");
    assert!(!first.is_empty() && first.is_disjoint(&fingerprints("cu13/libzoo.so.1.0")));
    assert_eq!(first, fingerprints("cu12/libzoo.so.1.1"));
}

#[test]
fn paths_start_at_the_workspace_whatever_the_working_folder() {
    let folder = Folder::new();
    folder.write("cuda/build/zoo.o", fixture("bin/zoo.o"));
    for format in ["github", "sarif", "gitlab"] {
        let mut command = folder.command(&format!("check build -f {format}"));
        command.current_dir(folder.path("cuda")).env("GITHUB_WORKSPACE", folder.path(""));
        Outcome::of(&mut command).stdout_has("cuda/build/zoo.o");
    }
}

#[test]
fn the_output_never_replaces_what_is_read() {
    let folder = Folder::new();
    folder
        .write("dist/zoo.o", fixture("bin/zoo.o"))
        .write("cubinspect.toml", "baseline = 'base'\n");
    folder.run("check dist --update-baseline -o base").exits(2);
    folder.run("check dist --update-baseline").exits(0);
    let baseline = folder.read("base");
    for line in [
        "report dist/zoo.o -o ./dist/../dist/zoo.o",
        "size dist -o dist/zoo.o",
        "diff @bin/zoo.o dist/zoo.o -o dist/zoo.o",
        "check dist -o base",
        "check dist --no-config --baseline base -o base",
        "coverage dist -o cubinspect.toml",
    ] {
        folder.run(line).exits(2).stderr_has("would replace");
    }
    assert_eq!(std::fs::read(folder.path("dist/zoo.o")).unwrap(), fixture("bin/zoo.o"));
    assert_eq!(folder.read("base"), baseline);
    for format in ["json", "json", "text", "html", "sarif"] {
        folder.run(&format!("check dist -f {format} -o dist/result")).exits(0);
    }
}

#[cfg(unix)]
#[test]
fn the_output_goes_through_to_a_file_that_the_shell_has_opened() {
    for stream in ["stdout", "stderr"] {
        let folder = Folder::new();
        let summary = folder.write("summary", "earlier\n").path("summary");
        let open = || std::fs::File::options().append(true).open(&summary).unwrap();
        Outcome::of(
            folder
                .command(&format!("check @bin/zoo.o -o /dev/{stream}"))
                .stdout(open())
                .stderr(open()),
        )
        .exits(0);
        let text = folder.read("summary");
        assert!(text.starts_with("earlier\n") && text.contains("27 kernels"), "{text}");
    }
}
