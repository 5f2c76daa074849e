//! How many iterations a loop has left, in closed form: from how the comparisons that decide its
//! exits, and its induction variables, move from one iteration to the next.

use super::state::State;
use super::value::{Bits, ComparisonId, Taint};
use crate::access::ir::{Slot, Test};
use crate::access::value::{Mask, lanes_of};

/// A longer loop over nominal data comes of bounds that make no sense together.
const MAX_NOMINAL_ITERATIONS: i64 = 1 << 16;

/// One execution of a comparison.
#[derive(Clone)]
pub(super) struct Comparison {
    pub(super) operands: [Bits; 2],
    pub(super) test: Test,
    pub(super) signed: bool,
    pub(super) taint: Taint,
    pub(super) clock: u64,
}

/// A comparison that an exit of the loop depended on.
pub(super) struct ExitTest {
    pub(super) id: ComparisonId,
    pub(super) comparison: Comparison,
    /// True if an earlier iteration made it.
    pub(super) is_carried: bool,
}

/// What one iteration showed.
pub(super) struct Iteration {
    /// The slots that are live at the header, as it began.
    pub(super) start: Vec<Bits>,
    pub(super) tests: Vec<ExitTest>,
}

pub(super) enum Forecast {
    /// More iterations must be watched.
    Undecided,
    /// No exit test comes any closer to its other outcome.
    Endless,
    /// No lane leaves in this many iterations.
    Steady(u32),
}

/// How the live slots move in each iteration.
pub(super) struct Steps {
    induction: Vec<(Slot, Bits)>,
    /// False if some slot moves otherwise.
    is_complete: bool,
}

impl Steps {
    /// `history` has at least two iterations, and `state` follows its last.
    pub(super) fn new(history: &[Iteration], state: &State, live: &[Slot]) -> Steps {
        let mut steps = Steps { induction: Vec::new(), is_complete: true };
        let [.., first, second] = history else { return steps };
        for ((&slot, first), second) in live.iter().zip(&first.start).zip(&second.start) {
            let third = &state.values[usize::from(slot)].bits;
            if second == third || matches!(third, Bits::Truth(_)) {
                continue;
            }
            let bends = |a: u32, b: u32, c: u32| b.wrapping_sub(a) != c.wrapping_sub(b);
            if Bits::mask([first, second, third], bends) & state.lanes == 0 {
                let step = Bits::map([second, third, third], |b, c, _| c.wrapping_sub(b));
                steps.induction.push((slot, step));
            } else {
                steps.is_complete = false;
            }
        }
        steps
    }

    /// Slots that are no induction variables, such as a ring buffer's, keep their values.
    pub(super) fn advance(&self, state: &mut State, iterations: u32) {
        for (slot, step) in &self.induction {
            let bits = &mut state.values[usize::from(*slot)].bits;
            let advanced =
                |value: u32, step: u32, _| value.wrapping_add(step.wrapping_mul(iterations));
            *bits = Bits::map([bits, step, step], advanced);
        }
    }
}

pub(super) fn forecast(history: &[Iteration], steps: &Steps, lanes: Mask) -> Forecast {
    // Two points make a line, unless some variable is known to follow a curve.
    let points = if steps.is_complete { 2 } else { 3 };
    let Some([earlier @ .., last]) = history.len().checked_sub(points).map(|at| &history[at..])
    else {
        return Forecast::Undecided;
    };
    let (mut soonest, mut has_curve, mut has_nominal_curve) = (None, false, false);
    for test in &last.tests {
        let same = earlier.iter().map(|each| each.tests.iter().find(|other| other.id == test.id));
        let Some(mut series) = same.collect::<Option<Vec<_>>>() else { continue };
        series.push(test);
        let is_nominal = test.comparison.taint.has(Taint::NOMINAL);
        match iterations_to_flip(&series, lanes) {
            Err(NotLinear) if is_nominal => has_nominal_curve = true,
            Err(NotLinear) => has_curve = true,
            Ok(Some(count)) if !is_nominal || count <= MAX_NOMINAL_ITERATIONS => {
                let steady = count - 1 - i64::from(test.is_carried);
                soonest = Some(soonest.map_or(steady, |other: i64| other.min(steady)));
            }
            Ok(_) => {}
        }
    }
    match soonest {
        // A variable that halves or doubles ends its loop within a word's bits.
        Some(steady) if !has_curve || history.len() > 3 => {
            Forecast::Steady(steady.clamp(0, u32::MAX.into()) as u32)
        }
        _ if has_curve || has_nominal_curve => Forecast::Undecided,
        _ => Forecast::Endless,
    }
}

struct NotLinear;

/// After how many more iterations a comparison first has its other outcome in some lane.
fn iterations_to_flip(series: &[&ExitTest], lanes: Mask) -> Result<Option<i64>, NotLinear> {
    let operands = Vec::from_iter(
        series.iter().map(|each| each.comparison.operands.each_ref().map(Bits::lanes)),
    );
    let Comparison { test, signed, .. } = series[0].comparison;
    let mut soonest = None;
    let is_uniform =
        |each: &&ExitTest| each.comparison.operands.iter().all(|bits| bits.uniform().is_some());
    for lane in lanes_of(lanes).take(if series.iter().all(is_uniform) { 1 } else { usize::MAX }) {
        let gap = |at: usize| operands[at][0][lane].wrapping_sub(operands[at][1][lane]);
        let last = operands.len() - 1;
        let step = gap(last).wrapping_sub(gap(last - 1));
        if gap(1).wrapping_sub(gap(0)) != step {
            return Err(NotLinear);
        }
        let [a, b] =
            operands[last].each_ref().map(|lanes| i64::from(lanes[lane] ^ u32::from(signed) << 31));
        let flip = |gap| first_flip(test, gap, step.cast_signed().into());
        // The lower half of a 64-bit count may rise through zero.
        let count = flip(a - b).or_else(|| flip(gap(last).cast_signed().into()));
        soonest = soonest.into_iter().chain(count).min();
    }
    Ok(soonest)
}

/// The least `n > 0` for which `gap + n * step` tests otherwise than `gap`.
fn first_flip(test: Test, gap: i64, step: i64) -> Option<i64> {
    let to_zero = (-gap).checked_div(step).filter(|&count| count >= 0)?;
    [to_zero, to_zero + 1].into_iter().find(|&n| test.holds(gap + n * step) != test.holds(gap))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::assemble::seeded(2000))]

        #[test]
        fn the_closed_form_agrees_with_counting(test in 1..7u8, gap in -99..99i64, step in -9..9i64) {
            let test = Test(test);
            let counted = (1..200).find(|n| test.holds(gap + n * step) != test.holds(gap));
            prop_assert_eq!(first_flip(test, gap, step), counted);
        }
    }
}
