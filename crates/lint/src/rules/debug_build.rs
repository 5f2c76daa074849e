use cubinspect_analysis::advice::DEBUG_BUILD_FIX;
use cubinspect_model::Missing;

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "debug-build",
    default: Level::Warn,
    summary: "Device code was compiled with -G.",
    why: "-G turns optimization off, which makes kernels several times slower, and their \
        registers, stack and code say nothing of a release build. The warnings and the advice \
        about speed are left out for them; errors stay. -lineinfo is no debug build. A log \
        tells only if it has nvcc's command lines, and they agree.",
    remedy: DEBUG_BUILD_FIX,
    checks: &[Check::Kernel(check)],
    is_advised_apart: true,
    ..Rule::USUAL
};

/// `explained::fold_debug_builds` makes one finding of these.
fn check(subject: &Subject) -> Verdict {
    Ok(subject.kernel.debug.ok_or(Missing::BuildType)?.then(Problem::default))
}
