//! Comparing two builds: their files, then their kernels, then each pair's values.
//!
//! All kernels are paired before a filter has its say, so that it changes no verdict.

mod aspect;
mod block_sizes;
mod body;
mod causes;
mod changes;
mod code_change;
mod comparison;
mod conflicts;
mod deltas;
mod edits;
pub mod evidence;
mod files;
mod keys;
mod omissions;
mod opcodes;
mod pairing;
mod provenance;
mod side;
mod targets;
mod terms;
mod third_party;
mod timing;
mod verdicts;
mod work;
mod worst;

pub use aspect::Aspect;
pub use causes::{Cause, CauseKind};
pub use changes::{Basis, Change, Metrics, Status};
pub use code_change::CodeChange;
pub use comparison::{Comparison, FileChanges, Overlap, Totals, compare};
pub use edits::compilation;
pub(crate) use files::without_release;
pub use files::{pair_files, recorded_names, short_names, stable_paths};
pub use opcodes::{OpcodeChange, OpcodeChanges};
pub use side::{BaselineKernel, Side};
pub use terms::{CodeLimit, KernelTerms, Terms, Tolerances};
pub use third_party::{FamilyMetrics, FamilyTotals};
pub use timing::{KernelLaunches, KernelTiming, Timing};
pub use verdicts::{Former, Gap, Lacking, LeftOut};
pub use work::WithoutWork;
