use cubinspect_gpu::Limits;
use cubinspect_model::units::grouped;
use cubinspect_model::{Banks, KernelKind, Missing, Module};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "constant-limit",
    default: Level::Deny,
    summary: "A constant bank holds more than 64 KiB.",
    why: "All `__constant__` variables of a module share one bank of 65,536 bytes, and each \
        kernel's compiler-generated constants have another.",
    remedy: "Move large tables to `__device__` memory and read them through `const __restrict__` \
        pointers.",
    checks: &[Check::Module(check_module), Check::Kernel(check_kernel)],
    ..Rule::USUAL
};

fn check_module(module: &Module) -> Option<Problem> {
    overflow(module.constant_bytes.as_ref()?, Limits::of(module.arch?.capability)?, "the module's")
}

fn check_kernel(subject: &Subject) -> Verdict {
    // What a PTX kernel reaches is a part of its module's bank.
    if subject.kernel.kind == KernelKind::Ptx {
        return Ok(None);
    }
    let banks = subject.kernel.constant_bytes.as_ref().ok_or(Missing::Constants)?;
    Ok(overflow(banks, subject.limits()?, "its"))
}

fn overflow(banks: &Banks, limits: &Limits, owner: &str) -> Option<Problem> {
    let (bank, bytes) = banks.iter().find(|&(_, bytes)| bytes > limits.constant_bytes)?;
    let (used, limit) = (grouped(bytes), grouped(limits.constant_bytes));
    let message = format!(
        "{owner} constant bank {bank} holds {used} bytes; {} allows {limit}",
        limits.arch()
    );
    Some(Problem::new(message).value(bytes))
}
