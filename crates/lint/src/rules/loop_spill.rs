use cubinspect_model::units::grouped;
use cubinspect_model::{Missing, metric};

use super::register_spill::{help, nesting};
use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "loop-spill",
    default: Level::Allow,
    summary: "A kernel spills registers inside a loop.",
    why: "A spill outside any loop runs once, and one inside runs in every iteration. Deny this \
        rule to fail only on the spills that cost time. It counts the kernel's own spills, in a \
        cubin for sm_70 or later from CUDA 12.6 or later.",
    remedy: "Keep fewer values live through the loop, or relax the register cap. `cubinspect \
        show` finds the lines.",
    checks: &[Check::Kernel(check)],
    is_advised_apart: true,
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    let bytes = subject.read(&metric::LOOP_SPILLS).whole().ok_or(Missing::LoopSpills)?;
    if bytes == 0 {
        return Ok(None);
    }
    let mut message = format!("spills {} bytes of stores and loads in a loop", grouped(bytes));
    let worst = kernel.code.worst_spill.as_ref();
    message.extend(worst.map(|worst| nesting(worst.loop_depth)));
    Ok(Some(Problem {
        help: help(subject),
        location: kernel.worst_spill_site(),
        ..Problem::new(message).value(bytes)
    }))
}
