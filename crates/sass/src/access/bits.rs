//! Shifts, bitwise logic and the other operations that take a number bit by bit.

use super::algebra::{Algebra, origin_of};
use super::ir::{Function, Funnel, table};
use super::value::{ALL, Lanes, Number, Origin, Symbol, Trend, from_lowest};

impl Algebra {
    pub(super) fn shift(&mut self, funnel: Funnel, [low, by, high]: [Number; 3]) -> Number {
        let Funnel { right, upper, signed } = funnel;
        let Some(count @ ..32) = by.as_literal() else {
            let unused = Number::literal(0);
            let used = [
                if right && upper { unused } else { low },
                by,
                if right || upper { high } else { unused },
            ];
            if !used.iter().all(|number| number.is_concrete()) {
                // Kernels swizzle their blocks by a parameter, which leaves an index an index.
                let mut moved = self.opaque(&used, Origin::NONE);
                moved.symbol.trend =
                    used.iter().fold(Trend::Flat, |trend, each| trend.and(each.symbol.trend));
                return moved;
            }
            return self.each(used, |low, by, high| funnel.apply(low, by, high));
        };
        let result = match (right, upper) {
            (false, false) => self.scale(low, 1 << count),
            (true, true) => self.shift_right(high, count, signed),
            _ => {
                let down = if right { count } else { 32 - count };
                let from_low = self.shift_right(low, down, false);
                let from_high = self.scale(high, 1u32.unbounded_shl(32 - down));
                self.add(from_low, from_high)
            }
        };
        Number { rows: if by.known == ALL { result.rows } else { 0 }, ..result }.within(&[by])
    }

    fn shift_right(&mut self, a: Number, count: u32, signed: bool) -> Number {
        if count == 32 {
            return Number::literal(0);
        }
        if count == 0 || a.is_lost() {
            return if count == 0 { a } else { Number { rows: 0, ..a } };
        }
        let arithmetic = |value: u32| (value as i32 >> count) as u32;
        if a.is_concrete() {
            return self.each([a; 3], |a, _, _| if signed { arithmetic(a) } else { a >> count });
        }
        let (symbol, lanes) = (a.symbol, self.lanes(a));
        let is_positive = lanes.iter().all(|&lane| lane as i32 >= 0);
        let is_bounded =
            is_positive && symbol.bits < 1 << 30 && lanes.iter().all(|&lane| lane < 1 << 30);
        if count == 31
            && (is_bounded || is_positive && symbol.trend == Trend::Rising && self.is_near(a))
        {
            return Number::literal(0).within(&[a]);
        }
        let zeros = u32::from(symbol.zeros());
        let (lanes, bits) = if zeros >= count {
            let bits =
                if is_bounded { symbol.bits >> count } else { from_lowest(symbol.bits >> count) };
            (self.each([a; 3], |a, _, _| arithmetic(a)), bits)
        } else if lanes.iter().all(|lane| lane >> zeros == lanes[0] >> zeros)
            || count >= 24 && self.reach(a) < 1 << (count - 10)
        {
            (Number::literal(0).within(&[a]), if signed { ALL } else { ALL >> count })
        } else {
            return Number { is_count: count >= 5 && self.is_rest(a), ..Number::lost(a.origin()) };
        };
        Number {
            symbol: Symbol { trend: symbol.trend, ..self.symbol(bits, symbol.origin) },
            ..lanes
        }
    }

    pub(super) fn bitwise(&mut self, table: u8, mut sources: [Number; 3]) -> Number {
        for (at, source) in sources.iter_mut().enumerate() {
            let (ones, distance) = [(table::A, 4), (table::B, 2), (table::C, 1)][at];
            if (table ^ table << distance) & ones == 0 {
                *source = Number::literal(0);
            }
        }
        if sources.iter().all(|source| source.is_concrete()) {
            return self.each(sources, |a, b, c| apply(table, [a, b, c]));
        }
        if sources.iter().any(|source| source.is_lost()) {
            return self.opaque(&sources, Origin::NONE);
        }
        let parts = sources.map(|source| self.split(source));
        let unknown = parts.map(|part| part.uniform | part.varying);
        let lane_count = if sources.iter().all(|source| source.steps == 0) { 1 } else { 32 };
        let in_lane = |lane: usize| [0, 1, 2].map(|at| parts[at].known[lane]);

        // One symbol whose bits all pass through, straight or flipped.
        let mut symbolic = (0..3).filter(|&at| unknown[at] != 0);
        if let (Some(at), None) = (symbolic.next(), symbolic.next()) {
            let gives = |input: u32, output: u32| {
                (0..lane_count).all(|lane| {
                    let mut inputs = in_lane(lane);
                    inputs[at] = input;
                    (apply(table, inputs) ^ output) & unknown[at] == 0
                })
            };
            let lanes =
                |algebra: &mut Algebra| algebra.each(sources, |a, b, c| apply(table, [a, b, c]));
            if gives(0, 0) && gives(ALL, ALL) {
                return Number { symbol: sources[at].symbol, ..lanes(self) };
            }
            if gives(0, ALL) && gives(ALL, 0) {
                return Number { symbol: sources[at].symbol.times(u32::MAX), ..lanes(self) };
            }
        }

        let (mut open, mut differs) = (0, 0);
        for lane in 0..lane_count {
            let inputs = in_lane(lane);
            let matters = [
                depends(table, 0, inputs, unknown),
                depends(table, 1, inputs, unknown),
                depends(table, 2, inputs, unknown),
            ];
            for at in 0..3 {
                open |= matters[at] & unknown[at];
                differs |= matters[at] & parts[at].varying | inputs[at] ^ parts[at].known[0];
            }
        }
        if open & differs != 0 {
            return Number::lost(origin_of(&sources));
        }
        let result = |lane| apply(table, in_lane(lane)) & !open;
        let known = match lane_count {
            1 => Number::literal(result(0)),
            _ => self.concrete(std::array::from_fn(result)),
        };
        let mut symbol = self.symbol(open, origin_of(&sources));
        if open >> 30 != 0 {
            symbol.trend =
                sources.iter().fold(Trend::Flat, |trend, each| trend.and(each.symbol.trend));
        }
        Number { symbol, ..known }.within(&sources)
    }

    fn split(&self, number: Number) -> Bits {
        let (lanes, bits) = (self.lanes(number), number.symbol.bits);
        if lanes.iter().all(|lane| lane & bits == 0) {
            return Bits { known: lanes, uniform: bits, varying: 0 };
        }
        // Carries may reach any higher bit.
        let open = from_lowest(bits);
        let varying = from_lowest(lanes.iter().fold(0, |all, lane| all | (lane ^ lanes[0]) & open));
        Bits { known: lanes.map(|lane| lane & !open), uniform: open & !varying, varying }
    }

    pub(super) fn function(&mut self, function: Function, sources: [Number; 3]) -> Number {
        let is_exact = function != Function::ToFloat
            || self.lanes(sources[0]).iter().all(|&lane| lane < 1 << f32::MANTISSA_DIGITS);
        if !(is_exact && sources.iter().all(|source| source.is_concrete())) {
            return self.opaque(&sources, Origin::NONE);
        }
        self.each(sources, |a, b, c| function.apply(a, b, c))
    }
}

impl Funnel {
    #[inline]
    pub(crate) fn apply(self, low: u32, by: u32, high: u32) -> u32 {
        let (both, by) = (u64::from(high) << 32 | u64::from(low), by.min(63));
        let moved = match (self.right, self.signed) {
            (false, _) => both << by,
            (true, false) => both >> by,
            (true, true) => (both as i64 >> by) as u64,
        };
        (if self.upper { moved >> 32 } else { moved }) as u32
    }
}

impl Function {
    pub(crate) fn apply(self, a: u32, b: u32, c: u32) -> u32 {
        match self {
            Function::Permute => permute(u64::from(c) << 32 | u64::from(a), b),
            Function::SignExtend if b == 0 => 0,
            Function::SignExtend => ((a << (32 - b.min(32))) as i32 >> (32 - b.min(32))) as u32,
            Function::BitMask => (!ALL.unbounded_shl(b)).unbounded_shl(a),
            Function::CountOnes => a.count_ones(),
            Function::HighestOne => a.checked_ilog2().unwrap_or(u32::MAX),
            Function::ReverseBits => a.reverse_bits(),
            Function::ToFloat => (a as f32).to_bits(),
            Function::Reciprocal => f32::from_bits(a).recip().to_bits(),
            Function::Truncate => f32::from_bits(a) as u32,
        }
    }
}

/// A number bit by bit.
#[derive(Clone, Copy)]
struct Bits {
    known: Lanes,
    /// Unknown, but the same in all lanes.
    uniform: u32,
    varying: u32,
}

/// Looks each bit of the inputs up in a truth table.
#[inline(always)]
pub(crate) fn apply(table: u8, [a, b, c]: [u32; 3]) -> u32 {
    let row = |index: u8| u32::from(table >> index & 1).wrapping_neg();
    let pick = |by: u32, set: u32, clear: u32| by & set | !by & clear;
    let pair = |index: u8| pick(c, row(index + 1), row(index));
    pick(a, pick(b, pair(6), pair(4)), pick(b, pair(2), pair(0)))
}

/// The bits at which input `at` can change the result, whatever the `unknown` bits are.
#[inline(always)]
pub(crate) fn depends(table: u8, at: usize, known: [u32; 3], unknown: [u32; 3]) -> u32 {
    let (first, second) = ((at + 1) % 3, (at + 2) % 3);
    let mut matters = 0;
    for [one, other] in [[0, 0], [0, ALL], [ALL, 0], [ALL, ALL]] {
        let mut inputs = known;
        inputs[first] |= one & unknown[first];
        inputs[second] |= other & unknown[second];
        inputs[at] = 0;
        let if_clear = apply(table, inputs);
        inputs[at] = ALL;
        matters |= if_clear ^ apply(table, inputs);
    }
    matters
}

fn permute(bytes: u64, selector: u32) -> u32 {
    u32::from_le_bytes([0, 4, 8, 12].map(|at| {
        let byte = (bytes >> (8 * (selector >> at & 7))) as u8;
        if selector >> at & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}
