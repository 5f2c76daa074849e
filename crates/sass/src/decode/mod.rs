//! From bits to instructions. No other module knows a bit position.

mod local;
mod registers;
mod table;
mod word;

pub use local::{instruction_count, local_access, stores_to_local};
pub(crate) use registers::{RegisterSet, Run, Runs};
pub use table::Table;
pub(crate) use table::{Operands, Role};
pub(crate) use word::ALWAYS;
pub use word::Word;
