//! The operands of loads and stores.

use super::instruction::Instruction;
use super::opcode::Opcode;
use super::operand::{Address, Operand};

/// By the field that gives the size of an access.
pub(super) const ACCESS_BYTES: [u8; 8] = [1, 1, 2, 2, 4, 8, 16, 16];

impl Instruction {
    pub(crate) fn is_store(&self) -> bool {
        matches!(self.opcode(), Opcode::ST | Opcode::STG | Opcode::STS | Opcode::STSM | Opcode::STL)
    }

    /// True for a load, atomic, copy or texture fetch whose address is global or generic.
    pub(crate) fn reads_global(&self) -> bool {
        match self.mnemonic() {
            "LD" | "LDG" | "LDGSTS" | "ATOM" | "ATOMG" | "TEX" | "TLD" | "UTMALDG" => true,
            // With bit 74, its source is shared memory.
            "UBLKCP" => !self.word.bit(74),
            _ => false,
        }
    }

    /// For arithmetic, a move or a load of a constant: true if it reads a kernel's parameter.
    pub(crate) fn reads_parameter(&self) -> bool {
        let first = self.form.target.encoding.parameters_offset;
        let mut operands = self.loaded_constant().into_iter().chain(self.sources());
        operands
            .any(|each| matches!(each, Operand::Constant { bank: 0, offset } if offset >= first))
    }

    /// For `S2R`: true for `SR_SWINHI`, the upper half of a generic pointer to shared memory.
    pub(crate) fn reads_shared_window(&self) -> bool {
        self.word.register(72) == 0x2f
    }

    /// What each thread moves; for `LDSM` and `STSM`, a row of a matrix.
    pub(crate) fn access_bytes(&self) -> u8 {
        match self.opcode() {
            Opcode::LDSM | Opcode::STSM => 16,
            _ => ACCESS_BYTES[self.word.bits(73, 3) as usize],
        }
    }

    /// How many matrices `LDSM` or `STSM` moves.
    pub(crate) fn matrix_count(&self) -> u8 {
        1 << self.word.bits(72, 2).min(2)
    }

    /// The first register that a store writes to memory.
    pub(crate) fn stored_register(&self) -> Operand {
        self.general(32)
    }

    /// The register that any load or store takes its address from.
    pub(crate) fn base_register(&self) -> Operand {
        self.register(24)
    }

    /// Of a global, shared or local load or store; for `LDGSTS`, where it reads. `None` where
    /// more decides which bytes it moves: a second guard, or an unusual size.
    pub(crate) fn address(&self) -> Option<Address> {
        let word = self.word;
        let uniform_at = if self.is_store() { 64 } else { 32 };
        let address = Address {
            base: self.general(24),
            scale: 1,
            uniform: word.has_uniform_operand().then(|| self.uniform(uniform_at)),
            offset: word.signed_bits(40, 24),
        };
        match self.opcode() {
            Opcode::LDL | Opcode::STL => Some(address),
            Opcode::LDS | Opcode::STS => {
                Some(Address { scale: [1, 4, 8, 16][word.bits(78, 2) as usize], ..address })
            }
            Opcode::LDSM | Opcode::STSM => {
                (word.bits(72, 2) < 3 && word.bits(79, 2) == 0).then_some(address)
            }
            Opcode::LDG | Opcode::STG => {
                let has_second_guard = !self.is_store() && word.bits(64, 4) != 0;
                let uniform = address.uniform.filter(|_| !self.has_descriptor());
                (matches!(word.bits(0, 8), 0x81 | 0x86) && !has_second_guard)
                    .then_some(Address { uniform, ..address })
            }
            Opcode::LDGSTS => {
                // With bit 82, the source's low bits hold a size.
                let is_usual =
                    !word.bit(82) && (self.has_descriptor() || word.bits(0, 12) != 0xfae);
                let offset = word.signed_bits(32, 12);
                is_usual.then_some(Address { uniform: None, offset, ..address })
            }
            _ => None,
        }
    }

    /// The same for any access, atomic and generic ones too. It may lack a uniform addend.
    pub(crate) fn approximate_address(&self) -> Address {
        let offset =
            if self.opcode() == Opcode::LDGSTS { 0 } else { self.word.signed_bits(40, 24) };
        self.address().unwrap_or(Address {
            base: self.general(24),
            scale: 1,
            uniform: None,
            offset,
        })
    }

    /// Where `LDGSTS` writes.
    pub(crate) fn copy_destination(&self) -> Address {
        Address {
            base: self.general(16),
            scale: 1,
            uniform: (self.word.bits(0, 12) == 0xdae).then(|| self.uniform(64)),
            offset: self.word.signed_bits(44, 20),
        }
    }

    /// For `LDC` and `LDCU`: the register that is added to the constant's offset.
    pub(crate) fn constant_index(&self) -> Operand {
        if self.word.key() == 0xab9 { Operand::Zero } else { self.base_register() }
    }

    /// What `LDC` or `LDCU` loads, if no register bears on it.
    pub(crate) fn loaded_constant(&self) -> Option<Operand> {
        let is_banked = matches!(self.word.key(), 0xab9 | 0xb82 | 0x17ac);
        (is_banked && self.constant_index() == Operand::Zero).then(|| self.constant())
    }

    /// True if the uniform register describes a global access, and is no addend.
    fn has_descriptor(&self) -> bool {
        self.word.bit(76)
    }
}
