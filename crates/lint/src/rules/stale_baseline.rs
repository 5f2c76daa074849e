use cubinspect_analysis::diff::{Basis, Change, Comparison};
use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Arch, Needs};
use indexmap::{IndexMap, IndexSet};

use crate::rule::{Acceptance, Check, Problem, Regression, Rule};

pub(crate) static RULE: Rule = Rule {
    name: "stale-baseline",
    summary: "The baseline does not list the kernels and files that are built.",
    why: "A kernel that the baseline lacks has nothing to be compared with, and a part of the \
        build that is missing is not checked at all. `check --locked` denies this rule.",
    remedy: "Check that the build is complete. If it is, run `cubinspect check` with the same \
        inputs and --update-baseline.",
    checks: &[Check::Comparison(check)],
    needs: Needs::COMPARISON,
    acceptance: Acceptance::Never,
    ..Rule::USUAL
};

const NAMES_LISTED: usize = 8;

/// One finding for each file and for each way in which it differs.
fn check(comparison: &Comparison) -> Vec<Regression> {
    let mut groups = IndexMap::<_, Vec<&Change>>::new();
    for change in comparison.changes.iter().filter(|change| change.adds_or_removes_kernel()) {
        let (aspect, how) = match change.basis {
            _ if change.new.is_none() => ("removed", "in the baseline and not in this build"),
            Basis::Moved | Basis::Arguments | Basis::Renamed => {
                ("renamed", "in the baseline under another name or file")
            }
            _ => ("added", "not in the baseline"),
        };
        groups.entry((&change.artifact, aspect, how)).or_default().push(change);
    }
    let help = match comparison.is_with_baseline {
        true => RULE.remedy,
        false => {
            "Check that the build is complete. If it is, compare with a newer build, or leave out --locked."
        }
    };
    let regressions = groups.into_iter().map(|((artifact, aspect, how), changes)| {
        let names: IndexSet<_> = changes.iter().map(|change| change.name.display()).collect();
        let archs: IndexSet<_> = changes.iter().map(|change| Arch::label(change.arch)).collect();
        let (names, archs) = (listed(names, NAMES_LISTED), listed(archs, 4));
        let message = format!("{} {how}: {names} ({archs})", counted(changes.len(), "kernel"));
        let problem = Problem::new(message).aspect(aspect).help(help);
        Regression { problem, kernel: None, arch: None, artifact: Some(artifact.clone()) }
    });
    regressions.collect()
}
