use cubinspect_model::units::grouped;
use cubinspect_model::{Diagnostic, DiagnosticKind};

use crate::rule::{Acceptance, Check, Level, Problem, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "compiler-error",
    default: Level::Deny,
    summary: "ptxas or the device linker ran out of a resource.",
    why: "The log holds an error about shared, constant, local or parameter memory or about \
        registers, or a resource warning that -Werror made an error.",
    remedy: "Reduce the use of the resource that the message names.",
    checks: &[Check::Diagnostic(check)],
    acceptance: Acceptance::Never,
    ..Rule::USUAL
};

fn check(said: &Diagnostic) -> Option<Problem> {
    use DiagnosticKind::*;
    if !said.is_error {
        return None;
    }
    let too_much = |what: &str| {
        let (used, limit) = (said.value?, said.limit?);
        let over = grouped(used.saturating_sub(limit));
        Some(format!(
            "uses {} bytes of {what}, {over} more than the {} allowed",
            grouped(used),
            grouped(limit)
        ))
    };
    let raise_cap = "Raise the cap: ask for fewer threads or blocks in __launch_bounds__, or raise -maxrregcount or __maxnreg__.";
    let (message, help) = match said.kind {
        TooMuchShared => (
            too_much("static shared memory"),
            "Use smaller tiles, or dynamic shared memory (extern __shared__), which can opt in to more.",
        ),
        TooMuchLocal => (too_much("local memory"), super::local_limit::RULE.remedy),
        TooMuchParameterSpace => (too_much("parameters"), super::parameter_limit::RULE.remedy),
        TooMuchConstant => (too_much("constant memory"), super::constant_limit::RULE.remedy),
        TooManyGeneratedConstants => (
            Some("its compiler-generated constants overflow their bank".to_owned()),
            "Compile with -Xptxas --disable-optimizer-constants, or split the kernel.",
        ),
        CalleeNeedsMoreRegisters => (
            said.callee.as_ref().zip(said.value.zip(said.limit)).map(|(callee, (needed, cap))| {
                format!(
                    "is capped at {cap} registers, but calls {}, which uses {needed}",
                    callee.display()
                )
            }),
            "Compile the callee's file with -maxrregcount at the kernel's cap, or relax the kernel's __launch_bounds__.",
        ),
        RegisterAllocationFailed => (
            said.limit
                .map(|cap| format!("register allocation failed with a cap of {cap} registers")),
            raise_cap,
        ),
        InsufficientRegisters => (
            said.value.zip(said.limit).map(|(needed, cap)| {
                format!("one instruction needs {needed} registers, but the cap is {cap}")
            }),
            raise_cap,
        ),
        TooMuchOther => (None, RULE.remedy),
        _ => return Some(promoted(said)),
    };
    let problem = Problem::new(message.unwrap_or_else(|| said.text.clone())).help(help);
    Some(Problem { value: said.value, ..problem })
}

/// A warning that -Werror made an error, explained by the rule that would have reported it.
fn promoted(said: &Diagnostic) -> Problem {
    let warning = Diagnostic { is_error: false, ..said.clone() };
    let rules = [
        &super::register_spill::RULE,
        &super::unbounded_stack::RULE,
        &super::launch_bounds_ignored::RULE,
        &super::compiler_advisory::RULE,
        &super::local_memory::RULE,
    ];
    let explained = rules.iter().find_map(|rule| {
        let problem = rule.checks.iter().find_map(|check| match check {
            Check::Diagnostic(check) => check(&warning),
            _ => None,
        })?;
        Some(Problem { help: problem.help.or(Some(rule.remedy.to_owned())), ..problem })
    });
    let problem = explained.unwrap_or_else(|| Problem::new(&said.text));
    Problem { message: format!("{} (an error under -Werror)", problem.message), ..problem }
}
