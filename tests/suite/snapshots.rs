//! What every command prints in every format. A snapshot shows change, and proves nothing else.
//!
//! `INSTA_UPDATE=always cargo test snapshots` writes them anew.

use insta_cmd::assert_cmd_snapshot;

use crate::harness::{Folder, fixture_path};

const GATE: &str = "cases/gate.base.fatbin";
const ZOO: &str = "bin/zoo.lineinfo.sm_90.cubin";

fn snapshot(name: &str, line: &str, formats: &[&str]) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    // The page's own code is no result.
    settings
        .add_filter(r"(?s)<!doctype html>.*?application/json[^>]*>(.*?)</script>.*</html>", "$1");
    let _bound = settings.bind_to_scope();
    let folder = Folder::new();
    for format in formats {
        let mut command = folder.command(&format!("{line} --format {format}"));
        assert_cmd_snapshot!(format!("{name}.{format}"), command.current_dir(fixture_path("")));
    }
}

#[test]
fn report() {
    let formats = ["text", "markdown", "json", "csv", "html"];
    snapshot("report", &format!("report {ZOO} -k hungry -k recursive -k tiled"), &formats);
    snapshot("report-sorted", "report bin/zoo.cu13.sm_90.log --sort spills --top 4", &["text"]);
    snapshot("report-ptx", "report bin/zoo.cu13.ptx", &["text"]);
    snapshot("metrics", &format!("report {GATE} -k crowded --per-kernel"), &["openmetrics"]);
}

#[test]
fn check() {
    let line = format!("check {ZOO} -k hungry -k recursive --block-size 512 --max-stack 64");
    snapshot("check", &line, &["text", "markdown", "sarif", "github", "gitlab", "junit"]);
    snapshot("check-targets", "check bin/zoo.o -k hungry --target t4,b200", &["text"]);
    snapshot("check-unanswered", "check bin/zoo.cu13.ptx --max-registers 64", &["text"]);
}

#[test]
fn baseline() {
    for change in ["spills-appear", "better", "sm_90-only"] {
        let line = format!("check cases/gate.{change}.fatbin --config stored/1/cubinspect.toml");
        snapshot(&format!("baseline-{change}"), &line, &["text", "markdown"]);
    }
}

#[test]
fn diff() {
    let line = format!("diff {GATE} cases/gate.renamed-worse.fatbin --deny regression");
    snapshot("diff", &line, &["text", "markdown", "json", "html"]);
}

#[test]
fn answers() {
    for (name, line) in [
        ("coverage", "coverage bin/zoo.o --gpu t4,a10,h100,b200"),
        ("show", &format!("show {ZOO} -k hungry --gpu h100")),
        ("trend", &format!("trend {GATE} cases/gate.spills-grow.fatbin")),
        ("size", &format!("size {GATE}")),
        ("occupancy", "occupancy --gpu h100 --registers 72 --shared 16KiB --block-size 256"),
        ("launch", "launch bin/zoo.o -k plain --gpu h100,a10 --problem 1920x1080"),
        ("launch-refused", "launch bin/zoo.o -k tiled --gpu h100,a10 --problem 1920x1080"),
        ("bounds", "bounds --arch sm_80,sm_86 --block-size 256 --registers 48"),
        ("bounds-of-kernel", &format!("bounds {ZOO} -k hungry --block-size 128")),
        ("rule", "rules register-spill"),
    ] {
        snapshot(name, line, &["text", "markdown", "json"]);
    }
}
