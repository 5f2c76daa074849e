//! Runs the `console` blocks of each page in order, in a folder that has the fixtures.
//!
//! A command must print what the page shows, where a line of `…` stands for any lines. A `toml`
//! block that opens with `# cubinspect.toml` is written to that file.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::thread;

use super::{code_blocks, page, pages};
use crate::harness::{BINARY, Folder, root};

fn matches(shown: &[&str], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        ["…", rest @ ..] => (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..])),
        [line, rest @ ..] => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}

/// Each command that prints something else than its page shows, with what it prints.
fn outdated_examples(path: &Path) -> Vec<String> {
    let folder = Folder::new();
    symlink(root().join("fixtures"), folder.path("fixtures")).unwrap();
    let mut status = 0;
    let mut outdated = Vec::new();
    for (language, body) in code_blocks(&page(path)) {
        if language == "toml" && body.starts_with("# cubinspect.toml\n") {
            folder.write("cubinspect.toml", body);
        }
        if language != "console" {
            continue;
        }
        for example in body.strip_prefix("$ ").unwrap().split("\n$ ") {
            let lines: Vec<_> = example.lines().collect();
            let (command, shown) = lines.split_first().unwrap();
            // The subshell restores `$?`, so that a page can show an exit code.
            let prelude =
                format!(r#"cubinspect() {{ "$BINARY" "$@"; }}; exec 2>&1; (exit {status})"#);
            let output = Command::new("sh")
                .args(["-c", &format!("{prelude}; {command}")])
                .env("BINARY", &*BINARY)
                .env("COLUMNS", "100")
                .env_remove("CLICOLOR_FORCE")
                .current_dir(folder.path(""))
                .output()
                .unwrap();
            status = output.status.code().unwrap();
            let printed = String::from_utf8(output.stdout).unwrap();
            if !matches(shown, &printed.lines().collect::<Vec<_>>()) {
                outdated.push(format!("{} should show:\n$ {command}\n{printed}", path.display()));
            }
        }
    }
    outdated
}

#[test]
fn examples_print_what_their_pages_show() {
    let runs = pages().into_iter().map(|path| thread::spawn(move || outdated_examples(&path)));
    let runs: Vec<_> = runs.collect();
    let outdated: Vec<_> = runs.into_iter().flat_map(|run| run.join().unwrap()).collect();
    assert!(outdated.is_empty(), "{}", outdated.join("\n"));
}

#[test]
fn only_an_ellipsis_excuses_a_line() {
    assert!(matches(&["a", "…", "d"], &["a", "b", "c", "d"]));
    assert!(!matches(&["a", "…", "c"], &["a", "b", "c", "d"]));
    assert!(!matches(&["a"], &["a", "b"]));
    assert!(!matches(&["a", "b"], &["a"]));
}
