//! Where an instruction keeps its operands.

use cubinspect_model::Capability;

use super::ir::{NOWHERE, PREDICATES, Sign, Slot, Source, UNIFORM_PREDICATES, UNIFORM_REGISTERS};
use crate::decode::{ALWAYS, Word};

pub(super) struct Fields {
    pub(super) word: Word,
    /// The mnemonic, without the `U` of the uniform datapath.
    pub(super) name: &'static str,
    /// True if its registers and predicates are uniform ones.
    is_uniform: bool,
    pub(super) writes_uniform: bool,
    /// From sm_100.
    pub(super) is_blackwell: bool,
}

impl Fields {
    pub(super) fn new(word: Word, mnemonic: &'static str, sm: Capability) -> Fields {
        let name = mnemonic.strip_prefix('U').unwrap_or(mnemonic);
        let is_uniform = name.len() < mnemonic.len() || matches!(name, "S2UR" | "CS2UR" | "LDCU");
        let writes_uniform =
            is_uniform || matches!(name, "R2UR" | "VOTEU" | "REDUX" | "CREDUX" | "MOV64IUR");
        Fields { word, name, is_uniform, writes_uniform, is_blackwell: sm.major() >= 10 }
    }

    pub(super) fn bit(&self, at: u32) -> bool {
        self.word.bits(at, 1) == 1
    }

    /// Which of the second and third operands is a literal, a constant or a uniform register.
    pub(super) fn form(&self) -> u32 {
        self.word.bits(9, 3)
    }

    pub(super) fn has_bindless_constant(&self) -> bool {
        matches!(self.form(), 3 | 5) && self.word.has_uniform_operand()
    }

    pub(super) fn is_narrow_select(&self) -> bool {
        !self.is_blackwell || matches!(self.form(), 1 | 4) || self.form() == 6 && !self.is_uniform
    }

    /// True for a conversion from 32 bits to 32 bits.
    pub(super) fn converts_words(&self) -> bool {
        self.word.bits(75, 2) == 2 && self.word.bits(84, 2) == 2
    }

    pub(super) fn general(&self, at: u32) -> Source {
        match self.word.register(at) {
            Word::ZERO_REGISTER => Source::ZERO,
            register => Source::of(register.into()),
        }
    }

    pub(super) fn uniform(&self, at: u32) -> Source {
        let zero = if self.is_blackwell { 255 } else { 63 };
        match self.word.register(at) & zero {
            register if register == zero => Source::ZERO,
            register => Source::of(UNIFORM_REGISTERS + Slot::from(register)),
        }
    }

    pub(super) fn register(&self, at: u32) -> Source {
        if self.is_uniform { self.uniform(at) } else { self.general(at) }
    }

    pub(super) fn to(&self) -> Slot {
        let register = if self.writes_uniform { self.uniform(16) } else { self.general(16) };
        register.slot().unwrap_or(NOWHERE)
    }

    pub(super) fn to_upper(&self) -> Slot {
        (self.to() + 1).min(NOWHERE)
    }

    fn predicate_among(&self, first: Slot, at: u32) -> Source {
        let predicate = match self.word.bits(at, 3) as u8 {
            ALWAYS => Source::TRUE,
            number => Source::of(first + Slot::from(number)),
        };
        if self.bit(at + 3) { predicate.opposite() } else { predicate }
    }

    pub(super) fn uniform_predicate(&self, at: u32) -> Source {
        self.predicate_among(UNIFORM_PREDICATES, at)
    }

    pub(super) fn predicate(&self, at: u32) -> Source {
        self.predicate_among(if self.is_uniform { UNIFORM_PREDICATES } else { PREDICATES }, at)
    }

    pub(super) fn predicate_to(&self, at: u32) -> Slot {
        self.predicate(at).slot().unwrap_or(NOWHERE)
    }

    /// The uniform registers and predicates that an instruction may write. The table of opcodes
    /// does not list them, so this errs towards more.
    pub(super) fn uniform_results(&self) -> impl Iterator<Item = Slot> {
        let only_reads =
            ["TMA", "BLK", "TC", "CGABAR", "SET"].iter().any(|start| self.name.starts_with(start));
        let writes = self.writes_uniform && !only_reads;
        let is_wide = !matches!(self.name, "VOTEU" | "REDUX" | "CREDUX" | "FLO" | "P2UR");
        let to = self.uniform(16).slot().filter(|_| writes || self.name == "ELECT");
        let upper = to.filter(|to| is_wide && to % 2 == 0).map(|to| to + 1);
        let predicates = [81, 84].map(|at| self.uniform_predicate(at).slot().filter(|_| writes));
        let all = UNIFORM_PREDICATES..UNIFORM_PREDICATES + if self.name == "R2UP" { 7 } else { 0 };
        [to, upper].into_iter().chain(predicates).flatten().chain(all)
    }

    /// What lies in bits 32 to 63.
    fn middle(&self) -> Source {
        match self.form() {
            2 | 4 => Source::Literal(self.word.bits(32, 32)),
            3 | 5 => self.constant(),
            6 | 7 => self.uniform(32),
            _ => self.register(32),
        }
    }

    pub(super) fn constant(&self) -> Source {
        let offset = self.word.bits(if self.name == "LDCU" { 37 } else { 38 }, 16) as u16;
        Source::Constant { bank: self.word.bits(54, 5) as u8, offset, sign: Sign::Plain }
    }

    fn in_order(&self, [first, middle, last]: [Source; 3]) -> [Source; 3] {
        if matches!(self.form(), 2 | 3 | 7) { [first, last, middle] } else { [first, middle, last] }
    }

    pub(super) fn sources(&self) -> [Source; 3] {
        self.in_order([self.register(24), self.middle(), self.register(64)])
    }

    /// With `sign` on those whose bit says so.
    pub(super) fn signed_sources(&self, sign: Sign) -> [Source; 3] {
        let signed = |source: Source, at| if self.bit(at) { source.signed(sign) } else { source };
        self.in_order([
            signed(self.register(24), 72),
            self.signed_second(sign),
            signed(self.register(64), 75),
        ])
    }

    pub(super) fn signed_second(&self, sign: Sign) -> Source {
        let has_sign = self.bit(63) && !matches!(self.form(), 2 | 4);
        if has_sign { self.middle().signed(sign) } else { self.middle() }
    }
}
