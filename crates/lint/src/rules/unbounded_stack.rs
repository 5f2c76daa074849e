use cubinspect_analysis::detail::DEFAULT_STACK_BYTES;
use cubinspect_model::units::grouped;
use cubinspect_model::{Diagnostic, DiagnosticKind, KernelKind, Missing};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "unbounded-stack",
    default: Level::Warn,
    summary: "The compiler cannot bound a kernel's stack.",
    why: "With recursion or `alloca`, each thread gets the default stack of 1,024 bytes, and a \
        deeper call corrupts memory or stops the kernel.",
    remedy: "Replace the recursion with a loop, or set the size with \
        `cudaDeviceSetLimit(cudaLimitStackSize, n)`.",
    checks: &[Check::Kernel(check), Check::Diagnostic(check_warning)],
    ..Rule::USUAL
};

const MESSAGE: &str = "its stack size cannot be determined, as with recursion";

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    if kernel.stack_understated {
        return Ok(Some(Problem {
            help: help(subject),
            ..Problem::new(
                "the compiler states a stack of 0, but a callee uses one, as with recursion",
            )
        }));
    }
    if kernel.stack_bytes.is_none() && !kernel.stack_unbounded && kernel.kind != KernelKind::Ptx {
        return Err(Missing::Stack);
    }
    Ok(kernel.stack_unbounded.then(|| Problem { help: help(subject), ..Problem::new(MESSAGE) }))
}

/// The stack size to ask for, where the input states the callee's frame.
fn help(subject: &Subject) -> Option<String> {
    let callee = subject.kernel.stack_set_by.as_ref()?;
    let bytes = subject.module.functions.iter().find(|each| each.name == *callee)?.frame_bytes?;
    Some(format!(
        "Each call of {} takes {} bytes of stack, and the default limit is {}. Replace the \
         recursion with a loop, or call `cudaDeviceSetLimit(cudaLimitStackSize, n)` with n above \
         {bytes} times the deepest recursion.",
        callee.display(),
        grouped(bytes),
        grouped(DEFAULT_STACK_BYTES)
    ))
}

fn check_warning(said: &Diagnostic) -> Option<Problem> {
    (said.kind == DiagnosticKind::UnboundedStack && !said.is_error).then(|| Problem::new(MESSAGE))
}
