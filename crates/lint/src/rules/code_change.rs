use cubinspect_analysis::diff::{Change, Comparison};
use cubinspect_model::Needs;

use crate::rule::{Acceptance, Check, Problem, Regression, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "code-change",
    summary: "A kernel's machine code differs from the baseline.",
    why: "Use it to prove that a refactoring did not change the code. Callees and the constant \
        data that a kernel reads count as its code. Addresses, the offsets of parameters and \
        constants, and register numbers do not. A removed kernel is reported too; a new one is \
        not.",
    remedy: "See what changed with `cubinspect diff`. If it is intended, update the baseline.",
    checks: &[Check::Comparison(check)],
    needs: Needs::COMPARISON,
    acceptance: Acceptance::Never,
    ..Rule::USUAL
};

fn check(comparison: &Comparison) -> Vec<Regression> {
    let changed = comparison.changes.iter().filter(|change| change.breaks_equivalence());
    let help = (!comparison.is_with_baseline).then_some(
        "See what changed with `cubinspect diff`. If it is intended, compare with a newer build.",
    );
    let regression = |change: &Change| Regression {
        problem: Problem { help: help.map(str::to_owned), ..Problem::new(message(change)) },
        kernel: change.kernel,
        arch: change.arch,
        artifact: Some(change.artifact.clone()),
    };
    changed.map(regression).collect()
}

fn message(change: &Change) -> String {
    match (&change.new, change.code_change) {
        (None, _) => format!("{} is no longer built", change.name.display()),
        (_, None) => "it could not be paired with one instance of its template".to_owned(),
        _ => format!("its code is different: {}", change.reasons.join("; ")),
    }
}
