//! Computes the operations of one warp, with concrete values.

use super::data::{self, Data};
use super::launch::AssumedLaunch;
use super::state::State;
use super::trip_count::Comparison;
use super::value::{Bits, ComparisonId, Comparisons, Provenance, Taint, Truth, Value};
use crate::access::bits::{apply, depends};
use crate::access::ir::{Kind, NOWHERE, Op, Sign, Source, Test, Vote};
use crate::access::value::{ALL, Mask};
use crate::decode::SpecialRegister;

pub(super) struct Evaluator<'a> {
    launch: &'a AssumedLaunch<'a>,
    data: Data,
    pub(super) block_index: [u32; 3],
    pub(super) first_thread: u32,
    /// Counts the iterations begun, of any loop.
    pub(super) clock: u64,
    /// What each comparison last compared.
    pub(super) comparisons: Vec<Option<Comparison>>,
    pub(super) used_parameters: u64,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(launch: &'a AssumedLaunch<'a>) -> Evaluator<'a> {
        let (block_index, comparisons) = ([0; 3], Vec::new());
        Evaluator {
            launch,
            data: Data::new(),
            block_index,
            first_thread: 0,
            clock: 0,
            comparisons,
            used_parameters: 0,
        }
    }

    /// `spare` takes a value that is in no slot.
    #[inline(always)]
    fn read<'s>(
        &self,
        state: &'s State,
        source: Source,
        spare: &'s mut Option<Value>,
    ) -> &'s Value {
        const ZERO: &Value = &Value::literal(0);
        match source {
            Source::Slot(slot, Sign::Plain) => &state.values[usize::from(slot)],
            Source::ZERO => ZERO,
            Source::Literal(value) => spare.insert(Value::literal(value)),
            Source::Slot(slot, sign) => {
                spare.insert(signed(&state.values[usize::from(slot)], sign))
            }
            Source::Constant { bank, offset, sign } => {
                spare.insert(signed(&self.launch.constant(bank, offset.into(), 4), sign))
            }
        }
    }

    #[inline(always)]
    fn read_all<'s>(
        &self,
        state: &'s State,
        sources: &[Source; 3],
        [a, b, c]: &'s mut [Option<Value>; 3],
    ) -> [&'s Value; 3] {
        [
            self.read(state, sources[0], a),
            self.read(state, sources[1], b),
            self.read(state, sources[2], c),
        ]
    }

    pub(super) fn predicate(&self, state: &State, source: Source) -> (Truth, Provenance) {
        let Source::Slot(slot, sign) = source else {
            let yes = if source == Source::ZERO { 0 } else { ALL };
            return (Truth::new(yes, Taint::default()), Provenance::default());
        };
        let value = &state.values[usize::from(slot)];
        let from = Provenance { taint: value.from.taint.without(Taint::SCATTERED), ..value.from };
        (if sign == Sign::Plain { value.truth() } else { value.truth().opposite() }, from)
    }

    pub(super) fn guard(&self, state: &State, op: &Op) -> Option<(Truth, Provenance)> {
        let sign = if op.is_guard_inverted { Sign::Inverted } else { Sign::Plain };
        (op.guard != NOWHERE).then(|| self.predicate(state, Source::Slot(op.guard, sign)))
    }

    pub(super) fn sum(&self, state: &State, sources: [Source; 3]) -> Value {
        let mut spare = Default::default();
        let [a, b, c] = self.read_all(state, &sources, &mut spare);
        let bits =
            Bits::map([&a.bits, &b.bits, &c.bits], |a, b, c| a.wrapping_add(b).wrapping_add(c));
        let array = a.from.array.wrapping_add(b.from.array).wrapping_add(c.from.array);
        let comparisons = Comparisons::default();
        Value { bits, from: Provenance { array, comparisons, ..a.from.and(b.from).and(c.from) } }
    }

    /// `index` is the operation's place in the kernel.
    pub(super) fn execute(&mut self, state: &mut State, op: &Op, index: u32) {
        let guard = self.guard(state, op);
        let is_off = |(truth, _): (Truth, _)| truth.possible() & state.lanes == 0;
        // A comparison under a false guard may still tell when a loop ends.
        if guard.is_some_and(is_off)
            && !matches!(op.kind, Kind::Compare { .. } | Kind::Logic(_) | Kind::Move)
        {
            return;
        }
        let mut value = self.compute(state, op, index);
        let to = usize::from(op.to);
        if let Some(guard) = guard {
            value = select(guard, state.lanes, &value, &state.values[to]);
        }
        state.values[to] = value;
    }

    fn compute(&mut self, state: &State, op: &Op, index: u32) -> Value {
        match op.kind {
            Kind::Move => return self.read(state, op.sources[0], &mut None).clone(),
            Kind::Add => return self.sum(state, op.sources),
            Kind::Logic(table) => {
                let read = |at: usize| self.predicate(state, op.sources[at]);
                let (a, b, c) = (read(0), read(1), read(2));
                return Value::predicate(logic(table, [a.0, b.0, c.0]), a.1.and(b.1).and(c.1));
            }
            Kind::Vote(vote) => {
                return voted(vote, self.predicate(state, op.sources[0]), state.lanes);
            }
            Kind::Special(register) => return self.special(register),
            Kind::Lost(_) => return self.data.lost(index),
            _ => {}
        }
        let mut spare = Default::default();
        let [a, b, c] = self.read_all(state, &op.sources, &mut spare);
        let operands = [&a.bits, &b.bits, &c.bits];
        let mut from = a.from.and(b.from).and(c.from);
        let bits = match op.kind {
            Kind::Select => {
                return select(self.predicate(state, op.sources[2]), state.lanes, a, b);
            }
            Kind::Compare { test, signed } => {
                let id = (index % u32::from(ComparisonId::MAX) + 1) as ComparisonId;
                self.used_parameters |= from.parameters;
                let (operands, taint) = ([a.bits.clone(), b.bits.clone()], from.taint);
                let comparison = Comparison { operands, test, signed, taint, clock: self.clock };
                if self.comparisons.len() <= usize::from(id) {
                    self.comparisons.resize(usize::from(id) + 1, None);
                }
                self.comparisons[usize::from(id)] = Some(comparison);
                from.comparisons = Comparisons::default().with(id);
                // A flag in a register hands on the comparison that set it.
                from = from.and(a.from).and(b.from);
                return Value::predicate(Truth::new(compare(test, signed, a, b), taint), from);
            }
            Kind::CompareUpper { test, signed } => {
                let (lower, lower_from) = self.predicate(state, op.sources[2]);
                let taint = a.from.taint | b.from.taint;
                if taint.has(Taint::FIELD) {
                    return Value::predicate(lower, lower_from);
                }
                let differs = a.bits.differing_lanes(&b.bits);
                let yes = compare(test, signed, a, b) & differs | lower.yes & !differs;
                return Value::predicate(Truth::new(yes, taint | lower.taint(ALL)), from);
            }
            Kind::Carry(times) => {
                // The hardware negates by inverting and adding one, so that -0 carries.
                let is_negated = |at: usize| {
                    matches!(
                        op.sources[at],
                        Source::Slot(_, Sign::Negated)
                            | Source::Constant { sign: Sign::Negated, .. }
                    )
                };
                let (x, y, z) = (is_negated(0), is_negated(1), is_negated(2));
                let term = |value, is_negated| {
                    u64::from(value) + (u64::from(is_negated && value == 0) << 32)
                };
                let carries =
                    |a, b, c| (term(a, x) + term(b, y) + term(c, z)) >> 32 >= u64::from(times);
                return Value::predicate(
                    Truth::new(Bits::mask(operands, carries), from.taint),
                    from,
                );
            }
            Kind::MultiplyAdd => {
                self.used_parameters |= a.from.parameters | b.from.parameters;
                // `IMAD.IADD` is a sum.
                let added = if b.bits == Bits::Uniform(1) { a.from.array } else { 0 };
                from.array = c.from.array.wrapping_add(added);
                Bits::map(operands, |a, b, c| a.wrapping_mul(b).wrapping_add(c))
            }
            Kind::MultiplyUpper { signed: true } => Bits::map(operands, |a, b, _| {
                ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32
            }),
            Kind::MultiplyUpper { signed: false } => {
                Bits::map(operands, |a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32)
            }
            Kind::Bitwise(table) => Bits::map(operands, |a, b, c| apply(table, [a, b, c])),
            Kind::Shift(funnel) => Bits::map(operands, |a, b, c| funnel.apply(a, b, c)),
            Kind::Function(function) => Bits::map(operands, |a, b, c| function.apply(a, b, c)),
            Kind::Broadcast => {
                let (lanes, first) = (a.bits.lanes(), state.lanes.trailing_zeros());
                let active = |lane| if state.lanes >> lane & 1 == 1 { lane } else { first };
                from.taint = from.taint.without(Taint::SCATTERED.when(b.bits.uniform().is_some()));
                Bits::map(operands, |_, lane, _| lanes[active(lane % 32) as usize % 32])
            }
            Kind::Loaded { bytes, is_bound: true } if !from.taint.has(Taint::UNKNOWN) => {
                return data::bound(a, &b.bits, bytes);
            }
            Kind::Loaded { bytes, .. } => return data::loaded(a, &b.bits, bytes),
            Kind::Constant { bank, bytes } => match (a.bits.uniform(), b.bits.uniform()) {
                (Some(index), Some(offset)) if !from.taint.has(Taint::UNKNOWN) => {
                    return self.launch.constant(bank, index.wrapping_add(offset) & 0xffff, bytes);
                }
                _ => return self.data.opaque(index, operands, from),
            },
            _ => return self.data.opaque(index, operands, from),
        };
        // What is shifted or masked is an index, and names no array.
        if !matches!(op.kind, Kind::MultiplyAdd | Kind::Broadcast) {
            from.array = 0;
        }
        Value { bits, from }
    }

    fn special(&self, register: SpecialRegister) -> Value {
        use SpecialRegister::*;
        let each = |value: &dyn Fn(u32) -> u32| Value {
            bits: Bits::of_lanes(std::array::from_fn(|lane| value(lane as u32))),
            from: Provenance::default().tainted(Taint::THREAD_INDEX),
        };
        let (first, [x, y, _]) = (self.first_thread, self.launch.block.extents());
        match register {
            Zero | ClusterRank => Value::literal(0),
            LaneId => each(&|lane| lane),
            ThreadIdx { axis: 0 } => each(&|lane| (first + lane) % x),
            ThreadIdx { axis: 1 } => each(&|lane| (first + lane) / x % y),
            ThreadIdx { .. } => each(&|lane| (first + lane) / x / y),
            BlockIdx { axis } => {
                Value::tainted(self.block_index[usize::from(axis)], Taint::block_index(axis))
            }
            LaneMaskEq => each(&|lane| 1 << lane),
            LaneMaskLt => each(&|lane| !(ALL << lane)),
            LaneMaskLe => each(&|lane| !(ALL << lane << 1)),
            LaneMaskGt => each(&|lane| ALL << lane << 1),
            LaneMaskGe => each(&|lane| ALL << lane),
            Other => Value::tainted(0, Taint::UNKNOWN | Taint::BLOCK_INDEX),
        }
    }
}

fn signed(value: &Value, sign: Sign) -> Value {
    let operands = [&value.bits, &Bits::Uniform(0), &Bits::Uniform(0)];
    let bits = match (sign, &value.bits) {
        (Sign::Plain, bits) => bits.clone(),
        (_, Bits::Truth(truth)) => Bits::Truth(truth.opposite()),
        (Sign::Negated, _) => Bits::map(operands, |a, _, _| a.wrapping_neg()),
        (Sign::Inverted, _) => Bits::map(operands, |a, _, _| !a),
    };
    Value { bits, from: value.from }
}

fn compare(test: Test, signed: bool, a: &Value, b: &Value) -> Mask {
    let bias = u32::from(signed) << 31;
    let holds = |a: u32, b: u32, _| test.holds(i64::from(a ^ bias) - i64::from(b ^ bias));
    Bits::mask([&a.bits, &b.bits, &Bits::Uniform(0)], holds)
}

fn logic(table: u8, inputs: [Truth; 3]) -> Truth {
    let [a, b, c] = inputs;
    let (yes, doubts) = ([a.yes, b.yes, c.yes], [a.unknown, b.unknown, c.unknown]);
    let doubted = (0..3).filter(|&at| doubts[at] != 0);
    let unknown = doubted.fold(0, |open, at| open | depends(table, at, yes, doubts) & doubts[at]);
    Truth { yes: apply(table, yes), unknown }
}

/// `a` where the predicate holds, else `b`.
fn select((truth, by): (Truth, Provenance), lanes: Mask, a: &Value, b: &Value) -> Value {
    let mut chosen = match (truth.unknown & lanes, truth.yes & lanes) {
        (0, 0) => b.clone(),
        (0, yes) if yes == lanes => a.clone(),
        (0, _) => a.blend(truth.yes, b),
        // Of data and its bound or default, the data counts.
        (unknown, _) => {
            let is_data = |value: &Value| value.from.taint.has(Taint::SCATTERED);
            let first =
                if is_data(b) && !is_data(a) { truth.yes & !unknown } else { truth.yes | unknown };
            a.blend(first, b).doubted(unknown & a.bits.differing_lanes(&b.bits))
        }
    };
    // Only a flag hands the comparisons on: a minimum or a wrapped index says nothing of them.
    let is_flag =
        |value: &Value| value.from.taint == Taint::default() && value.bits.uniform().is_some();
    if matches!(chosen.bits, Bits::Truth(_)) || is_flag(a) && is_flag(b) {
        chosen.from =
            chosen.from.and(Provenance { comparisons: by.comparisons, ..Provenance::default() });
    }
    chosen
}

fn voted(vote: Vote, (truth, from): (Truth, Provenance), lanes: Mask) -> Value {
    let (yes, taint) = (truth.yes & lanes, truth.taint(lanes));
    let everywhere = |holds| if holds { ALL } else { 0 };
    let outcome = match vote {
        Vote::Ballot => return Value::tainted(yes, taint),
        Vote::All => everywhere(yes == lanes),
        Vote::Any => everywhere(yes != 0),
        Vote::Elect => lanes & lanes.wrapping_neg(),
    };
    Value::predicate(Truth::new(outcome, taint), from)
}
