//! Runs operations for one warp.

use cubinspect_model::{AccessUnknown, Dim3};

use super::algebra::{Algebra, scrambled};
use super::ir::{Kind, NOWHERE, Op, Sign, Source};
use super::predicates::{either_truth, logic};
use super::site::Path;
use super::slice::Slice;
use super::state::{Region, State};
use super::value::{ALL, Doubt, Mask, Number, Origin, Symbol, Trend, Truth, Value};
use crate::decode::SpecialRegister;

/// `cudaMalloc` aligns to 256 bytes.
const POINTER_ZEROS: u8 = 8;
/// The bits of `threadIdx.x` above the lane.
const WARP_BITS: u32 = 0x3e0;
/// The names of special registers start past those of constants.
const SPECIAL_NAMES: u64 = 1 << 24;

/// One execution of an access by one warp.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) site: u16,
    pub(super) address: Number,
    pub(super) lanes: Mask,
    pub(super) presence: Presence,
    /// False if it may be made more or less often than the access's other requests.
    pub(super) is_even: bool,
}

/// How sure the lanes of a request are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Exact,
    /// These, or none in a share of the requests that is not known.
    Skipped,
    /// Those whose index is under a parameter.
    UnderSize,
    /// At least one of them.
    Some(AccessUnknown),
    /// Perhaps none.
    Unknown(AccessUnknown),
}

/// What is known of the block's shape.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Known(Dim3),
    /// Any row of whole warps, where the warp stands for any of them.
    Unknown,
    /// Only that the warp's `threadIdx.x` starts at its `first_thread`.
    FirstRow,
}

pub(super) struct Warp<'a> {
    pub(super) slice: &'a Slice,
    pub(super) algebra: &'a mut Algebra,
    pub(super) block: Shape,
    /// The words of constant bank 0 that are given, with their offsets.
    pub(super) arguments: &'a [(u32, u32)],
    pub(super) first_thread: u32,
    pub(super) requests: Vec<Request>,
}

fn named(name: u64, bits: u32, origin: Origin) -> Symbol {
    Symbol { id: scrambled(name + 1), bits, origin, ..Symbol::default() }
}

fn block_index(axis: u8) -> Symbol {
    let name = SPECIAL_NAMES + 1 + u64::from(axis);
    Symbol { trend: Trend::Rising, ..named(name, ALL >> 1, Origin::INDEX) }
}

impl Warp<'_> {
    /// Most sources are plain, and a call would cost more than they do.
    #[inline(always)]
    pub(super) fn number(&mut self, state: &State, source: Source) -> Number {
        if let Source::Literal(value) = source {
            return Number::literal(value);
        }
        if let Source::Slot(slot, Sign::Plain) = source
            && let Value::Number(number) = state.values[usize::from(slot)]
        {
            return number;
        }
        self.any_number(state, source)
    }

    fn any_number(&mut self, state: &State, source: Source) -> Number {
        let (number, sign) = match source {
            Source::Literal(value) => return Number::literal(value),
            Source::Constant { bank, offset, sign } => (self.constant(bank, offset), sign),
            Source::Slot(slot, sign) => match state.values[usize::from(slot)] {
                Value::Number(number) => (number, sign),
                Value::Truth(_) => {
                    let truth = state.trusted(self.truth(state, source));
                    return self.algebra.select(truth, ALL, Number::literal(1), Number::literal(0));
                }
            },
        };
        match sign {
            Sign::Plain => number,
            Sign::Negated => self.algebra.scale(number, u32::MAX),
            Sign::Inverted => self.algebra.invert(number),
        }
    }

    pub(super) fn truth(&self, state: &State, source: Source) -> Truth {
        let Source::Slot(slot, sign) = source else {
            return Truth::known(if source == Source::ZERO { 0 } else { ALL });
        };
        let truth = state.values[usize::from(slot)].truth();
        if sign == Sign::Plain { truth } else { truth.opposite() }
    }

    fn constant(&self, bank: u8, offset: u16) -> Number {
        if let Some(given) = self.arguments.iter().find(|each| (0, each.0) == (bank, offset.into()))
        {
            return Number::literal(given.1);
        }
        let name = u64::from(bank) << 16 | u64::from(offset);
        let axis = usize::from(offset.wrapping_sub(self.slice.shape_offset) / 4);
        match self.block {
            Shape::Known(block) if bank == 0 && axis < 3 => Number::literal(block.extents()[axis]),
            _ if bank == 0 && axis < 3 => {
                let is_whole_warps = axis == 0 && !self.slice.has_rows;
                Number::of(named(name, if is_whole_warps { 0x7e0 } else { 0x7ff }, Origin::SHAPE))
            }
            _ => {
                let symbol = named(name, ALL, Origin::PARAMETER);
                let may_point = bank == 0 && offset.is_multiple_of(8) && axis >= 6;
                Number::of(if may_point { pointer(symbol) } else { symbol })
            }
        }
    }

    /// True for the block's part in `blockIdx * blockDim + threadIdx`. A thread for each element is
    /// how the smallest arrays are launched too, where the last block is much of the grid.
    fn is_thread_index(&self, symbol: Symbol) -> bool {
        let Shape::Known(block) = self.block else {
            return symbol.origin == Origin::INDEX | Origin::SHAPE;
        };
        let is_along = |(axis, size)| size > 1 && block_index(axis).times(size).id == symbol.id;
        symbol.origin == Origin::INDEX && (0..).zip(block.extents()).any(is_along)
    }

    fn special(&mut self, register: SpecialRegister) -> Number {
        use SpecialRegister::*;
        let first = self.first_thread;
        let mut each = |value: &dyn Fn(u32) -> u32| {
            self.algebra.concrete(std::array::from_fn(|lane| value(lane as u32)))
        };
        match (register, self.block) {
            (LaneId, _) => each(&|lane| lane),
            (ThreadIdx { axis }, Shape::Known(block)) => match (axis, block.extents()) {
                (0, [x, ..]) => each(&|lane| (first + lane) % x),
                (1, [x, y, _]) => each(&|lane| (first + lane) / x % y),
                (_, [x, y, _]) => each(&|lane| (first + lane) / x / y),
            },
            (ThreadIdx { axis: 0 }, Shape::FirstRow) => each(&|lane| first + lane),
            (ThreadIdx { axis: 0 }, Shape::Unknown) if !self.slice.has_rows => Number {
                symbol: named(SPECIAL_NAMES, WARP_BITS, Origin::SHAPE),
                ..each(&|lane| lane)
            },
            (ThreadIdx { .. }, _) => Number::lost(Origin::SHAPE),
            (BlockIdx { axis }, _) => Number::of(block_index(axis)),
            (LaneMaskEq, _) => each(&|lane| 1 << lane),
            (LaneMaskLt, _) => each(&|lane| !(ALL << lane)),
            (LaneMaskLe, _) => each(&|lane| !(ALL << lane << 1)),
            (LaneMaskGt, _) => each(&|lane| ALL << lane << 1),
            (LaneMaskGe, _) => each(&|lane| ALL << lane),
            // In an address, it only picks whose shared memory it is.
            (ClusterRank, Shape::Known(_) | Shape::Unknown) => Number::literal(0),
            _ => Number::lost(Origin::INSTRUCTION),
        }
    }

    pub(super) fn execute(&mut self, state: &mut State, op: &Op) {
        let sign = if op.is_guard_inverted { Sign::Inverted } else { Sign::Plain };
        let guard = (op.guard != NOWHERE).then(|| self.truth(state, Source::Slot(op.guard, sign)));
        if matches!(op.kind, Kind::Access) {
            return self.request(state, op, guard.unwrap_or(Truth::known(ALL)));
        }
        let mut value = self.evaluate(state, op);
        if let Some(guard) = guard {
            value = self.choose(state, guard, value, state.values[usize::from(op.to)]);
        }
        if let Value::Number(number) = value
            && (number.steps != 0 || number.known != ALL)
            && self.slice.is_uniform[usize::from(op.to)]
        {
            value = Value::Number(Number::of(self.algebra.symbol(ALL, number.origin())));
        }
        state.values[usize::from(op.to)] = value;
        let is_from = |slot| state.from_thread.contains(slot);
        let is_from_thread = matches!(
            op.kind,
            Kind::Special(SpecialRegister::LaneId | SpecialRegister::ThreadIdx { .. })
                | Kind::Lost(_)
        ) || op.sources.iter().any(|&source| state.is_from_thread(source))
            || op.guard != NOWHERE && (is_from(op.guard) || is_from(op.to));
        match is_from_thread {
            true => state.from_thread.insert(op.to),
            false => state.from_thread.remove(op.to),
        }
    }

    fn choose(&mut self, state: &State, guard: Truth, new: Value, old: Value) -> Value {
        match (new, old) {
            (Value::Number(new), Value::Number(old)) => {
                Value::Number(self.algebra.select(state.trusted(guard), state.lanes, new, old))
            }
            _ if guard.maybe == ALL && !guard.doubt.splits() && guard.usual().maybe != 0 => {
                Value::Truth(either_truth(new.truth(), old.truth()))
            }
            _ => Value::Truth(logic(0xca, [guard, new.truth(), old.truth()])),
        }
    }

    #[inline(always)]
    fn evaluate(&mut self, state: &State, op: &Op) -> Value {
        let [first, second, third] = op.sources;
        let truth = match op.kind {
            Kind::Move
                if first.slot().is_some_and(|slot| {
                    matches!(state.values[usize::from(slot)], Value::Truth(_))
                }) =>
            {
                self.truth(state, first)
            }
            Kind::Logic(table) => logic(table, op.sources.map(|source| self.truth(state, source))),
            Kind::Carry(times) => {
                let is_negated = |source| {
                    matches!(
                        source,
                        Source::Slot(_, Sign::Negated)
                            | Source::Constant { sign: Sign::Negated, .. }
                    )
                };
                let numbers = op.sources.map(|source| self.number(state, source));
                self.algebra.carry(times, numbers, op.sources.map(is_negated))
            }
            Kind::Compare { test, signed } => {
                let has_literal =
                    matches!(first, Source::Literal(_)) || matches!(second, Source::Literal(_));
                let numbers = [first, second].map(|source| self.number(state, source));
                let mut truth = self.algebra.compare(test, signed, numbers, has_literal);
                let is_size = truth.origin.has(Origin::PARAMETER);
                if is_size && numbers.iter().any(|number| self.is_thread_index(number.symbol)) {
                    truth.origin = truth.origin | Origin::SKIPS;
                }
                truth
            }
            Kind::CompareUpper { test, signed } => {
                let (numbers, lower) = (
                    [first, second].map(|source| self.number(state, source)),
                    self.truth(state, third),
                );
                self.algebra.compare_upper(test, signed, numbers, lower)
            }
            _ => return Value::Number(self.compute(state, op)),
        };
        Value::Truth(truth)
    }

    #[inline(always)]
    fn compute(&mut self, state: &State, op: &Op) -> Number {
        let (a, b) = (self.number(state, op.sources[0]), self.number(state, op.sources[1]));
        if matches!(op.kind, Kind::Select) {
            let truth = state.trusted(self.truth(state, op.sources[2]));
            return self.algebra.select(truth, state.lanes, a, b);
        }
        let c = self.number(state, op.sources[2]);
        let algebra = &mut *self.algebra;
        match op.kind {
            Kind::Add => algebra.sum([a, b, c]),
            Kind::MultiplyAdd => {
                let product = algebra.multiply(a, b);
                algebra.add(product, c)
            }
            Kind::MultiplyUpper { signed } => algebra.multiply_upper(a, b, signed),
            Kind::Bitwise(table) => algebra.bitwise(table, [a, b, c]),
            Kind::Shift(funnel) => algebra.shift(funnel, [a, b, c]),
            Kind::Function(function) => algebra.function(function, [a, b, c]),
            Kind::Broadcast => algebra.broadcast(a, b, state.lanes),
            Kind::Special(register) => self.special(register),
            Kind::Opaque(origin) => algebra.opaque(&[a, b, c], origin),
            Kind::IndexedPointer => match algebra.opaque(&[a], Origin::PARAMETER) {
                number if number.is_lost() => number,
                number => Number { symbol: pointer(number.symbol), ..number },
            },
            Kind::Lost(origin) => Number::lost(origin),
            _ => a,
        }
    }

    fn request(&mut self, state: &State, op: &Op, guard: Truth) {
        let terms = op.sources.map(|source| self.number(state, source));
        let address = self.algebra.sum(terms);
        // Shared memory needs no bounds check of a whole warp: that skips a last iteration.
        let is_shared = !matches!(
            self.slice.sites[usize::from(op.to)].path,
            Some(Path::Global | Path::Copy { .. })
        );
        let guard =
            if is_shared && !guard.doubt.splits() { guard.strict() } else { state.trusted(guard) };
        let (yes, maybe) = (guard.yes & state.lanes, guard.maybe & state.lanes);
        let (lanes, skips) = (yes | maybe, guard.origin.has(Origin::SKIPS));
        let doubt = match state.region {
            Region::Edge => Some(AccessUnknown::Lanes),
            _ if state.is_divergent => Some(AccessUnknown::Lanes),
            _ => state.splits.origin().map(Origin::of_lanes),
        };
        let presence = match (maybe, guard.doubt, doubt) {
            _ if lanes == 0 && skips => Presence::Skipped,
            (_, _, None) if lanes == 0 => Presence::Exact,
            _ if lanes == 0 && state.is_only_under_size() => Presence::UnderSize,
            (_, _, Some(cause)) if lanes == 0 => Presence::Some(cause),
            (1.., Doubt::Flag, _) if yes != 0 => Presence::Unknown(AccessUnknown::Lanes),
            (0, _, None) | (_, Doubt::Flag, None) if skips => Presence::Skipped,
            (0, _, None) | (_, Doubt::Flag, None) => Presence::Exact,
            (_, Doubt::Uniform, None) if yes == 0 && guard.origin != Origin::SHAPE => {
                Presence::Skipped
            }
            (0, ..) | (_, Doubt::Flag, _) if skips => Presence::Unknown(AccessUnknown::Lanes),
            (0, ..) | (_, Doubt::Flag, _) if state.is_only_under_size() => Presence::UnderSize,
            (0, _, Some(cause)) | (_, Doubt::Flag, Some(cause)) if lanes == state.lanes => {
                Presence::Some(cause)
            }
            (0, _, Some(cause)) => Presence::Unknown(cause),
            _ => Presence::Unknown(guard.origin.of_lanes()),
        };
        let is_even = state.choices == 0 && state.region != Region::Edge;
        self.requests.push(Request { site: op.to, address, lanes, presence, is_even });
    }
}

fn pointer(symbol: Symbol) -> Symbol {
    Symbol { assumed_zeros: POINTER_ZEROS, pointers: 1, ..symbol }
}
