use cubinspect_analysis::diff::{Aspect, Cause, CauseKind, Change, Comparison};
use cubinspect_model::Needs;

use crate::rule::{Acceptance, Check, Level, Problem, Regression, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "regression",
    default: Level::Deny,
    summary: "A kernel is worse than in the baseline.",
    why: "It fires when a kernel's estimated work grows past `work-tolerance` or less of it is \
        in flight, when fewer of its blocks fit on an SM, when spills or stack appear \
        or grow, when its body becomes a trap or a message, when it becomes a debug build, when \
        its wgmma become serialized, when it loses its griddepcontrol.wait, or when a GPU loses \
        its code. Registers that \
        move without moving occupancy do not fire it. cubinspect.toml sets tolerances, and \
        limits on the growth of code.",
    remedy: "Undo the change that caused it or, if it is intended, run the same command with \
        --update-baseline.",
    checks: &[Check::Comparison(check)],
    needs: Needs::COMPARISON,
    acceptance: Acceptance::Never,
    ..Rule::USUAL
};

/// A target or a file that went is one finding, however many kernels it took.
fn check(comparison: &Comparison) -> Vec<Regression> {
    let mut regressions = Vec::new();
    for cause in &comparison.causes {
        let changes: Vec<_> = cause.changes.iter().map(|&at| &comparison.changes[at]).collect();
        match cause.kind {
            CauseKind::Family => regressions.extend(changes.into_iter().map(of_kernel)),
            _ => regressions.push(of_cause(cause, &changes)),
        }
    }
    regressions
}

fn of_kernel(change: &Change) -> Regression {
    let problem = Problem::new(change.reasons.join("; ")).value(change.weight);
    Regression {
        problem: Problem { aspect: change.aspect.map(Aspect::as_str), ..problem },
        kernel: change.kernel,
        arch: change.arch,
        artifact: Some(change.artifact.clone()),
    }
}

fn of_cause(cause: &Cause, changes: &[&Change]) -> Regression {
    let aspect = changes.first().and_then(|change| change.aspect).unwrap_or(Aspect::TotalCode);
    let weight = changes.iter().map(|change| change.weight).sum::<u64>();
    Regression {
        problem: Problem::new(&cause.message).aspect(aspect.as_str()).value(weight),
        kernel: changes.first().and_then(|change| change.kernel).filter(|_| changes.len() == 1),
        arch: cause
            .architectures
            .first()
            .copied()
            .flatten()
            .filter(|_| cause.kind == CauseKind::Target),
        artifact: cause.artifacts.first().cloned(),
    }
}
