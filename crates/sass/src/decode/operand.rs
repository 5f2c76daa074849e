//! The kinds of operand.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    /// RZ or URZ.
    Zero,
    Register(u8),
    UniformRegister(u8),
    Immediate(u32),
    /// `c[bank][offset]`.
    Constant {
        bank: u8,
        offset: u16,
    },
    /// `cx[UR][offset]`: a uniform register holds the bank's address.
    BindlessConstant,
}

impl Operand {
    pub(crate) const STACK_POINTER: Operand = Operand::Register(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Predicate {
    pub(crate) number: u8,
    pub(crate) is_negated: bool,
    pub(crate) is_uniform: bool,
}

impl Predicate {
    /// The number of PT, which is always true and ignores writes.
    pub(crate) const TRUE: u8 = 7;

    #[inline]
    pub(crate) fn is_always(self) -> bool {
        (self.number == Predicate::TRUE) & !self.is_negated
    }
}

/// As nvdisasm writes it: `P0`, `!UP1`, `!PT`.
impl fmt::Display for Predicate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let not = if self.is_negated { "!" } else { "" };
        let file = if self.is_uniform { "UP" } else { "P" };
        match self.number {
            Predicate::TRUE => write!(out, "{not}{file}T"),
            number => write!(out, "{not}{file}{number}"),
        }
    }
}

/// What `S2R` reads. An axis is 0 for x, 1 for y and 2 for z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpecialRegister {
    Zero,
    LaneId,
    ThreadIdx {
        axis: u8,
    },
    BlockIdx {
        axis: u8,
    },
    LaneMaskEq,
    LaneMaskLt,
    LaneMaskLe,
    LaneMaskGt,
    LaneMaskGe,
    /// The block's rank in its cluster.
    ClusterRank,
    Other,
}

impl SpecialRegister {
    pub(super) fn numbered(number: u8) -> SpecialRegister {
        match number {
            0 => SpecialRegister::LaneId,
            0x21..=0x23 => SpecialRegister::ThreadIdx { axis: number - 0x21 },
            0x25..=0x27 => SpecialRegister::BlockIdx { axis: number - 0x25 },
            0x38 => SpecialRegister::LaneMaskEq,
            0x39 => SpecialRegister::LaneMaskLt,
            0x3a => SpecialRegister::LaneMaskLe,
            0x3b => SpecialRegister::LaneMaskGt,
            0x3c => SpecialRegister::LaneMaskGe,
            0x88 => SpecialRegister::ClusterRank,
            0xff => SpecialRegister::Zero,
            _ => SpecialRegister::Other,
        }
    }
}

/// `[base * scale + uniform + offset]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) base: Operand,
    pub(crate) scale: u32,
    pub(crate) uniform: Option<Operand>,
    pub(crate) offset: i32,
}

/// What a `BRA` tests besides its two predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BranchTest {
    /// `BRA.U`.
    Uniform(Predicate),
    /// `BRA.DIV`: whether the warp has diverged.
    Divergent,
    /// `BRA.CONV`, and the like.
    Other,
}
