//! What a kernel's instructions say: their mix, their digest and their source lines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Index, IndexMut};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Text;

/// What an instruction works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Fp64,
    Fp32,
    Half,
    Integer,
    Tensor,
    Conversion,
    Global,
    Shared,
    Local,
    Barrier,
    Branch,
    Move,
    Nop,
    Other,
}

impl Class {
    /// Each class with its JSON key, in declaration order.
    pub const ALL: [(Class, &str); 14] = [
        (Class::Fp64, "fp64"),
        (Class::Fp32, "fp32"),
        (Class::Half, "half"),
        (Class::Integer, "integer"),
        (Class::Tensor, "tensor"),
        (Class::Conversion, "conversion"),
        (Class::Global, "global"),
        (Class::Shared, "shared"),
        (Class::Local, "local"),
        (Class::Barrier, "barrier"),
        (Class::Branch, "branch"),
        (Class::Move, "move"),
        (Class::Nop, "nop"),
        (Class::Other, "other"),
    ];

    pub fn named(name: &str) -> Class {
        Class::ALL.iter().find(|entry| entry.1 == name).map_or(Class::Other, |entry| entry.0)
    }
}

/// A kernel's instructions, counted by class as they stand in the code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstructionMix([u64; Class::ALL.len()]);

impl Index<Class> for InstructionMix {
    type Output = u64;

    fn index(&self, class: Class) -> &u64 {
        &self.0[class as usize]
    }
}

impl IndexMut<Class> for InstructionMix {
    fn index_mut(&mut self, class: Class) -> &mut u64 {
        &mut self.0[class as usize]
    }
}

impl Serialize for InstructionMix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Class::ALL.iter().map(|&(class, name)| (name, self[class])))
    }
}

impl<'de> Deserialize<'de> for InstructionMix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<InstructionMix, D::Error> {
        let mut mix = InstructionMix::default();
        for (name, count) in BTreeMap::<String, u64>::deserialize(deserializer)? {
            let slot = &mut mix[Class::named(&name)];
            *slot = slot.saturating_add(count);
        }
        Ok(mix)
    }
}

impl JsonSchema for InstructionMix {
    fn schema_name() -> Cow<'static, str> {
        "InstructionMix".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = BTreeMap::<String, u64>::json_schema(generator);
        schema.insert("required".into(), Class::ALL.iter().map(|entry| entry.1).collect());
        schema
    }
}

/// A digest of a kernel's machine code and its own constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeHash(pub u64);

impl fmt::Display for CodeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for CodeHash {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<CodeHash, Self::Err> {
        u64::from_str_radix(text, 16).map(CodeHash)
    }
}

string_form!(CodeHash, "^[0-9a-f]{16}$");

/// The languages that kernels are written in.
pub const SOURCE_EXTENSIONS: &[&str] = &[
    "cu", "cuh", "h", "hh", "hpp", "hxx", "inl", "inc", "c", "cc", "cpp", "cxx", "py", "jl", "rs",
    "f90", "cuf",
];

/// A line of a source file, named as the compiler recorded it.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Location {
    pub file: Text,
    pub line: u64,
}

impl Location {
    /// Without its folders.
    pub fn file_name(&self) -> &str {
        self.file.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// Without its folders: `k.cu:25`.
    pub fn short(&self) -> String {
        format!("{}:{}", self.file_name(), self.line)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The spills that one source line causes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SpillSite {
    pub location: Location,
    pub store_bytes: u64,
    pub load_bytes: u64,
}
