//! Turns instructions into [`Op`]s. `docs/accesses.md` lists those that are followed; any other
//! makes what it writes unknown.

use cubinspect_model::CodeUnknown;

use super::fields::Fields;
use super::ir::table::{A, B, C};
use super::ir::*;
use super::lower_memory::Site;
use super::value::Origin;
use crate::decode::Word;
use crate::program::Program;

pub(super) struct Lowering<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) ops: Vec<Op>,
    pub(super) sites: Vec<Site>,
    pub(super) guard: Source,
    temporaries: Slot,
}

const ZERO: Source = Source::ZERO;

impl<'a> Lowering<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Lowering<'a> {
        let ops = Vec::with_capacity(program.section.words().len() * 2);
        Lowering { program, ops, sites: Vec::new(), guard: Source::TRUE, temporaries: 0 }
    }

    pub(super) fn fields(&self, index: u32) -> Fields {
        let word = self.program.section.word(index);
        Fields::new(word, self.program.table.mnemonic(word), self.program.section.sm)
    }

    pub(super) fn instruction(&mut self, index: u32, fields: &Fields) -> Result<(), CodeUnknown> {
        self.guard = fields.predicate(12);
        if self.guard == ZERO || self.memory(index, fields) || self.integer(fields) {
            return Ok(());
        }
        self.unfollowed(fields).ok_or(CodeUnknown::Modifiers { offset: index * Word::BYTES })
    }

    pub(super) fn emit(&mut self, kind: Kind, to: Slot, sources: [Source; 3]) {
        if to != NOWHERE || matches!(kind, Kind::Access) {
            let guard = self.guard.slot().unwrap_or(NOWHERE);
            let is_guard_inverted = matches!(self.guard, Source::Slot(_, Sign::Inverted));
            self.ops.push(Op { kind, to, guard, is_guard_inverted, sources });
        }
    }

    /// Emits into a temporary, which lasts for the next fifteen.
    pub(super) fn value(&mut self, kind: Kind, sources: [Source; 3]) -> Source {
        self.temporaries = (self.temporaries + 1) % (SPILLED_WORDS - TEMPORARIES);
        let slot = TEMPORARIES + self.temporaries;
        self.emit(kind, slot, sources);
        Source::of(slot)
    }

    pub(super) fn copy(&mut self, to: Slot, from: Source) {
        self.emit(Kind::Move, to, [from, ZERO, ZERO]);
    }

    /// False, with nothing emitted, for an instruction or a form that is not followed.
    fn integer(&mut self, fields: &Fields) -> bool {
        let (to, [a, b, c]) = (fields.to(), fields.sources());
        let (bit, bits) = (|at| fields.bit(at), |at, size| fields.word.bits(at, size));
        let is_plain = !bit(62) && !bit(63);
        let function = |function| Kind::Function(function);
        match fields.name {
            _ if fields.has_bindless_constant() => return false,
            "MOV" if fields.form() == 2 => {
                self.copy(to, Source::Literal(bits(24, 32)));
                self.copy(fields.to_upper(), Source::Literal(bits(56, 32)));
            }
            "MOV" => {
                self.copy(to, b);
                if fields.is_blackwell && bit(80) {
                    self.copy(fields.to_upper(), b.upper());
                }
            }
            "HFMA2" if fields.form() == 2 && a == ZERO && b == ZERO => self.copy(to, c),
            "CS2R" if bits(72, 8) == 0xff => {
                self.copy(to, ZERO);
                self.copy(if bit(80) { fields.to_upper() } else { NOWHERE }, ZERO);
            }
            "S2R" | "S2UR" => self.emit(Kind::Special(bits(72, 8) as u8), to, [ZERO; 3]),
            "R2UR" => self.emit(Kind::Broadcast, to, [fields.general(24), ZERO, ZERO]),
            "SHFL" if bits(58, 2) == 0 && bit(10) && bits(40, 13) == 0x1f && bits(81, 3) == 7 => {
                let lane = if bit(11) { Source::Literal(bits(53, 5)) } else { fields.general(32) };
                self.emit(Kind::Broadcast, to, [a, lane, ZERO]);
            }
            "IADD3" => self.add(fields, true, bits(0, 8) == 0x97),
            "IADD" => self.add(fields, false, bit(73)),
            "VIADD" if bits(73, 4) == 0 => {
                let [a, b, _] = fields.signed_sources(Sign::Negated);
                self.emit(Kind::Add, to, [a, b, ZERO]);
            }
            "IMAD" => return self.multiply(fields),
            "LEA" => return self.shift_and_add(fields),
            "SHF" => {
                let is_wide = !bit(74);
                let by = match (b, bit(75)) {
                    (_, true) => {
                        let mask = Source::Literal(if is_wide { 63 } else { 31 });
                        self.value(Kind::Bitwise(A & B), [b, mask, ZERO])
                    }
                    (_, false) if is_wide => b,
                    (Source::Literal(count), false) => Source::Literal(count.min(32)),
                    (_, false) => self.extreme([b, Source::Literal(32)], false, Source::TRUE),
                };
                let funnel = Funnel { right: bit(76), upper: bit(80), signed: !bit(73) };
                self.emit(Kind::Shift(funnel), to, [a, by, c]);
            }
            "LOP3" if fields.predicate_to(81) == NOWHERE => {
                self.emit(Kind::Bitwise(bits(72, 8) as u8), to, [a, b, c]);
            }
            "LOP3" if !bit(80) => {
                let result = self.value(Kind::Bitwise(bits(72, 8) as u8), [a, b, c]);
                let is_set = self.value(UNEQUAL, [result, ZERO, ZERO]);
                self.copy(to, result);
                self.emit(
                    Kind::Logic(A | B),
                    fields.predicate_to(81),
                    [is_set, fields.predicate(87), ZERO],
                );
            }
            "SEL" if fields.is_narrow_select() => {
                self.emit(Kind::Select, to, [a, b, fields.predicate(87)])
            }
            "ISETP" if bits(74, 2) < 3 => self.compare(fields),
            "PLOP3" if fields.form() == 4 && fields.predicate_to(84) == NOWHERE => {
                let third =
                    if bit(67) { fields.uniform_predicate(68) } else { fields.predicate(68) };
                let table = (bits(64, 3) | bits(72, 5) << 3) as u8;
                let inputs = [fields.predicate(87), fields.predicate(77), third];
                self.emit(Kind::Logic(table), fields.predicate_to(81), inputs);
            }
            "IMNMX" if !fields.is_blackwell => {
                let result = self.extreme([a, b], bit(73), fields.predicate(87));
                self.copy(to, result);
            }
            "VIMNMX" if bits(73, 4) == 0 && bits(81, 6) == 0o77 => {
                let result = self.extreme([a, b], bit(72), fields.predicate(87));
                self.copy(to, result);
            }
            "VIADDMNMX" if bits(73, 2) == 0 && !bit(76) => {
                let [_, b, c] = fields.signed_sources(Sign::Negated);
                let sum = self.value(Kind::Add, [a, b, ZERO]);
                let result = self.extreme([sum, c], bit(72), fields.predicate(87));
                self.copy(to, result);
            }
            "IABS" => {
                let is_negative =
                    self.value(Kind::Compare { test: Test::LESS, signed: true }, [b, ZERO, ZERO]);
                self.emit(Kind::Select, to, [b.signed(Sign::Negated), b, is_negative]);
            }
            "P2R" | "R2P" if fields.form() == 4 => self.move_predicates(fields),
            "PRMT" if bits(72, 3) == 0 => self.emit(function(Function::Permute), to, [a, b, c]),
            "SGXT" if bit(73) && !bit(75) => {
                self.emit(function(Function::SignExtend), to, [a, b, ZERO])
            }
            "SGXT" if !bit(75) => {
                let mask = self.value(function(Function::BitMask), [ZERO, b, ZERO]);
                self.emit(Kind::Bitwise(A & B), to, [a, mask, ZERO]);
            }
            "BMSK" if !bit(75) => self.emit(function(Function::BitMask), to, [a, b, ZERO]),
            "POPC" if is_plain => self.emit(function(Function::CountOnes), to, [b, ZERO, ZERO]),
            "BREV" => self.emit(function(Function::ReverseBits), to, [b, ZERO, ZERO]),
            "FLO" if is_plain && bits(73, 2) == 0 && bits(81, 3) == 7 => {
                self.emit(function(Function::HighestOne), to, [b, ZERO, ZERO]);
            }
            "I2F" if fields.converts_words() => {
                self.emit(function(Function::ToFloat), to, [b, ZERO, ZERO])
            }
            "MUFU" if is_plain && bits(72, 6) == 0x10 => {
                self.emit(function(Function::Reciprocal), to, [b, ZERO, ZERO]);
            }
            "F2I" if is_plain && fields.converts_words() && !bit(72) && bits(78, 2) == 3 => {
                self.emit(function(Function::Truncate), to, [b, ZERO, ZERO]);
            }
            _ => return false,
        }
        true
    }

    fn add(&mut self, fields: &Fields, has_three: bool, is_wide: bool) {
        let is_extended = fields.bit(74);
        let terms = |sign| {
            let [a, b, c] = fields.signed_sources(sign);
            [a, b, if has_three { c } else { ZERO }]
        };
        let outs =
            [fields.predicate_to(81), if has_three { fields.predicate_to(84) } else { NOWHERE }];
        if is_extended {
            let sum = self.value(Kind::Add, terms(Sign::Inverted));
            let second = if has_three { fields.predicate(77) } else { ZERO };
            self.emit(Kind::Add, fields.to(), [sum, fields.predicate(87), second]);
            outs.into_iter()
                .for_each(|out| self.emit(Kind::Opaque(Origin::NONE), out, [sum, ZERO, ZERO]));
        } else if is_wide {
            let carries = [1, 2].map(|times| self.value(Kind::Carry(times), terms(Sign::Negated)));
            let upper = self.value(Kind::Add, terms(Sign::Inverted).map(Source::upper));
            self.emit(Kind::Add, fields.to(), terms(Sign::Negated));
            self.emit(Kind::Add, fields.to_upper(), [upper, carries[0], carries[1]]);
        } else {
            self.add_with_carries(fields.to(), outs, terms(Sign::Negated));
        }
        if is_wide && is_extended {
            self.emit(Kind::Lost(Origin::INSTRUCTION), fields.to_upper(), [ZERO; 3]);
        }
    }

    /// The carries come last, since one may be the guard.
    fn add_with_carries(&mut self, to: Slot, outs: [Slot; 2], terms: [Source; 3]) {
        let carries = [1, 2].map(|times| {
            (outs[usize::from(times) - 1] != NOWHERE).then(|| self.value(Kind::Carry(times), terms))
        });
        self.emit(Kind::Add, to, terms);
        for (out, carry) in outs.into_iter().zip(carries) {
            self.copy(out, carry.unwrap_or(ZERO));
        }
    }

    fn multiply(&mut self, fields: &Fields) -> bool {
        let is_extended = fields.bit(74);
        let [_, b, c] =
            fields.signed_sources(if is_extended { Sign::Inverted } else { Sign::Negated });
        let [a, plain_b, plain_c] = fields.sources();
        let carry_in = if is_extended { fields.predicate(87) } else { ZERO };
        let variant = fields.word.bits(0, 2);
        if variant == 0 && is_extended {
            let result = self.value(Kind::MultiplyAdd, [a, b, c]);
            self.emit(Kind::Add, fields.to(), [result, carry_in, ZERO]);
        } else if variant == 0 {
            self.emit(Kind::MultiplyAdd, fields.to(), [a, b, c]);
        } else if is_extended || b != plain_b || c != plain_c {
            return false;
        } else {
            let product = self.value(Kind::MultiplyAdd, [a, b, ZERO]);
            let upper = self.value(Kind::MultiplyUpper { signed: fields.bit(73) }, [a, b, ZERO]);
            let carry = self.value(Kind::Carry(1), [product, c, ZERO]);
            let is_wide = variant == 1;
            if is_wide {
                self.emit(Kind::Add, fields.to(), [product, c, ZERO]);
            }
            let to = if is_wide { fields.to_upper() } else { fields.to() };
            let sum = self.value(Kind::Add, [upper, c.upper(), carry]);
            self.copy(to, sum);
            self.emit(Kind::Opaque(Origin::NONE), fields.predicate_to(81), [sum, ZERO, ZERO]);
        }
        true
    }

    fn shift_and_add(&mut self, fields: &Fields) -> bool {
        let (count, is_extended) = (fields.word.bits(75, 5), fields.bit(74));
        let [a, _, c] = fields.sources();
        let sign = if is_extended { Sign::Inverted } else { Sign::Negated };
        let (signed_a, b) = (fields.signed_sources(sign)[0], fields.signed_second(sign));
        let outs = [fields.predicate_to(81), NOWHERE];
        let shifted = if !fields.bit(80) {
            self.value(Kind::MultiplyAdd, [signed_a, Source::Literal(1 << count), ZERO])
        } else if signed_a != a || fields.form() == 2 {
            return false;
        } else if fields.bit(73) {
            let funnel = Funnel { right: true, upper: true, signed: true };
            self.value(Kind::Shift(funnel), [ZERO, Source::Literal(32 - count), a])
        } else {
            self.value(
                Kind::Shift(Funnel { upper: true, ..Funnel::default() }),
                [a, Source::Literal(count), c],
            )
        };
        let carry = if is_extended { fields.predicate(87) } else { ZERO };
        self.add_with_carries(fields.to(), outs, [shifted, b, carry]);
        true
    }

    fn compare(&mut self, fields: &Fields) {
        let [a, b, _] = fields.sources();
        let (test, signed) = (Test(fields.word.bits(76, 3) as u8), fields.bit(73));
        let (kind, sources) = if fields.is_blackwell && fields.bit(80) {
            let lower = self.value(Kind::Compare { test, signed: false }, [a, b, ZERO]);
            (Kind::CompareUpper { test, signed }, [a.upper(), b.upper(), lower])
        } else if fields.bit(72) {
            (Kind::CompareUpper { test, signed }, [a, b, fields.predicate(68)])
        } else {
            (Kind::Compare { test, signed }, [a, b, ZERO])
        };
        let (table, other) =
            ([A & B, A | B, A ^ B][fields.word.bits(74, 2) as usize], fields.predicate(87));
        let [first, second] = [81, 84].map(|at| fields.predicate_to(at));
        if table == A & B && other == Source::TRUE && second == NOWHERE {
            return self.emit(kind, first, sources);
        }
        let outcome = self.value(kind, sources);
        let opposite = self.value(Kind::Logic(table), [outcome.opposite(), other, ZERO]);
        self.emit(Kind::Logic(table), first, [outcome, other, ZERO]);
        self.copy(second, opposite);
    }

    /// The lesser of two where `is_least` holds, else the greater.
    fn extreme(&mut self, [a, b]: [Source; 2], signed: bool, is_least: Source) -> Source {
        let is_greater = self.value(Kind::Compare { test: Test::GREATER, signed }, [a, b, ZERO]);
        let takes_first = self.value(Kind::Logic(A ^ C), [is_greater, ZERO, is_least]);
        self.value(Kind::Select, [a, b, takes_first])
    }

    /// Between the predicates and one byte of a register.
    fn move_predicates(&mut self, fields: &Fields) {
        let (chosen, first) = (fields.word.bits(32, 7), 8 * fields.word.bits(76, 2));
        let register = fields.general(24);
        let others = Source::Literal(!(fields.word.bits(32, 8) << first));
        let mut packed = self.value(Kind::Bitwise(A & B), [register, others, ZERO]);
        for at in (0..7).filter(|at| chosen >> at & 1 == 1) {
            let (slot, bit) = (PREDICATES + at as Slot, Source::Literal(1 << (first + at)));
            if fields.name == "R2P" {
                let masked = self.value(Kind::Bitwise(A & B), [register, bit, ZERO]);
                self.emit(UNEQUAL, slot, [masked, ZERO, ZERO]);
            } else {
                packed = self.value(Kind::MultiplyAdd, [Source::of(slot), bit, packed]);
            }
        }
        if fields.name == "P2R" {
            self.copy(fields.to(), packed);
        }
    }

    /// `None` if the registers that it writes are not known.
    pub(super) fn unfollowed(&mut self, fields: &Fields) -> Option<()> {
        let form = self.program.table.form(fields.word)?;
        let operands = form.operands(fields.word)?;
        let mut sources = [ZERO; 3];
        let kind = match fields.name {
            _ if fields.writes_uniform => Kind::Opaque(Origin::INSTRUCTION),
            "VOTE" | "B2R" => Kind::Opaque(Origin::DATA),
            "FSETP" | "FSEL" | "DSETP" | "HSETP2" | "I2F" | "I2FP" | "F2I" | "F2F" | "MUFU"
            | "IMAD" | "FLO" => {
                let has_predicate =
                    fields.name.contains("SETP") || matches!(fields.name, "IMAD" | "FSEL");
                sources[0] = self.mixed(operands.reads.iter().map(Slot::from));
                sources[1] = if has_predicate { fields.predicate(87) } else { ZERO };
                Kind::Opaque(Origin::PARAMETER)
            }
            _ if form.class == cubinspect_model::Class::Integer => Kind::Lost(Origin::INSTRUCTION),
            _ => Kind::Lost(Origin::DATA),
        };
        // The first write may replace a source.
        if sources != [ZERO; 3] {
            sources = [self.value(kind, sources), ZERO, ZERO];
        }
        operands.writes.iter().for_each(|register| self.emit(kind, register.into(), sources));
        let predicates = self.program.table.shortcuts().of(fields.word).predicates;
        for predicate in 0..7 {
            if predicates.writes_all || predicates.written(fields.word).contains(&predicate) {
                self.emit(kind, PREDICATES + Slot::from(predicate), sources);
            }
        }
        fields
            .uniform_results()
            .for_each(|slot| self.emit(Kind::Opaque(Origin::INSTRUCTION), slot, [ZERO; 3]));
        Some(())
    }

    /// A value that is the same in all lanes if these slots are.
    pub(super) fn mixed(&mut self, slots: impl Iterator<Item = Slot>) -> Source {
        slots.fold(ZERO, |mix, slot| {
            self.value(Kind::Opaque(Origin::NONE), [mix, Source::of(slot), ZERO])
        })
    }
}

const UNEQUAL: Kind = Kind::Compare { test: Test::UNEQUAL, signed: false };
