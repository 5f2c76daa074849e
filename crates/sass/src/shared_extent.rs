//! Whether code addresses shared memory past its static variables, where the dynamic array lies.
//! A linked cubin keeps no symbol of that array, but its offset is a constant part of each address.

use cubinspect_model::{Capability, Class};

use crate::decode::{Address, Flag, Instruction, Opcode, Operand, Table, Word};

/// Before sm_90, a generic pointer to shared memory is an offset from this.
const SHARED_WINDOW: Operand = Operand::Constant { bank: 0, offset: Table::SHARED_WINDOW_OFFSET };

const FIRST_WITH_RANKS: Capability = Capability(90);

/// From then on, a shared address has the block's rank in its cluster from this bit up.
const RANK_SHIFT: u32 = 24;

/// Where variables start then, after the driver's reserved bytes.
const FIRST_BASE: i32 = 1024;

/// True if the code accesses shared memory, or takes an address in it. `None` without a table.
pub fn addresses_shared(code: &[u8], sm: Capability) -> Option<bool> {
    Some(candidates(Table::of(sm).ok()?, code).any(|instruction| match instruction.opcode() {
        Opcode::LDS | Opcode::STS | Opcode::LDSM | Opcode::STSM | Opcode::LDGSTS => true,
        Opcode::S2R => instruction.reads_shared_window(),
        Opcode::LDC | Opcode::LDCU => instruction.loaded_constant() == Some(SHARED_WINDOW),
        Opcode::MOV | Opcode::IMAD | Opcode::IADD3 | Opcode::LEA | Opcode::SEL => {
            instruction.sources().contains(&SHARED_WINDOW)
        }
        _ => is_shared_atomic(&instruction) || is_tma(&instruction),
    }))
}

/// Decodes only the words that may address shared memory.
fn candidates(table: &'static Table, code: &[u8]) -> impl Iterator<Item = Instruction> {
    let words = code.as_chunks().0.iter().map(Word::from);
    words.filter(|&word| table.may_address_shared(word)).map(|word| table.decode(word, 0))
}

/// True if the constant part of some shared address is `start` or more. Instructions are taken in
/// the order in which they stand, so a loop counts with its first iteration.
pub fn addresses_shared_from(code: &[u8], sm: Capability, start: u64) -> Option<bool> {
    let beyond = i64::try_from(start).ok()?..1 << RANK_SHIFT;
    // Without ranks, an access most often has the array's offset in it, which is quick to find.
    let has_offset = |instruction: Instruction| {
        matches!(instruction.opcode(), Opcode::LDS | Opcode::STS)
            && instruction.address().is_some_and(|at| beyond.contains(&at.offset.into()))
    };
    let table = Table::of(sm).ok()?;
    if sm < FIRST_WITH_RANKS && candidates(table, code).any(has_offset) {
        return Some(true);
    }
    let mut registers = Registers::default();
    let (mut has_ranked_base, mut has_lost_base, mut accesses_beyond) = (false, false, false);
    for instruction in code.as_chunks().0.iter().map(|word| table.decode(word.into(), 0)) {
        if !is_followed(&instruction) {
            registers.forget_result(&instruction);
            continue;
        }
        let is_beyond = |offset: i32| beyond.contains(&offset.into());
        accesses_beyond |= registers.shared_address(&instruction).is_some_and(is_beyond);
        if let Some(base) = registers.ranked_base(&instruction).filter(|_| sm >= FIRST_WITH_RANKS) {
            // Bases are sums of the first one, which another path may have overwritten.
            let lost = if base.is_constant { 0 } else { FIRST_BASE };
            if is_beyond(base.constant.saturating_add(lost)) {
                return Some(true);
            }
            has_ranked_base = true;
            has_lost_base |= !base.is_constant;
        }
        let sum = registers.execute(&instruction);
        if sum.has_window && is_beyond(sum.constant) {
            return Some(true);
        }
    }
    // Where each variable's base is formed apart, an access past the end is one that never runs.
    Some(accesses_beyond && (has_lost_base || !has_ranked_base))
}

/// True if it may access shared memory, or pass on a term of an address.
fn is_followed(instruction: &Instruction) -> bool {
    instruction.class() == Class::Shared
        || matches!(
            instruction.opcode(),
            Opcode::LDGSTS
                | Opcode::LDSM
                | Opcode::STSM
                | Opcode::MOV
                | Opcode::R2UR
                | Opcode::LDC
                | Opcode::LDCU
                | Opcode::IADD
                | Opcode::VIADD
                | Opcode::IADD3
                | Opcode::LEA
                | Opcode::IMAD
        )
}

fn is_shared_atomic(instruction: &Instruction) -> bool {
    instruction.class() == Class::Shared && instruction.mnemonic() == "ATOMS"
}

fn is_tma(instruction: &Instruction) -> bool {
    instruction.class() == Class::Global && Table::TMA_COPIES.contains(&instruction.mnemonic())
}

/// The known terms of a sum.
#[derive(Clone, Copy, Default)]
struct Terms {
    constant: i32,
    /// True if it has no other term.
    is_constant: bool,
    has_window: bool,
}

impl Terms {
    fn times(self, factor: i32) -> Terms {
        Terms { constant: self.constant.wrapping_mul(factor), ..self }
    }

    fn plus(self, other: Terms) -> Terms {
        let constant = self.constant.wrapping_add(other.constant);
        let is_constant = self.is_constant && other.is_constant;
        Terms { constant, is_constant, has_window: self.has_window || other.has_window }
    }
}

struct Registers {
    general: [Terms; 256],
    uniform: [Terms; 256],
}

impl Default for Registers {
    fn default() -> Registers {
        Registers { general: [Terms::default(); _], uniform: [Terms::default(); _] }
    }
}

impl Registers {
    /// Returns the known terms of the result.
    fn execute(&mut self, instruction: &Instruction) -> Terms {
        let result = self.result(instruction);
        self.forget_result(instruction);
        match (instruction.destination(), result) {
            (Operand::Register(number), Some(sum)) => self.general[usize::from(number)] = sum,
            (Operand::UniformRegister(number), Some(sum)) => {
                self.uniform[usize::from(number)] = sum
            }
            _ => {}
        }
        result.unwrap_or_default()
    }

    #[inline]
    fn forget_result(&mut self, instruction: &Instruction) {
        for number in instruction.first_written_registers() {
            self.general[usize::from(number)] = Terms::default();
        }
        if instruction.has_uniform_destination()
            && let Some(number) = instruction.written_uniform_registers().next()
        {
            self.uniform[usize::from(number)] = Terms::default();
        }
    }

    /// For a `LEA` that may add the rank, the variable's base that it adds it to.
    fn ranked_base(&self, instruction: &Instruction) -> Option<Terms> {
        let adds_rank = instruction.opcode() == Opcode::LEA
            && instruction.shift_count() == RANK_SHIFT
            && !instruction.has(Flag::HIGH);
        adds_rank.then(|| self.read(instruction.sources()[1]))
    }

    fn shared_address(&self, instruction: &Instruction) -> Option<i32> {
        let Address { base, scale, uniform, offset } = match instruction.opcode() {
            Opcode::LDS | Opcode::STS | Opcode::LDSM | Opcode::STSM => instruction.address()?,
            Opcode::LDGSTS => instruction.copy_destination(),
            _ if is_shared_atomic(instruction) => instruction.approximate_address(),
            _ => return None,
        };
        let sum = self.read(base).times(scale.cast_signed());
        Some(sum.plus(self.read(uniform.unwrap_or(Operand::Zero))).constant.wrapping_add(offset))
    }

    /// `None` for an operation that keeps no term of its sources.
    fn result(&self, instruction: &Instruction) -> Option<Terms> {
        let signed = || {
            let (sources, negated) = (instruction.sources(), instruction.negated_sources());
            [0, 1, 2].map(|at| self.read(sources[at]).times(if negated[at] { -1 } else { 1 }))
        };
        let is_low_word = !instruction.has(Flag::CARRY_IN);
        Some(match instruction.opcode() {
            Opcode::MOV => self.read(instruction.sources()[1]),
            Opcode::R2UR => self.read(instruction.sources()[0]),
            Opcode::LDC | Opcode::LDCU => self.read(instruction.loaded_constant()?),
            Opcode::IADD | Opcode::VIADD if is_low_word => {
                let [a, b, _] = signed();
                a.plus(b)
            }
            Opcode::IADD3 if is_low_word => signed().into_iter().reduce(Terms::plus)?,
            Opcode::LEA if is_low_word && !instruction.has(Flag::HIGH) => {
                let [a, b, _] = signed();
                a.times(1 << instruction.shift_count()).plus(b)
            }
            Opcode::IMAD if is_low_word && instruction.has(Flag::IMAD_LOW) => {
                let [a, factor, _] = instruction.sources();
                let factor = if let Operand::Immediate(factor) = factor { factor } else { 0 };
                self.read(a).times(factor.cast_signed()).plus(signed()[2])
            }
            _ => return None,
        })
    }

    fn read(&self, operand: Operand) -> Terms {
        match operand {
            Operand::Register(number) => self.general[usize::from(number)],
            Operand::UniformRegister(number) => self.uniform[usize::from(number)],
            Operand::Zero => Terms { is_constant: true, ..Terms::default() },
            Operand::Immediate(value) => {
                Terms { constant: value.cast_signed(), is_constant: true, ..Terms::default() }
            }
            other => Terms { has_window: other == SHARED_WINDOW, ..Terms::default() },
        }
    }
}
