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
pub struct Artifact(#[schemars(with = "String")] Arc<Path>);

#[derive(Debug, Default)]
struct Path {
    text: String,
    /// The offset of the `!` before each member.
    marks: Vec<usize>,
}

impl Artifact {
    /// Reads the printed form, in which only a `!` that ends a name is surely part of it.
    pub fn from_printed(text: &str) -> Artifact {
        let opens_member = |&at: &usize| text[at + 1..].starts_with(|c| !"/\\!".contains(c));
        let marks = text.match_indices('!').map(|(at, _)| at).filter(opens_member).collect();
        Artifact(Arc::new(Path { text: text.to_owned(), marks }))
    }

    #[must_use]
    pub fn member(&self, name: &str) -> Artifact {
        let marks = [&self.0.marks[..], &[self.len()]].concat();
        Artifact(Arc::new(Path { text: format!("{self}!{name}"), marks }))
    }

    /// The file on disk.
    pub fn file(&self) -> &str {
        self.0.marks.first().map_or(self, |&mark| &self[..mark])
    }

    /// Its path within that file, if that is a container.
    pub fn member_path(&self) -> Option<&str> {
        self.0.marks.first().map(|&mark| &self[mark + 1..])
    }

    /// The name of each member, from the outermost.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        let ends = self.0.marks.iter().copied().skip(1).chain([self.len()]);
        self.0.marks.iter().zip(ends).map(|(&mark, end)| &self[mark + 1..end])
    }
}

/// A file on disk.
impl<T: Into<Box<str>>> From<T> for Artifact {
    fn from(path: T) -> Artifact {
        Artifact(Arc::new(Path { text: path.into().into(), marks: Vec::new() }))
    }
}

impl Deref for Artifact {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.text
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
    }
}
