//! What each opcode of a target is, and which registers it names.

use std::sync::OnceLock;

use cubinspect_model::{Capability, Class, CodeUnknown};

use super::registers::{RegisterSet, Run, Runs};
use super::word::{ALWAYS, Word};

/// What `tools/opcodes.py` learned from NVIDIA's disassembler.
const LEARNED: &str = include_str!("opcodes.tsv");

/// The targets that it has rows for.
const TARGETS: [u16; 16] = [70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121];

const OPCODES: usize = 1 << 13;

/// The fields that nearly all instructions make do with: one written, then three read.
const USUAL_FIELDS: [u32; 4] = [16, 24, 32, 64];

/// What an instruction is to the analyses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Fp64,
    IntegerToFloat,
    LocalLoad,
    LocalStore,
    Unknown,
    Branch,
    /// To an address in a register, or an absolute one.
    IndirectBranch,
    /// To an offset in the same section.
    Call,
    /// To another section, or through a pointer.
    OutsideCall,
    Return,
    Exit,
    SetMaxRegisters,
}

impl Role {
    /// True if it may decide what runs next, or under which register cap.
    #[inline]
    pub(crate) fn affects_control(self) -> bool {
        !matches!(
            self,
            Role::Plain | Role::Fp64 | Role::IntegerToFloat | Role::LocalLoad | Role::LocalStore
        )
    }

    fn of(opcode: usize, mnemonic: &str, class: Class) -> Role {
        match mnemonic {
            "BRA" => Role::Branch,
            "BRX" | "BRXU" | "JMP" | "JMX" | "JMXU" => Role::IndirectBranch,
            "CALL" if opcode == 0x944 => Role::Call,
            "CALL" => Role::OutsideCall,
            "RET" => Role::Return,
            "EXIT" | "KILL" | "RTT" => Role::Exit,
            "I2F" | "UI2F" => Role::IntegerToFloat,
            "LDL" => Role::LocalLoad,
            "STL" => Role::LocalStore,
            "USETMAXREG" => Role::SetMaxRegisters,
            _ if class == Class::Fp64 => Role::Fp64,
            _ => Role::Plain,
        }
    }
}

/// The general registers of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operands {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
}

/// A field that names registers: how many, for each setting of some modifier bits.
#[derive(Debug)]
struct Operand {
    field: u32,
    is_written: bool,
    bits: Vec<u32>,
    /// `None` for modifiers that the disassembler refuses.
    widths: Vec<Option<u8>>,
}

impl Operand {
    /// `r24=1`, or `w16:73,74=1,2,4,?`.
    fn parse(text: &str) -> Option<Operand> {
        let (name, widths) = text.split_once('=')?;
        let (name, bits) = name.split_once(':').unwrap_or((name, ""));
        Some(Operand {
            field: name.get(1..)?.parse().ok()?,
            is_written: name.starts_with('w'),
            bits: bits.split(',').filter_map(|bit| bit.parse().ok()).collect(),
            widths: widths.split(',').map(|width| width.parse().ok()).collect(),
        })
    }

    fn width(&self, word: Word) -> Option<u8> {
        let index = self.bits.iter().rfold(0, |index, &bit| index << 1 | word.bits(bit, 1));
        *self.widths.get(index as usize)?
    }

    /// Its place among [`USUAL_FIELDS`].
    fn slot(&self) -> Option<usize> {
        let slot = USUAL_FIELDS.iter().position(|&field| field == self.field)?;
        (self.is_written == (slot == 0)).then_some(slot)
    }
}

/// One opcode of one target.
#[derive(Debug)]
pub struct Form {
    pub mnemonic: &'static str,
    pub class: Class,
    predicates: Predicates,
    operands: Vec<Operand>,
}

/// Which predicates an opcode writes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Predicates {
    /// All ones for a field that it does not write: that turns it into PT.
    unwritten: [u8; 2],
    pub(crate) writes_all: bool,
}

impl Predicates {
    fn parse(text: &str) -> Predicates {
        let unwritten = ["81", "84"].map(|field| if text.contains(field) { 0 } else { ALWAYS });
        Predicates { unwritten, writes_all: text == "all" }
    }

    #[inline]
    pub(crate) fn written(self, word: Word) -> [u8; 2] {
        [word.bits(81, 3) as u8 | self.unwritten[0], word.bits(84, 3) as u8 | self.unwritten[1]]
    }
}

impl Form {
    /// `None` if the modifiers are unknown.
    pub fn operands(&self, word: Word) -> Option<Operands> {
        let mut operands = Operands::default();
        let is_named = |operand: &&Operand| word.register(operand.field) != Word::ZERO_REGISTER;
        for operand in self.operands.iter().filter(is_named) {
            let set = if operand.is_written { &mut operands.writes } else { &mut operands.reads };
            *set |= RegisterSet::run(word.register(operand.field), operand.width(word)?);
        }
        Some(operands)
    }

    /// The masks of the runs at the usual fields, if those tell all.
    fn usual_masks(&self, word: Word) -> Option<u32> {
        let mut masks = [0; 4];
        for operand in &self.operands {
            let width = operand.width(word).filter(|&width| width <= Run::MAX_WIDTH)?;
            if width > 0 {
                masks[operand.slot()?] = Run::mask(width);
            }
        }
        Some(u32::from_le_bytes(masks))
    }
}

/// Finds an opcode's usual masks with no branch: two windows onto its modifiers index a list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shortcut {
    start: u16,
    low_shift: u8,
    low_mask: u8,
    high_shift: u8,
    high_mask: u8,
    pub(crate) predicates: Predicates,
}

impl Shortcut {
    /// The bits of an index. Both windows together hold no more.
    const BITS: u32 = 8;

    /// Adds the form's masks to `list`, whose first item stands for "no shortcut".
    fn new(form: &Form, list: &mut Vec<Option<u32>>) -> Shortcut {
        let none = Shortcut { predicates: form.predicates, ..Shortcut::default() };
        let bits = form.operands.iter().flat_map(|operand| &operand.bits);
        let used = bits.fold(0u128, |used, bit| used | 1 << bit);
        let upper = (used >> 64) as u64;
        let span =
            |bits: u64| (bits.checked_ilog2()).map_or(0, |top| top + 1 - bits.trailing_zeros());
        let cuts = (0..64).map(|cut| (upper & ((1 << cut) - 1), upper >> cut << cut));
        let Some((low, high)) = cuts.min_by_key(|&(low, high)| span(low) + span(high)) else {
            return none;
        };
        let (low_size, size) = (span(low), span(low) + span(high));
        let Ok(start) = u16::try_from(list.len()) else { return none };
        if used as u64 != 0 || size > Shortcut::BITS {
            return none;
        }
        let low_shift = low.trailing_zeros() % 64;
        let high_shift = (high.trailing_zeros() % 64).saturating_sub(low_size);
        let low_mask = (1u64 << low_size) - 1;
        let high_mask = ((1 << size) - 1) & !low_mask;
        for index in 0..1 << size {
            let upper = (index & low_mask) << low_shift | (index & high_mask) << high_shift;
            list.push(form.usual_masks(Word(u128::from(upper) << 64)));
        }
        let [low_shift, high_shift] = [low_shift as u8, high_shift as u8];
        let [low_mask, high_mask] = [low_mask as u8, high_mask as u8];
        Shortcut { start, low_shift, low_mask, high_shift, high_mask, ..none }
    }
}

/// The instructions of one target.
pub struct Table {
    roles: [Role; OPCODES],
    /// For each opcode, an index into `forms`.
    places: [u16; OPCODES],
    forms: Vec<Form>,
    shortcuts: OnceLock<Shortcuts>,
}

/// Only liveness needs these.
pub(crate) struct Shortcuts {
    by_opcode: Box<[Shortcut; OPCODES]>,
    masks: Vec<Option<u32>>,
}

impl Shortcuts {
    #[inline]
    pub(crate) fn of(&self, word: Word) -> Shortcut {
        self.by_opcode[usize::from(word.opcode()) % OPCODES]
    }

    /// The runs at [`USUAL_FIELDS`]. If `None`, ask the instruction's [`Form`].
    #[inline]
    pub(crate) fn runs(&self, shortcut: Shortcut, word: Word) -> Option<Runs> {
        let firsts = word.bits(16, 24) | word.bits(64, 8) << 24;
        Some(Runs::new(firsts, self.masks(shortcut, word)?))
    }

    #[inline]
    fn masks(&self, shortcut: Shortcut, word: Word) -> Option<u32> {
        let upper = (word.0 >> 64) as u64;
        let index = (upper >> shortcut.low_shift) as u8 & shortcut.low_mask
            | (upper >> shortcut.high_shift) as u8 & shortcut.high_mask;
        self.masks[usize::from(shortcut.start) + usize::from(index)]
    }
}

impl Table {
    pub fn of(sm: Capability) -> Result<&'static Table, CodeUnknown> {
        match TARGETS.iter().position(|&target| target == sm.0) {
            Some(index) => Ok(Table::load(index)),
            None if sm.0 < TARGETS[0] => Err(CodeUnknown::TooOld),
            None => Err(CodeUnknown::Target(sm)),
        }
    }

    /// The place among the targets of the last one that is no later than `sm`.
    pub(crate) fn nearest(sm: Capability) -> Option<usize> {
        TARGETS.iter().rposition(|&target| target <= sm.0)
    }

    pub(crate) const COUNT: usize = TARGETS.len();

    pub(crate) fn load(index: usize) -> &'static Table {
        static TABLES: [OnceLock<Box<Table>>; Table::COUNT] = [const { OnceLock::new() }; _];
        TABLES[index].get_or_init(|| Table::parse(TARGETS[index]))
    }

    fn parse(sm: u16) -> Box<Table> {
        let mut table = Box::new(Table {
            roles: [Role::Unknown; OPCODES],
            places: [u16::MAX; OPCODES],
            forms: Vec::new(),
            shortcuts: OnceLock::new(),
        });
        for row in LEARNED.lines() {
            let mut cells = row.split('\t');
            let [opcode, mnemonic, class, targets, predicates, operands] =
                [(); 6].map(|()| cells.next().unwrap_or_default());
            let Ok(opcode @ ..OPCODES) = usize::from_str_radix(opcode, 16) else { continue };
            if targets.split(',').any(|target| target.parse() == Ok(sm)) {
                let class = Class::named(class);
                table.roles[opcode] = Role::of(opcode, mnemonic, class);
                table.places[opcode] = table.forms.len() as u16;
                table.forms.push(Form {
                    mnemonic,
                    class,
                    predicates: Predicates::parse(predicates),
                    operands: operands.split(' ').filter_map(Operand::parse).collect(),
                });
            }
        }
        table
    }

    #[inline]
    pub fn role(&self, word: Word) -> Role {
        self.roles[usize::from(word.opcode()) % OPCODES]
    }

    pub fn form(&self, word: Word) -> Option<&Form> {
        self.form_of(word.opcode().into())
    }

    pub(crate) fn form_of(&self, opcode: usize) -> Option<&Form> {
        self.forms.get(usize::from(*self.places.get(opcode)?))
    }

    /// nvdisasm's name for it, without modifiers; empty if unknown.
    pub fn mnemonic(&self, word: Word) -> &'static str {
        self.form(word).map_or("", |form| form.mnemonic)
    }

    /// `None` if the opcode or the modifiers are unknown.
    pub fn operands(&self, word: Word) -> Option<Operands> {
        self.form(word)?.operands(word)
    }

    pub(crate) fn shortcuts(&self) -> &Shortcuts {
        self.shortcuts.get_or_init(|| {
            let mut by_opcode = Box::new([Shortcut::default(); OPCODES]);
            let mut masks = vec![None];
            for (opcode, shortcut) in by_opcode.iter_mut().enumerate() {
                if let Some(form) = self.form_of(opcode) {
                    *shortcut = Shortcut::new(form, &mut masks);
                }
            }
            Shortcuts { by_opcode, masks }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_row_parses_and_has_a_width_for_each_setting() {
        for row in LEARNED.lines().skip(1) {
            let cells: Vec<_> = row.split('\t').collect();
            assert!(cells[3].split(',').all(|sm| TARGETS.contains(&sm.parse().unwrap())), "{row}");
            for text in cells[5].split(' ').filter(|&text| text != "-") {
                let operand = Operand::parse(text).expect(row);
                assert_eq!(operand.widths.len(), 1 << operand.bits.len(), "{row}");
            }
        }
        assert!((0..Table::COUNT).all(|index| Table::load(index).forms.len() > 300));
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
                let operands = Table::of(Capability(sm)).unwrap().operands(Word(word)).unwrap();
                assert_eq!(operands.writes.len(), width, "{text} on sm_{sm}");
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
        fn shortcuts_agree_with_forms(index in 0..Table::COUNT, modifiers: u128) {
            let table = Table::load(index);
            for opcode in 0..OPCODES as u128 {
                let word = Word(modifiers & !(0xfff | 1 << 91) | opcode & 0xfff | opcode >> 12 << 91);
                let shortcuts = table.shortcuts();
                if let Some(masks) = shortcuts.masks(shortcuts.of(word), word) {
                    prop_assert_eq!(Some(masks), table.form(word).unwrap().usual_masks(word));
                }
            }
        }
    }
}
