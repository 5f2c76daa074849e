use cubinspect_analysis::advice;
use cubinspect_model::units::grouped;
use cubinspect_model::{Diagnostic, DiagnosticKind, Kernel, Missing, Spills, metric};

use crate::rule::{Acceptance, Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "register-spill",
    default: Level::Warn,
    summary: "A kernel, or a function that it calls, spills registers.",
    why: "Values that do not fit in registers are stored in local memory, which is far slower. \
        The values count the bytes of spill instructions in the code, as ptxas does, and not the \
        traffic at run time. Binaries record them from CUDA 12.6. Spills in a loop matter most, \
        and are listed first. A finding points at the line with most spills in the deepest \
        loop.",
    remedy: "Keep fewer values live at once, or relax the register cap. `cubinspect show` finds \
        the lines.",
    checks: &[Check::Kernel(check), Check::Diagnostic(check_warning)],
    acceptance: Acceptance::WithinTolerance,
    is_advised_apart: true,
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    let own = kernel.own_spills().ok_or(Missing::Spills)?;
    let all = kernel.stated_spills().unwrap_or(own);
    if !all.any() {
        let exact = subject.read(&metric::SPILLS).exact().ok_or(Missing::Spills);
        return subject.is_final().and(exact).map(|_| None);
    }
    let bytes = |count: i64| grouped(count.max(0).unsigned_abs());
    let mut message =
        format!("spills {} bytes of stores and {} of loads", bytes(all.stores), bytes(all.loads));
    if kernel.callee_spills().is_some_and(|callees| callees.any()) {
        message += if own.any() { ", callees included" } else { ", all in its callees" };
    }
    message.extend(kernel.registers.map(|registers| format!(", at {registers} registers")));
    message.extend(describe_place(kernel));
    Ok(Some(Problem {
        help: help(subject),
        location: kernel.worst_spill_site(),
        is_in_loop: kernel.code.worst_spill.as_ref().is_some_and(|worst| worst.loop_depth > 0),
        ..Problem::new(message).value(all.total())
    }))
}

/// Whether it spills in a loop, as far as that is known.
fn describe_place(kernel: &Kernel) -> Option<String> {
    let worst = kernel.code.worst_spill.as_ref()?;
    let mut text = match (worst.loop_depth, kernel.loop_spill_bytes()?) {
        (0, _) if !kernel.callee_spills().is_some_and(Spills::any) => {
            ", outside any loop".to_owned()
        }
        (0, _) if kernel.own_spills()?.any() => ", its own outside any loop".to_owned(),
        (0, _) => return None,
        (depth, 0) => format!(", in a loop{}", nesting(depth)),
        (depth, bytes) => format!(", {} bytes in a loop{}", grouped(bytes), nesting(depth)),
    };
    text.extend(worst.register_cap.map(|cap| format!(", under a setmaxnreg of {cap}")));
    Some(text)
}

pub(super) fn nesting(depth: u32) -> String {
    if depth > 1 { format!(", at loop depths up to {depth}") } else { String::new() }
}

pub(super) fn help(subject: &Subject) -> Option<String> {
    advice::fewer_spills(subject.row).map(|advice| advice.to_string())
}

/// A warning about a function whose values the log does not tie to a kernel.
fn check_warning(said: &Diagnostic) -> Option<Problem> {
    (said.kind == DiagnosticKind::Spill && !said.is_error).then(|| {
        let amount = said.value.map_or_else(
            || "registers".to_owned(),
            |bytes| format!("{} bytes of stores and loads", grouped(bytes)),
        );
        Problem { value: said.value, ..Problem::new(format!("spills {amount}")) }
    })
}
