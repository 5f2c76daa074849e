//! What is known of one register or predicate in the 32 lanes of a warp.

use std::ops::BitOr;

use cubinspect_model::AccessUnknown;

pub(crate) type Lanes = [u32; 32];
/// One bit for each lane.
pub(crate) type Mask = u32;
pub(crate) const ALL: Mask = u32::MAX;

pub(crate) fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

pub(crate) fn mask_where(holds: impl Fn(usize) -> bool) -> Mask {
    (0..32).fold(0, |mask, lane| mask | Mask::from(holds(lane)) << lane)
}

/// The lowest one of `bits`, and all above it.
pub(super) fn from_lowest(bits: u32) -> u32 {
    bits | bits.wrapping_neg()
}

/// What the unknown part of a value was made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin(u8);

impl Origin {
    pub(crate) const NONE: Origin = Origin(0);
    pub(super) const PARAMETER: Origin = Origin(1);
    /// The block's place in the grid, or a loop's iteration.
    pub(super) const INDEX: Origin = Origin(2);
    pub(super) const SHAPE: Origin = Origin(4);
    pub(super) const DATA: Origin = Origin(8);
    pub(super) const INSTRUCTION: Origin = Origin(16);
    /// Goes with `INDEX` for a loop's iteration.
    pub(super) const ITERATION: Origin = Origin(32);
    /// A check of bounds that a large share of requests may fail. It stays with what is made of
    /// the check's usual outcome.
    pub(super) const SKIPS: Origin = Origin(64);
    /// A pitch that is also a size which lanes are checked against: rows may have any length.
    pub(super) const RAGGED: Origin = Origin(128);

    pub(super) fn skips(self) -> Origin {
        Origin(self.0 & Origin::SKIPS.0)
    }

    pub(super) fn has(self, any: Origin) -> bool {
        self.0 & any.0 != 0
    }

    pub(super) fn of_address(self) -> AccessUnknown {
        let causes = [
            (Origin::DATA, AccessUnknown::Data),
            (Origin::INSTRUCTION, AccessUnknown::Instruction),
            (Origin::SHAPE, AccessUnknown::BlockShape),
            (Origin::PARAMETER, AccessUnknown::Parameter),
        ];
        let cause = causes.into_iter().find(|(origin, _)| self.has(*origin));
        cause.map_or(AccessUnknown::Varies, |(_, cause)| cause)
    }

    pub(super) fn of_lanes(self) -> AccessUnknown {
        if self == Origin::SHAPE { AccessUnknown::BlockShape } else { AccessUnknown::Lanes }
    }
}

impl BitOr for Origin {
    type Output = Origin;

    fn bitor(self, other: Origin) -> Origin {
        Origin(self.0 | other.0)
    }
}

/// How a value moves with the block's index, or between iterations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Trend {
    #[default]
    Flat,
    Rising,
    Falling,
    Mixed,
}

impl Trend {
    pub(super) fn and(self, other: Trend) -> Trend {
        match (self, other) {
            (Trend::Flat, trend) | (trend, Trend::Flat) => trend,
            _ if self == other => self,
            _ => Trend::Mixed,
        }
    }

    pub(super) fn reversed(self) -> Trend {
        match self {
            Trend::Rising => Trend::Falling,
            Trend::Falling => Trend::Rising,
            _ => self,
        }
    }
}

/// An unknown that is the same in all lanes. The default is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Symbol {
    /// Added and scaled along with the unknown, so that equal sums are equal and cancel.
    pub(super) id: u64,
    /// The bits that may be set.
    pub(super) bits: u32,
    /// Its trailing zeros if pointers and rows are aligned. Only sectors rest on this.
    pub(super) assumed_zeros: u8,
    /// The unscaled parameters in it, which `assumed_zeros` takes for a pointer and pitches in bytes.
    pub(super) pointers: u8,
    pub(super) trend: Trend,
    pub(super) origin: Origin,
}

impl Symbol {
    pub(super) fn is_zero(self) -> bool {
        self.bits == 0
    }

    pub(super) fn zeros(self) -> u8 {
        self.bits.trailing_zeros() as u8
    }

    pub(super) fn assumed_zeros(self) -> u8 {
        self.assumed_zeros.max(self.zeros())
    }

    pub(super) fn plus(self, other: Symbol) -> Symbol {
        if self.is_zero() || other.is_zero() {
            return if self.is_zero() { other } else { self };
        }
        let id = self.id.wrapping_add(other.id);
        if id == 0 {
            return Symbol::default();
        }
        let highest =
            self.bits.checked_add(other.bits).map_or(ALL, |sum| ALL >> sum.leading_zeros());
        Symbol {
            id,
            bits: from_lowest(self.bits | other.bits) & highest,
            assumed_zeros: self.assumed_zeros().min(other.assumed_zeros()),
            pointers: self.pointers.saturating_add(other.pointers),
            trend: self.trend.and(other.trend),
            origin: self.origin | other.origin,
        }
    }

    pub(super) fn times(self, factor: u32) -> Symbol {
        if factor == 1 {
            return self;
        }
        let zeros = factor.trailing_zeros();
        let highest =
            self.bits.checked_mul(factor).map_or(ALL, |top| ALL.unbounded_shr(top.leading_zeros()));
        let spread = if factor.is_power_of_two() { self.bits } else { from_lowest(self.bits) };
        let bits = spread.unbounded_shl(zeros) & highest;
        if bits == 0 {
            return Symbol::default();
        }
        Symbol {
            id: self.id.wrapping_mul(factor as i32 as u64),
            bits,
            assumed_zeros: if self.pointers > 0 {
                0
            } else {
                (self.assumed_zeros + zeros as u8).min(32)
            },
            pointers: 0,
            trend: if (factor as i32) < 0 { self.trend.reversed() } else { self.trend },
            origin: self.origin,
        }
    }
}

/// In each lane of `known`: the symbol, plus `offset`, plus that lane's step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    pub(super) symbol: Symbol,
    pub(super) offset: u32,
    /// An index into the table of steps. 0 has no steps.
    pub(super) steps: u32,
    pub(super) known: Mask,
    /// Why the other lanes are not known.
    pub(super) lost_to: Origin,
    /// A loop's trip count, which lanes only differ in where the data ends within the warp.
    pub(super) is_count: bool,
    /// For a lost number whose lanes lie in rows of unknown pitch, the steps that are equal in the
    /// lanes of one row. The other fields then hold within each row.
    pub(super) rows: u32,
}

impl Number {
    pub(super) fn literal(offset: u32) -> Number {
        let (symbol, lost_to) = (Symbol::default(), Origin::NONE);
        Number { symbol, offset, steps: 0, known: ALL, lost_to, is_count: false, rows: 0 }
    }

    pub(super) fn of(symbol: Symbol) -> Number {
        Number { symbol, ..Number::literal(0) }
    }

    pub(super) fn lost(lost_to: Origin) -> Number {
        Number { known: 0, lost_to, ..Number::literal(0) }
    }

    pub(super) fn is_lost(self) -> bool {
        self.known == 0
    }

    pub(super) fn is_concrete(self) -> bool {
        !self.is_lost() && self.symbol.is_zero()
    }

    pub(super) fn is_uniform(self) -> bool {
        !self.is_lost() && self.steps == 0
    }

    pub(super) fn as_literal(self) -> Option<u32> {
        (self.is_uniform() && self.symbol.is_zero()).then_some(self.offset)
    }

    pub(super) fn origin(self) -> Origin {
        self.symbol.origin | self.lost_to
    }

    /// The number as one of its rows sees it.
    pub(super) fn in_row(self) -> Option<Number> {
        (self.known == ALL || self.rows != 0).then_some(Number { known: ALL, rows: 0, ..self })
    }

    /// True if `other` says no less, but for which unknown it holds.
    pub(super) fn covers(self, other: Number) -> bool {
        if self.is_lost() {
            let is_alike = (self.rows, self.symbol.assumed_zeros())
                == (other.rows, other.symbol.assumed_zeros());
            return (!self.is_count || other.is_count) && (self.rows == 0 || is_alike);
        }
        let (ours, theirs) = (self.symbol, other.symbol);
        self.known == other.known
            && (ours.bits, ours.assumed_zeros()) == (theirs.bits, theirs.assumed_zeros())
            && (ours.trend, ours.origin) == (theirs.trend, theirs.origin)
    }

    /// Known only where `sources` are.
    pub(super) fn within(mut self, sources: &[Number]) -> Number {
        for source in sources {
            self.known &= source.known;
            self.lost_to = self.lost_to | source.lost_to;
        }
        self
    }
}

/// What can be said of the lanes in which a predicate is not decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// They agree, and do so throughout a launch.
    Flag,
    /// They agree.
    Uniform,
    /// A check of an index against a size: `usually`, but for the edge of the data, where the
    /// lanes diverge if `splits`.
    Bounds {
        usually: bool,
        splits: bool,
    },
    /// The thread's index against a parameter, which may well be smaller than the block.
    Size {
        usually: bool,
    },
    Split,
}

impl Doubt {
    pub(super) fn splits(self) -> bool {
        !matches!(self, Doubt::Flag | Doubt::Uniform | Doubt::Bounds { splits: false, .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Truth {
    pub(super) yes: Mask,
    pub(super) maybe: Mask,
    pub(super) doubt: Doubt,
    pub(super) origin: Origin,
}

impl Truth {
    pub(super) fn known(yes: Mask) -> Truth {
        Truth { yes, maybe: 0, doubt: Doubt::Flag, origin: Origin::NONE }
    }

    pub(super) fn undecided(doubt: Doubt, origin: Origin) -> Truth {
        Truth { yes: 0, maybe: ALL, doubt, origin }
    }

    pub(super) fn opposite(self) -> Truth {
        let doubt = match self.doubt {
            Doubt::Bounds { usually, splits } => Doubt::Bounds { usually: !usually, splits },
            Doubt::Size { usually } => Doubt::Size { usually: !usually },
            doubt => doubt,
        };
        Truth { yes: !(self.yes | self.maybe), doubt, ..self }
    }

    /// What it is away from the edge of the data.
    pub(super) fn usual(self) -> Truth {
        match self.doubt {
            Doubt::Bounds { usually, .. } => {
                let yes = if usually { self.yes | self.maybe } else { self.yes };
                Truth { origin: self.origin.skips(), ..Truth::known(yes) }
            }
            _ => self,
        }
    }

    /// With no trust in what is usual.
    pub(super) fn strict(self) -> Truth {
        match self.doubt {
            Doubt::Bounds { splits: true, .. } => Truth { doubt: Doubt::Split, ..self },
            Doubt::Bounds { splits: false, .. } => Truth { doubt: Doubt::Uniform, ..self },
            _ => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Number(Number),
    Truth(Truth),
}

impl Value {
    /// An operation that is not followed leaves a number in a predicate.
    pub(super) fn truth(self) -> Truth {
        match self {
            Value::Truth(truth) => truth,
            Value::Number(number) => match number.as_literal() {
                Some(value) => Truth::known(if value == 0 { 0 } else { ALL }),
                None if number.known == ALL && number.steps == 0 => {
                    let is_flag = number.origin() == Origin::PARAMETER;
                    Truth::undecided(
                        if is_flag { Doubt::Flag } else { Doubt::Uniform },
                        number.origin(),
                    )
                }
                None if number.is_count => Truth::undecided(Doubt::Uniform, number.origin()),
                None => Truth::undecided(Doubt::Split, number.origin()),
            },
        }
    }
}
