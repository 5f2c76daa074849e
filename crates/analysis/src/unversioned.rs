//! Names for a build's files that stay the same in its next release.

use std::sync::LazyLock;

use cubinspect_model::{Artifact, Facts};
use foldhash::{HashMap, HashSet};
use regex::Regex;

use crate::diff::without_release;

/// By artifact. Files that only their numbers tell apart keep those.
pub fn file_names(facts: &Facts) -> HashMap<&str, String> {
    let files: HashSet<_> = facts.modules.iter().map(|module| &module.artifact).collect();
    let mut counts = HashMap::<String, usize>::default();
    for file in &files {
        for form in HashSet::from_iter(forms(file)) {
            *counts.entry(form).or_default() += 1;
        }
    }
    let unique = |file| forms(file).into_iter().find(|form| counts[form] == 1);
    files
        .into_iter()
        .map(|file| (&**file, unique(file).unwrap_or_else(|| file.to_string())))
        .collect()
}

/// The most stable first.
fn forms(artifact: &Artifact) -> [String; 3] {
    static WHEEL_TAGS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-.*\.whl$").expect("a valid pattern"));
    let loosened = |path: &str| Vec::from_iter(path.split('/').map(without_release)).join("/");
    let file = artifact.file();
    if artifact.members().next().is_none() {
        return [loosened(file), file.to_owned(), file.to_owned()];
    }
    let archive = file.rsplit(['/', '\\']).next().unwrap_or(file);
    let package = WHEEL_TAGS.replace(archive, ".whl");
    let inside = |file: &str| Artifact::nested(file, artifact.members());
    [inside(&package).map(loosened), inside(&loosened(&package)), inside(&loosened(archive))]
        .map(|form| form.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::testing::facts;

    #[test]
    fn a_release_goes_and_what_tells_files_apart_stays() {
        let files = [
            ("v1/x-1.0rc1-py3-none-any.whl!x/liba.so.1.0", "x.whl!x/liba.so"),
            ("v1/x-1.0rc1-py3-none-any.whl!x/cu11.8/b.so", "x.whl!x/cu11.8/b.so"),
            ("v1/x-1.0rc1-py3-none-any.whl!x/cu12.1/b.so", "x.whl!x/cu12.1/b.so"),
            ("build/libc.so.3", "build/libc.so"),
        ];
        let lines = files.map(|(file, _)| format!("{file} sm_90 k 8 0"));
        let facts = facts(&lines.each_ref().map(String::as_str));
        let names = file_names(&facts);
        files.into_iter().for_each(|(file, expected)| assert_eq!(names[file], expected));
    }
}
