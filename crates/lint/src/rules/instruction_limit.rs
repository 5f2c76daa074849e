use cubinspect_gpu::max_instructions;
use cubinspect_model::Missing;
use cubinspect_model::units::grouped;

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "instruction-limit",
    default: Level::Deny,
    summary: "A kernel has more instructions than the hardware allows.",
    why: "A kernel may have 2,000,000 instructions below compute capability 2.0 and 512,000,000 \
        from 2.0 on. The limit applies to both PTX and machine instructions. NVIDIA's recent \
        programming guides no longer list it, but cubinspect still enforces it.",
    remedy: "Split the kernel, or unroll and inline less.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let count = subject.kernel.instructions.ok_or(Missing::Code)?;
    let arch = subject.kernel.arch.ok_or(Missing::Architecture)?;
    let limit = max_instructions(arch.capability);
    Ok((count > limit).then(|| {
        Problem::new(format!(
            "has {} instructions; {arch} allows {}",
            grouped(count),
            grouped(limit)
        ))
        .value(count)
    }))
}
