use cubinspect_model::{Diagnostic, DiagnosticKind, Missing, Reporter};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "compiler-advisory",
    default: Level::Warn,
    summary: "ptxas warns of a performance loss.",
    why: "These messages are easy to miss in a long log: serialized `wgmma`, an ignored \
        `setmaxnreg` or register cap, an injected wait. This needs the build log.",
    remedy: "Each finding says what to change.",
    checks: &[Check::Diagnostic(check), Check::Kernel(has_log)],
    ..Rule::USUAL
};

fn has_log(subject: &Subject) -> Verdict {
    match subject.kernel.reported_by {
        Some(Reporter::Ptxas | Reporter::Linker) => Ok(None),
        _ => Err(Missing::CompilerMessages),
    }
}

fn check(said: &Diagnostic) -> Option<Problem> {
    use DiagnosticKind::*;
    // The compiler's own reason, without its code and the mangled name.
    let reason = |after: &str| {
        let rest = said.text.split_once(after).map_or(&*said.text, |(_, rest)| rest);
        let end = [" in the function '", " for the function '", " in function '"]
            .iter()
            .find_map(|mark| rest.find(mark));
        rest[..end.unwrap_or(rest.len())].trim_matches([' ', ';', '.']).to_owned()
    };
    let (aspect, message, help) = match said.kind {
        _ if said.is_error => return None,
        WgmmaSerialized => (
            "wgmma",
            format!("its wgmma instructions are serialized and no longer overlap, due to {}", reason("due to")),
            "Give the kernel more registers or a smaller tile, inline what it calls, and leave the accumulators alone between wgmma.fence and wgmma.wait_group.",
        ),
        SetmaxnregIgnored => (
            "setmaxnreg",
            format!("setmaxnreg is ignored, so registers are not reallocated between warpgroups: {}", reason("ignored")),
            "Fix the register count at entry with __launch_bounds__(threads, blocks) or __maxnreg__, and build without -G, -rdc and calls to extern functions such as printf.",
        ),
        WaitInjected => (
            "injected-wait",
            format!("the compiler added a wait that stalls the tensor cores: {}", reason(") ")),
            "Wait for the wgmma group yourself before its registers are used.",
        ),
        RegisterCapRaised => (
            "register-cap",
            said.value.zip(said.limit).map_or_else(|| said.text.clone(), |(asked, least)| {
                format!("a cap of {asked} registers is below the minimum that ptxas allows, and was raised to {least}")
            }),
            "Raise -maxrregcount or __maxnreg__, or remove it.",
        ),
        RegisterCapIgnored => (
            "register-cap",
            "a register cap is above what the hardware has, and is ignored".to_owned(),
            "Lower -maxrregcount or __maxnreg__, or remove it.",
        ),
        DoublePrecision => ("double-precision", "the code computes in double precision".to_owned(), super::double_precision::RULE.remedy),
        PerformanceLoss => ("other", reason("Loss:"), "Change the code that the compiler names."),
        _ => return None,
    };
    Some(Problem::new(message).help(help).aspect(aspect))
}
