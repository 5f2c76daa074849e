//! Rows whose pitch is a parameter. Only the distances within each are known.

use super::algebra::Algebra;
use super::value::{ALL, Lanes, Number, Origin, Symbol};

/// Such a row is taken to start at a multiple of 32 elements.
pub(super) const ROW_ZEROS: u8 = 5;
/// Kernels have few pitches and sizes, and each is looked for in a list.
const MAX_USES: usize = 64;
/// Where [`Algebra::apart`] puts each row.
const FAR_APART: u32 = 1 << 26;

/// What the warps so far have shown of how parameters are used, by their symbols' ids.
#[derive(Default)]
pub(super) struct Uses {
    pitches: Vec<u64>,
    sizes: Vec<u64>,
    /// Set when a pitch turns out to be a size too: what was made of it must be made again.
    pub(super) is_outdated: bool,
}

fn note(list: &mut Vec<u64>, parameter: Symbol) -> bool {
    let is_new = parameter.origin == Origin::PARAMETER
        && list.len() < MAX_USES
        && !list.contains(&parameter.id);
    if is_new {
        list.push(parameter.id);
    }
    is_new
}

impl Uses {
    /// For a parameter that multiplies an index, or that moves a pointer into a tile. Returns what
    /// its multiples are to be marked with.
    pub(super) fn note_pitch(&mut self, pitch: Symbol) -> Origin {
        note(&mut self.pitches, pitch);
        if self.sizes.contains(&pitch.id) { Origin::RAGGED } else { Origin::NONE }
    }

    /// For a parameter that is compared with what differs between lanes.
    pub(super) fn note_size(&mut self, size: Symbol) {
        self.is_outdated |= note(&mut self.sizes, size) && self.pitches.contains(&size.id);
    }

    /// A multiple of a pitch is as aligned as a row; that of another parameter is a shift.
    pub(super) fn scale(&self, symbol: Symbol, factor: u32) -> Symbol {
        let is_pitch = symbol.origin == Origin::PARAMETER
            && self.pitches.contains(&symbol.id)
            && !self.sizes.contains(&symbol.id);
        if is_pitch {
            return Symbol { assumed_zeros: ROW_ZEROS, pointers: 0, ..symbol }.times(factor);
        }
        symbol.times(factor)
    }
}

impl Algebra {
    /// The product of an `index` that differs between lanes, and a `pitch` that does not.
    pub(super) fn rows_of(&mut self, index: Number, pitch: Number) -> Option<Number> {
        if !pitch.is_uniform() || pitch.known != ALL || pitch.origin() != Origin::PARAMETER {
            return None;
        }
        let rows = self.finer(index.rows, index.in_row()?.steps);
        let origin = Origin::PARAMETER | self.uses.note_pitch(pitch.symbol);
        let symbol = Symbol { assumed_zeros: ROW_ZEROS, ..self.symbol(ALL, origin) };
        Some(Number { symbol, rows, ..Number::lost(Origin::PARAMETER) })
    }

    /// If either number lies in rows, applies `operation` within the rows of both.
    pub(super) fn by_rows(
        &mut self,
        [a, b]: [Number; 2],
        operation: impl Fn(&mut Algebra, Number, Number) -> Number,
    ) -> Option<Number> {
        if a.rows | b.rows == 0 {
            return None;
        }
        let result = operation(self, a.in_row()?, b.in_row()?);
        let result = result.in_row().filter(|result| !result.symbol.is_zero())?;
        let rows = self.finer(a.rows, b.rows);
        Some(Number { known: 0, rows, lost_to: a.lost_to | b.lost_to, ..result })
    }

    /// Labels that two lanes share if they share both of these.
    fn finer(&mut self, a: u32, b: u32) -> u32 {
        if a == b || a == 0 || b == 0 {
            return a.max(b);
        }
        let [a, b] = [a, b].map(|steps| self.lanes(Number { steps, ..Number::literal(0) }));
        let first = |lane| (0..lane).position(|at| (a[at], b[at]) == (a[lane], b[lane]));
        self.concrete(std::array::from_fn(|lane| first(lane).unwrap_or(lane) as u32)).steps
    }

    /// The lanes of a number without its symbol, with its rows laid far apart.
    pub(super) fn apart(&self, number: Number) -> Lanes {
        let mut lanes = self.lanes(number);
        if number.rows != 0 {
            let labels = self.lanes(Number { steps: number.rows, ..Number::literal(0) });
            for (lane, label) in lanes.iter_mut().zip(labels) {
                let row = labels.iter().take_while(|&&other| other != label).count();
                *lane = lane.wrapping_add(row as u32 * FAR_APART);
            }
        }
        lanes
    }
}
