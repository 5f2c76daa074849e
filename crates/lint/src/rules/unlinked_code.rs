use cubinspect_model::{KernelKind, Missing};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "unlinked-code",
    default: Level::Warn,
    summary: "A kernel is not linked yet, so its resources are not final.",
    why: "With separate compilation (-rdc, -dc), registers, stack and shared memory are decided \
        by the device link, and can grow severalfold.",
    remedy: "Check the linked library or executable instead.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    match (subject.kernel.linked, subject.kernel.kind) {
        (Some(false), _) => Ok(Some(Problem::new(
            "is not linked yet, so its registers, stack and shared memory may grow",
        ))),
        (None, KernelKind::Log) => Err(Missing::FinalValues),
        _ => Ok(None),
    }
}
