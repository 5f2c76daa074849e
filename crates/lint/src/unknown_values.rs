//! Values that a rule must have and that an input lacks, which must never pass for a clean result.

use std::collections::BTreeMap;

use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Kernel, KernelKind, KernelName, Missing, Unanswered};

use crate::registry::RuleId;
use crate::rule::Level;
use crate::settings::Settings;

pub(crate) struct Gap {
    cause: Cause,
    name: KernelName,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cause {
    rule: RuleId,
    missing: Missing,
    fix: &'static str,
}

impl Gap {
    pub(crate) fn new(rule: RuleId, missing: Missing, kernel: &Kernel) -> Gap {
        Gap::with_fix(rule, missing, kernel, missing.fix(kernel.kind))
    }

    pub(crate) fn with_fix(
        rule: RuleId,
        missing: Missing,
        kernel: &Kernel,
        fix: &'static str,
    ) -> Gap {
        Gap { cause: Cause { rule, missing, fix }, name: kernel.name.clone() }
    }
}

/// One entry for each cause.
pub(crate) fn unanswered(gaps: Vec<Gap>) -> Vec<Unanswered> {
    let mut by_cause = BTreeMap::<_, Vec<KernelName>>::new();
    let mut seen = foldhash::HashSet::default();
    for gap in gaps.into_iter().filter(|gap| seen.insert((gap.cause, gap.name.clone()))) {
        by_cause.entry(gap.cause).or_default().push(gap.name);
    }
    by_cause.into_iter().map(|(cause, names)| explain(cause, names)).collect()
}

/// Shipped libraries have such kernels, so this is a note. `--deny shared-limit` makes it a gap.
pub(crate) fn unchecked_on_targets(
    mut names: Vec<KernelName>,
    gaps: &[Gap],
    settings: &Settings,
) -> Option<String> {
    let gaps = gaps.iter().filter(|gap| gap.cause.missing == Missing::DynamicShared);
    let mut told: foldhash::HashSet<_> = gaps.map(|gap| gap.name.clone()).collect();
    names.retain(|name| told.insert(name.clone()));
    (!names.is_empty() && settings.level(RuleId::SharedLimit) != Level::Allow).then(|| {
        format!(
            "--target could not check {} with dynamic shared memory of unknown size: {}\n  help: {}. \
             To fail without it, add --deny shared-limit",
            counted(names.len(), "kernel"),
            listed(names.iter().map(KernelName::display), 3),
            Missing::DynamicShared.fix(KernelKind::Cubin),
        )
    })
}

fn explain(Cause { rule, missing, fix }: Cause, names: Vec<KernelName>) -> Unanswered {
    let is_quotable = |symbol: &str| !symbol.contains('\'') && symbol.len() < 200;
    let pattern = match &names[..] {
        [KernelName(Some(only))] if is_quotable(only.symbol()) => only.symbol(),
        _ => "*",
    };
    let (metric_value, count) = (missing.metric_value(), counted(names.len(), "kernel"));
    let first = listed(names.iter().map(KernelName::display), 5);
    Unanswered {
        rule: Some(rule.rule().name),
        message: format!(
            "{} cannot be checked without {metric_value} of {count}: {first}",
            rule.name
        ),
        help: format!(
            "{fix}. To let such kernels pass, add --allow-unknown '{pattern}' (or another kernel pattern)"
        ),
        kernels: names.into_iter().filter_map(|name| name.0).collect(),
    }
}
