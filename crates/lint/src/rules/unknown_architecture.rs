use cubinspect_gpu::Limits;
use cubinspect_model::Missing;

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "unknown-architecture",
    default: Level::Warn,
    summary: "A kernel is built for an architecture whose limits are not known.",
    why: "Its resources are reported, but no limits are guessed, so it has no occupancy and the \
        hardware limits are not checked.",
    remedy: "Upgrade cubinspect.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let arch = subject.kernel.arch.ok_or(Missing::Architecture)?;
    Ok(Limits::of(arch.capability).is_none().then(|| {
        Problem::new(format!(
            "the limits of {arch} are not known, so they and its occupancy are not checked"
        ))
    }))
}
