use cubinspect_model::{Diagnostic, DiagnosticKind, KernelKind, Missing, Reporter};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "launch-bounds-ignored",
    default: Level::Warn,
    summary: "ptxas ignores the minimum block count of `__launch_bounds__`.",
    why: "If the blocks asked for cannot be resident together, ptxas drops the request and the \
        register cap with it. The limits differ by architecture: 2,048 threads fit on sm_80, and \
        1,536 on sm_86. A cubin does not record the request, so this needs PTX or a log.",
    remedy: "Ask for fewer blocks on this architecture. `cubinspect bounds` shows what fits.",
    checks: &[Check::Launch(check), Check::Diagnostic(check_warning)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    let Some(blocks) = kernel.min_blocks else {
        let is_told = match (kernel.kind, kernel.reported_by) {
            (KernelKind::Ptx, _) | (_, Some(Reporter::Ptxas | Reporter::Linker)) => true,
            (kind, _) => kind == KernelKind::Cubin && kernel.max_threads.is_none(),
        };
        return if is_told { Ok(None) } else { Err(Missing::MinBlocks) };
    };
    let Some(threads) = kernel.max_threads else {
        let problem = Problem::new(format!(
            "asks for {blocks} blocks per SM but gives no block size, so ptxas ignores it"
        ));
        return Ok(Some(problem.help("Add .maxntid or .reqntid.")));
    };
    let limits = subject.limits()?;
    let most = limits.max_min_blocks(threads);
    Ok((blocks > most).then(|| {
        let message = format!(
            "asks for {blocks} blocks of {threads} threads, but an SM of {} holds {most}, so ptxas ignores it",
            limits.arch()
        );
        let help = format!("Ask for at most {most} blocks. That sets a register cap, which may cause spills; `cubinspect tune` shows which block counts do not.");
        Problem::new(message).help(help).value(blocks)
    }))
}

fn check_warning(said: &Diagnostic) -> Option<Problem> {
    (said.kind == DiagnosticKind::LaunchBoundsIgnored && !said.is_error).then(|| {
        Problem::new(if said.text.contains("out of range") {
            "its launch bounds ask for more blocks or threads than an SM holds, so ptxas ignores them"
        } else {
            "a minimum block count is given without a block size, so ptxas ignores it"
        })
    })
}
