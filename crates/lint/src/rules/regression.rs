use cubinspect_analysis::diff::{Aspect, Cause, CauseKind, Change, Comparison};
use cubinspect_model::{Arch, Needs};

use crate::rule::{Acceptance, Check, Level, Problem, Regression, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "regression",
    default: Level::Deny,
    summary: "A kernel is worse than in the baseline.",
    why: "It is reported when a kernel's estimated work grows past `work-tolerance` or less of it \
        is in flight, when fewer of its blocks fit on an SM, when spills or stack appear or grow, \
        when its body becomes a trap or a message, when it becomes a debug build, when its wgmma \
        become serialized, when it loses its griddepcontrol.wait, or when a GPU loses its code. A \
        change in registers that leaves occupancy as it was is not reported. Set tolerances and \
        code size limits in cubinspect.toml.",
    remedy: "Undo the change that caused it or, if it is intended, run `cubinspect check` with \
        the same inputs and --update-baseline.",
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
        let found = match cause.kind {
            CauseKind::Family => {
                changes.iter().map(|&change| (of_kernel(change), Some(change))).collect()
            }
            _ => vec![(of_cause(cause, &changes), changes.first().copied())],
        };
        regressions.extend(found.into_iter().map(|(mut regression, change)| {
            regression.problem.help =
                (!comparison.is_with_baseline).then(|| help(cause.kind, change));
            regression
        }));
    }
    regressions.extend(comparison.changes.iter().filter_map(at_some_block_sizes));
    regressions
}

/// How to accept it where there is no baseline to update.
fn help(kind: CauseKind, change: Option<&Change>) -> String {
    let allow = |whom: String| {
        format!(
            "add a [[kernel]] section with {whom}, `allow = [\"regression\"]` and a `reason` to cubinspect.toml"
        )
    };
    let way = match (kind, change) {
        (_, None) => "raise `max-total-code-growth` in cubinspect.toml".to_owned(),
        (CauseKind::Target, Some(change)) => {
            allow(format!("`arch = \"{}\"`", Arch::label(change.arch)))
        }
        (CauseKind::File, Some(change)) => {
            allow(format!("`path = \"{}\"`", change.artifact.name()))
        }
        (_, Some(Change { tolerable: Some(aspects), .. })) => {
            let keys = aspects.iter().map(|aspect| match aspect {
                Aspect::Work => "`work-tolerance`",
                Aspect::Spills => "`spill-tolerance`",
                Aspect::Occupancy => "`occupancy-tolerance`",
                Aspect::Stack => "`stack-tolerance`",
                _ => "`max-code-growth`",
            });
            format!("raise {} in cubinspect.toml", Vec::from_iter(keys).join(" and "))
        }
        _ => allow("the kernel's `name`".to_owned()),
    };
    format!("Undo the change that caused it or, if it is intended, {way}.")
}

fn at_some_block_sizes(change: &Change) -> Option<Regression> {
    let problem = Problem::new(change.warning.as_ref()?).aspect("block-size").help(
        "Its block size is unknown. Set `block-size` in a [[kernel]] section, or pass --block-size: this warning then disappears or becomes an error.",
    );
    Some(Regression { problem: Problem { is_uncertain: true, ..problem }, ..of_kernel(change) })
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
