use cubinspect_analysis::advice::DEBUG_BUILD_FIX;
use cubinspect_model::Missing;

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "debug-build",
    default: Level::Warn,
    summary: "Device code was compiled with -G.",
    why: "-G turns optimization off, which makes kernels several times slower, and their \
        registers, stack and code differ from a release build's. Performance warnings and advice \
        are therefore left out; errors are not. -lineinfo does not count. In a log, -G is found \
        only if all of nvcc's command lines have it.",
    remedy: DEBUG_BUILD_FIX,
    checks: &[Check::Kernel(check)],
    is_advised_apart: true,
    ..Rule::USUAL
};

/// `explained::fold_debug_builds` makes one finding of these.
fn check(subject: &Subject) -> Verdict {
    Ok(subject.kernel.debug.ok_or(Missing::BuildType)?.then(Problem::default))
}
