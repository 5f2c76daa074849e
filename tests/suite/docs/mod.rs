//! The manual says what the program does.

#[cfg(unix)]
mod examples;
mod links;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Folder, items, json, root, run};

fn page(name: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(name)).unwrap().replace("\r\n", "\n")
}

/// The files under a folder of the repository that end in one of `extensions`.
fn files(folder: impl AsRef<Path>, extensions: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("node_modules") {
            found.extend(files(path, extensions));
        } else if extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref())) {
            found.push(path);
        }
    }
    found
}

fn pages() -> Vec<PathBuf> {
    let others = ["README.md", "CHANGELOG.md", "fixtures/README.md"].map(|name| root().join(name));
    files("docs", &["md"]).into_iter().chain(others).collect()
}

/// The language and the body of each fenced code block.
fn code_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

#[test]
fn commands_to_adapt_use_only_flags_that_exist() {
    let mut helps = HashMap::new();
    for path in pages() {
        let text = page(&path);
        let scripts = code_blocks(&text).filter(|&(language, _)| language == "sh");
        for line in scripts.flat_map(|(_, script)| script.lines()) {
            let Some(arguments) = line.strip_prefix("cubinspect ") else { continue };
            let mut words = arguments.split(['#', '(']).next().unwrap().split_whitespace();
            let help = helps.entry(words.next().unwrap().to_owned());
            let help = help.or_insert_with_key(|name| run(&format!("help {name}")).exits(0).stdout);
            for flag in words.filter(|word| word.starts_with('-')) {
                let exists = help.split([' ', ',', '\n']).any(|word| word == flag);
                assert!(exists, "{}: no {flag} in `{line}`", path.display());
            }
        }
    }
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
    let example = code_blocks(&text).next().unwrap().1;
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
