//! Turns instructions into [`Op`]s. `docs/reference/accesses.md` lists those that are followed; any other
//! makes what it writes unknown.

use cubinspect_model::{Class, CodeUnknown};

use super::ir::table::{A, B, C};
use super::ir::*;
use super::site::Site;
use super::value::Origin;
use crate::decode::{
    BooleanOp, BranchTest, Flag, Instruction, Opcode, Operand, RegisterSet, SpecialRegister,
};
use crate::program::Program;

pub(crate) struct Lowering<'a> {
    pub(super) program: &'a Program<'a>,
    pub(crate) ops: Vec<Op>,
    pub(super) sites: Vec<Site>,
    pub(crate) guard: Source,
    temporaries: Slot,
}

const ZERO: Source = Source::ZERO;

impl<'a> Lowering<'a> {
    pub(crate) fn new(program: &'a Program<'a>) -> Lowering<'a> {
        let ops = Vec::with_capacity(program.section.words().len() * 2);
        Lowering { program, ops, sites: Vec::new(), guard: Source::TRUE, temporaries: 0 }
    }

    pub(crate) fn instruction(&mut self, instruction: &Instruction) -> Result<(), CodeUnknown> {
        self.guard = instruction.guard().into();
        if self.guard == ZERO || self.memory(instruction) || self.integer(instruction) {
            return Ok(());
        }
        self.unfollowed(instruction).ok_or(CodeUnknown::Modifiers { offset: instruction.offset })
    }

    pub(crate) fn emit(&mut self, kind: Kind, to: Slot, sources: [Source; 3]) {
        if to != NOWHERE || matches!(kind, Kind::Access) {
            let guard = self.guard.slot().unwrap_or(NOWHERE);
            let is_guard_inverted = matches!(self.guard, Source::Slot(_, Sign::Inverted));
            self.ops.push(Op { kind, to, guard, is_guard_inverted, sources });
        }
    }

    /// Emits into a temporary, which lasts for the next fifteen.
    pub(crate) fn value(&mut self, kind: Kind, sources: [Source; 3]) -> Source {
        self.temporaries = (self.temporaries + 1) % (SPILLED_WORDS - TEMPORARIES);
        let slot = TEMPORARIES + self.temporaries;
        self.emit(kind, slot, sources);
        Source::of(slot)
    }

    pub(crate) fn copy(&mut self, to: Slot, from: Source) {
        self.emit(Kind::Move, to, [from, ZERO, ZERO]);
    }

    /// When the branch, call or exit that ends a basic block is taken.
    pub(crate) fn condition(&mut self, last: &Instruction) -> Source {
        let third = match last.branch_test() {
            Some(BranchTest::Uniform(predicate)) => predicate.into(),
            // It leads to a copy of the code for a warp that has diverged.
            Some(BranchTest::Divergent) => Source::ZERO,
            Some(BranchTest::Other) | None => Source::TRUE,
        };
        let inputs = [last.guard().into(), last.predicate_source().into(), third];
        if inputs[1..] == [Source::TRUE; 2] {
            return inputs[0];
        }
        self.guard = Source::TRUE;
        self.value(Kind::Logic(A & B & C), inputs)
    }

    /// False, with nothing emitted, for an instruction or a form that is not followed.
    fn integer(&mut self, instruction: &Instruction) -> bool {
        use Opcode::*;
        let operands = instruction.sources();
        let (to, [a, b, c]) = (slot_of(instruction.destination()), operands.map(Source::from));
        let predicate = || Source::from(instruction.predicate_source());
        let predicate_to = |at: usize| slot_of(instruction.predicate_destinations()[at]);
        let has = |flag| instruction.has(flag);
        let function = Kind::Function;
        match instruction.opcode() {
            _ if operands.contains(&Operand::BindlessConstant) => return false,
            MOV => {
                let wide = instruction.wide_immediate().map(|halves| halves.map(Source::Literal));
                let [low, high] = wide.unwrap_or([b, b.upper()]);
                self.copy(to, low);
                if wide.is_some() || instruction.is_64_bit() {
                    self.copy(upper(to), high);
                }
            }
            HFMA2 if matches!(operands, [Operand::Zero, Operand::Zero, Operand::Immediate(_)]) => {
                self.copy(to, c);
            }
            CS2R if instruction.special_register() == SpecialRegister::Zero => {
                self.copy(to, ZERO);
                self.copy(if instruction.is_64_bit() { upper(to) } else { NOWHERE }, ZERO);
            }
            S2R => self.emit(Kind::Special(instruction.special_register()), to, [ZERO; 3]),
            R2UR => self.emit(Kind::Broadcast, to, [a, ZERO, ZERO]),
            SHFL => {
                let Some(lane) = instruction.shuffled_lane() else { return false };
                self.emit(Kind::Broadcast, to, [a, lane.into(), ZERO]);
            }
            IADD | IADD3 => self.add(instruction),
            VIADD if has(Flag::VIADD_SCALAR) => {
                let [a, b, _] = signed_sources(instruction, Sign::Negated);
                self.emit(Kind::Add, to, [a, b, ZERO]);
            }
            IMAD => return self.multiply(instruction),
            LEA => return self.shift_and_add(instruction),
            SHF => {
                let is_wide = !has(Flag::SHF_32);
                let by = match (b, has(Flag::WRAP)) {
                    (_, true) => {
                        let mask = Source::Literal(if is_wide { 63 } else { 31 });
                        self.value(Kind::Bitwise(A & B), [b, mask, ZERO])
                    }
                    (_, false) if is_wide => b,
                    (Source::Literal(count), false) => Source::Literal(count.min(32)),
                    (_, false) => self.extreme([b, Source::Literal(32)], false, Source::TRUE),
                };
                let (right, upper) = (has(Flag::SHF_RIGHT), has(Flag::HIGH));
                let funnel = Funnel { right, upper, signed: !has(Flag::SHF_UNSIGNED) };
                self.emit(Kind::Shift(funnel), to, [a, by, c]);
            }
            LOP3 if predicate_to(0) == NOWHERE => {
                self.emit(Kind::Bitwise(instruction.truth_table()), to, [a, b, c]);
            }
            LOP3 if !has(Flag::LOP3_PAND) => {
                let result = self.value(Kind::Bitwise(instruction.truth_table()), [a, b, c]);
                let is_set = self.value(UNEQUAL, [result, ZERO, ZERO]);
                self.copy(to, result);
                self.emit(Kind::Logic(A | B), predicate_to(0), [is_set, predicate(), ZERO]);
            }
            SEL if !instruction.is_64_bit() => self.emit(Kind::Select, to, [a, b, predicate()]),
            ISETP => return self.compare(instruction),
            PLOP3 if predicate_to(1) == NOWHERE => {
                let Some(inputs) = instruction.predicate_sources() else { return false };
                let kind = Kind::Logic(instruction.truth_table());
                self.emit(kind, predicate_to(0), inputs.map(Source::from));
            }
            IMNMX if !instruction.is_64_bit() => {
                let result = self.extreme([a, b], has(Flag::SIGNED), predicate());
                self.copy(to, result);
            }
            VIMNMX if has(Flag::VIMNMX_SCALAR) => {
                let result = self.extreme([a, b], has(Flag::VIMNMX_SIGNED), predicate());
                self.copy(to, result);
            }
            VIADDMNMX if has(Flag::VIADDMNMX_SCALAR) => {
                let [_, b, c] = signed_sources(instruction, Sign::Negated);
                let sum = self.value(Kind::Add, [a, b, ZERO]);
                let result = self.extreme([sum, c], has(Flag::VIMNMX_SIGNED), predicate());
                self.copy(to, result);
            }
            IABS => {
                let is_negative =
                    self.value(Kind::Compare { test: Test::LESS, signed: true }, [b, ZERO, ZERO]);
                self.emit(Kind::Select, to, [b.signed(Sign::Negated), b, is_negative]);
            }
            P2R | R2P | R2UP => return self.move_predicates(instruction),
            PRMT if has(Flag::PRMT_GENERIC) => {
                self.emit(function(Function::Permute), to, [a, b, c]);
            }
            SGXT | BMSK if has(Flag::WRAP) => return false,
            SGXT if has(Flag::SIGNED) => {
                self.emit(function(Function::SignExtend), to, [a, b, ZERO])
            }
            SGXT => {
                let mask = self.value(function(Function::BitMask), [ZERO, b, ZERO]);
                self.emit(Kind::Bitwise(A & B), to, [a, mask, ZERO]);
            }
            BMSK => self.emit(function(Function::BitMask), to, [a, b, ZERO]),
            _ => {
                let Some(unary) = unary_function(instruction) else { return false };
                self.emit(function(unary), to, [b, ZERO, ZERO]);
            }
        }
        true
    }

    fn add(&mut self, instruction: &Instruction) {
        let (has_three, is_wide) = (instruction.opcode() == Opcode::IADD3, instruction.is_64_bit());
        let is_extended = instruction.has(Flag::CARRY_IN);
        let terms = |sign| {
            let [a, b, c] = signed_sources(instruction, sign);
            [a, b, if has_three { c } else { ZERO }]
        };
        let to = slot_of(instruction.destination());
        let [first, second] = instruction.predicate_destinations().map(slot_of);
        let outs = [first, if has_three { second } else { NOWHERE }];
        if is_extended {
            let sum = self.value(Kind::Add, terms(Sign::Inverted));
            let second = if has_three { instruction.second_carry().into() } else { ZERO };
            self.emit(Kind::Add, to, [sum, instruction.predicate_source().into(), second]);
            outs.into_iter()
                .for_each(|out| self.emit(Kind::Opaque(Origin::NONE), out, [sum, ZERO, ZERO]));
        } else if is_wide {
            let carries = [1, 2].map(|times| self.value(Kind::Carry(times), terms(Sign::Negated)));
            let high = self.value(Kind::Add, terms(Sign::Inverted).map(Source::upper));
            self.emit(Kind::Add, to, terms(Sign::Negated));
            self.emit(Kind::Add, upper(to), [high, carries[0], carries[1]]);
        } else {
            self.add_with_carries(to, outs, terms(Sign::Negated));
        }
        if is_wide && is_extended {
            self.emit(Kind::Lost(Origin::INSTRUCTION), upper(to), [ZERO; 3]);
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

    fn multiply(&mut self, instruction: &Instruction) -> bool {
        let (is_extended, is_low) =
            (instruction.has(Flag::CARRY_IN), instruction.has(Flag::IMAD_LOW));
        let sign = if is_extended { Sign::Inverted } else { Sign::Negated };
        let [_, b, c] = signed_sources(instruction, sign);
        let [a, plain_b, plain_c] = instruction.sources().map(Source::from);
        let to = slot_of(instruction.destination());
        if is_low && is_extended {
            let result = self.value(Kind::MultiplyAdd, [a, b, c]);
            self.emit(Kind::Add, to, [result, instruction.predicate_source().into(), ZERO]);
        } else if is_low {
            self.emit(Kind::MultiplyAdd, to, [a, b, c]);
        } else if is_extended || b != plain_b || c != plain_c {
            return false;
        } else {
            let (signed, is_wide) =
                (instruction.has(Flag::SIGNED), instruction.has(Flag::IMAD_WIDE));
            let product = self.value(Kind::MultiplyAdd, [a, b, ZERO]);
            let high = self.value(Kind::MultiplyUpper { signed }, [a, b, ZERO]);
            let carry = self.value(Kind::Carry(1), [product, c, ZERO]);
            if is_wide {
                self.emit(Kind::Add, to, [product, c, ZERO]);
            }
            let sum = self.value(Kind::Add, [high, c.upper(), carry]);
            self.copy(if is_wide { upper(to) } else { to }, sum);
            let carry_out = slot_of(instruction.predicate_destinations()[0]);
            self.emit(Kind::Opaque(Origin::NONE), carry_out, [sum, ZERO, ZERO]);
        }
        true
    }

    fn shift_and_add(&mut self, instruction: &Instruction) -> bool {
        let (count, is_extended) = (instruction.shift_count(), instruction.has(Flag::CARRY_IN));
        let operands = instruction.sources();
        let [a, _, c] = operands.map(Source::from);
        let sign = if is_extended { Sign::Inverted } else { Sign::Negated };
        let [signed_a, b, _] = signed_sources(instruction, sign);
        let shifted = if !instruction.has(Flag::HIGH) {
            self.value(Kind::MultiplyAdd, [signed_a, Source::Literal(1 << count), ZERO])
        } else if signed_a != a || matches!(operands[2], Operand::Immediate(_)) {
            return false;
        } else if instruction.has(Flag::SIGNED) {
            let funnel = Funnel { right: true, upper: true, signed: true };
            self.value(Kind::Shift(funnel), [ZERO, Source::Literal(32 - count), a])
        } else {
            let funnel = Funnel { upper: true, ..Funnel::default() };
            self.value(Kind::Shift(funnel), [a, Source::Literal(count), c])
        };
        let carry = if is_extended { instruction.predicate_source().into() } else { ZERO };
        let outs = [slot_of(instruction.predicate_destinations()[0]), NOWHERE];
        self.add_with_carries(slot_of(instruction.destination()), outs, [shifted, b, carry]);
        true
    }

    fn compare(&mut self, instruction: &Instruction) -> bool {
        let table = match instruction.boolean_op() {
            Some(BooleanOp::And) => A & B,
            Some(BooleanOp::Or) => A | B,
            Some(BooleanOp::Xor) => A ^ B,
            None => return false,
        };
        let [a, b, _] = instruction.sources().map(Source::from);
        let (test, signed) = (Test(instruction.comparison()), instruction.has(Flag::SIGNED));
        let (kind, sources) = if instruction.is_64_bit() {
            let lower = self.value(Kind::Compare { test, signed: false }, [a, b, ZERO]);
            (Kind::CompareUpper { test, signed }, [a.upper(), b.upper(), lower])
        } else if instruction.has(Flag::ISETP_EX) {
            (Kind::CompareUpper { test, signed }, [a, b, instruction.lower_comparison().into()])
        } else {
            (Kind::Compare { test, signed }, [a, b, ZERO])
        };
        let other = Source::from(instruction.predicate_source());
        let [first, second] = instruction.predicate_destinations().map(slot_of);
        if table == A & B && other == Source::TRUE && second == NOWHERE {
            self.emit(kind, first, sources);
            return true;
        }
        let outcome = self.value(kind, sources);
        let opposite = self.value(Kind::Logic(table), [outcome.opposite(), other, ZERO]);
        self.emit(Kind::Logic(table), first, [outcome, other, ZERO]);
        self.copy(second, opposite);
        true
    }

    /// The lesser of two where `is_least` holds, else the greater.
    fn extreme(&mut self, [a, b]: [Source; 2], signed: bool, is_least: Source) -> Source {
        let is_greater = self.value(Kind::Compare { test: Test::GREATER, signed }, [a, b, ZERO]);
        let takes_first = self.value(Kind::Logic(A ^ C), [is_greater, ZERO, is_least]);
        self.value(Kind::Select, [a, b, takes_first])
    }

    /// Between the predicates and one byte of a register.
    fn move_predicates(&mut self, instruction: &Instruction) -> bool {
        let [register, Operand::Immediate(mask), _] = instruction.sources() else { return false };
        let (register, first) = (Source::from(register), 8 * instruction.predicate_byte());
        let unpacks = instruction.opcode() != Opcode::P2R;
        let predicates =
            if instruction.has_uniform_destination() { UNIFORM_PREDICATES } else { PREDICATES };
        let others = Source::Literal(!((mask & 0xff) << first));
        let mut packed = self.value(Kind::Bitwise(A & B), [register, others, ZERO]);
        for at in (0..7).filter(|at| mask >> at & 1 == 1) {
            let (slot, bit) = (predicates + at as Slot, Source::Literal(1 << (first + at)));
            if unpacks {
                let masked = self.value(Kind::Bitwise(A & B), [register, bit, ZERO]);
                self.emit(UNEQUAL, slot, [masked, ZERO, ZERO]);
            } else {
                packed = self.value(Kind::MultiplyAdd, [Source::of(slot), bit, packed]);
            }
        }
        if !unpacks {
            self.copy(slot_of(instruction.destination()), packed);
        }
        true
    }

    /// `None` if the registers that it writes are not known.
    fn unfollowed(&mut self, instruction: &Instruction) -> Option<()> {
        use Opcode::*;
        let registers = instruction.registers()?;
        let mut sources = [ZERO; 3];
        let kind = match instruction.opcode() {
            _ if instruction.has_uniform_destination() => Kind::Opaque(Origin::INSTRUCTION),
            VOTE | B2R => Kind::Opaque(Origin::DATA),
            opcode @ (FSETP | DSETP | HSETP2 | FSEL | IMAD | I2F | I2FP | F2I | F2F | MUFU
            | FLO) => {
                sources[0] = self.mixed(registers.reads.iter().map(Slot::from));
                if matches!(opcode, FSETP | DSETP | HSETP2 | FSEL | IMAD) {
                    sources[1] = instruction.predicate_source().into();
                }
                Kind::Opaque(Origin::PARAMETER)
            }
            _ if instruction.class() == Class::Integer => Kind::Lost(Origin::INSTRUCTION),
            _ => Kind::Lost(Origin::DATA),
        };
        // The first write may replace a source.
        if sources != [ZERO; 3] {
            sources = [self.value(kind, sources), ZERO, ZERO];
        }
        for slot in written_slots(instruction, registers.writes) {
            match is_uniform(slot) {
                true => self.emit(Kind::Opaque(Origin::INSTRUCTION), slot, [ZERO; 3]),
                false => self.emit(kind, slot, sources),
            }
        }
        Some(())
    }

    /// A value that is the same in all lanes if these slots are.
    pub(super) fn mixed(&mut self, slots: impl Iterator<Item = Slot>) -> Source {
        slots.fold(ZERO, |mix, slot| {
            self.value(Kind::Opaque(Origin::NONE), [mix, Source::of(slot), ZERO])
        })
    }
}

/// The sources, with `sign` on those that the instruction negates.
pub(crate) fn signed_sources(instruction: &Instruction, sign: Sign) -> [Source; 3] {
    let (sources, is_negated) = (instruction.sources(), instruction.negated_sources());
    std::array::from_fn(|at| {
        Source::from(sources[at]).signed(if is_negated[at] { sign } else { Sign::Plain })
    })
}

fn unary_function(instruction: &Instruction) -> Option<Function> {
    let has = |flag| instruction.has(flag);
    match instruction.opcode() {
        Opcode::BREV => Some(Function::ReverseBits),
        Opcode::I2F if has(Flag::CONVERTS_32_BITS) => Some(Function::ToFloat),
        _ if !has(Flag::PLAIN_SOURCE) => None,
        Opcode::POPC => Some(Function::CountOnes),
        Opcode::FLO if has(Flag::FLO_PLAIN) => Some(Function::HighestOne),
        Opcode::MUFU if has(Flag::MUFU_RCP) => Some(Function::Reciprocal),
        Opcode::F2I if has(Flag::CONVERTS_32_BITS) && has(Flag::TRUNCATE_UNSIGNED) => {
            Some(Function::Truncate)
        }
        _ => None,
    }
}

/// All that an instruction may write, given its general registers.
pub(super) fn written_slots(
    instruction: &Instruction,
    registers: RegisterSet,
) -> impl Iterator<Item = Slot> {
    let uniform = instruction.written_uniform_registers().map(Operand::UniformRegister);
    let predicates = instruction.written_predicates().map(slot_of);
    registers.iter().map(Slot::from).chain(uniform.map(slot_of)).chain(predicates)
}

const UNEQUAL: Kind = Kind::Compare { test: Test::UNEQUAL, signed: false };
