//! Comparisons, and the choices that rest on them.

use super::algebra::{Algebra, origin_of};
use super::bits::{apply, depends};
use super::ir::Test;
use super::value::{ALL, Doubt, Mask, Number, Origin, Trend, Truth, from_lowest, mask_where};

/// An index is checked against a literal this close to zero for the sake of a halo.
const HALO: i32 = 4;

impl Algebra {
    /// `has_literal` tells a parameter's test against a literal from one against a thread's index.
    pub(super) fn compare(
        &mut self,
        test: Test,
        signed: bool,
        [a, b]: [Number; 2],
        has_literal: bool,
    ) -> Truth {
        let origin = origin_of(&[a, b]);
        if a.is_lost() || b.is_lost() {
            let agree = self.opaque(&[a, b], origin).is_count;
            return Truth::undecided(if agree { Doubt::Uniform } else { Doubt::Split }, origin);
        }
        let truth = if a.symbol.id == b.symbol.id {
            let is_signed = signed || !a.symbol.is_zero();
            let wide =
                |value: u32| if is_signed { i64::from(value as i32) } else { i64::from(value) };
            if a.steps | b.steps == 0 {
                Truth::known(if test.holds(wide(a.offset) - wide(b.offset)) { ALL } else { 0 })
            } else {
                let (a, b) = (self.lanes(a), self.lanes(b));
                Truth::known(mask_where(|lane| test.holds(wide(a[lane]) - wide(b[lane]))))
            }
        } else {
            self.compare_symbols(test, [a, b], has_literal)
        };
        match !(a.known & b.known) {
            0 => Truth { origin: truth.origin | origin.skips(), ..truth },
            lost => Truth {
                yes: truth.yes & !lost,
                maybe: truth.maybe | lost,
                doubt: Doubt::Split,
                origin,
            },
        }
    }

    fn compare_symbols(&mut self, test: Test, [a, b]: [Number; 2], has_literal: bool) -> Truth {
        let gap = self.subtract(a, b);
        if gap.steps != 0 && !test.is_equality() {
            self.uses.note_size(if a.steps == 0 { a.symbol } else { b.symbol });
        }
        let (lanes, origin) = (self.lanes(gap), gap.symbol.origin);
        let below = !from_lowest(gap.symbol.bits);
        let mut truth = Truth::undecided(Doubt::Uniform, origin);
        // Most operands are the same in all lanes, and then one lane tells.
        let mask_where = |holds: &dyn Fn(usize) -> bool| match gap.steps {
            0 => Mask::from(holds(0)).wrapping_neg(),
            _ => mask_where(holds),
        };
        if test.is_equality() {
            truth.maybe = mask_where(&|lane| lanes[lane] & below == 0);
            truth.yes = if test.holds(1) { !truth.maybe } else { 0 };
        }
        let is_small = |number: Number| {
            number.symbol.bits < 1 << 30 && self.lanes(number).iter().all(|&lane| lane < 1 << 30)
        };
        if is_small(a) && is_small(b) {
            let least = |lane: usize| i64::from(lanes[lane] as i32) - i64::from(b.symbol.bits);
            let most = |lane: usize| i64::from(lanes[lane] as i32) + i64::from(a.symbol.bits);
            let is_sure = |lane: usize| {
                (least(lane).signum()..=most(lane).signum())
                    .all(|sign| test.holds(sign) == test.holds(most(lane)))
            };
            let sure = mask_where(&is_sure) & truth.maybe;
            truth.yes |= sure & mask_where(&|lane| test.holds(most(lane)));
            truth.maybe &= !sure;
        }
        if truth.maybe == 0 {
            return Truth::known(truth.yes);
        }

        // The lanes agree if no multiple of the symbol's alignment lies between them.
        let nudge = u32::from(!test.is_equality() && test.holds(0) == test.holds(-1));
        let window = |lane: usize| lanes[lane].wrapping_sub(nudge) & !below;
        let first = window(truth.maybe.trailing_zeros() as usize);
        let splits = mask_where(&|lane| window(lane) != first) & truth.maybe != 0;
        let has_size = origin.has(Origin::PARAMETER);
        let usual_sign = match gap.symbol.trend {
            _ if origin.has(Origin::DATA | Origin::INSTRUCTION) => None,
            // An index less a parameter may be checked against the start as well as the end.
            _ if has_size
                && [[a, b], [b, a]].iter().any(|[index, bound]| {
                    index.symbol.trend == Trend::Rising && bound.is_concrete()
                }) =>
            {
                None
            }
            Trend::Rising if has_size => Some(-1),
            Trend::Falling if has_size => Some(1),
            Trend::Rising if lanes.iter().all(|&lane| lane as i32 >= -HALO) => Some(1),
            Trend::Falling if lanes.iter().all(|&lane| lane as i32 <= HALO) => Some(-1),
            _ => None,
        };
        let is_plain_size =
            has_size && !origin.has(Origin::INDEX | Origin::DATA | Origin::INSTRUCTION);
        // A register that holds a number may hold another in the next warp or iteration.
        let is_fixed = has_literal || test.is_equality() && !a.is_concrete() && !b.is_concrete();
        truth.doubt = match usual_sign {
            Some(sign) => Doubt::Bounds { usually: test.holds(sign), splits },
            None if splits && is_plain_size && !test.is_equality() => {
                let rises = lanes[31].wrapping_sub(lanes[0]) as i32 > 0;
                Doubt::Size { usually: test.holds(if rises { -1 } else { 1 }) }
            }
            None if splits => Doubt::Split,
            None if origin == Origin::PARAMETER && is_fixed => Doubt::Flag,
            None => Doubt::Uniform,
        };
        // A loop may have few iterations.
        if usual_sign.is_some() && origin.has(Origin::ITERATION) {
            truth.origin = origin | Origin::SKIPS;
        }
        truth
    }

    /// Finishes a comparison of 64 bits, whose lower halves gave `lower`.
    pub(super) fn compare_upper(
        &mut self,
        test: Test,
        signed: bool,
        [a, b]: [Number; 2],
        lower: Truth,
    ) -> Truth {
        if a.is_concrete() && b.is_concrete() {
            let equal = self.compare(Test::EQUAL, signed, [a, b], false);
            let upper = self.compare(test, signed, [a, b], false);
            return logic(0xca, [equal, lower, upper]);
        }
        let origin = origin_of(&[a, b]) | lower.origin;
        let agree = |number: Number| number.is_count || number.is_uniform() && number.known == ALL;
        if !(agree(a) && agree(b)) {
            return Truth::undecided(Doubt::Split, origin);
        }
        match (lower.maybe, lower.yes) {
            (ALL, _) => lower,
            (0, 0 | ALL) => Truth::undecided(Doubt::Uniform, origin),
            _ => Truth::undecided(Doubt::Split, origin),
        }
    }

    /// Whether the sum reaches `times` 2^32. A negated source adds its distance from 2^32.
    pub(super) fn carry(&mut self, times: u8, sources: [Number; 3], negated: [bool; 3]) -> Truth {
        if sources.iter().all(|source| source.is_concrete() && source.known == ALL) {
            let lanes = sources.map(|source| self.lanes(source));
            let term = |at: usize, lane: usize| match lanes[at][lane] {
                0 if negated[at] => 1 << 32,
                value => u64::from(value),
            };
            let sum = |lane| term(0, lane) + term(1, lane) + term(2, lane);
            return Truth::known(mask_where(|lane| sum(lane) >> 32 >= u64::from(times)));
        }
        let terms = sources.iter().filter(|source| source.as_literal() != Some(0)).count();
        if terms <= usize::from(times) && negated == [false; 3] {
            return Truth::known(0);
        }
        let agree = sources
            .iter()
            .all(|&source| source.is_count || source.known == ALL && self.is_near(source));
        Truth::undecided(if agree { Doubt::Uniform } else { Doubt::Split }, origin_of(&sources))
    }

    /// `a` where `truth` holds and `b` elsewhere, as seen by the `active` lanes.
    pub(super) fn select(&mut self, truth: Truth, active: Mask, a: Number, b: Number) -> Number {
        let chosen = self.choose(truth, active, a, b);
        Number { lost_to: chosen.lost_to | truth.origin.skips(), ..chosen }
    }

    fn choose(&mut self, truth: Truth, active: Mask, a: Number, b: Number) -> Number {
        let (yes, maybe) = (truth.yes & active, truth.maybe & active);
        if yes == active || a == b {
            return a;
        }
        if yes | maybe == 0 {
            return b;
        }
        if maybe == 0 {
            return self.blend(yes, a, b);
        }
        if maybe == active && !truth.doubt.splits() {
            return self.either(a, b, truth.origin);
        }
        let decided = self.blend(yes, a, b);
        Number {
            known: decided.known & !maybe,
            lost_to: decided.lost_to | truth.origin,
            rows: 0,
            ..decided
        }
    }
}

/// Combines predicates by a truth table.
pub(super) fn logic(table: u8, inputs: [Truth; 3]) -> Truth {
    let (known, unknown) = (inputs.map(|input| input.yes), inputs.map(|input| input.maybe));
    let skips = (inputs[0].origin | inputs[1].origin | inputs[2].origin).skips();
    if unknown == [0; 3] {
        return Truth { origin: skips, ..Truth::known(apply(table, known)) };
    }
    let matters = [
        depends(table, 0, known, unknown) & unknown[0],
        depends(table, 1, known, unknown) & unknown[1],
        depends(table, 2, known, unknown) & unknown[2],
    ];
    let maybe = matters[0] | matters[1] | matters[2];
    let yes = apply(table, known) & !maybe;
    let open = || (0..3).filter(|&at| matters[at] != 0).map(|at| inputs[at]);
    if maybe == 0 {
        return Truth { origin: skips, ..Truth::known(yes) };
    }
    let origin = open().fold(Origin::NONE, |origin, input| origin | input.origin);
    let is_even = |mask: Mask| mask & maybe == 0 || mask & maybe == maybe;
    let is_alike = known.iter().chain(&unknown).all(|&mask| is_even(mask));
    let splits = !is_alike || open().any(|input| input.doubt.splits());

    if !open().any(|input| matches!(input.doubt, Doubt::Bounds { .. } | Doubt::Size { .. })) {
        let weakest = open().fold(Doubt::Flag, |doubt, input| weaker(doubt, input.doubt));
        let doubt = if is_alike { weakest } else { Doubt::Split };
        return Truth { yes, maybe, doubt, origin: origin | skips };
    }

    let usual = inputs.map(|input| match input.doubt {
        Doubt::Size { usually } => {
            Truth { doubt: Doubt::Bounds { usually, splits }, ..input }.usual()
        }
        _ => input.usual(),
    });
    let (usual_known, still_open) = (usual.map(|input| input.yes), usual.map(|input| input.maybe));
    let remains =
        |at: &usize| depends(table, *at, usual_known, still_open) & still_open[*at] & maybe != 0;
    let has_size = open().any(|input| matches!(input.doubt, Doubt::Size { .. }));
    let outcome = apply(table, usual_known);
    let usually = outcome & maybe != 0;
    let doubt = match (0..3).find(remains) {
        None if is_even(outcome) && has_size => Doubt::Size { usually },
        None if is_even(outcome) => Doubt::Bounds { usually, splits },
        None => Doubt::Split,
        Some(_) if !is_alike || has_size => Doubt::Split,
        // Away from the edge, only the others decide.
        Some(_) => {
            (0..3).filter(remains).fold(Doubt::Flag, |doubt, at| weaker(doubt, inputs[at].doubt))
        }
    };
    let deciding = (0..3).filter(remains).map(|at| inputs[at].origin).reduce(|a, b| a | b);
    let origin = deciding.filter(|_| doubt == Doubt::Flag).unwrap_or(origin);
    Truth { yes, maybe, doubt, origin: origin | skips }
}

fn weaker(a: Doubt, b: Doubt) -> Doubt {
    match (a, b) {
        _ if a == b => a,
        _ if a.splits() || b.splits() => Doubt::Split,
        _ => Doubt::Uniform,
    }
}

/// `a` in all lanes or `b` in all lanes.
pub(super) fn either_truth(a: Truth, b: Truth) -> Truth {
    if a == b {
        return a;
    }
    let maybe = a.maybe | b.maybe | (a.yes ^ b.yes);
    let origin = a.origin | b.origin;
    if maybe == 0 {
        return Truth { origin, ..a };
    }
    let is_even = |truth: Truth| {
        truth.maybe == maybe || truth.maybe == 0 && [0, maybe].contains(&(truth.yes & maybe))
    };
    let splits =
        [a, b].into_iter().any(|truth| !is_even(truth) || truth.maybe != 0 && truth.doubt.splits());
    let (usual, other) = (a.usual(), b.usual());
    let doubt = if usual.maybe | other.maybe == 0
        && usual.yes == other.yes
        && [0, maybe].contains(&(usual.yes & maybe))
    {
        Doubt::Bounds { usually: usual.yes & maybe != 0, splits }
    } else if a.maybe == b.maybe && a.yes == b.yes {
        weaker(a.doubt, b.doubt)
    } else if splits {
        Doubt::Split
    } else {
        Doubt::Uniform
    };
    Truth { yes: a.yes & !maybe, maybe, doubt, origin }
}
