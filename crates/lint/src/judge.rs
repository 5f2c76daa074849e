//! Runs the rules over a report.

use std::cmp::Reverse;

use cubinspect_model::{Capability, Finding, Kernel, Module, Report, Severity};
use rayon::prelude::*;

use crate::compare::baseline::Baseline;
use crate::coverage::{Groups, Support};
use crate::gaps::{self, Gap};
use crate::rule::{Check, Problem, Verdict, about};
use crate::rules::{budget, jit_only, missing_target};
use crate::subject::Subject;
use crate::{Level, RULES, Rule, Selection, Settings, select};

/// Narrows the report to the selection, and adds occupancy and findings.
pub fn judge(
    report: &mut Report,
    settings: &Settings,
    selection: &Selection,
    baseline: Option<&Baseline>,
) {
    gaps::check_sections(report, settings, selection);
    gaps::check_prerequisites(report, settings, baseline.is_some());
    select::by_name(report, selection);
    let judge = Judge::new(settings);
    // Coverage depends on every image, so it comes before the choice among them.
    let mut outcome = judge.targets(report, selection);
    report.findings.append(&mut outcome.findings);
    select::by_image(report, selection);

    let gpu = selection.gpu.as_ref().map(|gpu| gpu.capability);
    let modules = &report.modules;
    let each = |mut outcome: Outcome, (row, kernel): (usize, &mut Kernel)| {
        let settings = settings.for_kernel(kernel);
        let subject = Subject::new(kernel, &settings, gpu);
        judge.kernel(&subject, row, &modules[kernel.module], None, &mut outcome);
        (kernel.max_block_size, kernel.occupancy) =
            (subject.max_block_size(), subject.into_occupancy());
        outcome
    };
    let parts =
        report.kernels.par_iter_mut().enumerate().with_min_len(512).fold(Outcome::default, each);
    for mut part in parts.collect::<Vec<_>>() {
        outcome.findings.append(&mut part.findings);
        outcome.gaps.append(&mut part.gaps);
    }
    report.modules.iter().for_each(|module| judge.module(module, &mut outcome));
    report.findings.append(&mut outcome.findings);

    if let Some(baseline) = baseline {
        baseline.apply(report, settings, selection, &mut outcome.gaps);
    }
    report
        .findings
        .sort_by_cached_key(|f| (f.severity, Rule::rank(f.rule), f.aspect, Reverse(f.value)));
    report.unanswered.extend(gaps::unanswered(outcome.gaps));
    gaps::note_missing_architecture(report);
    report.tally();
}

#[derive(Default)]
struct Outcome {
    findings: Vec<Finding>,
    gaps: Vec<Gap>,
}

/// A rule that is on.
struct Active {
    rule: &'static Rule,
    severity: Severity,
    /// True if the user asked for it, so that not knowing is not passing.
    needs_answer: bool,
}

impl Active {
    fn record(
        &self,
        verdict: Verdict,
        subject: &Subject,
        row: usize,
        module: &Module,
        outcome: &mut Outcome,
    ) {
        match verdict {
            _ if subject.settings.allowed.contains(&self.rule.name) => {}
            Ok(Some(problem)) => {
                outcome.findings.push(about(self.finding(problem, module), row, subject.kernel))
            }
            Err(missing) if self.needs_answer && !subject.settings.allows_unknown => {
                outcome.gaps.push(Gap::new(self.rule, missing, subject.kernel));
            }
            _ => {}
        }
    }

    fn finding(&self, problem: Problem, module: &Module) -> Finding {
        let is_mild = problem.is_avoidable && !self.needs_answer;
        self.rule.finding(if is_mild { Severity::Warning } else { self.severity }, problem, module)
    }
}

struct Judge<'a> {
    settings: &'a Settings,
    active: Vec<Active>,
}

impl<'a> Judge<'a> {
    fn new(settings: &'a Settings) -> Judge<'a> {
        let active = RULES.iter().filter_map(|&rule| {
            let is_configured = [budget::RULE.name, missing_target::RULE.name].contains(&rule.name);
            let needs_answer =
                settings.denies(rule) || is_configured && settings.level(rule) == Level::Deny;
            Some(Active { rule, severity: settings.level(rule).severity()?, needs_answer })
        });
        Judge { settings, active: active.collect() }
    }

    /// With `target`, only the checks that depend on the GPU.
    fn kernel(
        &self,
        subject: &Subject,
        row: usize,
        module: &Module,
        target: Option<Capability>,
        outcome: &mut Outcome,
    ) {
        for active in &self.active {
            for check in active.rule.checks {
                let verdict = match (check, target) {
                    (Check::Kernel(check), None) => check(subject),
                    (Check::Launch(check), None) => check(subject),
                    // What fails on the kernel's own architecture has been said already.
                    (Check::Launch(check), Some(_)) => match check(subject) {
                        Ok(Some(_))
                            if matches!(
                                check(&Subject::new(subject.kernel, subject.settings, None)),
                                Ok(Some(_))
                            ) =>
                        {
                            Ok(None)
                        }
                        verdict => verdict,
                    },
                    _ => continue,
                };
                active.record(verdict, subject, row, module, outcome);
            }
        }
    }

    fn module(&self, module: &Module, outcome: &mut Outcome) {
        for active in &self.active {
            let is_allowed = |name| {
                let settings =
                    self.settings.combine(|s| s.archs.selects(module.arch) && s.names(name));
                settings.allowed.contains(&active.rule.name)
            };
            for check in active.rule.checks {
                match check {
                    Check::Module(check) => {
                        let problem = check(module).filter(|_| !is_allowed(None));
                        outcome
                            .findings
                            .extend(problem.map(|problem| active.finding(problem, module)));
                    }
                    Check::Diagnostic(check) => {
                        outcome.findings.extend(module.diagnostics.iter().filter_map(|said| {
                            let problem =
                                check(said).filter(|_| !is_allowed(said.function.as_ref()))?;
                            let (kernel, location) = (said.function.clone(), said.location.clone());
                            Some(Finding { kernel, location, ..active.finding(problem, module) })
                        }))
                    }
                    Check::Kernel(_) | Check::Launch(_) => {}
                }
            }
        }
    }

    fn targets(&self, report: &Report, selection: &Selection) -> Outcome {
        let mut outcome = Outcome::default();
        if self.settings.targets.is_empty() {
            return outcome;
        }
        let groups = Groups::preferring(report, &selection.archs);
        let active = |rule: &Rule| self.active.iter().find(|active| active.rule.name == rule.name);
        let mut judged = Vec::new();
        for gpu in &self.settings.targets {
            if judged.contains(&gpu.capability) {
                continue;
            }
            judged.push(gpu.capability);
            let first = outcome.findings.len();
            for placement in groups.placements(gpu.capability) {
                let (row, kernel) = (placement.row, &report.kernels[placement.row]);
                // A section for the target's architecture speaks of the kernel on that GPU.
                let settings = self.settings.combine(|section| {
                    section.selects(kernel)
                        || section.archs.selects(Some(gpu.arch())) && section.names(kernel.symbol())
                });
                let module = &report.modules[kernel.module];
                let subject = Subject::new(kernel, &settings, Some(gpu.capability));
                for (rule, check) in [
                    (&missing_target::RULE, missing_target::check as fn(_, _) -> _),
                    (&jit_only::RULE, jit_only::check),
                ] {
                    if let Some(active) = active(rule) {
                        active.record(check(&placement, gpu), &subject, row, module, &mut outcome);
                    }
                }
                let is_own = kernel.arch.is_some_and(|arch| arch.capability == gpu.capability);
                match placement.support {
                    Support::Native if !is_own => {
                        self.kernel(&subject, row, module, Some(gpu.capability), &mut outcome)
                    }
                    // The driver will allocate the registers, but shared memory stays as it is.
                    Support::Jit => {
                        let compiled = Kernel { registers: None, ..kernel.clone() };
                        let subject = Subject::new(&compiled, &settings, Some(gpu.capability));
                        self.kernel(&subject, row, module, Some(gpu.capability), &mut outcome);
                    }
                    _ => {}
                }
            }
            outcome.findings[first..]
                .iter_mut()
                .for_each(|finding| finding.target = Some(gpu.arch()));
        }
        outcome
    }
}
