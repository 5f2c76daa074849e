//! Serde's side of the configuration. A fault that is raised while a key or a value is read gets
//! that place in the text from `toml`.

use std::fmt;

use cubinspect_model::metric::METRICS;
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor,
};

use super::keys::{Draft, Fault, KERNEL, REGRESSION, Table};

/// Reads a value as the flag of the same name would be, whether or not it is quoted. One value
/// serves as a list of one.
pub(super) struct Texts<'a> {
    pub(super) is_list: bool,
    pub(super) read: &'a mut dyn FnMut(&str) -> Result<(), Fault>,
}

impl<'de> DeserializeSeed<'de> for Texts<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E: Error>(self, value: $type) -> Result<(), E> {
            (self.read)(&value.to_string()).map_err(E::custom)
        })*
    };
}

impl<'de> Visitor<'de> for Texts<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_list { "a value or a list of values" } else { "a single value" })
    }

    visit_as_text!(visit_str: &str, visit_bool: bool, visit_i64: i64, visit_u64: u64);

    /// `9.0` must keep its point, or it is no architecture.
    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        (self.read)(&format!("{value:?}")).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if !self.is_list {
            return Err(A::Error::custom("expected a single value, not a list"));
        }
        while items.next_element_seed(Texts { is_list: false, read: self.read })?.is_some() {}
        Ok(())
    }

    /// `{ 3 = 4096 }` serves for `["3=4096"]`.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if !self.is_list {
            return Err(A::Error::invalid_type(Unexpected::Map, &self));
        }
        while let Some(key) = map.next_key::<String>()? {
            if key.parse::<u16>().is_err() {
                return Err(A::Error::invalid_type(Unexpected::Map, &self));
            }
            let read = &mut |value: &str| (self.read)(&format!("{key}={value}"));
            map.next_value_seed(Texts { is_list: false, read })?;
        }
        Ok(())
    }
}

/// The next key of a table, which must be one of its own.
pub(super) fn next_key<'de, A: MapAccess<'de>>(
    map: &mut A,
    table: Table,
) -> Result<Option<&'static str>, A::Error> {
    let mut found = None;
    let read = &mut |text: &str| {
        found = Some(
            table.keys().into_iter().find(|&key| key == text).ok_or_else(|| table.unknown(text))?,
        );
        Ok(())
    };
    map.next_key_seed(Texts { is_list: false, read })?;
    Ok(found)
}

/// `[regression]`, or with `IS_KERNEL` a `[[kernel]]` section.
pub(super) struct SectionTable<const IS_KERNEL: bool>(pub(super) Draft);

impl<'de, const IS_KERNEL: bool> Deserialize<'de> for SectionTable<IS_KERNEL> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(SectionTable(Draft::default()))
    }
}

impl<'de, const IS_KERNEL: bool> Visitor<'de> for SectionTable<IS_KERNEL> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let (draft, table) =
            (&mut self.0, if IS_KERNEL { Table::Kernel } else { Table::Regression });
        while let Some(name) = next_key(&mut map, table)? {
            if let Some(key) = KERNEL.iter().chain(REGRESSION).find(|key| key.name == name) {
                map.next_value_seed(Texts {
                    is_list: key.is_list,
                    read: &mut |text| (key.read)(draft, text),
                })?;
            } else if let Some(metric) = METRICS.iter().find(|metric| metric.budget == Some(name)) {
                let budgets = &mut draft.section.settings.budgets;
                let read = &mut |text: &str| {
                    Ok(metric.measure.parse(text).map(|limit| budgets.set(metric, limit))?)
                };
                map.next_value_seed(Texts { is_list: false, read })?;
            }
        }
        if !draft.section.settings.allowed.is_empty() && draft.reason.trim().is_empty() {
            return Err(A::Error::custom("a section that allows rules needs a `reason`"));
        }
        draft.section.paths =
            cubinspect_model::PathGlobs::new(&draft.paths).map_err(A::Error::custom)?;
        Ok(self)
    }
}
