//! The manual says what the program does.

use std::fs;

use crate::harness::{Folder, items, json, root, run};

fn page(name: &str) -> String {
    fs::read_to_string(root().join(name)).unwrap().replace("\r\n", "\n")
}

#[test]
fn the_page_of_rules_is_what_the_program_prints() {
    let printed = run("rules --all --format markdown").stdout;
    assert!(
        page("docs/reference/rules.md").ends_with(&printed),
        "paste in `cubinspect rules --all -f markdown`"
    );
}

#[test]
fn the_example_configuration_is_sound() {
    let text = page("docs/reference/configuration.md");
    let example = text.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    Folder::new()
        .write("cubinspect.toml", example)
        .run("coverage @bin/zoo.o")
        .neither_stream_has("unknown key")
        .stdout_has("sm_90");
}

#[test]
fn every_key_of_a_report_is_described() {
    let text = page("docs/reference/json.md") + &page("docs/reference/profiles.md");
    let report = json("report @bin/zoo.o");
    let first = |list| &items(&report[list])[0];
    for object in [&report, first("kernels"), first("modules"), first("findings")] {
        for key in object.as_object().unwrap().keys() {
            assert!(text.contains(&format!("`{key}`")), "{key}");
        }
    }
}
