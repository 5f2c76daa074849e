//! The modifiers that bear on cost, as nvdisasm spells them.

use std::collections::{BTreeMap, BTreeSet};

use super::target::Target;
use super::word::{Selector, Word, rows};

/// What `tools/modifiers.py` learnt from NVIDIA's disassembler.
const LEARNT: &str = include_str!("modifiers.tsv");

/// The modifiers that a mnemonic can have, on any target.
pub fn modifiers_of(mnemonic: &str) -> BTreeSet<&'static str> {
    let fields = rows(LEARNT).filter(|&[name, _, _, _, _]| name == mnemonic);
    let spellings = fields.flat_map(|[_, _, _, _, field]| parse(field).values);
    spellings.flatten().flat_map(split).collect()
}

/// False if no instruction of this mnemonic has all these modifiers, as with two widths.
pub fn can_combine(mnemonic: &str, modifiers: &[&str]) -> bool {
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for [_, kind, _, _, field] in rows(LEARNT).filter(|row| row[0] == mnemonic) {
        let spellings = parse(field).values.into_iter().flatten();
        by_kind.entry(kind).or_default().extend(spellings.map(|each| Vec::from_iter(split(each))));
    }
    let count = |all: &[&str], one: &str| all.iter().filter(|&&each| each == one).count();
    by_kind.values().all(|spellings| {
        let own = modifiers.iter().filter(|one| spellings.iter().any(|each| count(each, one) > 0));
        let holds_all = |spelling: &Vec<&str>| {
            own.clone().all(|one| count(spelling, one) >= count(modifiers, one))
        };
        spellings.is_empty() || spellings.iter().any(holds_all)
    })
}

/// One opcode's fields of modifiers. A field can spell several, as in `STRONG.GPU`.
#[derive(Debug)]
pub(super) struct Modifiers {
    fields: Vec<Selector<&'static str>>,
    /// The bits that the fields read.
    pub(super) mask: u128,
}

impl Modifiers {
    pub(super) fn load(target: Target, key: u16) -> Modifiers {
        let key = format!("{key:04x}");
        let own = rows(LEARNT).filter(|&[_, _, keys, targets, _]| {
            keys.split(',').any(|each| each == key) && target.is_in(targets)
        });
        let fields: Vec<_> = own.map(|[_, _, _, _, field]| parse(field)).collect();
        let mask = fields.iter().flat_map(|field| &field.bits).fold(0, |mask, bit| mask | 1 << bit);
        Modifiers { fields, mask }
    }

    pub(super) fn of(&self, word: Word) -> Option<impl Iterator<Item = &'static str> + use<'_>> {
        let spellings = self.fields.iter().map(move |field| field.get(word));
        let is_known = spellings.clone().all(|spelling| spelling.is_some());
        is_known.then(|| spellings.flatten().flat_map(split))
    }
}

/// `73,74=U8,-,64,?`.
fn parse(field: &'static str) -> Selector<&'static str> {
    let (bits, spellings) = field.split_once('=').unwrap_or_default();
    Selector::parse(bits, spellings, Some)
}

fn split(spelling: &str) -> impl Iterator<Item = &str> {
    spelling.split('.').filter(|&modifier| modifier != "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_has_a_spelling_for_each_setting() {
        for row @ [_, _, _, _, field] in rows(LEARNT) {
            let field = parse(field);
            assert_eq!(field.values.len(), 1 << field.bits.len(), "{row:?}");
        }
    }

    #[test]
    fn the_valid_modifiers_depend_on_the_mnemonic() {
        assert!(modifiers_of("LDG").is_superset(&["128", "CONSTANT", "U16"].into()));
        assert_eq!(modifiers_of("LDS"), ["128", "64", "S16", "S8", "U16", "U8"].into());
        assert!(modifiers_of("FFMA").is_empty());
    }
}
