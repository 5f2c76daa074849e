//! Where device code was found: a file, and the members of containers within it.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// It prints and compares as `dist/x.whl!pkg/_C.so`, but knows which `!` is part of a name.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(inline)]
pub struct Artifact(#[schemars(with = "String")] Option<Arc<Path>>);

#[derive(Debug)]
struct Path {
    text: String,
    /// The offset of the `!` before each member.
    marks: Vec<usize>,
}

impl Artifact {
    fn new(text: String, marks: Vec<usize>) -> Artifact {
        Artifact(Some(Arc::new(Path { text, marks })))
    }

    fn marks(&self) -> &[usize] {
        self.0.as_ref().map_or(&[], |path| &path.marks)
    }

    /// Reads the printed form, in which only a `!` that ends a name is surely part of it.
    pub fn from_printed(text: &str) -> Artifact {
        let opens_member = |&at: &usize| text[at + 1..].starts_with(|c| !"/\\!".contains(c));
        let marks = text.match_indices('!').map(|(at, _)| at).filter(opens_member).collect();
        Artifact::new(text.to_owned(), marks)
    }

    /// A file on disk, and members of containers within it, from the outermost.
    pub fn nested(file: &str, members: impl IntoIterator<Item = impl AsRef<str>>) -> Artifact {
        members.into_iter().fold(file.into(), |outer, name| outer.member(name.as_ref()))
    }

    /// The printed form, with the [`members`](Artifact::members) that it ends in. `None` if it does not.
    pub fn with_members(text: &str, members: &[impl AsRef<str>]) -> Option<Artifact> {
        let file = (members.iter().rev())
            .try_fold(text, |rest, name| rest.strip_suffix(name.as_ref())?.strip_suffix('!'))?;
        Some(Artifact::nested(file, members))
    }

    #[must_use]
    pub fn member(&self, name: &str) -> Artifact {
        let marks = [self.marks(), &[self.len()]].concat();
        Artifact::new(format!("{self}!{name}"), marks)
    }

    /// The file on disk.
    pub fn file(&self) -> &str {
        self.marks().first().map_or(self, |&mark| &self[..mark])
    }

    /// The name of each member, from the outermost.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        let ends = self.marks().iter().copied().skip(1).chain([self.len()]);
        self.marks().iter().zip(ends).map(|(&mark, end)| &self[mark + 1..end])
    }

    /// Where each of its components starts. A container counts as a folder.
    pub fn starts(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..=self.len()).filter(|&at| at == 0 || self.is_separator(at - 1))
    }

    fn is_separator(&self, at: usize) -> bool {
        self.as_bytes()[at] == b'/' || self.marks().contains(&at)
    }

    /// Its last component.
    pub fn name(&self) -> &str {
        &self[self.starts().next_back().unwrap_or(0)..]
    }

    /// The folder or container that it lies in, if its path names one.
    pub fn parent(&self) -> Option<Artifact> {
        let end = self.starts().next_back()?.checked_sub(1)?;
        let marks = self.marks().iter().copied().filter(|&mark| mark < end).collect();
        Some(Artifact::new(self[..end].to_owned(), marks))
    }

    /// True if it is `outer`, or lies in that folder or container.
    pub fn is_within(&self, outer: &str) -> bool {
        let outer = outer.trim_end_matches('/');
        self.starts_with(outer) && (self.len() == outer.len() || self.is_separator(outer.len()))
    }

    /// The same path, with each container as a folder.
    pub fn as_folders(&self) -> String {
        Vec::from_iter([self.file()].into_iter().chain(self.members())).join("/")
    }

    /// The same with the path of the file, and of each member, rewritten.
    #[must_use]
    pub fn map(&self, rewrite: impl Fn(&str) -> String) -> Artifact {
        Artifact::nested(&rewrite(self.file()), self.members().map(&rewrite))
    }
}

/// A file on disk.
impl<T: Into<Box<str>>> From<T> for Artifact {
    fn from(path: T) -> Artifact {
        Artifact::new(path.into().into(), Vec::new())
    }
}

impl Deref for Artifact {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |path| &path.text)
    }
}

impl Borrow<str> for Artifact {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Artifact {
    fn eq(&self, other: &Artifact) -> bool {
        **self == **other
    }
}

impl Eq for Artifact {}

impl PartialOrd for Artifact {
    fn partial_cmp(&self, other: &Artifact) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Artifact {
    fn cmp(&self, other: &Artifact) -> Ordering {
        (**self).cmp(other)
    }
}

impl Hash for Artifact {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl Serialize for Artifact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Artifact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Artifact, D::Error> {
        Ok(Artifact::from_printed(&String::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_in_a_name_opens_no_member() {
        let artifact = Artifact::from("a!b/x.whl").member("new!/k.a").member("k.o");
        assert_eq!(artifact.file(), "a!b/x.whl");
        assert!(artifact.members().eq(["new!/k.a", "k.o"]));
        assert_eq!(Artifact::from_printed("new!/x.whl!k.o").file(), "new!/x.whl");
        let members = Vec::from_iter(artifact.members());
        assert_eq!(Artifact::with_members(&artifact, &members).unwrap().file(), "a!b/x.whl");
        assert_eq!(Artifact::with_members(&artifact, &["k.a"]), None);
    }

    #[test]
    fn components_end_at_folders_and_containers_alone() {
        let artifact = Artifact::from("a!b/x.whl").member("c!d.o");
        assert_eq!((artifact.name(), &*artifact.as_folders()), ("c!d.o", "a!b/x.whl/c!d.o"));
        assert_eq!(artifact.parent().unwrap().parent().unwrap().name(), "a!b");
        assert!(artifact.is_within("a!b/") && artifact.is_within("a!b/x.whl"));
        assert!(!artifact.is_within("a"));
    }
}
