//! Comparing two builds: their files, then their kernels, then each pair's values.
//!
//! All kernels are paired before a filter has its say, so that it changes no verdict.

mod arguments;
mod aspect;
mod body;
mod causes;
mod changes;
mod code_change;
mod comparison;
mod conflicts;
mod deltas;
mod edits;
mod files;
mod keys;
mod opcodes;
mod pairing;
mod renames;
mod same_name;
mod side;
mod targets;
mod terms;
mod third_party;
mod unchanged;
mod verdicts;
mod work;

pub use arguments::sketch;
pub use aspect::Aspect;
pub use causes::{Cause, CauseKind};
pub use changes::{Basis, Change, Metrics, Status};
pub use code_change::CodeChange;
pub use comparison::{Comparison, FileChanges, Overlap, Totals, compare};
pub(crate) use files::without_release;
pub use files::{pair_files, short_names};
pub use opcodes::{OpcodeChange, OpcodeChanges};
pub use side::{BaselineKernel, Side};
pub use terms::{CodeLimit, KernelTerms, Terms, Tolerances};
pub use third_party::{FamilyMetrics, FamilyTotals};
pub use verdicts::{Former, Gap, Lacking};
pub use work::WithoutWork;
