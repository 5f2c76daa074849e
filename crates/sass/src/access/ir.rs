//! The intermediate representation: the few operations that instructions are lowered to.

use super::value::Origin;
use crate::decode::{Operand, Predicate, SpecialRegister};

/// A place that holds a value: a register, a predicate, a spilled word or a temporary.
pub(crate) type Slot = u16;

pub(crate) const UNIFORM_REGISTERS: Slot = 256;
pub(crate) const UNIFORM_PREDICATES: Slot = 512;
pub(crate) const PREDICATES: Slot = 520;
pub(crate) const TEMPORARIES: Slot = 528;
pub(crate) const SPILLED_WORDS: Slot = 544;
pub(crate) const SLOTS: usize = 1024;
pub(crate) const NOWHERE: Slot = SLOTS as Slot - 1;

/// The lanes of a warp share one copy of these.
pub(crate) fn is_uniform(slot: Slot) -> bool {
    (UNIFORM_REGISTERS..PREDICATES).contains(&slot)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Plain,
    Negated,
    /// Each bit flipped; of a predicate, its opposite.
    Inverted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Slot(Slot, Sign),
    /// As a predicate, anything but 0 is true.
    Literal(u32),
    Constant {
        bank: u8,
        offset: u16,
        sign: Sign,
    },
}

impl From<Operand> for Source {
    /// The operand must be no bindless constant.
    #[inline]
    fn from(operand: Operand) -> Source {
        match operand {
            Operand::Zero | Operand::BindlessConstant => Source::ZERO,
            Operand::Register(number) => Source::of(number.into()),
            Operand::UniformRegister(number) => Source::of(UNIFORM_REGISTERS + Slot::from(number)),
            Operand::Immediate(value) => Source::Literal(value),
            Operand::Constant { bank, offset } => {
                Source::Constant { bank, offset, sign: Sign::Plain }
            }
        }
    }
}

impl From<Predicate> for Source {
    #[inline]
    fn from(Predicate { number, is_negated, is_uniform }: Predicate) -> Source {
        let first = if is_uniform { UNIFORM_PREDICATES } else { PREDICATES };
        let source = match number {
            Predicate::TRUE => Source::TRUE,
            _ => Source::of(first + Slot::from(number)),
        };
        if is_negated { source.opposite() } else { source }
    }
}

/// Where a write to a register or predicate goes.
pub(crate) fn slot_of(operand: impl Into<Source>) -> Slot {
    operand.into().slot().unwrap_or(NOWHERE)
}

/// Where the upper half of a 64-bit result goes.
pub(crate) fn upper(slot: Slot) -> Slot {
    (slot + 1).min(NOWHERE)
}

impl Source {
    pub(crate) const ZERO: Source = Source::Literal(0);
    pub(crate) const TRUE: Source = Source::Literal(1);

    pub(crate) fn of(slot: Slot) -> Source {
        Source::Slot(slot, Sign::Plain)
    }

    pub(crate) fn slot(self) -> Option<Slot> {
        match self {
            Source::Slot(slot, _) => Some(slot),
            _ => None,
        }
    }

    /// `self` must have no sign yet.
    pub(crate) fn signed(self, sign: Sign) -> Source {
        match (self, sign) {
            (Source::Slot(slot, _), _) => Source::Slot(slot, sign),
            (Source::Constant { bank, offset, .. }, _) => Source::Constant { bank, offset, sign },
            (Source::Literal(value), Sign::Inverted) => Source::Literal(!value),
            (Source::Literal(value), Sign::Negated) => Source::Literal(value.wrapping_neg()),
            (Source::Literal(_), Sign::Plain) => self,
        }
    }

    /// The opposite of a predicate.
    pub(crate) fn opposite(self) -> Source {
        match self {
            Source::Slot(slot, Sign::Plain) => Source::Slot(slot, Sign::Inverted),
            Source::Slot(slot, _) => Source::of(slot),
            _ => Source::Literal(u32::from(self == Source::ZERO)),
        }
    }

    /// The upper half of a 64-bit operand.
    pub(crate) fn upper(self) -> Source {
        match self {
            Source::Slot(slot, sign) => Source::Slot(slot + 1, sign),
            Source::Literal(value) => Source::Literal((value as i32 >> 31) as u32),
            Source::Constant { bank, offset, sign } => {
                Source::Constant { bank, offset: offset.wrapping_add(4), sign }
            }
        }
    }
}

/// The outcomes for which a comparison is true, as the instructions encode them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Test(pub(crate) u8);

impl Test {
    pub(crate) const LESS: Test = Test(1);
    pub(crate) const EQUAL: Test = Test(2);
    pub(crate) const GREATER: Test = Test(4);
    pub(crate) const UNEQUAL: Test = Test(5);

    pub(crate) fn holds(self, difference: i64) -> bool {
        self.0 >> (difference.signum() + 1) & 1 == 1
    }

    pub(crate) fn is_equality(self) -> bool {
        self.holds(-1) == self.holds(1)
    }
}

/// Shifts the 64 bits of sources 2 and 0 by source 1, and keeps one half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Funnel {
    pub(crate) right: bool,
    pub(crate) upper: bool,
    pub(crate) signed: bool,
}

/// What is followed only where its sources are known in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Permute,
    SignExtend,
    BitMask,
    CountOnes,
    HighestOne,
    ReverseBits,
    /// These three start a division.
    ToFloat,
    Reciprocal,
    Truncate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    All,
    Any,
    Ballot,
    /// Holds in the first active lane.
    Elect,
}

/// Truth tables over three inputs, as `LOP3` takes them.
pub(crate) mod table {
    pub(crate) const A: u8 = 0xf0;
    pub(crate) const B: u8 = 0xcc;
    pub(crate) const C: u8 = 0xaa;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Move,
    Add,
    /// Whether the sum of the sources reaches this multiple of 2^32.
    Carry(u8),
    /// Sources 0 and 1 multiplied, plus source 2.
    MultiplyAdd,
    MultiplyUpper {
        signed: bool,
    },
    Bitwise(u8),
    Shift(Funnel),
    /// Source 0 where the predicate in source 2 holds, else source 1.
    Select,
    Compare {
        test: Test,
        signed: bool,
    },
    /// Compares upper halves; source 2 is the outcome for the lower ones.
    CompareUpper {
        test: Test,
        signed: bool,
    },
    Logic(u8),
    Function(Function),
    /// Source 0 of the lane that source 1 names.
    Broadcast,
    Special(SpecialRegister),
    /// Not followed, but the same in all lanes if its sources are.
    Opaque(Origin),
    /// A parameter that may be a pointer, at an index.
    IndexedPointer,
    Lost(Origin),
    /// Only the work model lowers to these three. The word at source 1 of a load from source 0.
    Loaded {
        bytes: u8,
        /// True if a trip count comes from it.
        is_bound: bool,
    },
    /// The constant at the sum of the sources.
    Constant {
        bank: u8,
        bytes: u8,
    },
    /// Of the predicate in source 0.
    Vote(Vote),
    /// Reaches memory at the sum of its sources. `to` is an index into the sites.
    Access,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    pub(crate) kind: Kind,
    pub(crate) to: Slot,
    /// A predicate's slot, or [`NOWHERE`].
    pub(crate) guard: Slot,
    pub(crate) is_guard_inverted: bool,
    pub(crate) sources: [Source; 3],
}
