//! What was asked for and cannot be answered, which must never pass for a clean result.

use std::collections::BTreeMap;

use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Kernel, KernelKind, KernelName, Report, Unanswered};
use rayon::prelude::*;

use crate::rule::Missing;
use crate::rules::{budget, jit_only, missing_target, regression};
use crate::{Level, Rule, Selection, Settings, select};

/// A kernel that lacks a figure which a rule must have.
pub(crate) struct Gap {
    pub(crate) key: (&'static str, Missing, &'static str),
    pub(crate) name: KernelName,
}

impl Gap {
    pub(crate) fn new(rule: &Rule, missing: Missing, kernel: &Kernel) -> Gap {
        Gap { key: (rule.name, missing, missing.cure(kernel.kind)), name: kernel.name.clone() }
    }
}

/// A section that matches nothing has a typing error, or has outlived its kernel.
pub(crate) fn check_sections(report: &mut Report, settings: &Settings, selection: &Selection) {
    for section in settings.sections.iter().filter(|_| report.complete) {
        let asked = &section.archs.0;
        let is_filtered_out = !asked.is_empty()
            && !asked.iter().any(|&arch| {
                selection.archs.is_empty()
                    || selection.archs.0.iter().any(|kept| kept.capability == arch.capability)
            });
        let is_for_target =
            settings.targets.iter().any(|gpu| section.archs.selects(Some(gpu.arch())));
        let selects = |kernel: &Kernel| {
            section.selects(kernel) || is_for_target && section.names(kernel.symbol())
        };
        let is_unconditional = section.patterns.is_empty() && asked.is_empty();
        if is_filtered_out || report.kernels.par_iter().any(selects) {
            continue;
        }
        let origin = &section.origin;
        if !section.settings.budgets.is_empty() && settings.level(&budget::RULE) != Level::Allow {
            let help = match section.patterns.first() {
                Some(pattern) => {
                    format!("correct or remove it: {}", select::nearest(pattern, &report.kernels))
                }
                None => "correct or remove it, or read an input that lists its kernels".to_owned(),
            };
            let message = format!("the budget of {origin} matches no kernel");
            report.unanswered.push(Unanswered::new(Some(budget::RULE.name), message, help));
        } else if !is_unconditional && !report.kernels.is_empty() {
            report.notes.push(format!("{origin} matches no kernel"));
        }
    }
}

/// Some rules have nothing to check until they are given something to check against.
pub(crate) fn check_prerequisites(report: &mut Report, settings: &Settings, has_baseline: bool) {
    let has_budget = settings.sections.iter().any(|section| !section.settings.budgets.is_empty());
    for (rule, is_met, need) in [
        (&regression::RULE, has_baseline, "a baseline: give one with --baseline"),
        (&budget::RULE, has_budget, "a budget: give one, such as --max-registers"),
        (&missing_target::RULE, !settings.targets.is_empty(), "a target: give one with --target"),
        (&jit_only::RULE, !settings.targets.is_empty(), "a target: give one with --target"),
    ] {
        if settings.denies(rule) && !is_met {
            let message = format!("{} is denied, but has nothing to check", rule.name);
            report.unanswered.push(Unanswered::new(
                Some(rule.name),
                message,
                format!("it needs {need}"),
            ));
        }
    }
}

pub(crate) fn unanswered(gaps: Vec<Gap>) -> impl Iterator<Item = Unanswered> {
    let mut by_cause = BTreeMap::<_, Vec<KernelName>>::new();
    let mut seen = foldhash::HashSet::default();
    for gap in gaps.into_iter().filter(|gap| seen.insert((gap.key, gap.name.clone()))) {
        by_cause.entry(gap.key).or_default().push(gap.name);
    }
    by_cause.into_iter().map(|((rule, missing, cure), names)| {
        let pattern = match &names[..] {
            [KernelName(Some(only))] if !only.symbol().contains('\'') && only.symbol().len() < 200 => only.symbol(),
            _ => "*",
        };
        Unanswered {
            rule: Some(rule),
            message: format!(
                "{rule} cannot be checked without {} of {}: {}",
                missing.figure(),
                counted(names.len(), "kernel"),
                listed(names.iter().map(KernelName::display), 5),
            ),
            help: format!("{cure}. To accept the gap, add --allow-unknown '{pattern}' (any kernel pattern serves)"),
            kernels: names.into_iter().filter_map(|name| name.0).collect(),
            is_empty_filter: false,
        }
    })
}

pub(crate) fn note_missing_architecture(report: &mut Report) {
    let count =
        report.kernels.iter().filter(|k| k.kind == KernelKind::Log && k.arch.is_none()).count();
    if count > 0 {
        report.notes.push(format!(
            "the log names no architecture for {}, so occupancy and hardware limits are not checked; \
             give it with --assume-arch",
            counted(count, "kernel")
        ));
    }
}
