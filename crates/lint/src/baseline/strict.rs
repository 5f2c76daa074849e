//! The terms under which an update says what got worse: nothing is tolerated, and no kernel is exempt.

use cubinspect_analysis::diff::{CodeLimit, KernelTerms, Terms, Tolerances};
use cubinspect_model::{Kernel, KernelName};

use crate::policy::Policy;

/// A smaller change of an estimate is not printed.
const WORK_RESOLUTION: f64 = 0.01;

pub(super) struct Strict<'a>(pub(super) &'a Policy<'a>);

impl Terms for Strict<'_> {
    fn of(&self, kernel: &Kernel) -> KernelTerms {
        let usual = self.0.of(kernel);
        let tolerances = Tolerances {
            code_growth: usual.tolerances.code_growth.and(Some(0.0)),
            work: Some(WORK_RESOLUTION),
            ..Tolerances::default()
        };
        KernelTerms { tolerances, is_exempt: false, ..usual }
    }

    fn is_third_party(&self, name: &KernelName) -> bool {
        self.0.is_third_party(name)
    }

    fn code_limits(&self) -> Vec<CodeLimit<'_>> {
        self.0.code_limits().into_iter().map(|limit| CodeLimit { growth: 0.0, ..limit }).collect()
    }
}
