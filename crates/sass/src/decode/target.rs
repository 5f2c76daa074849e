//! The targets that can be decoded, and how their generations differ.

use cubinspect_model::{Capability, CodeUnknown};

/// What the tables of opcodes do not tell of a generation.
#[derive(Debug)]
pub(crate) struct Encoding {
    /// URZ, which is all ones in the field of a uniform register.
    pub(super) zero_uniform_register: u8,
    /// Whether bits 16-23 hold the low byte of a branch's displacement.
    pub(super) has_split_displacement: bool,
    /// Whether `MOV`, `SEL`, `ISETP` and `IMNMX` have 64-bit forms.
    pub(super) has_wide_integers: bool,
    /// Whether a long loop is left by a guarded call that never returns.
    pub(crate) jumps_by_call: bool,
    /// Where `blockDim` lies in constant bank 0.
    pub(crate) block_dim_offset: u16,
    /// Where the parameters start in it.
    pub(crate) parameters_offset: u16,
    /// Where that bank holds the generic address of the `__constant__` variables.
    pub(crate) constant_window_offset: u16,
}

const VOLTA: Encoding = Encoding {
    zero_uniform_register: 63,
    has_split_displacement: false,
    has_wide_integers: false,
    jumps_by_call: false,
    block_dim_offset: 0,
    constant_window_offset: 0x50,
    parameters_offset: 0x160,
};
const AMPERE: Encoding = Encoding { jumps_by_call: true, ..VOLTA };
const HOPPER: Encoding = Encoding {
    has_split_displacement: true,
    parameters_offset: 0x210,
    constant_window_offset: 0xd0,
    ..VOLTA
};
const BLACKWELL: Encoding = Encoding {
    zero_uniform_register: 255,
    has_wide_integers: true,
    block_dim_offset: 0x360,
    parameters_offset: 0x380,
    constant_window_offset: 0x120,
    ..HOPPER
};

/// Each target has rows in `opcodes.tsv` and `modifiers.tsv`.
const GENERATIONS: [(&[u16], &Encoding); 4] = [
    (&[70, 72, 75], &VOLTA),
    (&[80, 86, 87, 88, 89], &AMPERE),
    (&[90], &HOPPER),
    (&[100, 101, 103, 107, 110, 120, 121], &BLACKWELL),
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// Its place among [`Target::all`].
    pub(super) index: usize,
    sm: u16,
    pub(crate) encoding: &'static Encoding,
}

impl Target {
    pub(super) const COUNT: usize = 16;

    pub(super) fn all() -> impl Iterator<Item = Target> {
        let each = GENERATIONS.iter().flat_map(|&(sms, e)| sms.iter().map(move |&sm| (sm, e)));
        each.enumerate().map(|(index, (sm, encoding))| Target { index, sm, encoding })
    }

    pub(super) fn of(sm: Capability) -> Result<Target, CodeUnknown> {
        let unlisted = if sm.0 < 70 { CodeUnknown::TooOld } else { CodeUnknown::Target(sm) };
        Target::all().find(|target| target.sm == sm.0).ok_or(unlisted)
    }

    /// True if a table's cell, such as `80,86`, names it.
    pub(super) fn is_in(self, cell: &str) -> bool {
        cell.split(',').any(|sm| sm.parse() == Ok(self.sm))
    }
}
