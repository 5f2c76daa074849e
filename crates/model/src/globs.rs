//! Choosing files by path.

use std::fmt;

use globset::{Glob, GlobSet, GlobSetBuilder};

use crate::Artifact;

/// Each glob matches a whole path, or any run of its components. A container counts as a folder.
#[derive(Clone, Debug, Default)]
pub struct PathGlobs {
    texts: Vec<String>,
    set: GlobSet,
}

#[derive(Debug, thiserror::Error)]
#[error("`{glob}` is not a glob: {cause}")]
pub struct GlobError {
    glob: String,
    cause: globset::ErrorKind,
}

impl PathGlobs {
    pub fn new(texts: &[String]) -> Result<PathGlobs, GlobError> {
        let wrong = |glob: &str, error: globset::Error| GlobError {
            glob: glob.to_owned(),
            cause: error.kind().clone(),
        };
        let mut set = GlobSetBuilder::new();
        for text in texts {
            let core = text.replace(std::path::MAIN_SEPARATOR, "/");
            let core = core.trim_start_matches("./").trim_matches('/');
            for glob in [format!("**/{core}"), format!("**/{core}/**")] {
                set.add(Glob::new(&glob).map_err(|error| wrong(text, error))?);
            }
        }
        let set = set.build().map_err(|error| wrong(&texts.join(", "), error))?;
        Ok(PathGlobs { texts: texts.to_vec(), set })
    }

    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    pub fn matches(&self, artifact: &Artifact) -> bool {
        self.matches_from(artifact, 0)
    }

    /// The same for what follows the first `start` bytes of the path.
    pub fn matches_from(&self, artifact: &Artifact, start: usize) -> bool {
        self.matching(artifact, start).next().is_some()
    }

    /// The globs that match none of these files.
    pub fn unused<'a>(&self, artifacts: impl IntoIterator<Item = &'a Artifact>) -> Vec<&str> {
        let mut unused: Vec<_> = self.texts.iter().map(|text| Some(text.as_str())).collect();
        for artifact in artifacts {
            self.matching(artifact, 0).for_each(|at| unused[at] = None);
        }
        unused.into_iter().flatten().collect()
    }

    fn matching(&self, artifact: &Artifact, start: usize) -> impl Iterator<Item = usize> {
        let mut found = Vec::new();
        if !self.is_empty() {
            found = self.set.matches(&artifact[start..]);
            found.extend(self.set.matches(&artifact.as_folders()[start..]));
        }
        found.into_iter().map(|at| at / 2)
    }
}

impl fmt::Display for PathGlobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.texts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_any_run_of_components() {
        let globs = PathGlobs::new(&["pkg/*.so".to_owned(), "CMakeFiles".to_owned()]).unwrap();
        let in_wheel = Artifact::from("dist/x.whl").member("pkg/_C.so");
        assert!(globs.matches(&in_wheel) && globs.matches(&"b/CMakeFiles/a.o".into()));
        assert!(
            !globs.matches(&"b/MyCMakeFiles/a.o".into()) && !globs.matches(&"x!pkg/a.so".into())
        );
        assert_eq!(globs.unused([&in_wheel]), ["CMakeFiles"]);
    }
}
