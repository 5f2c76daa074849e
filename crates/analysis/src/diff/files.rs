//! Decides which file of the new build is which file of the old.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::sync::LazyLock;

use cubinspect_model::{Artifact, Facts};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use regex::Regex;

/// Files that only folders farther up than this tell apart are left unpaired.
const MAX_DEPTH: usize = 8;

/// A path's components from its end. A baseline keeps only the printed form, so that any `!` ends
/// one: a build then pairs as its baseline does.
fn components(path: &str) -> Vec<&str> {
    path.rsplit(['/', '!']).collect()
}

/// For each path, the shortest end of it that no other has. A file may come more than once.
pub fn short_names<'a>(
    files: impl IntoIterator<Item = &'a Artifact>,
) -> IndexMap<&'a str, &'a str> {
    let files = IndexSet::<_, RandomState>::from_iter(files);
    let ends = |file: &'a Artifact| file.starts().rev().map(|start| &file[start..]);
    let mut counts = HashMap::<&str, usize>::default();
    files.iter().flat_map(|file| ends(file)).for_each(|end| *counts.entry(end).or_default() += 1);
    let short = |file: &'a Artifact| ends(file).find(|end| counts[end] == 1).unwrap_or(file);
    files.into_iter().map(|file| (&**file, short(file))).collect()
}

/// For each file of a build, the path that it pairs by.
pub fn stable_paths(facts: &Facts) -> HashMap<&Artifact, &Artifact> {
    let files = facts.modules.iter().map(|module| (&module.artifact, &module.artifact));
    let variants = facts.kernels.iter().filter(|kernel| kernel.specialization.is_some());
    files.chain(variants.map(|kernel| (&kernel.artifact, kernel.stable_artifact()))).collect()
}

/// For each of those paths, in order, what a baseline keeps of it, and so all that pairing may use
/// of an old one: its short name, after the folder that holds it unless that holds all the files.
pub fn recorded_names<'a>(
    files: impl IntoIterator<Item = &'a Artifact>,
) -> BTreeMap<&'a str, &'a str> {
    let files = Vec::from_iter(BTreeSet::from_iter(files));
    let root = files.first().and_then(|first| {
        first.starts().rfind(|&start| files.iter().all(|file| file.starts_with(&first[..start])))
    });
    let name = |(&file, short): (&&'a Artifact, &str)| {
        let start = file.starts().nth_back(1).max(root).unwrap_or(0);
        (&**file, &file[start.min(file.len() - short.len())..])
    };
    files.iter().zip(short_names(files.iter().copied()).into_values()).map(name).collect()
}

/// A file, with the names of its kernels.
pub(super) type Contents<'a, K> = (&'a str, HashSet<K>);

/// Among the files that their paths leave unpaired, finds those that were renamed: at least half
/// of the kernels of one are in the other, and neither has as many in common with a third.
pub(super) fn pair_by_contents<K: Hash + Eq>(
    gone: &[Contents<K>],
    came: &[Contents<K>],
) -> Vec<(usize, usize)> {
    /// A kernel that more files hold comes from a header, and tells nothing.
    const MAX_HOLDERS: usize = 64;
    let mut holders = HashMap::<&K, Vec<usize>>::default();
    for (at, (_, kernels)) in came.iter().enumerate() {
        kernels.iter().for_each(|kernel| holders.entry(kernel).or_default().push(at));
    }
    holders.retain(|_, files| files.len() <= MAX_HOLDERS);
    let mut choices = Vec::new();
    for (old, (path, kernels)) in gone.iter().enumerate() {
        let mut common = HashMap::<usize, usize>::default();
        for &new in kernels.iter().filter_map(|kernel| holders.get(kernel)).flatten() {
            *common.entry(new).or_default() += 1;
        }
        let candidates = common
            .into_iter()
            .filter(|&(new, count)| 2 * count >= kernels.len() && !are_siblings(path, came[new].0));
        let scored = candidates.map(|(new, count)| ((count, Reverse(came[new].1.len())), new));
        if let Some(((count, _), new)) = sole_best(scored.collect()) {
            choices.push((new, ((count, Reverse(kernels.len())), old)));
        }
    }
    choices.sort_unstable();
    let rivals = choices.chunk_by(|a, b| a.0 == b.0);
    rivals
        .filter_map(|all| Some((sole_best(all.iter().map(|c| c.1).collect())?.1, all[0].0)))
        .collect()
}

/// The item of the highest score, unless another has that too.
pub(super) fn sole_best<S: Ord, T>(mut scored: Vec<(S, T)>) -> Option<(S, T)> {
    scored.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    scored.pop().filter(|best| scored.last().is_none_or(|next| next.0 < best.0))
}

/// True if the paths end alike but for their numbers.
fn are_siblings(a: &str, b: &str) -> bool {
    components(a).into_iter().zip(components(b)).all(|(a, b)| loosened(a, 2) == loosened(b, 2))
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
        const RELEASE: &str = r"[-._][0-9a-f]{8,}(?-u:\b)|(\.[0-9]+)+$|[0-9]+(\.[0-9]+)+";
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
        let mut tried = HashSet::default();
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
    fn a_hash_is_a_version_whatever_stands_before_it() {
        for name in ["dep.#.so.12", "dep-#.so", "dep_#.so", "dep-####.dll"] {
            let [old, new] = ["e5f20359", "8dd2b5e6"].map(|hash| name.replace('#', hash));
            assert_eq!(pair_files(&["a.so", &old], &["a.so", &new]), [0, 1].map(Some), "{name}");
        }
    }

    #[test]
    fn a_recorded_name_has_no_folder_that_all_files_share() {
        assert!(recorded_names([&"/home/b/k!1.so".into()]).into_values().eq(["k!1.so"]));
        let files = ["m.so", "p/q/k.o", "r/q/k.o", "r/s/t.o"];
        let files = files.map(|name| Artifact::from("b/x.whl").member(name));
        assert!(recorded_names(&files).into_values().eq(["m.so", "p/q/k.o", "r/q/k.o", "s/t.o"]));
    }

    #[test]
    fn a_short_name_is_as_long_as_it_must_be() {
        let files = ["a/k.o", "b/k.o", "m!n.so"].map(|name| Artifact::from("x.whl").member(name));
        assert!(short_names(&files).into_values().eq(["a/k.o", "b/k.o", "m!n.so"]));
    }
}
