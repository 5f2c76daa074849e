//! Which GPUs a change of targets leaves without code.

use std::fmt;

use cubinspect_gpu::{Limits, compatibility};
use cubinspect_model::units::listed;
use cubinspect_model::{Arch, Capability};

/// Stands for GPUs that do not exist yet, which only plain PTX reaches.
const FUTURE: Capability = Capability(990);

/// An architecture that a kernel is no longer built for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TargetLoss {
    pub(super) arch: Option<Arch>,
    /// The `a` or `f` target that took its place.
    pub(super) narrowed_to: Option<Arch>,
    pub(super) stranded: Vec<Capability>,
}

impl fmt::Display for TargetLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = Arch::label(self.arch);
        match self.narrowed_to {
            Some(narrower) => write!(f, "{target} became {narrower}")?,
            None => write!(f, "no longer built for {target}")?,
        }
        let name = |&gpu: &Capability| match gpu {
            FUTURE => "future GPUs".to_owned(),
            _ => Arch::sm(gpu.0).to_string(),
        };
        match self.stranded.is_empty() {
            true => Ok(()),
            false => write!(f, ", which strands {}", listed(self.stranded.iter().map(name), 8)),
        }
    }
}

/// The GPUs that ran `old` and run none of `now`.
pub(super) fn stranded(old: Arch, now: &[Arch]) -> Vec<Capability> {
    let gpus = Limits::all().iter().map(|limits| limits.capability).chain([FUTURE]);
    let is_stranded = |&gpu: &Capability| {
        compatibility::runs(old, gpu) && !now.iter().any(|&arch| compatibility::runs(arch, gpu))
    };
    gpus.filter(is_stranded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_that_some_gpu_feels_strands_any() {
        let after = |old: &str, now: &[&str]| {
            stranded(
                old.parse().unwrap(),
                &now.iter().map(|arch| arch.parse().unwrap()).collect::<Vec<_>>(),
            )
        };
        assert_eq!(after("sm_90", &["sm_90a"]), []);
        assert_eq!(after("compute_90", &["compute_80"]), []);
        assert_eq!(after("sm_100", &["sm_100a"])[0], Capability(103));
        assert!(after("compute_120", &["sm_120", "compute_120f"]).contains(&FUTURE));
    }
}
