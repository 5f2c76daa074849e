//! From bits to instructions. No other module knows a bit position.
//!
//! A target's [`Table`] turns a [`Word`] into an [`Instruction`]. Scans of whole sections have
//! quicker paths: [`Table::role`], [`Table::shortcuts`] and [`mix`].

mod alu;
mod constant;
mod flags;
mod form;
mod instruction;
mod local;
mod memory;

mod modifiers;
mod opcode;
mod operand;
mod registers;
mod scan;
mod scoreboard;
mod shortcuts;
mod table;
mod target;
mod warpgroup;
mod word;

pub(crate) use alu::BooleanOp;
pub(crate) use constant::ConstantAccess;
pub(crate) use flags::Flag;
pub(crate) use form::Registers;
pub(crate) use instruction::Instruction;
pub use local::{instruction_count, local_access};
pub use modifiers::{can_combine, modifiers_of};
pub(crate) use opcode::{Opcode, Role};
pub(crate) use operand::{Address, BranchTest, Operand, Predicate, SpecialRegister};
pub(crate) use registers::{RegisterSet, Run, Runs};
pub(crate) use scan::has_immediate;
pub use scan::{Census, mix};
pub use table::{Table, mnemonics};
pub use word::Word;
