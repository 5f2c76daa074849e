//! What one register or predicate holds in the 32 lanes of a warp, and where that came from.

use std::ops::BitOr;
use std::rc::Rc;

use crate::access::value::{ALL, Lanes, Mask, mask_where};

/// What went into a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Taint(u8);

impl Taint {
    /// A loaded loop bound, for which a nominal value stands.
    pub(super) const NOMINAL: Taint = Taint(1);
    /// Other data, or something that is not followed. Random bits stand for it.
    pub(super) const UNKNOWN: Taint = Taint(2);
    /// Data that differs between lanes.
    pub(super) const SCATTERED: Taint = Taint(4);
    /// Any of its axes.
    pub(super) const BLOCK_INDEX: Taint = Taint(0b1110_0000);
    pub(super) const THREAD_INDEX: Taint = Taint(16);
    /// A word of a struct, which may really be the upper half of a 64-bit field.
    pub(super) const FIELD: Taint = Taint(8);

    pub(super) fn block_index(axis: u8) -> Taint {
        Taint(32 << axis)
    }

    pub(super) fn has_all(self, all: Taint) -> bool {
        self.0 & all.0 == all.0
    }

    pub(super) fn has(self, any: Taint) -> bool {
        self.0 & any.0 != 0
    }

    pub(super) fn without(self, other: Taint) -> Taint {
        Taint(self.0 & !other.0)
    }

    pub(super) fn when(self, holds: bool) -> Taint {
        Taint(if holds { self.0 } else { 0 })
    }
}

impl BitOr for Taint {
    type Output = Taint;

    fn bitor(self, other: Taint) -> Taint {
        Taint(self.0 | other.0)
    }
}

/// Names a comparison of the kernel. Never 0.
pub(super) type ComparisonId = u16;

/// The first four comparisons that a predicate, or a flag in a register, was made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Comparisons(u64);

impl Comparisons {
    pub(super) fn iter(self) -> impl Iterator<Item = ComparisonId> {
        [0, 16, 32, 48].into_iter().map(move |at| (self.0 >> at) as u16).take_while(|&id| id != 0)
    }

    pub(super) fn with(self, id: ComparisonId) -> Comparisons {
        let is_new = self.0 >> 48 == 0 && self.iter().all(|each| each != id);
        if is_new { Comparisons(self.0 << 16 | u64::from(id)) } else { self }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Provenance {
    pub(super) comparisons: Comparisons,
    /// A bit for each assumed parameter.
    pub(super) parameters: u64,
    /// The sum of the names of the parameters that were added in: it tells arrays apart, though
    /// all pointers have one value.
    pub(super) array: u32,
    pub(super) taint: Taint,
}

impl Provenance {
    #[inline]
    pub(super) fn and(self, other: Provenance) -> Provenance {
        Provenance {
            comparisons: match self.comparisons.0 {
                0 => other.comparisons,
                _ => other.comparisons.iter().fold(self.comparisons, Comparisons::with),
            },
            parameters: self.parameters | other.parameters,
            array: if self.array == 0 { other.array } else { self.array },
            taint: self.taint | other.taint,
        }
    }

    pub(super) fn tainted(self, taint: Taint) -> Provenance {
        Provenance { taint: self.taint | taint, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Truth {
    pub(super) yes: Mask,
    /// The lanes in which `yes` means nothing.
    pub(super) unknown: Mask,
}

impl Truth {
    pub(super) fn new(yes: Mask, taint: Taint) -> Truth {
        Truth { yes, unknown: if taint.has(Taint::UNKNOWN) { ALL } else { 0 } }
    }

    pub(super) fn opposite(self) -> Truth {
        Truth { yes: !self.yes, ..self }
    }

    pub(super) fn taint(self, lanes: Mask) -> Taint {
        Taint::UNKNOWN.when(self.unknown & lanes != 0)
    }

    /// The lanes in which it holds, or could with other data.
    pub(super) fn possible(self) -> Mask {
        self.yes | self.unknown
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Bits {
    Uniform(u32),
    Lanes(Rc<Lanes>),
    Truth(Truth),
}

impl Bits {
    #[inline]
    pub(super) fn lanes(&self) -> Lanes {
        match self {
            Bits::Uniform(value) => [*value; 32],
            Bits::Lanes(lanes) => **lanes,
            Bits::Truth(truth) => std::array::from_fn(|lane| truth.yes >> lane & 1),
        }
    }

    /// As [`Bits::lanes`], without a copy where there is an array already.
    #[inline]
    fn view<'a>(&'a self, spare: &'a mut Lanes) -> &'a Lanes {
        if let Bits::Lanes(lanes) = self {
            return lanes;
        }
        *spare = self.lanes();
        spare
    }

    #[inline]
    pub(super) fn uniform(&self) -> Option<u32> {
        match *self {
            Bits::Uniform(value) => Some(value),
            Bits::Truth(Truth { yes: yes @ (0 | ALL), .. }) => Some(yes & 1),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn of_lanes(lanes: Lanes) -> Bits {
        match lanes.iter().fold(0, |differs, lane| differs | lane ^ lanes[0]) {
            0 => Bits::Uniform(lanes[0]),
            _ => Bits::Lanes(Rc::new(lanes)),
        }
    }

    /// Applies `function` in each lane.
    #[inline]
    pub(super) fn map([a, b, c]: [&Bits; 3], function: impl Fn(u32, u32, u32) -> u32) -> Bits {
        if let (Some(a), Some(b), Some(c)) = (a.uniform(), b.uniform(), c.uniform()) {
            return Bits::Uniform(function(a, b, c));
        }
        let mut spare = [[0; 32]; 2];
        let [first, second] = &mut spare;
        let (mut lanes, b, c) = (a.lanes(), b.view(first), c.view(second));
        for at in 0..32 {
            lanes[at] = function(lanes[at], b[at], c[at]);
        }
        Bits::of_lanes(lanes)
    }

    /// The lanes in which `holds` does.
    #[inline]
    pub(super) fn mask([a, b, c]: [&Bits; 3], holds: impl Fn(u32, u32, u32) -> bool) -> Mask {
        if let (Some(a), Some(b), Some(c)) = (a.uniform(), b.uniform(), c.uniform()) {
            return if holds(a, b, c) { ALL } else { 0 };
        }
        let mut spare = [[0; 32]; 3];
        let [first, second, third] = &mut spare;
        let (a, b, c) = (a.view(first), b.view(second), c.view(third));
        mask_where(|lane| holds(a[lane], b[lane], c[lane]))
    }

    pub(super) fn differing_lanes(&self, other: &Bits) -> Mask {
        Bits::mask([self, other, other], |a, b, _| a != b)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Value {
    pub(super) bits: Bits,
    pub(super) from: Provenance,
}

impl Value {
    #[inline]
    pub(super) const fn literal(value: u32) -> Value {
        let from =
            Provenance { comparisons: Comparisons(0), parameters: 0, array: 0, taint: Taint(0) };
        Value { bits: Bits::Uniform(value), from }
    }

    pub(super) fn tainted(value: u32, taint: Taint) -> Value {
        Value { bits: Bits::Uniform(value), from: Provenance::default().tainted(taint) }
    }

    /// A choice between two addresses scatters nothing, so a predicate drops that taint.
    pub(super) fn predicate(truth: Truth, from: Provenance) -> Value {
        let doubts = Taint::UNKNOWN | Taint::SCATTERED;
        let taint = from.taint.without(doubts) | truth.taint(ALL);
        Value { bits: Bits::Truth(truth), from: Provenance { taint, array: 0, ..from } }
    }

    #[inline]
    pub(super) fn truth(&self) -> Truth {
        match &self.bits {
            Bits::Truth(truth) => *truth,
            bits => Truth::new(bits.differing_lanes(&Bits::Uniform(0)), self.from.taint),
        }
    }

    /// `self` in the lanes of `mask`, and `other` in the rest.
    pub(super) fn blend(&self, mask: Mask, other: &Value) -> Value {
        let from = self.from.and(other.from);
        if matches!(self.bits, Bits::Truth(_)) || matches!(other.bits, Bits::Truth(_)) {
            let (ours, theirs) = (self.truth(), other.truth());
            let pick = |ours: Mask, theirs: Mask| ours & mask | theirs & !mask;
            let truth = Truth {
                yes: pick(ours.yes, theirs.yes),

                unknown: pick(ours.unknown, theirs.unknown),
            };
            return Value::predicate(truth, from);
        }
        let chooser = Bits::Truth(Truth::new(mask, Taint::default()));
        let pick = |ours, theirs, is_ours| if is_ours == 1 { ours } else { theirs };
        Value { bits: Bits::map([&self.bits, &other.bits, &chooser], pick), from }
    }

    /// Marks it as not known in some lanes.
    pub(super) fn doubted(mut self, unknown: Mask) -> Value {
        if let Bits::Truth(truth) = &mut self.bits {
            truth.unknown |= unknown;
        }
        self.from = self.from.tainted(Taint::UNKNOWN.when(unknown != 0));
        self
    }
}
