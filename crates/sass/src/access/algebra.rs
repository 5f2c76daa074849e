//! Arithmetic on what is known of numbers. It takes it that no sum wraps around within a warp.

use foldhash::HashMap;

use super::parameters::{ROW_ZEROS, Uses};
use super::value::{ALL, Lanes, Number, Origin, Symbol, Trend};

/// Lanes that lie closer than this share their upper halves.
const NEAR: u32 = 1 << 24;

/// Makes symbols, and keeps each pattern of steps from lane 0 once.
pub(super) struct Algebra {
    steps: Vec<Lanes>,
    places: HashMap<Lanes, u32>,
    /// The steps that others become when they are multiplied by a factor.
    scaled: HashMap<(u32, u32), u32>,
    symbols: u64,
    pub(super) uses: Uses,
}

/// SplitMix64's finalizer: sums of ids must not meet by accident.
pub(super) fn scrambled(seed: u64) -> u64 {
    let mixed = (seed ^ seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31 | 1
}

pub(super) fn origin_of(numbers: &[Number]) -> Origin {
    numbers.iter().fold(Origin::NONE, |origin, number| origin | number.origin())
}

impl Algebra {
    pub(super) fn new() -> Algebra {
        Algebra {
            steps: vec![[0; 32]],
            places: HashMap::default(),
            scaled: HashMap::default(),
            symbols: 1 << 32,
            uses: Uses::default(),
        }
    }

    pub(super) fn patterns(&self) -> usize {
        self.steps.len()
    }

    /// Without the symbol.
    pub(super) fn lanes(&self, number: Number) -> Lanes {
        self.steps[number.steps as usize].map(|step| step.wrapping_add(number.offset))
    }

    pub(super) fn concrete(&mut self, lanes: Lanes) -> Number {
        let (offset, steps) = (lanes[0], lanes.map(|lane| lane.wrapping_sub(lanes[0])));
        if steps == [0; 32] {
            return Number::literal(offset);
        }
        let place = *self.places.entry(steps).or_insert_with(|| {
            self.steps.push(steps);
            self.steps.len() as u32 - 1
        });
        Number { steps: place, ..Number::literal(offset) }
    }

    /// Applies `function` in each lane, and drops the symbols.
    pub(super) fn each(
        &mut self,
        of: [Number; 3],
        function: impl Fn(u32, u32, u32) -> u32,
    ) -> Number {
        let result = if of.iter().all(|number| number.steps == 0) {
            Number::literal(function(of[0].offset, of[1].offset, of[2].offset))
        } else {
            let [a, b, c] = of.map(|number| self.lanes(number));
            self.concrete(std::array::from_fn(|lane| function(a[lane], b[lane], c[lane])))
        };
        result.within(&of)
    }

    pub(super) fn symbol(&mut self, bits: u32, origin: Origin) -> Symbol {
        self.symbols += 1;
        let trend = if origin.has(Origin::INDEX) { Trend::Mixed } else { Trend::Flat };
        let symbol =
            Symbol { id: scrambled(self.symbols), bits, origin, trend, ..Symbol::default() };
        if bits == 0 { Symbol::default() } else { symbol }
    }

    /// The result of an operation that is not followed.
    pub(super) fn opaque(&mut self, sources: &[Number], origin: Origin) -> Number {
        let origin = origin | origin_of(sources);
        if sources.iter().any(|source| source.is_lost() && !source.is_count) {
            return Number::lost(origin);
        }
        if sources.iter().all(|source| source.is_uniform()) {
            return Number::of(self.symbol(ALL, origin)).within(sources);
        }
        let fits_count =
            |source: &Number| source.is_count || source.is_uniform() || self.is_rest(*source);
        let is_count =
            sources.iter().any(|source| source.is_count) && sources.iter().all(fits_count);
        Number { is_count, ..Number::lost(origin) }
    }

    /// True for a size less the thread's index: what is left to do.
    pub(super) fn is_rest(&self, number: Number) -> bool {
        let origin = number.symbol.origin;
        origin.has(Origin::PARAMETER)
            && !origin.has(Origin::DATA)
            && (-16..0).contains(&(self.steps[number.steps as usize][1] as i32))
    }

    /// How far any lane lies from lane 0.
    pub(super) fn reach(&self, number: Number) -> u32 {
        if number.steps == 0 {
            return 0;
        }
        let steps = self.steps[number.steps as usize].iter();
        steps.map(|&step| (step as i32).unsigned_abs()).max().unwrap_or(0)
    }

    pub(super) fn is_near(&self, number: Number) -> bool {
        !number.is_lost() && self.reach(number) < NEAR
    }

    #[inline]
    pub(super) fn add(&mut self, a: Number, b: Number) -> Number {
        if b.known == ALL && b.as_literal().is_some() {
            return Number {
                offset: if a.is_lost() && a.rows == 0 {
                    0
                } else {
                    a.offset.wrapping_add(b.offset)
                },
                lost_to: a.lost_to | b.lost_to,
                ..a
            };
        }
        self.add_unknown(a, b)
    }

    fn add_unknown(&mut self, a: Number, b: Number) -> Number {
        if a.symbol.pointers > 0 && b.symbol.pointers > 0 {
            for (tile, step) in [(a.symbol, b.symbol), (b.symbol, a.symbol)] {
                if tile.origin.has(Origin::INDEX) && tile.assumed_zeros() >= ROW_ZEROS {
                    self.uses.note_pitch(step);
                }
            }
        }
        if a.is_lost() || b.is_lost() {
            return self
                .by_rows([a, b], Algebra::add)
                .unwrap_or_else(|| self.opaque(&[a, b], Origin::NONE));
        }
        let lanes = if a.steps == 0 || b.steps == 0 {
            Number { steps: a.steps | b.steps, ..Number::literal(a.offset.wrapping_add(b.offset)) }
        } else {
            self.each([a, b, b], |a, b, _| a.wrapping_add(b))
        };
        Number { symbol: a.symbol.plus(b.symbol), ..lanes }.within(&[a, b])
    }

    pub(super) fn sum(&mut self, [a, b, c]: [Number; 3]) -> Number {
        let first = self.add(a, b);
        self.add(first, c)
    }

    pub(super) fn scale(&mut self, a: Number, factor: u32) -> Number {
        if factor == 0 {
            return Number::literal(0);
        }
        if factor == 1 {
            return a;
        }
        if a.is_lost() {
            let scaled = self.by_rows([a; 2], |algebra, a, _| algebra.scale(a, factor));
            return scaled.unwrap_or(Number { rows: 0, ..a });
        }
        let steps = match (a.steps != 0).then(|| self.scaled.get(&(a.steps, factor))) {
            None => 0,
            Some(Some(&steps)) => steps,
            Some(None) => {
                let steps = self
                    .concrete(self.steps[a.steps as usize].map(|step| step.wrapping_mul(factor)))
                    .steps;
                self.scaled.insert((a.steps, factor), steps);
                steps
            }
        };
        let symbol = self.uses.scale(a.symbol, factor);
        Number { symbol, offset: a.offset.wrapping_mul(factor), steps, ..a }
    }

    pub(super) fn subtract(&mut self, a: Number, b: Number) -> Number {
        let negated = self.scale(b, u32::MAX);
        self.add(a, negated)
    }

    pub(super) fn invert(&mut self, a: Number) -> Number {
        self.subtract(Number::literal(u32::MAX), a)
    }

    pub(super) fn multiply(&mut self, a: Number, b: Number) -> Number {
        for (number, other) in [(a, b), (b, a)] {
            if let Some(factor) =
                other.as_literal().filter(|_| other.known == ALL || !number.is_lost())
            {
                return self.scale(number, factor).within(&[other]);
            }
        }
        if a.is_concrete() && b.is_concrete() {
            return self.each([a, b, b], |a, b, _| a.wrapping_mul(b));
        }
        if !(a.is_uniform() && b.is_uniform()) {
            let (pitch, index) = if a.is_uniform() { (a, b) } else { (b, a) };
            return match self.rows_of(index, pitch) {
                Some(rows) => rows,
                None if a.is_lost() || b.is_lost() => self.opaque(&[a, b], Origin::NONE),
                None => Number::lost(origin_of(&[a, b])),
            };
        }
        let mut origin = a.origin() | b.origin();
        for (index, pitch) in [(a, b), (b, a)] {
            if index.origin() != Origin::PARAMETER {
                origin = origin | self.uses.note_pitch(pitch.symbol);
            }
        }
        let zeros = |number: Number| (number.symbol.bits | number.offset).trailing_zeros();
        let mut symbol = self.symbol(ALL.unbounded_shl(zeros(a) + zeros(b)), origin);
        if !symbol.is_zero() {
            // Equal products are equal, in this warp and the next.
            let [a, b] = [a, b].map(|each| scrambled(each.symbol.id ^ u64::from(each.offset) << 1));
            symbol.id = scrambled(a.wrapping_mul(b));
        }
        symbol.trend = a.symbol.trend.and(b.symbol.trend);
        if a.origin() == Origin::PARAMETER || b.origin() == Origin::PARAMETER {
            symbol.assumed_zeros = ROW_ZEROS;
        }
        Number::of(symbol).within(&[a, b])
    }

    pub(super) fn multiply_upper(&mut self, a: Number, b: Number, signed: bool) -> Number {
        if a.is_concrete() && b.is_concrete() {
            let wide = |value: u32| if signed { value as i32 as u64 } else { u64::from(value) };
            return self.each([a, b, b], |a, b, _| (wide(a).wrapping_mul(wide(b)) >> 32) as u32);
        }
        for (number, other) in [(a, b), (b, a)] {
            if let Some(factor) = other.as_literal().filter(|_| !number.is_lost()) {
                let factor = if signed { (factor as i32).unsigned_abs() } else { factor };
                if self.reach(number).saturating_mul(factor) < NEAR {
                    let bits = if factor == 0 { 0 } else { ALL };
                    return Number::of(self.symbol(bits, number.origin())).within(&[a, b]);
                }
            }
            if self.is_rest(number) && other.is_uniform() {
                return Number { is_count: true, ..Number::lost(origin_of(&[a, b])) };
            }
        }
        self.opaque(&[a, b], Origin::NONE)
    }
}
