//! Links, and mentions of a page in code, lead somewhere.

use std::path::Path;

use super::{files, page, pages};
use crate::harness::root;

/// A page without its fenced code blocks.
fn prose(path: &Path) -> String {
    page(path).split("```").step_by(2).collect()
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    let text: String = heading.trim_start_matches('#').trim().chars().filter(kept).collect();
    text.to_lowercase().replace(' ', "-")
}

fn has_anchor(path: &Path, wanted: &str) -> bool {
    prose(path).lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for path in pages() {
        let text: String = prose(&path).split('`').step_by(2).collect();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            if !target.exists() || !(heading.is_empty() || has_anchor(&target, heading)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = page("docs/README.md");
    for path in files("docs", &["md"]).iter().filter(|path| !path.ends_with("README.md")) {
        let name = path.strip_prefix(root().join("docs")).unwrap().display().to_string();
        assert!(index.contains(&format!("]({})", name.replace('\\', "/"))), "{name}");
    }
}

#[test]
fn pages_that_code_mentions_exist() {
    let folders = ["crates", "integrations", "tests", "tools"];
    let mut missing = Vec::new();
    for path in folders.iter().flat_map(|folder| files(folder, &["rs", "py", "js", "sh"])) {
        let text = page(&path);
        let words = text.split(|c: char| !c.is_alphanumeric() && !"/-.".contains(c));
        for word in words.map(|word| word.trim_end_matches('.')) {
            if word.starts_with("docs/") && word.ends_with(".md") && !root().join(word).exists() {
                missing.push(format!("{}: {word}", path.display()));
            }
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}
