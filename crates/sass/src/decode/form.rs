//! One row of `opcodes.tsv`: an opcode of one target, and the registers that it names.

use std::sync::OnceLock;

use cubinspect_model::Class;

use super::modifiers::Modifiers;
use super::opcode::{Opcode, Role, Uniformity};
use super::operand::Predicate;
use super::registers::RegisterSet;
use super::target::Target;
use super::word::{Selector, Word};

/// The general registers of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub reads: RegisterSet,
    pub writes: RegisterSet,
}

/// A field that names consecutive registers.
#[derive(Debug)]
pub(super) struct RegisterField {
    pub(super) at: u32,
    pub(super) is_written: bool,
    pub(super) width: Selector<u8>,
}

impl RegisterField {
    /// `r24=1`, or `w16:73,74=1,2,4,?`.
    pub(super) fn parse(text: &str) -> Option<RegisterField> {
        let (name, widths) = text.split_once('=')?;
        let (name, bits) = name.split_once(':').unwrap_or((name, ""));
        Some(RegisterField {
            at: name.get(1..)?.parse().ok()?,
            is_written: name.starts_with('w'),
            width: Selector::parse(bits, widths, |width| width.parse().ok()),
        })
    }
}

/// Which predicates an opcode writes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PredicateFields {
    /// All ones for a field that it does not write: that turns it into PT.
    unwritten: [u8; 2],
    pub(crate) writes_all: bool,
}

impl PredicateFields {
    fn parse(text: &str) -> PredicateFields {
        let unwritten = ["81", "84"].map(|at| if text.contains(at) { 0 } else { Predicate::TRUE });
        PredicateFields { unwritten, writes_all: text == "all" }
    }

    #[inline]
    pub(crate) fn written(self, word: Word) -> [u8; 2] {
        [word.bits(81, 3) as u8 | self.unwritten[0], word.bits(84, 3) as u8 | self.unwritten[1]]
    }
}

#[derive(Debug)]
pub(super) struct Form {
    pub(super) target: Target,
    /// Empty for an opcode that the table lacks.
    pub(super) mnemonic: &'static str,
    pub(super) opcode: Opcode,
    pub(super) class: Class,
    pub(super) role: Role,
    pub(super) uniformity: Uniformity,
    pub(super) predicates: PredicateFields,
    pub(super) register_fields: Vec<RegisterField>,
    /// Few runs ask for these.
    pub(super) modifiers: OnceLock<Modifiers>,
}

impl Form {
    pub(super) fn parse(target: Target, key: usize, cells: [&'static str; 4]) -> Form {
        let [mnemonic, class, predicates, registers] = cells;
        let class = Class::named(class);
        Form {
            target,
            mnemonic,
            opcode: Opcode::of(mnemonic),
            class,
            role: Role::of(key, mnemonic, class),
            uniformity: Uniformity::of(key, mnemonic),
            predicates: PredicateFields::parse(predicates),
            register_fields: registers.split(' ').filter_map(RegisterField::parse).collect(),
            modifiers: OnceLock::new(),
        }
    }

    pub(super) fn unknown(target: Target) -> Form {
        Form::parse(target, 0, ["", "other", "-", "w16=?"])
    }

    #[inline]
    pub(super) fn first_destination(&self) -> Option<&RegisterField> {
        self.register_fields.iter().find(|field| field.is_written)
    }

    pub(super) fn registers(&self, word: Word) -> Option<Registers> {
        let mut registers = Registers::default();
        for field in &self.register_fields {
            let set = if field.is_written { &mut registers.writes } else { &mut registers.reads };
            let first = word.register(field.at);
            if first != Word::ZERO_REGISTER {
                *set |= RegisterSet::run(first, field.width.get(word)?);
            }
        }
        (self.role != Role::Unknown).then_some(registers)
    }
}
