//! Numbers that come from several lanes, paths or iterations.

use super::algebra::{Algebra, origin_of};
use super::value::{ALL, Mask, Number, Origin, Symbol, Trend, from_lowest, mask_where};

impl Algebra {
    /// What one lane holds: the one that `lane` names, or else the first that is `active`.
    pub(super) fn broadcast(&mut self, a: Number, lane: Number, active: Mask) -> Number {
        if !lane.is_uniform() {
            return Number::lost(origin_of(&[a, lane]) | Origin::INSTRUCTION);
        }
        let named = lane.as_literal().map(|lane| lane % 32).filter(|lane| active >> lane & 1 == 1);
        let at = named.unwrap_or(active.trailing_zeros() % 32);
        if a.known >> at & 1 == 0 || a.steps != 0 && (named.is_none() || active != ALL) {
            return Number::of(self.symbol(ALL, origin_of(&[a, lane])));
        }
        Number { symbol: a.symbol, ..Number::literal(self.lanes(a)[at as usize]) }
    }

    pub(super) fn equal_lanes(&self, a: Number, b: Number) -> Mask {
        if a.symbol.id != b.symbol.id || a.known & b.known == 0 {
            return 0;
        }
        let (of_a, of_b) = (self.lanes(a), self.lanes(b));
        mask_where(|lane| of_a[lane] == of_b[lane]) & a.known & b.known
    }

    /// `a` in the lanes of `mask`, and `b` in the others.
    pub(super) fn blend(&mut self, mask: Mask, a: Number, b: Number) -> Number {
        let (from_a, from_b) = (a.known & mask, b.known & !mask);
        let lost_to = a.lost_to | b.lost_to;
        if from_a == 0 {
            return Number {
                known: from_b,
                lost_to: lost_to | a.origin(),
                is_count: false,
                rows: 0,
                ..b
            };
        }
        if from_b == 0 || a.symbol.id != b.symbol.id {
            return Number { known: from_a, lost_to: lost_to | origin_of(&[a, b]), rows: 0, ..a };
        }
        let (of_a, of_b) = (self.lanes(a), self.lanes(b));
        let lanes =
            std::array::from_fn(|lane| if mask >> lane & 1 == 1 { of_a[lane] } else { of_b[lane] });
        Number { symbol: a.symbol, known: from_a | from_b, lost_to, ..self.concrete(lanes) }
    }

    /// `a` in all lanes or `b` in all lanes, as something of `origin` decides.
    pub(super) fn either(&mut self, a: Number, b: Number, origin: Origin) -> Number {
        if a == b {
            return a;
        }
        if a.is_lost() || b.is_lost() || a.steps != b.steps {
            let in_rows = self.by_rows([a, b], |algebra, a, b| algebra.either(a, b, origin));
            return in_rows.unwrap_or_else(|| self.opaque(&[a, b], origin));
        }
        let gap = b.offset.wrapping_sub(a.offset);
        let (low, gap) = if (gap as i32) < 0 { (b, gap.wrapping_neg()) } else { (a, gap) };
        if a.symbol.id == b.symbol.id {
            let symbol = a.symbol.plus(self.symbol(gap, origin));
            return Number { symbol, ..low }.within(&[a, b]);
        }
        let bits = a.symbol.bits | b.symbol.bits;
        let bits = if gap == 0 { bits } else { from_lowest(bits | gap) };
        let zeros = a.symbol.assumed_zeros().min(b.symbol.assumed_zeros());
        let symbol = Symbol {
            assumed_zeros: zeros.min(gap.trailing_zeros() as u8),
            pointers: a.symbol.pointers.max(b.symbol.pointers),
            trend: a.symbol.trend.and(b.symbol.trend),
            ..self.symbol(bits, origin | a.symbol.origin | b.symbol.origin)
        };
        Number { symbol, ..low }.within(&[a, b])
    }

    /// What holds at the start of every iteration, if it held `before` one and `after` it.
    pub(super) fn widen(&mut self, before: Number, after: Number) -> Number {
        if let Some(in_rows) = self.by_rows([before, after], Algebra::widen) {
            return in_rows;
        }
        let both = self.either(before, after, Origin::INDEX | Origin::ITERATION);
        if before == after || both.is_lost() {
            return both;
        }
        let step = after.offset.wrapping_sub(before.offset) as i32;
        let moves = match after.symbol.trend {
            _ if after.symbol.id != before.symbol.id => after.symbol.trend,
            _ if step < 0 => Trend::Falling,
            _ => Trend::Rising,
        };
        // A step of unknown size, such as the grid's, is taken to be positive.
        let trend = if moves == Trend::Flat { Trend::Rising } else { moves };
        let bits = from_lowest(both.symbol.bits);
        let symbol = Symbol { bits, trend: before.symbol.trend.and(trend), ..both.symbol };
        Number { symbol, offset: before.offset, ..both }
    }
}
