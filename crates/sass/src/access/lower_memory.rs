//! Lowers the instructions that access memory.

use cubinspect_model::AccessUnknown;

use super::ir::table::{A, B};
use super::ir::{Kind, NOWHERE, SPILLED_WORDS, Slot, Source, slot_of};
use super::lower::Lowering;
use super::site::{Path, Site};
use super::value::Origin;
use crate::decode::{Address, Flag, Instruction, Opcode, Operand, Word};

const ZERO: Source = Source::ZERO;

impl Lowering<'_> {
    /// False if the instruction's results are yet to be lowered.
    pub(super) fn memory(&mut self, instruction: &Instruction) -> bool {
        use Opcode::*;
        match instruction.opcode() {
            LDS => self.access(instruction, Path::SharedLoad, instruction.address()),
            STS => self.access(instruction, Path::SharedStore, instruction.address()),
            LDSM | STSM => {
                // A uniform addend moves all rows alike.
                let address = instruction.address().map(|at| Address { uniform: None, ..at });
                self.access(instruction, Path::Matrices(instruction.matrix_count()), address);
                return false;
            }
            LDG | STG => {
                let address = instruction.address();
                self.access(instruction, Path::Global, address);
                let writes_predicate = slot_of(instruction.predicate_destinations()[0]) != NOWHERE;
                if address.is_none() || !instruction.is_store() && writes_predicate {
                    return false;
                }
            }
            LDGSTS => {
                self.copy_to_shared(instruction);
                return true;
            }
            LD | ST => self.site(instruction, None, Some(AccessUnknown::Generic)),
            LDC | LDCU => {
                self.load_constant(instruction);
                return true;
            }
            LDL | STL => return self.spill(instruction).is_some(),
            _ => return false,
        }
        if !instruction.is_store() {
            let base = instruction.base_register().into();
            let loaded = self.value(Kind::Opaque(Origin::DATA), [base, ZERO, ZERO]);
            for to in loaded_slots(instruction) {
                self.emit(Kind::Opaque(Origin::DATA), to, [loaded, ZERO, ZERO]);
            }
        }
        true
    }

    fn site(
        &mut self,
        instruction: &Instruction,
        path: Option<Path>,
        unknown: Option<AccessUnknown>,
    ) {
        let offset = instruction.offset;
        let block = self.program.cfg.block_of(offset / Word::BYTES);
        let is_own = self.program.cfg.block(block).function == Some(0);
        self.sites.push(Site {
            offset,
            path,
            bytes: instruction.access_bytes(),
            is_store: instruction.is_store() || matches!(path, Some(Path::Copy { .. })),
            unknown: unknown.or((!is_own).then_some(AccessUnknown::Subroutine)),
            loop_depth: self.program.loop_depth(block),
            location: self.program.section.location(offset).map(Box::new),
        });
    }

    fn access(&mut self, instruction: &Instruction, path: Path, address: Option<Address>) {
        let unknown = match (Slot::try_from(self.sites.len()), address) {
            (Ok(site), Some(Address { base, scale, uniform, offset })) => {
                let mut base = Source::from(base);
                if scale > 1 {
                    base = self.value(Kind::MultiplyAdd, [base, Source::Literal(scale), ZERO]);
                }
                let offset = Source::Literal(offset.cast_unsigned());
                self.emit(Kind::Access, site, [base, uniform.map_or(ZERO, Source::from), offset]);
                None
            }
            (Err(_), _) => Some(AccessUnknown::TooLarge),
            (_, None) => Some(AccessUnknown::Instruction),
        };
        self.site(instruction, Some(path), unknown);
    }

    fn copy_to_shared(&mut self, instruction: &Instruction) {
        let (from, guard) = (instruction.address(), self.guard);
        // Lanes that fail the second predicate read nothing, and write zeros.
        self.guard = Source::TRUE;
        self.guard =
            self.value(Kind::Logic(A & B), [guard, instruction.predicate_source().into(), ZERO]);
        self.access(instruction, Path::Global, from);
        self.guard = guard;
        let path = Path::Copy { bypasses_l1: !instruction.has(Flag::LDGSTS_FILLS_L1) };
        self.access(instruction, path, from.map(|_| instruction.copy_destination()));
    }

    fn load_constant(&mut self, instruction: &Instruction) {
        let bytes = instruction.access_bytes();
        if let Some(constant) = instruction.loaded_constant().filter(|_| bytes >= 4) {
            let mut constant = Source::from(constant);
            for to in loaded_slots(instruction) {
                self.copy(to, constant);
                constant = constant.upper();
            }
            return;
        }
        let kind = if bytes >= 8 { Kind::IndexedPointer } else { Kind::Opaque(Origin::PARAMETER) };
        let index = self.value(Kind::Move, [instruction.constant_index().into(), ZERO, ZERO]);
        loaded_slots(instruction).for_each(|to| self.emit(kind, to, [index, ZERO, ZERO]));
    }

    /// Nothing else writes where the compiler spills, so those words are as good as registers.
    /// `None` for any other access of local memory.
    fn spill(&mut self, instruction: &Instruction) -> Option<()> {
        self.program.section.is_spill(instruction.offset)?.then(|| self.stack_words(instruction))?
    }

    /// Follows a load or store at a fixed place in the stack frame. `None` for any other.
    pub(crate) fn stack_words(&mut self, instruction: &Instruction) -> Option<()> {
        let (address, bytes) = (instruction.address()?, instruction.access_bytes());
        let first = u32::from(SPILLED_WORDS) + u32::try_from(address.offset).ok()? / 4;
        let is_followed = address.base == Operand::STACK_POINTER && first + 4 < u32::from(NOWHERE);
        if !is_followed {
            return None;
        }
        let kind = if bytes < 4 { Kind::Opaque(Origin::INSTRUCTION) } else { Kind::Move };
        let stored = Source::from(instruction.stored_register()).slot();
        for (at, slot) in (0..).zip(words(first as Slot, bytes)) {
            let (to, from) = match instruction.is_store() {
                true => (slot, stored.map_or(ZERO, |register| Source::of(register + at))),
                false => ((slot_of(instruction.destination()) + at).min(NOWHERE), Source::of(slot)),
            };
            self.emit(kind, to, [from, ZERO, ZERO]);
        }
        Some(())
    }
}

pub(crate) fn loaded_slots(instruction: &Instruction) -> std::ops::Range<Slot> {
    words(slot_of(instruction.destination()), instruction.access_bytes())
}

fn words(first: Slot, bytes: u8) -> std::ops::Range<Slot> {
    first..(first + Slot::from(bytes.div_ceil(4))).min(NOWHERE)
}
