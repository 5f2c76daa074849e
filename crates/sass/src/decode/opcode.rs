//! What an instruction does, as far as the analyses tell instructions apart.

use cubinspect_model::Class;

macro_rules! opcodes {
    ($($name:ident)*) => {
        /// An operation, by its mnemonic. The uniform datapath shares them: `UIADD3` is `IADD3`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(clippy::upper_case_acronyms, reason = "spelled as nvdisasm spells them")]
        pub(crate) enum Opcode {
            $($name,)*
            Other,
        }

        impl Opcode {
            pub(super) fn of(mnemonic: &str) -> Opcode {
                match mnemonic.strip_prefix('U').unwrap_or(mnemonic) {
                    $(stringify!($name) => Opcode::$name,)*
                    "S2UR" => Opcode::S2R,
                    "P2UR" => Opcode::P2R,
                    _ => Opcode::Other,
                }
            }
        }
    };
}

opcodes! {
    MOV SEL PRMT SHFL VOTE S2R CS2R B2R R2UR R2UP P2R R2P PLOP3
    IADD IADD3 VIADD IMAD LEA IABS IMNMX VIMNMX VIADDMNMX ISETP
    LOP3 SHF SGXT BMSK POPC BREV FLO
    FSEL FSETP DSETP HSETP2 HFMA2 DMUL MUFU I2F I2FP F2I F2F
    LD ST LDG STG LDS STS LDSM STSM LDGSTS LDL STL LDC LDCU
    NOP BRA BSSY BSYNC WARPSYNC BAR ELECT BPT RET EXIT LEPC WARPGROUP
}

/// The few kinds of instruction that a quick scan of a whole section looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    Fp64,
    IntegerToFloat,
    LocalLoad,
    LocalStore,
    Unknown,
    Branch,
    /// To an address in a register, or an absolute one.
    IndirectBranch,
    /// To an offset in the same section.
    Call,
    /// To another section, or through a pointer.
    OutsideCall,
    Return,
    Exit,
    SetMaxRegisters,
}

impl Role {
    /// True if it may decide what runs next, or under which register cap.
    #[inline]
    pub(crate) fn affects_control(self) -> bool {
        !matches!(
            self,
            Role::Plain | Role::Fp64 | Role::IntegerToFloat | Role::LocalLoad | Role::LocalStore
        )
    }

    pub(super) fn of(key: usize, mnemonic: &str, class: Class) -> Role {
        const CALL_RELATIVE: usize = 0x944;
        match mnemonic {
            "" => Role::Unknown,
            "BRA" => Role::Branch,
            "BRX" | "BRXU" | "JMP" | "JMX" | "JMXU" => Role::IndirectBranch,
            "CALL" if key == CALL_RELATIVE => Role::Call,
            "CALL" => Role::OutsideCall,
            "RET" => Role::Return,
            "EXIT" | "KILL" | "RTT" => Role::Exit,
            "I2F" | "UI2F" => Role::IntegerToFloat,
            "LDL" => Role::LocalLoad,
            "STL" => Role::LocalStore,
            "USETMAXREG" => Role::SetMaxRegisters,
            _ if class == Class::Fp64 => Role::Fp64,
            _ => Role::Plain,
        }
    }
}

/// How an instruction uses the registers and predicates that a whole warp shares.
#[derive(Clone, Copy, Debug)]
pub(super) struct Uniformity {
    /// Its guard and all of its operands are uniform.
    pub(super) is_uniform: bool,
    /// What it writes, if anything, is uniform.
    pub(super) has_uniform_destination: bool,
    /// How many uniform registers it may write.
    pub(super) written_registers: u8,
}

impl Uniformity {
    pub(super) fn of(key: usize, mnemonic: &str) -> Uniformity {
        const SYNCS_EXCH: usize = 0x15b2;
        let is_uniform = mnemonic.starts_with('U') || matches!(mnemonic, "S2UR" | "CS2UR" | "LDCU");
        let has_uniform_destination =
            is_uniform || matches!(mnemonic, "R2UR" | "VOTEU" | "REDUX" | "CREDUX" | "MOV64IUR");
        let only_reading = ["UTMA", "UBLK", "UTC", "UCGABAR", "USET"];
        let written_registers = match mnemonic {
            "VOTEU" | "REDUX" | "CREDUX" | "UFLO" | "UP2UR" => 1,
            "ELECT" => 2,
            _ if only_reading.iter().any(|start| mnemonic.starts_with(start)) => 0,
            _ => 2 * u8::from(has_uniform_destination),
        };
        let is_uniform = is_uniform || key == SYNCS_EXCH;
        Uniformity { is_uniform, has_uniform_destination, written_registers }
    }
}
