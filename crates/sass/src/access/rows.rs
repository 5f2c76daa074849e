//! Rows whose pitch is a parameter. Only the distances within each are known.

use super::algebra::Algebra;
use super::parameters::ROW_ZEROS;
use super::value::{ALL, Lanes, Number, Origin, Symbol};

/// Where [`Algebra::apart`] puts each row.
const FAR_APART: u32 = 1 << 26;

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
