use cubinspect_model::units::counted;
use cubinspect_model::{CodeDepth, Missing, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "early-load",
    default: Level::Allow,
    summary: "A global load can run before the kernel's griddepcontrol.wait.",
    why: "With programmatic dependent launch, the previous kernel may still be writing until \
        then. The compiler moves loads through `const __restrict__` pointers above the wait. \
        Loading early is safe for data that the previous kernel does not write, such as weights. \
        This needs a cubin.",
    remedy: "If the previous kernel writes that data, load it after \
        `cudaGridDependencySynchronize()`, without `__ldg` and through a pointer that is not \
        `__restrict__`.",
    checks: &[Check::Kernel(check)],
    needs: Needs::code(CodeDepth::Costs),
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    // Earlier GPUs have no such wait.
    if subject.kernel.arch.is_some_and(|arch| arch.capability.0 < 90) {
        return Ok(None);
    }
    let loads = subject.code().early_loads.as_ref().ok_or(Missing::Costs)?;
    let Some(first) = loads.first() else { return Ok(None) };
    let message = format!(
        "{} can run before its wait for the previous kernel, from offset {:#x}",
        counted(loads.len(), "global load"),
        first.offset
    );
    let problem = Problem::new(message).value(loads.len() as u64);
    Ok(Some(Problem { location: first.location.clone(), ..problem }))
}
