//! Lowers what the work model follows beyond the access analysis: every kind of memory access,
//! loaded values, votes, long carry chains, and the waits for memory.

use cubinspect_model::{Class, CodeUnknown};

use super::stalls::{Event, Schedule};
use crate::access::ir::table::{A, B, C};
use crate::access::ir::{Kind, NOWHERE, PREDICATES, Sign, Slot, Source, Vote, slot_of, upper};
use crate::access::lower::{Lowering, signed_sources};
use crate::access::lower_memory::loaded_slots;
use crate::access::site::Path;
use crate::access::value::Origin;
use crate::decode::{Address, Flag, Instruction, Opcode, Operand, SpecialRegister};

const ZERO: Source = Source::ZERO;
/// The index of the last constant that was loaded, which an indirect branch takes its target from.
/// `PT` needs no slot, so this takes its place.
pub(super) const TABLE_INDEX: Slot = PREDICATES + 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    Global,
    Generic,
    Shared(Path),
    Local,
    Constant,
    /// What an mbarrier expects of bulk copies. The count of bytes stands in place of an address.
    Bulk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Load,
    /// The half of `cp.async` that reads.
    Copy {
        fills_l1: bool,
    },
    Store,
    Atomic {
        /// True if lanes with one address are served at once.
        merges: bool,
    },
}

/// One instruction's access to one space.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub(super) offset: u32,
    pub(super) memory: Memory,
    pub(super) operation: Operation,
    pub(super) bytes: u8,
    /// True for a volatile load, and for one that is only cached in L2.
    pub(super) bypasses_l1: bool,
}

/// What in a loop tells how often its threads try before they leave it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Polling {
    #[default]
    None,
    /// A volatile load, or a sleep.
    Flag,
    CompareAndSwap,
}

pub(super) struct WorkLowering<'a> {
    pub(super) base: Lowering<'a>,
    pub(super) sites: Vec<Site>,
    pub(super) has_bulk_store: bool,
    /// These two are of the basic block at hand.
    pub(super) schedule: Schedule,
    pub(super) polling: Polling,
}

pub(super) fn has_modifier(instruction: &Instruction, wanted: &[&str]) -> bool {
    instruction.modifiers().is_some_and(|mut each| each.any(|name| wanted.contains(&name)))
}

impl WorkLowering<'_> {
    pub(super) fn instruction(&mut self, instruction: &Instruction) -> Result<(), CodeUnknown> {
        self.schedule.wait(instruction.awaited_scoreboards());
        self.base.guard = instruction.guard().into();
        if self.base.guard != ZERO && !self.lower(instruction) {
            self.base.instruction(instruction)?;
        }
        self.schedule.issue(instruction);
        Ok(())
    }

    /// False if the instruction's results are yet to be lowered.
    fn lower(&mut self, instruction: &Instruction) -> bool {
        use Opcode::*;
        let shared = Memory::Shared;
        match instruction.opcode() {
            LDG => self.load(instruction, Memory::Global),
            LD => self.load(instruction, Memory::Generic),
            LDS => self.load(instruction, shared(Path::SharedLoad)),
            STG => _ = self.access(instruction, Memory::Global, Operation::Store),
            ST => _ = self.access(instruction, Memory::Generic, Operation::Store),
            STS => _ = self.access(instruction, shared(Path::SharedStore), Operation::Store),
            LDSM | STSM => {
                let matrices = shared(Path::Matrices(instruction.matrix_count()));
                self.access(instruction, matrices, load_or_store(instruction));
                if !instruction.is_store() {
                    self.schedule.push(Event::SharedRead);
                    self.lose(instruction);
                }
            }
            LDL | STL => {
                self.access(instruction, Memory::Local, load_or_store(instruction));
                if self.base.stack_words(instruction).is_none() {
                    self.lose(instruction);
                }
            }
            LDGSTS => self.copy(instruction),
            LDC | LDCU => return self.constant(instruction),
            IADD3 | IMAD => return self.carry_chain(instruction),
            ELECT => {
                let to = slot_of(instruction.predicate_destinations()[0]);
                self.base.emit(Kind::Vote(Vote::Elect), to, [Source::TRUE, ZERO, ZERO]);
            }
            _ if matches!(instruction.class(), Class::Fp32 | Class::Integer | Class::Move) => {
                return instruction.mnemonic() == "FCHK" && self.decide(instruction, ZERO);
            }
            _ => return self.by_mnemonic(instruction),
        }
        true
    }

    fn by_mnemonic(&mut self, instruction: &Instruction) -> bool {
        match instruction.mnemonic() {
            "ATOMS" => return self.atomic(instruction, Memory::Shared(Path::SharedStore)),
            "ATOMG" | "REDG" | "RED" => return self.atomic(instruction, Memory::Global),
            "ATOM" => return self.atomic(instruction, Memory::Generic),
            "VOTE" | "VOTEU" => return self.vote(instruction),
            // The barrier's phase is complete, and the registers are there.
            "SYNCS" if has_modifier(instruction, &["PHASECHK"]) => {
                return self.decide(instruction, Source::TRUE);
            }
            "SYNCS" if has_modifier(instruction, &["ARRIVE"]) => self.expect_bytes(instruction),
            "USETMAXREG" if instruction.has(Flag::TRY_ALLOC) => {
                return self.decide(instruction, Source::TRUE);
            }
            "UTMASTG" | "UTMAREDG" | "UBLKRED" => self.has_bulk_store = true,
            "NANOSLEEP" => self.polling = self.polling.max(Polling::Flag),
            "DEPBAR" => match instruction.counted_wait() {
                Some((0, groups)) => {
                    self.schedule.wait(1);
                    self.schedule.push(Event::CopyWait(groups));
                }
                Some((scoreboard, _)) => self.schedule.wait(1 << scoreboard),
                None => {}
            },
            _ if instruction.class() == Class::Tensor => self.schedule.push(Event::SharedRead),
            _ => {}
        }
        false
    }

    fn decide(&mut self, instruction: &Instruction, outcome: Source) -> bool {
        self.base.copy(slot_of(instruction.predicate_destinations()[0]), outcome);
        true
    }

    fn lose(&mut self, instruction: &Instruction) {
        for register in instruction.registers().unwrap_or_default().writes.iter() {
            self.base.emit(Kind::Lost(Origin::NONE), register.into(), [ZERO; 3]);
        }
    }

    fn address(&mut self, Address { base, scale, uniform, offset }: Address) -> [Source; 3] {
        let mut base = Source::from(base);
        if scale > 1 {
            base = self.base.value(Kind::MultiplyAdd, [base, Source::Literal(scale), ZERO]);
        }
        [base, uniform.map_or(ZERO, Source::from), Source::Literal(offset.cast_unsigned())]
    }

    /// Past the last number for a site, the caller refuses the kernel.
    fn site(&mut self, site: Site, terms: [Source; 3]) -> u16 {
        let id = self.sites.len() as u16;
        self.base.emit(Kind::Access, id, terms);
        self.sites.push(site);
        id
    }

    /// Returns the site, and the terms of its address.
    fn access(
        &mut self,
        instruction: &Instruction,
        memory: Memory,
        operation: Operation,
    ) -> (u16, [Source; 3]) {
        let terms = self.address(instruction.approximate_address());
        let bytes = match operation {
            Operation::Atomic { .. } if has_modifier(instruction, &["64", "F64"]) => 8,
            Operation::Atomic { .. } => 4,
            _ => instruction.access_bytes(),
        };
        let is_load =
            operation == Operation::Load && matches!(memory, Memory::Global | Memory::Generic);
        let bypasses_l1 = is_load
            && has_modifier(instruction, &["STRONG", "MMIO"])
            && has_modifier(instruction, &["GPU", "SYS"]);
        (
            self.site(
                Site { offset: instruction.offset, memory, operation, bytes, bypasses_l1 },
                terms,
            ),
            terms,
        )
    }

    fn await_result(&mut self, instruction: &Instruction, site: u16) {
        if let Some(scoreboard) = instruction.result_scoreboard() {
            self.schedule.push(Event::Load { site, scoreboard });
        }
    }

    fn load(&mut self, instruction: &Instruction, memory: Memory) {
        let (site, terms) = self.access(instruction, memory, Operation::Load);
        let is_shared = matches!(memory, Memory::Shared(_));
        let is_volatile = self.sites.last().is_some_and(|site| site.bypasses_l1);
        if is_volatile {
            self.polling = self.polling.max(Polling::Flag);
        }
        if is_shared {
            self.schedule.push(Event::SharedRead)
        } else {
            self.await_result(instruction, site)
        }
        let address = self.base.value(Kind::Add, terms);
        let bytes = instruction.access_bytes();
        // What other threads write while the kernel runs bounds nothing that is known.
        let kind = match is_shared || is_volatile {
            true => Kind::Opaque(Origin::NONE),
            false => Kind::Loaded { bytes, is_bound: false },
        };
        for (at, to) in (0..).zip(loaded_slots(instruction)) {
            self.base.emit(kind, to, [address, Source::Literal(4 * at), ZERO]);
        }
    }

    /// As [`WorkLowering::lower`].
    fn atomic(&mut self, instruction: &Instruction, memory: Memory) -> bool {
        let merges = has_modifier(instruction, &["POPC"]);
        let (site, _) = self.access(instruction, memory, Operation::Atomic { merges });
        if has_modifier(instruction, &["CAS", "CAST"]) {
            self.polling = Polling::CompareAndSwap;
        }
        if !matches!(memory, Memory::Shared(_)) {
            self.await_result(instruction, site);
        }
        if !has_modifier(instruction, &["ADD", "INC"]) || instruction.mnemonic().starts_with("RED")
        {
            return false;
        }
        // A counter hands out consecutive places.
        self.lose(instruction);
        let lane = self.base.value(Kind::Special(SpecialRegister::LaneId), [ZERO; 3]);
        let first = self.base.value(Kind::Opaque(Origin::NONE), [ZERO; 3]);
        self.base.emit(Kind::Add, slot_of(instruction.destination()), [first, lane, ZERO]);
        true
    }

    fn copy(&mut self, instruction: &Instruction) {
        let to = self.address(instruction.copy_destination());
        let (offset, bytes) = (instruction.offset, instruction.access_bytes());
        let memory = Memory::Shared(Path::SharedStore);
        self.site(
            Site { offset, memory, operation: Operation::Store, bytes, bypasses_l1: false },
            to,
        );
        // Lanes that fail the second predicate read nothing.
        let guards = [self.base.guard, instruction.predicate_source().into(), ZERO];
        self.base.guard = Source::TRUE;
        self.base.guard = self.base.value(Kind::Logic(A & B), guards);
        let (site, _) = self.access(
            instruction,
            Memory::Global,
            Operation::Copy { fills_l1: instruction.has(Flag::LDGSTS_FILLS_L1) },
        );
        self.schedule.push(Event::Copy { site });
    }

    fn expect_bytes(&mut self, instruction: &Instruction) {
        if let count @ Operand::Register(_) = instruction.stored_register() {
            let (memory, operation) = (Memory::Bulk, Operation::Load);
            let site =
                Site { offset: instruction.offset, memory, operation, bytes: 0, bypasses_l1: true };
            self.site(site, [count.into(), ZERO, ZERO]);
        }
    }

    fn constant(&mut self, instruction: &Instruction) -> bool {
        let (bytes, index) = (instruction.access_bytes(), instruction.constant_index());
        let Operand::Constant { bank, offset } = instruction.constant() else { return false };
        if index == Operand::Zero && bytes >= 4 {
            return false;
        }
        if let Operand::Register(_) = index {
            let (memory, operation) = (Memory::Constant, Operation::Load);
            let site =
                Site { offset: instruction.offset, memory, operation, bytes, bypasses_l1: false };
            self.site(site, [index.into(), ZERO, ZERO]);
        }
        self.base.copy(TABLE_INDEX, index.into());
        let index = Source::of(TABLE_INDEX);
        for (at, to) in (0..).zip(loaded_slots(instruction)) {
            let offset = Source::Literal(u32::from(offset) + 4 * at);
            self.base.emit(Kind::Constant { bank, bytes: bytes.min(4) }, to, [index, offset, ZERO]);
        }
        true
    }

    fn vote(&mut self, instruction: &Instruction) -> bool {
        let vote = match () {
            () if instruction.has(Flag::VOTE_ALL) => Vote::All,
            () if instruction.has(Flag::VOTE_ANY) => Vote::Any,
            () => return false,
        };
        let voters = [instruction.predicate_source().into(), ZERO, ZERO];
        let mut outcome = instruction.predicate_destinations()[0];
        outcome.is_uniform = instruction.has_uniform_destination();
        self.base.emit(Kind::Vote(Vote::Ballot), slot_of(instruction.destination()), voters);
        self.base.emit(Kind::Vote(vote), slot_of(outcome), voters);
        true
    }

    /// The carries that wide multiplications and sums of three words pass on, as in a 64-bit
    /// division by a constant. False for the forms that the access analysis follows already.
    fn carry_chain(&mut self, instruction: &Instruction) -> bool {
        let [out, second_out] = instruction.predicate_destinations().map(slot_of);
        let is_extended = instruction.has(Flag::CARRY_IN);
        let carry_in = if is_extended { instruction.predicate_source().into() } else { ZERO };
        let (to, base) = (slot_of(instruction.destination()), &mut self.base);
        if instruction.opcode() == Opcode::IADD3 {
            if !is_extended || out == NOWHERE || second_out != NOWHERE || instruction.is_64_bit() {
                return false;
            }
            let terms = signed_sources(instruction, Sign::Inverted);
            let rest = [base.value(Kind::Add, terms), carry_in, instruction.second_carry().into()];
            let [first, second] = [terms, rest].map(|terms| base.value(Kind::Carry(1), terms));
            base.emit(Kind::Add, to, rest);
            base.emit(Kind::Logic(A | B | C), out, [first, second, ZERO]);
            return true;
        }
        let [a, b, c] = instruction.sources().map(Source::from);
        let is_plain = instruction.negated_sources()[1..] == [false; 2];
        if instruction.has(Flag::IMAD_LOW) || !is_plain || !is_extended && out == NOWHERE {
            return false;
        }
        let low = [base.value(Kind::MultiplyAdd, [a, b, ZERO]), c, carry_in];
        let product = Kind::MultiplyUpper { signed: instruction.has(Flag::SIGNED) };
        let high = [base.value(product, [a, b, ZERO]), c.upper(), base.value(Kind::Carry(1), low)];
        let results = [(Kind::Add, low), (Kind::Add, high), (Kind::Carry(1), high)];
        let [low, high, carry] = results.map(|(kind, terms)| base.value(kind, terms));
        let is_wide = instruction.has(Flag::IMAD_WIDE);
        base.copy(if is_wide { to } else { NOWHERE }, low);
        base.copy(if is_wide { upper(to) } else { to }, high);
        base.copy(out, carry);
        true
    }
}

fn load_or_store(instruction: &Instruction) -> Operation {
    if instruction.is_store() { Operation::Store } else { Operation::Load }
}
