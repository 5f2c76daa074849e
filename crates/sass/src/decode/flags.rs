//! The settings that analyses ask [`Instruction::has`](super::Instruction::has) about. Each only
//! has its meaning for the opcodes named.

/// Holds where the bits of `mask` are those of `value`.
#[derive(Clone, Copy)]
pub(crate) struct Flag {
    pub(super) mask: u128,
    pub(super) value: u128,
}

impl Flag {
    /// `IADD`, `IADD3`, `IMAD`, `LEA`: `.X`, which adds a carry.
    pub(crate) const CARRY_IN: Flag = set(74);
    /// `IMAD`, `ISETP`, `IMNMX`, `SGXT`, `FLO`: not `.U32`. `LEA`: `.SX32`.
    pub(crate) const SIGNED: Flag = set(73);
    /// `SHF`, `LEA`: `.HI`.
    pub(crate) const HIGH: Flag = set(80);
    /// `SHF`, `SGXT`, `BMSK`: `.W`, which wraps the count.
    pub(crate) const WRAP: Flag = set(75);
    /// `POPC`, `FLO`, `MUFU`, `F2I`: no `-`, `~` or `|x|` on the source.
    pub(crate) const PLAIN_SOURCE: Flag = field(62, 2, 0);

    pub(crate) const IMAD_WIDE: Flag = field(0, 2, 1);
    /// Neither `.WIDE` nor `.HI`.
    pub(crate) const IMAD_LOW: Flag = field(0, 2, 0);
    pub(crate) const SHF_RIGHT: Flag = set(76);
    pub(crate) const SHF_UNSIGNED: Flag = set(73);
    pub(crate) const SHF_32: Flag = set(74);
    /// Compares the upper halves of 64-bit numbers.
    pub(crate) const ISETP_EX: Flag = set(72);
    pub(crate) const LOP3_PAND: Flag = set(80);
    /// A selector for each byte, not one of the named modes.
    pub(crate) const PRMT_GENERIC: Flag = field(72, 3, 0);
    /// Unsigned, with the bit's position for its result, and no predicate.
    pub(crate) const FLO_PLAIN: Flag = field(73, 2, 0).and(field(81, 3, 7));
    /// `VIADD`, `VIMNMX`, `VIADDMNMX`: on one 32-bit number, with no clamping.
    pub(crate) const VIADD_SCALAR: Flag = field(73, 4, 0);
    pub(crate) const VIMNMX_SCALAR: Flag = field(73, 4, 0).and(field(81, 6, 0o77));
    pub(crate) const VIADDMNMX_SCALAR: Flag = field(73, 2, 0).and(field(76, 1, 0));
    /// `VIMNMX`, `VIADDMNMX`.
    pub(crate) const VIMNMX_SIGNED: Flag = set(72);

    /// `I2F`, `F2I`: the sizes of both the source and the result.
    pub(crate) const CONVERTS_32_BITS: Flag = field(75, 2, 2).and(field(84, 2, 2));
    pub(crate) const CONVERTS_64_BITS: Flag = field(75, 2, 3).and(field(84, 2, 3));
    /// `I2F.RP`.
    pub(crate) const ROUND_UP: Flag = field(78, 2, 2);
    /// `F2I.U32.TRUNC`.
    pub(crate) const TRUNCATE_UNSIGNED: Flag = field(72, 1, 0).and(field(78, 2, 3));
    /// In single precision.
    pub(crate) const MUFU_RCP: Flag = field(72, 6, 0x10);

    /// `LDGSTS` without `.BYPASS`.
    pub(crate) const LDGSTS_FILLS_L1: Flag = set(81);
    /// `VOTE`: `.ALL` and `.ANY`.
    pub(crate) const VOTE_ALL: Flag = field(72, 2, 0);
    pub(crate) const VOTE_ANY: Flag = field(72, 2, 1);
    /// `USETMAXREG.TRY_ALLOC`.
    pub(crate) const TRY_ALLOC: Flag = field(72, 2, 2);

    const fn and(self, other: Flag) -> Flag {
        Flag { mask: self.mask | other.mask, value: self.value | other.value }
    }
}

const fn field(at: u32, size: u32, value: u128) -> Flag {
    Flag { mask: ((1 << size) - 1) << at, value: value << at }
}

const fn set(at: u32) -> Flag {
    field(at, 1, 1)
}
