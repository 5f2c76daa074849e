use cubinspect_model::units::grouped;

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "shared-opt-in",
    default: Level::Warn,
    summary: "A launch needs an opt-in for its shared memory.",
    why: "A kernel with more than 48 KiB of static and dynamic shared memory fails to launch with \
        \"invalid argument\" unless the host code has raised the kernel's limit. cubinspect \
        cannot see whether it has.",
    remedy: "Call `cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, \
        bytes)` before the launch.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    // Triton's launcher opts in by itself.
    let is_tritons = subject.given.dynamic_shared.is_none();
    if subject.launch().dynamic_shared_bytes() == 0 || is_tritons {
        return Ok(None);
    }
    let (bytes, limits) = (subject.shared_bytes()?, subject.limits()?);
    Ok((bytes > limits.shared_per_block && bytes <= limits.max_shared_per_block).then(|| {
        let message = format!("needs {}; more than {} needs an opt-in", subject.shared_in_words(), grouped(limits.shared_per_block));
        let help = format!(
            "Call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {}) before the launch.",
            subject.launch().dynamic_shared_bytes()
        );
        Problem::new(message).help(help).value(bytes)
    }))
}
