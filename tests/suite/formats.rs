//! Each output format against its own rules, with names that try to break out of it.

use std::collections::HashSet;

use serde_json::Value;

use crate::harness::{Folder, find, fixture, items, json, log_block, run};

const HOSTILE: [&str; 4] = [
    "</script><img src=x onerror=alert(1)>",
    "=cmd|\"/c calc\"!A1,b",
    "::set-output name=x::%0A ##[error]\u{7}\u{202e}",
    "[link](x) `a` \\ ]]> & @team",
];

/// Kernels with these names, each with a finding.
fn hostile(format: &str) -> String {
    let log = HOSTILE.map(|name| log_block(name, "sm_80", 0, "99 registers")).concat();
    let line = format!("check a,b.log --max-registers 1 --format {format}");
    Folder::new().write("a,b.log", log).run(&line).exits(1).stdout
}

#[test]
fn every_report_is_valid_against_the_schema_and_has_every_key() {
    let schema = run("schema").exits(0).json();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let mut report = json("check @bin @logs @cases @triton --ptx --target t4 --max-spills 0");
    assert_eq!(validator.iter_errors(&report).next().map(|error| error.to_string()), None);
    report["kernels"][0].as_object_mut().unwrap().remove("registers");
    assert!(!validator.is_valid(&report));
}

#[test]
fn json_is_the_same_from_report_and_check_at_any_thread_count() {
    let [one, many] = ["report -j1", "check -j7"]
        .map(|start| run(&format!("{start} @bin @cases -f json")).stdout);
    assert!(one == many);
}

#[test]
fn a_finding_carries_its_source_line_in_every_format() {
    for (format, expected) in [
        ("text", "src/zoo.cu:35"),
        ("markdown", "src/zoo.cu:35"),
        ("json", r#""location":{"file":"src/zoo.cu","line":35}"#),
        ("html", "src/zoo.cu:35"),
        ("csv", "src/zoo.cu:35"),
        ("sarif", r#""startLine": 35"#),
        ("github", "::warning file=src/zoo.cu,line=35,title=register-spill::"),
        ("gitlab", r#""begin": 35"#),
        ("junit", "src/zoo.cu:35"),
    ] {
        run(&format!("check @bin/zoo.lineinfo.sm_90.cubin -k spills -f {format}"))
            .exits(0)
            .stdout_has(expected);
    }
}

#[test]
fn every_format_shows_that_a_run_is_incomplete() {
    for (format, expected) in [
        ("text", "INCOMPLETE"),
        ("markdown", "incomplete"),
        ("json", r#""complete": false"#),
        ("html", "absent.so"),
        ("openmetrics", "cubinspect_complete 0"),
        ("sarif", r#""executionSuccessful": false"#),
        ("github", "::error title=cubinspect is incomplete"),
        ("gitlab", "blocker"),
        ("junit", "<error "),
    ] {
        let outcome = run(&format!("check @bin/zoo.o absent.so -f {format}")).exits(2);
        assert!(outcome.stdout.contains(expected), "{format}");
    }
}

#[test]
fn fingerprints_are_distinct_and_survive_a_move() {
    let prints = |build: &str| {
        let (folder, input) = (Folder::new(), "build");
        let line = format!("check {input} --max-registers 1 -f");
        folder.write(input, fixture(&format!("cases/{build}")));
        let (sarif, gitlab) = (
            folder.run(&format!("{line} sarif")).json(),
            folder.run(&format!("{line} gitlab")).json(),
        );
        let (run, mut prints) = (&sarif["runs"][0], HashSet::new());
        assert_eq!(items(&run["results"]).len(), items(&gitlab).len());
        for (result, issue) in items(&run["results"]).iter().zip(items(&gitlab)) {
            let index = result["ruleIndex"].as_u64().unwrap() as usize;
            assert_eq!(run["tool"]["driver"]["rules"][index]["id"], result["ruleId"]);
            assert_eq!(
                result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
                input
            );
            assert_eq!(issue["location"]["path"], input);
            assert_eq!(issue["check_name"], result["ruleId"]);
            assert!(prints.insert(issue["fingerprint"].to_string()));
            assert!(prints.insert(result["partialFingerprints"].to_string()));
        }
        prints
    };
    assert_eq!(prints("linked.gate.cubin"), prints("linked.moved.cubin"));
    assert_eq!(prints("twins.base.so"), prints("twins.reordered.so"));
}

#[test]
fn annotations_come_worst_first_one_to_a_line() {
    let text = run("check @bin/zoo.o --block-size 512 -f github").stdout;
    assert!(
        text.starts_with("::error ")
            && text.lines().is_sorted_by_key(|line| line.starts_with("::warning"))
    );
    let text = hostile("github");
    assert_eq!(text.lines().count(), HOSTILE.len());
    assert!(text.lines().all(|line| line.starts_with("::error file=a%2Cb.log,title=budget::")));
    assert!(text.contains("%250A") && !text.contains("##["));
}

#[test]
fn the_terminal_gets_no_control_characters_or_commands() {
    let text = hostile("text");
    assert!(!text.contains(['\u{7}', '\u{1b}', '\u{202e}']) && !text.contains("##["), "{text}");
    assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
}

#[test]
fn junit_is_xml_whose_totals_count_its_cases() {
    let text = hostile("junit");
    let document = roxmltree::Document::parse(&text).unwrap();
    let tagged = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
    let suite = tagged("testsuite").next().unwrap();
    assert_eq!(suite.attribute("tests").unwrap(), tagged("testcase").count().to_string());
    assert_eq!((suite.attribute("failures"), tagged("failure").count()), (Some("4"), 4));
    assert!(tagged("testcase").any(|case| case.attribute("name").unwrap().starts_with(HOSTILE[0])));
}

#[test]
fn markdown_keeps_names_as_text_and_fits_a_comment() {
    let text = hostile("markdown");
    assert!(
        !text.contains("<img") && !text.contains("[link](") && !text.contains(" @team"),
        "{text}"
    );
    let long = |id| log_block(&format!("{id}{}", "<|é".repeat(300)), "sm_80", 0, "99 registers");
    let folder = Folder::new();
    folder.write("log", (0..800).map(long).collect::<String>());
    for command in
        ["check log --max-registers 1", "report log", "diff @bin/zoo.o log", "show log -k *"]
    {
        let length = folder.run(&format!("{command} --all -f markdown")).stdout.len();
        assert!((10_000..65_536).contains(&length), "{command}: {length}");
    }
}

#[test]
fn csv_cells_are_no_formulas() {
    let text = hostile("csv");
    let rows: Vec<_> =
        csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), HOSTILE.len());
    assert!(rows.iter().any(|row| row[0] == format!("'{}", HOSTILE[1]) && &row[6] == "99"));
}

#[test]
fn the_page_holds_no_markup_from_its_input() {
    let page = hostile("html");
    assert!(!page.contains("<img") && page.matches("</script>").count() == 2);
}

#[test]
fn metrics_are_totals_unless_kernels_are_asked_for() {
    let line = "report @bin/zoo.o -f openmetrics --label commit=a\"b";
    let totals = run(line)
        .stdout_has("cubinspect_kernels{arch=\"sm_86\",commit=\"a\\\"b\"} 13\n")
        .neither_stream_has("hungry");
    assert!(totals.stdout.ends_with("\n# EOF\n"));
    let twins = run("report @cases/twins.base.so -f openmetrics --per-kernel")
        .stdout_has("kernel=\"twin\"")
        .stdout;
    let series: Vec<_> = twins
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap().0)
        .collect();
    assert_eq!(series.iter().collect::<HashSet<_>>().len(), series.len());
    assert_eq!(json("report @bin/zoo.o --label branch=main")["labels"]["branch"], "main");
    run("report @bin/zoo.o --label 9-lives=x").exits(2);
}

#[test]
fn a_name_in_json_is_the_symbol_as_it_stands() {
    let report: Value = serde_json::from_str(&hostile("json")).unwrap();
    HOSTILE.iter().for_each(|&name| _ = find(&report["kernels"], "name", name));
}
