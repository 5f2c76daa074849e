use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// Bytes of constant memory by bank. Most kernels have one bank, which needs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Banks(SmallVec<[(u8, u64); 1]>);

impl Banks {
    /// The bank in which ptxas places `__constant__` variables.
    pub const USER: u8 = 3;

    pub fn add(&mut self, bank: u8, bytes: u64) {
        match self.0.binary_search_by_key(&bank, |entry| entry.0) {
            Ok(index) => self.0[index].1 = self.0[index].1.saturating_add(bytes),
            Err(index) => self.0.insert(index, (bank, bytes)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u8, u64)> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> u64 {
        self.iter().fold(0, |sum, (_, bytes)| sum.saturating_add(bytes))
    }
}

impl Serialize for Banks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Banks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Banks, D::Error> {
        Ok(Banks(BTreeMap::deserialize(deserializer)?.into_iter().collect()))
    }
}

impl JsonSchema for Banks {
    fn schema_name() -> Cow<'static, str> {
        "Banks".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<u8, u64>::json_schema(generator)
    }
}
