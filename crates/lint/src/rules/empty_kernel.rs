use cubinspect_model::{Missing, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "empty-kernel",
    default: Level::Allow,
    summary: "A kernel's body only prints a message, traps or returns.",
    why: "An `#if` on `__CUDA_ARCH__` may have removed the real body for this architecture. The \
        kernel then launches, and does nothing or stops the program. This needs PTX, or a cubin \
        for sm_70 or later.",
    remedy: "Check the conditions around the body, and the architectures that are built.",
    checks: &[Check::Kernel(check)],
    needs: Needs::INSTRUCTIONS,
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let is_empty = subject.kernel.empty.ok_or(Missing::Instructions)?;
    let deed = if subject.kernel.only_prints { "print a message" } else { "trap or return" };
    Ok(is_empty.then(|| Problem::new(format!("does nothing but {deed}"))))
}
