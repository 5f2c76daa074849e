use cubinspect_model::units::grouped;
use cubinspect_model::{CostKind, Diagnostic, DiagnosticKind, Kernel, Missing, Needs};

use crate::rule::{Acceptance, Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "local-memory",
    default: Level::Allow,
    summary: "A kernel uses local memory.",
    why: "Spills, arrays that are indexed at run time, and calls that are not inlined all live in \
        local memory, which is as slow as global memory. For a cubin of sm_70 or later, the \
        finding tells which it is.",
    remedy: "Index arrays with constants (unroll the loop), or move them to shared memory. If the \
        array is in a parameter, declare that `const __grid_constant__`.",
    checks: &[Check::Kernel(check), Check::Diagnostic(check_warning)],
    needs: Needs::INSTRUCTIONS,
    acceptance: Acceptance::WithinTolerance,
    is_advised_apart: true,
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    if kernel.has_open_ended_stack() {
        return Ok(Some(
            Problem::new("uses an unbounded amount of local memory").aspect("unbounded"),
        ));
    }
    match kernel.local_memory_bytes().ok_or(Missing::Stack)? {
        0 => kernel.stack_bytes.map(|_| None).ok_or(Missing::Stack),
        bytes => Ok(Some(with_cause(problem(bytes), kernel))),
    }
}

/// Adds what the memory is for, where the machine code tells: the likeliest cause first.
fn with_cause(mut problem: Problem, kernel: &Kernel) -> Problem {
    let (array, call) = (kernel.code.cost(CostKind::LocalArray), kernel.code.cost(CostKind::Call));
    let callee = call.and_then(|call| call.worst.detail.as_deref()).unwrap_or("a function");
    let (cause, help) = if let Some(array) = array.filter(|array| array.count > 0) {
        problem.location = array.worst.own_line();
        problem.is_in_loop = array.in_loops > 0;
        let place = if array.in_loops > 0 { " in a loop" } else { "" };
        (format!("for an array that is indexed at run time{place}"), RULE.remedy)
    } else if kernel.spills() {
        problem.location = kernel.worst_spill_site();
        ("for spills".to_owned(), "Keep fewer values live at once, or relax the register cap.")
    } else if callee.contains("vprintf") {
        problem.location = call.and_then(|call| call.worst.own_line());
        ("for the arguments of printf".to_owned(), "It goes away with the printf.")
    } else if let Some(call) = call.filter(|call| call.count > 0) {
        problem.location = call.worst.own_line();
        (format!("and calls {callee}"), "If the call needs it, inlining the callee may free it.")
    } else if array.is_some() || callee.starts_with("__internal_trig") {
        let help = "Only very large arguments take that path, so it normally costs no time.";
        ("in the slow path of a function such as sinf".to_owned(), help)
    } else {
        return problem;
    };
    problem.message += &format!(", {cause}");
    problem.help(help)
}

fn check_warning(said: &Diagnostic) -> Option<Problem> {
    (said.kind == DiagnosticKind::LocalMemory && !said.is_error)
        .then(|| said.value.map_or_else(|| Problem::new("uses local memory"), problem))
}

fn problem(bytes: u64) -> Problem {
    Problem::new(format!("uses {} bytes of local memory per thread", grouped(bytes))).value(bytes)
}
