use cubinspect_model::units::grouped;
use cubinspect_model::{KernelKind, Missing};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "local-limit",
    default: Level::Deny,
    summary: "A thread needs more local memory than the hardware allows.",
    why: "Stack and local arrays together may take 512 KiB per thread (16 KiB on 1.x). ptxas does \
        not warn about more, and the launch fails.",
    remedy: "Move large per-thread arrays to a buffer in global memory.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let (kernel, limits) = (subject.kernel, subject.limits()?);
    let bytes = kernel.local_memory_bytes().ok_or(Missing::Stack)?;
    let limit = limits.local_bytes_per_thread.ok_or(Missing::Limits)?;
    if bytes <= limit {
        let is_known = kernel.stack_bytes.is_some() || kernel.kind == KernelKind::Ptx;
        return if is_known { Ok(None) } else { Err(Missing::Stack) };
    }
    let message = format!(
        "uses {} bytes of local memory per thread; {} allows {}",
        grouped(bytes),
        limits.arch(),
        grouped(limit)
    );
    Ok(Some(Problem::new(message).value(bytes)))
}
