//! What the user has set for a comparison.

use cubinspect_model::{Kernel, KernelName, Launch};

/// How much worse a kernel may get before it is a regression. `None` is not at all; for code it is
/// without limit, and for work it is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerances {
    /// A share of the SM's warp slots.
    pub occupancy: Option<f64>,
    pub spill_bytes: Option<u64>,
    pub stack_bytes: Option<u64>,
    /// A share of a kernel's code.
    pub code_growth: Option<f64>,
    /// A share of a kernel's work.
    pub work: Option<f64>,
}

impl Tolerances {
    #[must_use]
    pub fn or(self, other: Tolerances) -> Tolerances {
        Tolerances {
            occupancy: self.occupancy.or(other.occupancy),
            spill_bytes: self.spill_bytes.or(other.spill_bytes),
            stack_bytes: self.stack_bytes.or(other.stack_bytes),
            code_growth: self.code_growth.or(other.code_growth),
            work: self.work.or(other.work),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct KernelTerms {
    /// What the user has said of its launch. Both sides are judged at this block.
    pub launch: Launch,
    pub tolerances: Tolerances,
    /// It may get worse.
    pub is_exempt: bool,
}

/// A limit on the growth of some kernels' code together.
pub struct CodeLimit<'a> {
    /// Whose code it is, for a message.
    pub subject: String,
    pub growth: f64,
    pub covers: Box<dyn Fn(&Kernel) -> bool + 'a>,
}

pub trait Terms: Sync {
    fn of(&self, kernel: &Kernel) -> KernelTerms;

    fn is_third_party(&self, name: &KernelName) -> bool;

    fn code_limits(&self) -> Vec<CodeLimit<'_>>;
}

/// The same terms for every kernel.
impl Terms for KernelTerms {
    fn of(&self, _: &Kernel) -> KernelTerms {
        *self
    }

    fn is_third_party(&self, _: &KernelName) -> bool {
        false
    }

    fn code_limits(&self) -> Vec<CodeLimit<'_>> {
        Vec::new()
    }
}
