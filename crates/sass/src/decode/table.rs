//! The opcodes of one target.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use cubinspect_model::{Capability, Class, CodeUnknown};

use super::form::Form;
use super::instruction::Instruction;
use super::modifiers::Modifiers;
use super::opcode::{Opcode, Role};
use super::registers::{RegisterSet, Run};
use super::shortcuts::Shortcuts;
use super::target::Target;
use super::word::{Word, rows};

/// What `tools/opcodes.py` learnt from NVIDIA's disassembler.
const LEARNT: &str = include_str!("opcodes.tsv");

/// The mnemonics of all targets.
pub fn mnemonics() -> BTreeSet<&'static str> {
    // nvdisasm has only placeholders for some opcodes.
    rows(LEARNT).map(|[_, mnemonic]| mnemonic).filter(|name| !name.starts_with("__")).collect()
}

pub struct Table {
    pub(crate) target: Target,
    /// By key, apart from the forms so that a scan stays in the cache.
    roles: [Role; Word::KEYS],
    /// By key: the opcodes of [`Table::may_access_shared`].
    shared_keys: [bool; Word::KEYS],
    /// By key.
    destinations: [Destination; Word::KEYS],
    /// For each key, an index into `forms`, whose first stands for any unknown opcode.
    places: [u16; Word::KEYS],
    forms: Vec<Form>,
    shortcuts: OnceLock<Shortcuts>,
}

/// The registers that an opcode may write at the usual field, as masks from the first.
#[derive(Clone, Copy)]
struct Destination {
    general: u8,
    uniform: u8,
    /// True if only decoding it tells.
    is_unusual: bool,
}

impl Destination {
    fn of(form: &Form) -> Destination {
        let field = form.first_destination();
        let widths = field.iter().flat_map(|field| &field.width.values);
        let widest = widths.map(|width| width.unwrap_or(1)).max().unwrap_or(0);
        Destination {
            general: Run::mask(widest.min(Run::MAX_WIDTH)),
            uniform: form.uniformity.has_uniform_destination.into(),
            is_unusual: widest > Run::MAX_WIDTH || field.is_some_and(|field| field.at != 16),
        }
    }
}

impl Table {
    /// The copies between global and shared memory that the TMA makes.
    pub(crate) const TMA_COPIES: [&str; 3] = ["UTMALDG", "UTMASTG", "UBLKCP"];
    /// Before sm_90, where constant bank 0 holds the generic address of shared memory.
    pub(crate) const SHARED_WINDOW_OFFSET: u16 = 0x18;

    pub fn of(sm: Capability) -> Result<&'static Table, CodeUnknown> {
        Target::of(sm).map(Table::load)
    }

    pub(super) fn load(target: Target) -> &'static Table {
        static TABLES: [OnceLock<Box<Table>>; Target::COUNT] = [const { OnceLock::new() }; _];
        TABLES[target.index].get_or_init(|| Table::parse(target))
    }

    fn parse(target: Target) -> Box<Table> {
        let mut table = Box::new(Table {
            target,
            roles: [Role::Unknown; Word::KEYS],
            shared_keys: [false; Word::KEYS],
            destinations: [Destination::of(&Form::unknown(target)); Word::KEYS],
            places: [0; Word::KEYS],
            forms: vec![Form::unknown(target)],
            shortcuts: OnceLock::new(),
        });
        static ROWS: LazyLock<Vec<[&str; 6]>> = LazyLock::new(|| rows(LEARNT).collect());
        for &[key, mnemonic, class, targets, predicates, registers] in &*ROWS {
            if let Ok(key @ ..Word::KEYS) = usize::from_str_radix(key, 16)
                && target.is_in(targets)
            {
                let form = Form::parse(target, key, [mnemonic, class, predicates, registers]);
                table.roles[key] = form.role;
                table.shared_keys[key] = form.class == Class::Shared
                    || matches!(form.opcode, Opcode::S2R | Opcode::LDGSTS)
                    || Table::TMA_COPIES.contains(&mnemonic);
                table.destinations[key] = Destination::of(&form);
                table.places[key] = table.forms.len() as u16;
                table.forms.push(form);
            }
        }
        table
    }

    /// `offset` is the word's place in its section.
    #[inline]
    pub fn decode(&'static self, word: Word, offset: u32) -> Instruction {
        Instruction { word, offset, form: self.form(word.key().into()) }
    }

    /// Words that agree in these have the same mnemonic and modifiers.
    pub(crate) fn opcode_bits(&self, word: Word) -> (u16, u128) {
        let load = || Modifiers::load(self.target, word.key());
        (word.key(), word.0 & self.form(word.key().into()).modifiers.get_or_init(load).mask)
    }

    /// The role of [`Table::decode`]'s instruction, for scans of whole sections.
    #[inline]
    pub(crate) fn role(&self, word: Word) -> Role {
        self.roles[usize::from(word.key()) % Word::KEYS]
    }

    /// A test quick enough for every word. It passes all that access shared memory or read the
    /// start of its window, and a few others.
    #[inline]
    pub(crate) fn may_address_shared(&self, word: Word) -> bool {
        self.may_access_shared(word) | word.may_read_bank_0_at(Table::SHARED_WINDOW_OFFSET)
    }

    /// The same without the window.
    #[inline]
    pub(crate) fn may_access_shared(&self, word: Word) -> bool {
        self.shared_keys[usize::from(word.key()) % Word::KEYS]
    }

    /// The same for those whose first destination has one of these registers.
    #[inline]
    pub(crate) fn may_write(
        &self,
        word: Word,
        general: &RegisterSet,
        uniform: &RegisterSet,
    ) -> bool {
        let (to, first) =
            (self.destinations[usize::from(word.key()) % Word::KEYS], word.register(16));
        let first_uniform = first & self.target.encoding.zero_uniform_register;
        to.is_unusual
            | general.has_any(first, to.general)
            | uniform.has_any(first_uniform, to.uniform)
    }

    #[inline]
    pub(super) fn form(&self, key: usize) -> &Form {
        &self.forms[usize::from(self.places[key % Word::KEYS])]
    }

    pub(crate) fn shortcuts(&self) -> &Shortcuts {
        let known = (0..Word::KEYS).filter(|&key| self.places[key] != 0);
        self.shortcuts.get_or_init(|| Shortcuts::new(known.map(|key| (key, self.form(key)))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::form::RegisterField;
    use super::super::shortcuts::usual_masks;
    use super::*;

    #[test]
    fn every_row_parses_and_has_a_width_for_each_setting() {
        for row @ [_, _, _, targets, _, registers] in rows(LEARNT) {
            let listed = Target::all().filter(|target| target.is_in(targets));
            assert_eq!(listed.count(), targets.split(',').count(), "{row:?}");
            for text in registers.split(' ').filter(|&text| text != "-") {
                let width = RegisterField::parse(text).expect(text).width;
                assert_eq!(width.values.len(), 1 << width.bits.len(), "{row:?}");
            }
        }
        assert_eq!(Target::all().count(), Target::COUNT);
        assert!(Target::all().all(|target| Table::load(target).forms.len() > 300));
    }

    /// The widths are those that nvdisasm marks.
    #[test]
    fn a_converted_constant_is_as_wide_as_the_format_of_its_result() {
        for (text, word, width) in [
            ("F2F.F64.F32", 0x0020_1800_0000_8e00_0060_7b10, 2),
            ("F2F.F32.F64", 0x0030_1000_0000_8e00_0060_7b10, 1),
            ("F2I.F64", 0x0030_d100_0000_8e00_0060_7b11, 1),
            ("F2I.U64", 0x0020_d800_0000_8e00_0060_7b11, 2),
        ] {
            for sm in [80, 90] {
                let instruction = Table::of(Capability(sm)).unwrap().decode(Word(word), 0);
                let writes = instruction.registers().unwrap().writes;
                assert_eq!(writes.len(), width, "{text} on sm_{sm}");
            }
        }
    }

    /// These came with sm_90, in settings that the rows of older targets leave unknown.
    #[test]
    fn bf16_converts_to_and_from_64_bits() {
        for (text, word, widths) in [
            ("F2F.BF16.F64", 0x0030_2000_0000_0004_0005_7310, (1, 2)),
            ("I2F.BF16.S64", 0x0030_2400_0000_0004_0005_7312, (1, 2)),
            ("F2I.S64.BF16", 0x0040_d900_0000_0004_0004_7311, (2, 1)),
        ] {
            for sm in [90, 100, 120] {
                let instruction = Table::of(Capability(sm)).unwrap().decode(Word(word), 0);
                let registers = instruction.registers().unwrap();
                assert_eq!((registers.writes.len(), registers.reads.len()), widths, "{text}");
            }
        }
    }

    #[test]
    fn other_targets_are_unknown() {
        assert_eq!(Table::of(Capability(61)).err(), Some(CodeUnknown::TooOld));
        assert_eq!(Table::of(Capability(130)).err(), Some(CodeUnknown::Target(Capability(130))));
    }

    proptest! {
        #![proptest_config(crate::assemble::seeded(16))]

        #[test]
        fn shortcuts_agree_with_forms(index in 0..Target::COUNT, modifiers: u128) {
            let table = Table::load(Target::all().nth(index).unwrap());
            for key in 0..Word::KEYS as u128 {
                let word = Word(modifiers & !(0xfff | 1 << 91) | key & 0xfff | key >> 12 << 91);
                let shortcuts = table.shortcuts();
                if let Some(masks) = shortcuts.masks(shortcuts.of(word), word) {
                    prop_assert_eq!(Some(masks), usual_masks(table.form(key as usize), word));
                }
            }
        }
    }
}
