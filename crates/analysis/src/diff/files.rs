//! Decides which file of the new build is which file of the old.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

/// Files that only folders farther up than this tell apart are left unpaired.
const MAX_DEPTH: usize = 8;

/// A path's components from its end. A container counts as a folder.
fn components(path: &str) -> Vec<&str> {
    path.rsplit(['/', '!']).collect()
}

/// For each path, the shortest end of it that no other has.
pub fn short_names<'a>(paths: &[&'a str]) -> Vec<&'a str> {
    fn ends(path: &str) -> impl Iterator<Item = &str> {
        path.rmatch_indices(['/', '!']).map(|(at, _)| &path[at + 1..]).chain([path])
    }
    let mut counts = HashMap::<&str, usize>::default();
    paths.iter().flat_map(|path| ends(path)).for_each(|end| *counts.entry(end).or_default() += 1);
    paths.iter().map(|path| ends(path).find(|end| counts[end] == 1).unwrap_or(path)).collect()
}

/// For each old file, the index of the new one that it is.
pub fn pair_files(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    if let ([_], [_]) = (old, new) {
        return vec![Some(0)];
    }
    let mut matcher = Matcher {
        old: old.iter().map(|path| components(path)).collect(),
        new: new.iter().map(|path| components(path)).collect(),
        partners: vec![None; old.len()],
        is_taken: vec![false; new.len()],
    };
    matcher.refine(&Bucket { old: (0..old.len()).collect(), new: (0..new.len()).collect() }, 0);
    matcher.partners
}

#[derive(Clone, Default, PartialEq)]
struct Bucket {
    old: Vec<usize>,
    new: Vec<usize>,
}

struct Matcher<'a> {
    old: Vec<Vec<&'a str>>,
    new: Vec<Vec<&'a str>>,
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// Ever looser forms of a component: as it is, without a release's number or a packager's hash,
/// and without any number.
fn loosened(component: &str, level: usize) -> Cow<'_, str> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        const RELEASE: &str = r"-[0-9a-f]{8}(?-u:\b)|(\.[0-9]+)+$|[0-9]+(\.[0-9]+)+";
        [RELEASE.to_owned(), format!("{RELEASE}|[0-9]+")]
            .map(|form| Regex::new(&form).expect("a valid pattern"))
    });
    match level {
        0 => component.into(),
        _ => FORMS[level - 1].replace_all(component, ""),
    }
}

pub(crate) fn without_release(component: &str) -> Cow<'_, str> {
    loosened(component, 1)
}

impl Matcher<'_> {
    /// Two files pair only if no third has their name, be it paired or not: beside `lib118.so`,
    /// `lib121.so` and `lib134.so` are siblings, and not two releases of one file.
    fn refine(&mut self, bucket: &Bucket, depth: usize) {
        let mut tried = foldhash::HashSet::default();
        for level in 0..3 {
            for part in self.split(bucket, depth, level) {
                let has_free_old = part.old.iter().any(|&at| self.partners[at].is_none());
                let has_free_new = part.new.iter().any(|&at| !self.is_taken[at]);
                match (&part.old[..], &part.new[..]) {
                    _ if !has_free_old || !has_free_new => {}
                    (&[old], &[new]) => {
                        (self.partners[old], self.is_taken[new]) = (Some(new), true)
                    }
                    _ if depth < MAX_DEPTH
                        && tried.insert((part.old.clone(), part.new.clone())) =>
                    {
                        self.refine(&part, depth + 1);
                    }
                    _ => {}
                }
            }
        }
    }

    fn split(&self, bucket: &Bucket, depth: usize, level: usize) -> Vec<Bucket> {
        let mut parts = BTreeMap::<_, Bucket>::new();
        for &at in &bucket.old {
            let key = self.old[at].get(depth).map(|component| loosened(component, level));
            parts.entry(key).or_default().old.push(at);
        }
        for &at in &bucket.new {
            let key = self.new[at].get(depth).map(|component| loosened(component, level));
            parts.entry(key).or_default().new.push(at);
        }
        parts.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_pair_across_folders_and_versions() {
        let old =
            ["a-1.0.whl!a/libx-0a1b2c3d.so.1.2", "a-1.0.whl!a/_C.cpython-311.so", "b/k.o", "c/k.o"];
        let new = [
            "src/c/k.o",
            "src/b/k.o",
            "a-2.1.whl!_C.cpython-312.so",
            "a-2.1.whl!libx-ffff0000.so.2",
        ];
        assert_eq!(pair_files(&old, &new), [3, 2, 1, 0].map(Some));
    }

    #[test]
    fn siblings_are_not_versions_of_each_other() {
        let old = ["p/lib_cuda118.so.1.0", "p/lib_cuda121.so.1.0"];
        assert_eq!(
            pair_files(&old, &["p/lib_cuda118.so.1.1", "p/lib_cuda134.so.1.1"]),
            [Some(0), None]
        );
    }

    #[test]
    fn a_short_name_is_as_long_as_it_must_be() {
        assert_eq!(
            short_names(&["x.whl!a/k.o", "x.whl!b/k.o", "x.whl!m.so"]),
            ["a/k.o", "b/k.o", "m.so"]
        );
    }
}
