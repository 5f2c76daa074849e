//! A name that may be missing, and its keys in JSON.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::name::Name;

const UNNAMED: &str = "(unnamed)";

/// A kernel's name, which the oldest logs do not give. In JSON it is `name` and `display_name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelName(pub Option<Name>);

impl KernelName {
    pub fn display(&self) -> &str {
        self.0.as_ref().map_or(UNNAMED, Name::display)
    }

    pub fn identity(&self) -> &str {
        self.0.as_ref().map_or(UNNAMED, Name::identity)
    }

    pub fn family(&self) -> &str {
        self.0.as_ref().map_or(UNNAMED, Name::family)
    }
}

impl From<Name> for KernelName {
    fn from(name: Name) -> KernelName {
        KernelName(Some(name))
    }
}

#[derive(Serialize, JsonSchema)]
struct NameKeys<'a> {
    /// The symbol as it stands. Null in a log that gives none.
    name: Option<&'a str>,
    /// A short readable form.
    display_name: &'a str,
}

impl Serialize for KernelName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.0.as_ref().map(Name::symbol);
        NameKeys { name, display_name: self.display() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KernelName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<KernelName, D::Error> {
        #[derive(Deserialize)]
        struct Key {
            name: Option<Name>,
        }
        Ok(KernelName(Key::deserialize(deserializer)?.name))
    }
}

impl JsonSchema for KernelName {
    fn schema_name() -> Cow<'static, str> {
        "KernelName".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        NameKeys::json_schema(generator)
    }
}
