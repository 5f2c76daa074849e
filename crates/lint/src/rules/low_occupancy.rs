use cubinspect_analysis::advice;
use cubinspect_model::units::{counted, percent};
use cubinspect_model::{CodeDepth, Limiter, Missing, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "low-occupancy",
    default: Level::Allow,
    summary: "A kernel's occupancy is below 25%.",
    why: "With few resident warps, the SM cannot hide memory latency. Kernels that are tuned for \
        low occupancy, such as large GEMMs, can still be fast. For another threshold, use \
        --min-occupancy.",
    remedy: "Reduce the resource that limits it, or choose another block size. `cubinspect show` \
        says how.",
    checks: &[Check::Launch(check)],
    needs: Needs::code(CodeDepth::Pressure),
    is_advised_apart: true,
    ..Rule::USUAL
};

const THRESHOLD: f64 = 0.25;

fn check(subject: &Subject) -> Verdict {
    let occupancy = subject.occupancy()?;
    // A launch that fails is another rule's error.
    if occupancy.fraction >= THRESHOLD || occupancy.blocks_per_sm == 0 {
        return subject.is_final().and(subject.has_known_dynamic_shared()).map(|()| None);
    }
    shortfall(subject, &format!("below {} is low", percent(THRESHOLD))).map(Some)
}

/// An occupancy that is not enough, what limits it, and what more would take.
pub(super) fn shortfall(subject: &Subject, wanted: &str) -> Result<Problem, Missing> {
    let (occupancy, limits) = (subject.occupancy()?, subject.limits()?);
    let message = format!(
        "has {} occupancy on {} ({} of {} threads, limited by {}); {wanted}",
        occupancy.percent(),
        occupancy.arch,
        counted(occupancy.blocks_per_sm as usize, "block"),
        occupancy.block_size,
        Limiter::join(&occupancy.limited_by),
    );
    let help = advice::more_warps(subject.row)
        .filter(|_| !occupancy.upper_bound)
        .map(|advice| advice.to_string());
    Ok(Problem {
        help,
        ..Problem::new(message).value(limits.warps_per_sm - occupancy.warps_per_sm)
    })
}
