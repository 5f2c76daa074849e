//! A maintainer's day with a committed baseline: updating it, reviewing it and keeping it current.

use crate::harness::{Folder, Outcome, fixture, items, log_block, run};

const UPDATE: &str = "--baseline base --update-baseline";

fn recorded(input: &str) -> Folder {
    let folder = Folder::new();
    folder.run(&format!("check {input} {UPDATE}")).exits(0);
    folder
}

fn log(names: &[&str], registers: u32) -> String {
    names
        .iter()
        .map(|name| log_block(name, "sm_90", 0, &format!("{registers} registers")))
        .collect()
}

#[test]
fn an_update_lists_what_got_worse_even_within_a_tolerance() {
    let folder = recorded("@cases/gate.base.fatbin");
    folder.write("cubinspect.toml", "[regression]\nstack-tolerance = 80\nwork-tolerance = '900%'");
    folder.run("check @cases/gate.stack.fatbin --baseline base").exits(0);
    let update = format!("check @cases/gate.stack.fatbin {UPDATE}");
    folder
        .run(&update)
        .exits(0)
        .stdout_has("stack grew: 800 → 880")
        .stderr_has("2 kernels got worse");
    folder.run(&update).exits(0).neither_stream_has("worse than").neither_stream_has("Accepted");
}

#[test]
fn an_update_lists_the_findings_that_it_accepts() {
    let folder = recorded("@cases/gate.base.fatbin --target a100");
    let laptop = format!("check @cases/gate.sm_90-only.fatbin --target a100 {UPDATE}");
    let update = folder.json(&laptop);
    assert_eq!(update["comparison"]["causes"][0]["subject"], "sm_80");
    assert!(items(&update["newly_accepted"]).iter().all(|each| each["rule"] == "missing-target"));
    recorded("@cases/gate.base.fatbin")
        .run(&laptop)
        .exits(0)
        .stdout_has("sm_80 dropped")
        .stdout_has("error[missing-target]");
}

#[cfg(unix)]
#[test]
fn of_two_updates_at_once_the_later_is_refused() {
    let folder = Folder::new();
    folder.write("a.log", log(&["blur"], 8)).run(&format!("check a.log {UPDATE}")).exits(0);
    let line = format!("check - {UPDATE}");
    let late = folder.pipe(&line, |input| {
        // Once it has taken more than a pipe holds, it has read the baseline.
        input.write_all((log(&["blur"], 16) + &"\n".repeat(1 << 20)).as_bytes())?;
        folder.write("a.log", log(&["blur"], 24)).run(&format!("check a.log {UPDATE}")).exits(0);
        Ok(())
    });
    late.exits(2).stderr_has("changed while this update ran");
    folder
        .write("base.lock", "")
        .run(&format!("check a.log {UPDATE}"))
        .exits(2)
        .stderr_has("base.lock");
    assert!(folder.read("base").contains("registers=24"));
}

#[test]
fn locked_fails_if_a_kernel_or_a_file_came_or_went() {
    let folder = Folder::new();
    let (a, b) = (log(&["blur", "scan", "sum"], 32), log(&["fill"], 32));
    folder.write("build/a.log", &a).write("build/b.log", &b);
    folder.run(&format!("check build {UPDATE}")).exits(0);
    for (a, b, said) in [
        (log(&["blur", "scan", "sum"], 24), &*b, None),
        (a.clone() + &log(&["smooth"], 8), &*b, Some("not in the baseline: smooth")),
        (a.replace("sum", "ns::sum"), &*b, Some("under another name or file: ns::sum")),
        (a.clone(), "", Some("not in this build: fill")),
    ] {
        folder.write("build/a.log", a).write("build/b.log", b);
        folder.run("check build --baseline base").exits(0);
        let locked = folder.run("check build --baseline base --locked");
        locked.exits(said.is_some().into()).stdout_has(said.unwrap_or("0 errors"));
    }
    folder.run("check build --locked").exits(2).stderr_has("--baseline");
}

#[test]
fn diff_takes_a_baseline_for_either_side() {
    let folder = recorded("@cases/gate.base.fatbin");
    folder.run("check @cases/gate.stack.fatbin --baseline next --update-baseline").exits(0);
    for sides in ["base next", "base @cases/gate.stack.fatbin", "@cases/gate.base.fatbin next"] {
        folder
            .run(&format!("diff {sides} -D regression"))
            .exits(1)
            .stdout_has("stack grew: 800 → 880");
    }
    for name in ["-", "/dev/stdin"].into_iter().take(1 + usize::from(cfg!(unix))) {
        let line = format!("diff {name} next");
        let piped = folder.pipe(&line, |input| input.write_all(folder.read("base").as_bytes()));
        piped.exits(0).stdout_has("stack grew");
        let piped = folder.pipe(&line, |input| input.write_all(&fixture("cases/gate.base.fatbin")));
        piped.exits(0).stdout_has("stack grew");
    }
    folder.run("diff @stored/2/cubinspect.baseline base -D regression").exits(0);
    folder.run("diff base next -k absent").exits(2);
    folder.run("diff base next -f html").exits(2).stderr_has("another format");
}

#[test]
fn a_baseline_knows_the_toolkit() {
    let folder = recorded("@bin/zoo.cu12.sm_90.cubin");
    let report = folder.json("check @bin/zoo.cu13.sm_90.cubin --baseline base");
    assert!(report["comparison"]["changes"].to_string().contains("toolkit CUDA 12.9 → 13."));
}

#[test]
fn dynamic_shared_memory_that_was_not_stated_is_not_zero() {
    let line = "check @cases/gate.base.fatbin --baseline base --block-size 128 --dynamic-shared";
    let folder = recorded("@cases/gate.base.fatbin");
    folder.run(&format!("{line} 16KiB")).exits(0).stdout_has("10 unchanged");
    folder.run(&format!("{line} 16KiB --update-baseline")).exits(0);
    folder.run(&format!("{line} 40KiB")).exits(1);
}

#[test]
fn a_filtered_report_does_not_vouch_for_what_it_left_out() {
    let folder = Folder::new();
    let save = |filter: &str, file: &str| {
        folder
            .run(&format!("report @cases/gate.base.fatbin --code {filter} -f json -o {file}"))
            .exits(0);
    };
    for filter in ["--exclude-kernel lookup", "--arch 90", "--gpu h100"] {
        save(filter, "part.json");
        let check = "check @cases/gate.stack.fatbin --baseline part.json";
        folder.run(check).exits(2).stderr_has("saved with a filter");
        assert_ne!(folder.run(&format!("{check} {filter}")).code, Some(2), "{filter}");
        let as_new = folder.run("diff @cases/gate.base.fatbin part.json -D regression").exits(2);
        as_new.neither_stream_has("dropped");
    }
    save("--exclude-kernel lookup", "shards/rest.json");
    save("--kernel lookup", "shards/one.json");
    folder
        .run("check @bin/zoo.o @cases/gate.base.fatbin --baseline shards")
        .neither_stream_has("a filter");
}

#[test]
fn a_report_does_not_vouch_for_an_excluded_file() {
    let folder = Folder::new();
    folder.write("lib/a.log", log(&["blur", "scan"], 8)).write("lib/b.log", log(&["sum"], 8));
    folder.run("report lib --exclude b.log -f json -o part.json").exits(0);
    folder.run("check lib --baseline part.json").exits(2).stderr_has("saved with a filter");
    folder.run("check lib --baseline part.json --exclude b.log").exits(0);
}

#[test]
fn third_parties_must_leave_something_to_compare() {
    let folder = recorded("@cases/gate.base.fatbin");
    folder.write("cubinspect.toml", "third-party = '*'");
    for line in [
        "check @cases/gate.stack.fatbin --baseline base",
        "check @cases/gate.stack.fatbin --baseline base --update-baseline",
        "diff @cases/gate.base.fatbin @cases/gate.stack.fatbin -D regression",
    ] {
        folder.run(line).exits(2).stderr_has("`third-party` leaves nothing");
    }
}

/// An H100 has 65,536 registers, and gives them out in eights for each thread.
#[test]
fn a_loss_at_only_some_block_sizes_is_a_warning() {
    let folder = Folder::new();
    folder.write("old.log", log(&["k"], 40)).write("new.log", log(&["k"], 42));
    let check = |options| folder.json(&format!("check new.log --baseline old.log {options}"));
    let report = check("");
    let sizes = &report["comparison"]["changes"][0]["worse_at_block_sizes"];
    assert_eq!(sizes, &serde_json::json!([64, 128, 256, 512]));
    assert_eq!(report["findings"][0]["severity"], "warning");
    assert!(report["findings"][0]["help"].as_str().unwrap().contains("`block-size`"));
    assert_eq!(check("--block-size 256")["summary"]["errors"], 1);
    assert_eq!(items(&check("--block-size 1024")["findings"]).len(), 0);
    folder.run("diff old.log new.log -D regression").exits(0).stdout_has("6 → 5 at 256");
    folder.write("new.log", log(&["k"], 96)).run("diff old.log new.log -D regression").exits(1);
}

#[test]
fn two_profiles_are_compared_by_their_times_and_launches() {
    let trace = |major: u32, kernels: &[(&str, u32, u32)]| {
        let events = kernels.iter().map(|(name, microseconds, grid)| {
            serde_json::json!({ "ph": "X", "cat": "kernel", "name": name, "ts": 0, "dur": microseconds, "args": {
                "device": 0, "registers per thread": 64, "shared memory": 0, "grid": [grid, 1, 1], "block": [256, 1, 1],
            }})
        });
        let device =
            serde_json::json!({ "id": 0, "computeMajor": major, "computeMinor": 0, "numSms": 108 });
        serde_json::json!({ "schemaVersion": 1, "deviceProperties": [device], "traceEvents": Vec::from_iter(events) })
    };
    let folder = Folder::new();
    folder.write("old.json", trace(8, &[("gemm", 100, 528), ("clamp", 10, 8)]).to_string());
    for major in [8, 7] {
        folder.write("new.json", trace(major, &[("gemm", 900, 16)]).to_string());
        let text = folder.run("diff old.json new.json").exits(0).stdout_has("528 → 16");
        text.neither_stream_has("built").neither_stream_has("emoved");
        folder.run("diff old.json new.json -D regression").exits(if major == 8 { 0 } else { 2 });
        let gemm = &folder.json("diff old.json new.json")["timing"]["kernels"][0];
        assert_eq!([&gemm["old"]["duration_ns"], &gemm["new"]["duration_ns"]], [100_000, 900_000]);
    }
}

/// Writes the configuration that the help of each error asks for.
fn follow(errors: &Outcome) -> String {
    let mut config = String::new();
    for finding in items(&errors.json()["findings"]).iter().filter(|f| f["rule"] == "regression") {
        config += "[[kernel]]\n";
        for quoted in finding["help"].as_str().unwrap().split('`').skip(1).step_by(2) {
            config += &match quoted {
                "name" => format!("name = {}\n", finding["kernel"]),
                "reason" => "reason = 'intended'\n".to_owned(),
                "occupancy-tolerance" => format!("{quoted} = '100%'\n"),
                "work-tolerance" => format!("{quoted} = '100000%'\n"),
                _ if quoted.contains('=') => format!("{quoted}\n"),
                _ => format!("{quoted} = 4096\n"),
            };
        }
    }
    config
}

#[test]
fn each_help_clears_its_error() {
    let gate = |change: &str| fixture(&format!("cases/gate.{change}.fatbin"));
    let zoo = |name: &str| fixture(&format!("bin/zoo.{name}"));
    let mut cases = Vec::from_iter(
        ["registers", "spills-appear", "stack", "sm_90-only"]
            .map(|new| (gate("base"), gate(new), false)),
    );
    cases.push((zoo("cu12.sm_100.cubin"), zoo("cu12.sm_100a.cubin"), false));
    cases.push((zoo("o"), zoo("o"), true));
    for (old, new, loses_file) in cases {
        let folder = Folder::new();
        folder.write("old/a.so", old).write("new/a.so", new);
        if loses_file {
            folder.write("old/b.so", gate("sm_90-only"));
        }
        let config = follow(&folder.run("check new --baseline old -f json").exits(1));
        folder.write("cubinspect.toml", config).run("check new --baseline old").exits(0);
    }
    run("check @cases/gate.stack.fatbin --baseline @cases/gate.base.fatbin")
        .neither_stream_has("--update");
}
