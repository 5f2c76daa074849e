//! Lowers the instructions that reach memory.

use cubinspect_model::{AccessUnknown, CodeLocation, Space};

use super::fields::Fields;
use super::ir::table::{A, B};
use super::ir::{Kind, NOWHERE, SPILLED_WORDS, Slot, Source};
use super::lower::Lowering;
use super::value::Origin;
use crate::decode::Word;

const ZERO: Source = Source::ZERO;

/// How the hardware serves an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Path {
    Global,
    SharedLoad,
    SharedStore,
    /// `ldmatrix` or `stmatrix`, of this many matrices.
    Matrices(u8),
    /// The half of `cp.async` that writes shared memory. The site before it is the other half.
    Copy {
        bypasses_l1: bool,
    },
}

/// One instruction's access to one space.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub(super) offset: u32,
    /// `None` for a generic address.
    pub(super) path: Option<Path>,
    pub(super) bytes: u8,
    pub(super) is_store: bool,
    /// Set if no launch can make it known.
    pub(super) unknown: Option<AccessUnknown>,
    pub(super) loop_depth: u32,
    pub(super) location: Option<Box<CodeLocation>>,
}

impl Path {
    pub(super) fn space(self) -> Space {
        if self == Path::Global { Space::Global } else { Space::Shared }
    }
}

fn signed_field(word: Word, at: u32, size: u32) -> Source {
    Source::Literal(((word.bits(at, size) << (32 - size)) as i32 >> (32 - size)) as u32)
}

fn width(word: Word) -> u8 {
    [1, 1, 2, 2, 4, 8, 16, 16][word.bits(73, 3) as usize]
}

impl Lowering<'_> {
    /// False if the instruction's results are yet to be lowered.
    pub(super) fn memory(&mut self, index: u32, fields: &Fields) -> bool {
        let (word, base) = (fields.word, fields.general(24));
        let addend = |at| if word.has_uniform_operand() { fields.uniform(at) } else { ZERO };
        let (bytes, offset) = (width(word), signed_field(word, 40, 24));
        let is_store = fields.name.starts_with("ST");
        let uniform_at = if is_store { 64 } else { 32 };
        match fields.name {
            "LDS" | "STS" => {
                let scaled = match word.bits(78, 2) {
                    0 => base,
                    scale => {
                        self.value(Kind::MultiplyAdd, [base, Source::Literal(2 << scale), ZERO])
                    }
                };
                let path = if is_store { Path::SharedStore } else { Path::SharedLoad };
                self.access(
                    index,
                    path,
                    bytes,
                    is_store,
                    Some([scaled, addend(uniform_at), offset]),
                );
            }
            // A uniform addend moves all rows alike.
            "LDSM" | "STSM" => {
                let is_usual = word.bits(72, 2) < 3 && word.bits(79, 2) == 0;
                let path = Path::Matrices(1 << word.bits(72, 2).min(2));
                self.access(index, path, 16, is_store, is_usual.then_some([base, ZERO, offset]));
                return false;
            }
            "LDG" | "STG" => {
                // With bit 76, the uniform register describes the access, and is no addend.
                let addend = if fields.bit(76) { ZERO } else { addend(uniform_at) };
                let has_second_guard = !is_store && word.bits(64, 4) != 0;
                let is_usual = matches!(word.bits(0, 8), 0x81 | 0x86) && !has_second_guard;
                self.access(
                    index,
                    Path::Global,
                    bytes,
                    is_store,
                    is_usual.then_some([base, addend, offset]),
                );
                if !is_usual || !is_store && word.bits(81, 3) != 7 {
                    return false;
                }
            }
            "LDGSTS" => {
                self.copy_to_shared(index, fields);
                return true;
            }
            "LD" | "ST" => self.site(index, None, bytes, is_store, Some(AccessUnknown::Generic)),
            "LDC" | "LDCU" => {
                self.load_constant(fields);
                return true;
            }
            "LDL" | "STL" => return self.spill(index, fields),
            _ => return false,
        }
        if !is_store {
            let loaded = self.value(Kind::Opaque(Origin::DATA), [base, ZERO, ZERO]);
            for to in words(fields.to(), bytes) {
                self.emit(Kind::Opaque(Origin::DATA), to, [loaded, ZERO, ZERO]);
            }
        }
        true
    }

    fn site(
        &mut self,
        index: u32,
        path: Option<Path>,
        bytes: u8,
        is_store: bool,
        unknown: Option<AccessUnknown>,
    ) {
        let (offset, block) = (index * Word::BYTES, self.program.cfg.block_of(index));
        let is_own = self.program.cfg.block(block).function == Some(0);
        self.sites.push(Site {
            offset,
            path,
            bytes,
            is_store,
            unknown: unknown.or((!is_own).then_some(AccessUnknown::Subroutine)),
            loop_depth: self.program.loop_depth(block),
            location: self.program.section.location(offset).map(Box::new),
        });
    }

    fn access(
        &mut self,
        index: u32,
        path: Path,
        bytes: u8,
        is_store: bool,
        address: Option<[Source; 3]>,
    ) {
        let unknown = match (Slot::try_from(self.sites.len()), address) {
            (Ok(site), Some(address)) => {
                self.emit(Kind::Access, site, address);
                None
            }
            (Err(_), _) => Some(AccessUnknown::TooLarge),
            (_, None) => Some(AccessUnknown::Instruction),
        };
        self.site(index, Some(path), bytes, is_store, unknown);
    }

    fn copy_to_shared(&mut self, index: u32, fields: &Fields) {
        let (word, guard) = (fields.word, self.guard);
        // With bit 82, the source's low bits hold a size.
        let is_usual = !fields.bit(82) && (fields.bit(76) || word.bits(0, 12) != 0xfae);
        let from = [fields.general(24), ZERO, signed_field(word, 32, 12)];
        let addend = if word.bits(0, 12) == 0xdae { fields.uniform(64) } else { ZERO };
        let to = [fields.general(16), addend, signed_field(word, 44, 20)];
        // Lanes that fail the second predicate read nothing, and write zeros.
        self.guard = Source::TRUE;
        self.guard = self.value(Kind::Logic(A & B), [guard, fields.predicate(87), ZERO]);
        self.access(index, Path::Global, width(word), false, is_usual.then_some(from));
        self.guard = guard;
        let path = Path::Copy { bypasses_l1: !fields.bit(81) };
        self.access(index, path, width(word), true, is_usual.then_some(to));
    }

    fn load_constant(&mut self, fields: &Fields) {
        let bytes = width(fields.word);
        let is_direct = fields.word.opcode() == 0xab9;
        let at = if is_direct { ZERO } else { fields.register(24) };
        let is_plain = is_direct || matches!(fields.word.opcode(), 0xb82 | 0x17ac);
        let mut constant = fields.constant();
        if is_plain && at == ZERO && bytes >= 4 {
            for to in words(fields.to(), bytes) {
                self.copy(to, constant);
                constant = constant.upper();
            }
            return;
        }
        let kind = if bytes >= 8 { Kind::IndexedPointer } else { Kind::Opaque(Origin::PARAMETER) };
        let at = self.value(Kind::Move, [at, ZERO, ZERO]);
        words(fields.to(), bytes).for_each(|to| self.emit(kind, to, [at, ZERO, ZERO]));
    }

    /// Nothing else writes where the compiler spills, so those words are as good as registers.
    fn spill(&mut self, index: u32, fields: &Fields) -> bool {
        let (word, bytes) = (fields.word, width(fields.word));
        let first = u32::from(SPILLED_WORDS) + word.bits(40, 24) / 4;
        let is_followed = self.program.section.is_spill(index * Word::BYTES) == Some(true)
            && word.register(24) == 1
            && first + 4 < u32::from(NOWHERE);
        if !is_followed {
            return false;
        }
        for (at, slot) in (0..).zip(words(first as Slot, bytes)) {
            let (to, from) = match (fields.name, fields.general(32).slot()) {
                ("LDL", _) => ((fields.to() + at).min(NOWHERE), Source::of(slot)),
                (_, register) => {
                    (slot, register.map_or(ZERO, |register| Source::of(register + at)))
                }
            };
            self.emit(
                if bytes < 4 { Kind::Opaque(Origin::INSTRUCTION) } else { Kind::Move },
                to,
                [from, ZERO, ZERO],
            );
        }
        true
    }
}

fn words(first: Slot, bytes: u8) -> std::ops::Range<Slot> {
    first..(first + Slot::from(bytes.div_ceil(4))).min(NOWHERE)
}
