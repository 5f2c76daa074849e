//! Runs the rules over the kernels and modules of a survey.

use cubinspect_analysis::diff::Comparison;
use cubinspect_analysis::placement::{Groups, Placement, Support};
use cubinspect_analysis::{LaunchOccupancy, Row, Survey};
use cubinspect_gpu::Gpu;
use cubinspect_model::{Kernel, KernelId, KernelName, Module};
use rayon::prelude::*;

use crate::explained;
use crate::finding::Finding;
use crate::policy::{KernelPlace, Policy};
use crate::profiled;
use crate::registry::RuleId;
use crate::rule::{Check, Level, Problem, Regression, Severity, Verdict};
use crate::settings::KernelSettings;
use crate::subject::Subject;
use crate::unknown_values::Gap;

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) findings: Vec<Finding>,
    pub(crate) gaps: Vec<Gap>,
    /// The kernels whose shared memory could not be compared with a target's limit.
    pub(crate) unchecked: Vec<KernelName>,
}

impl Outcome {
    fn and(mut self, mut other: Outcome) -> Outcome {
        self.findings.append(&mut other.findings);
        self.gaps.append(&mut other.gaps);
        self.unchecked.append(&mut other.unchecked);
        self
    }
}

/// One check of a rule that is on.
struct Active {
    rule: RuleId,
    check: &'static Check,
    severity: Severity,
    is_denied: bool,
}

impl Active {
    /// A limit of the hardware holds for every launch. Other rules judge the longest.
    fn is_limit(&self) -> bool {
        self.rule.default == Level::Deny
    }

    fn severity_of(&self, problem: &Problem) -> Severity {
        if problem.is_avoidable && !self.is_denied { Severity::Warning } else { self.severity }
    }

    fn record(
        &self,
        verdict: Verdict,
        subject: &Subject,
        settings: &KernelSettings,
        outcome: &mut Outcome,
    ) {
        let is_owed =
            || self.is_denied || self.severity == Severity::Error && (self.rule.is_asked)(subject);
        match verdict {
            Ok(None) => {}
            _ if settings.allowed.contains(&self.rule) => {}
            Ok(Some(problem)) => {
                let severity = self.severity_of(&problem);
                outcome.findings.push(Finding::of_kernel(
                    self.rule,
                    severity,
                    problem,
                    subject.row,
                ));
            }
            Err(missing) if is_owed() && !settings.allows_unknown => {
                outcome.gaps.push(Gap::new(self.rule, missing, subject.kernel));
            }
            Err(_) => {}
        }
    }
}

pub(crate) struct Judge<'a> {
    survey: &'a Survey,
    policy: &'a Policy<'a>,
    checks: Vec<Active>,
    /// False if all that `--gpu` loads is judged, whatever else the filter says.
    is_filtered: bool,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(survey: &'a Survey, policy: &'a Policy<'a>) -> Judge<'a> {
        let mut checks = Vec::new();
        for &rule in RuleId::ALL {
            let Some(severity) = policy.settings.level(rule).severity() else { continue };
            let is_denied = policy.settings.denies(rule);
            checks.extend(rule.rule().checks.iter().map(|check| Active {
                rule,
                check,
                severity,
                is_denied,
            }));
        }
        Judge { survey, policy, checks, is_filtered: true }
    }

    pub(crate) fn unfiltered(self) -> Judge<'a> {
        Judge { is_filtered: false, ..self }
    }

    fn is_judged(&self, id: KernelId) -> bool {
        if self.is_filtered { self.survey.is_selected(id) } else { self.survey.is_loaded(id) }
    }

    /// All that needs no other build.
    pub(crate) fn judge(&self) -> Outcome {
        let each = |mut outcome, &id| {
            self.kernel(self.survey.row(id), &mut outcome);
            outcome
        };
        let judged: Vec<_> = match self.is_filtered {
            true => self.survey.selected().to_vec(),
            false => self.survey.facts().kernel_ids().filter(|&id| self.is_judged(id)).collect(),
        };
        let kernels = judged.par_iter().with_min_len(512).fold(Outcome::default, each);
        let mut outcome = self.targets().and(kernels.reduce(Outcome::default, Outcome::and));
        let archs = &self.survey.filter().archs;
        for module in &self.survey.facts().modules {
            if !self.is_filtered || module.arch.is_none() || archs.selects(module.arch) {
                self.module(module, &mut outcome.findings);
            }
        }
        explained::fold_debug_builds(&mut outcome.findings);
        explained::merge_wgmma(&mut outcome.findings);
        outcome
    }

    fn kernel(&self, row: Row, outcome: &mut Outcome) {
        let settings = self.policy.for_kernel(row.kernel);
        let subject = Subject { row, given: settings.launch };
        let at_each = |is_limit, check: &dyn Fn(&Subject) -> Verdict| {
            let launches = row.launches.filter(|_| is_limit).unwrap_or_default();
            profiled::worst(&subject, launches, self.survey.gpu(), check)
        };
        for active in &self.checks {
            match active.check {
                Check::Kernel(check) | Check::Launch(check) => {
                    active.record(at_each(active.is_limit(), check), &subject, &settings, outcome)
                }
                Check::Requirements(check) if !settings.requirements.is_empty() => {
                    let verdict = check(&subject, &settings.requirements);
                    active.record(verdict, &subject, &settings, outcome);
                }
                Check::Budget(check) => {
                    for (metric, limit) in settings.budgets.iter() {
                        let verdict =
                            at_each(metric.is_more_worse, &|subject| check(subject, metric, limit));
                        active.record(verdict, &subject, &settings, outcome);
                    }
                }
                _ => {}
            }
        }
    }

    fn module(&self, module: &Module, findings: &mut Vec<Finding>) {
        let is_allowed = |rule, name: &KernelName| {
            let place = KernelPlace {
                name,
                arch: module.arch,
                artifact: &module.artifact,
                target: None,
                kernel: None,
            };
            self.policy.at(place).allowed.contains(&rule)
        };
        for active in &self.checks {
            let finding = |problem| {
                Finding::of_module(active.rule, active.severity_of(&problem), problem, module)
            };
            match active.check {
                Check::Module(check) => {
                    findings.extend(
                        check(module)
                            .filter(|_| !is_allowed(active.rule, &KernelName(None)))
                            .map(finding),
                    );
                }
                Check::Diagnostic(check) => {
                    for said in &module.diagnostics {
                        let (Some(problem), name) =
                            (check(said), KernelName(said.function.clone()))
                        else {
                            continue;
                        };
                        if !is_allowed(active.rule, &name)
                            && (!self.is_filtered
                                || name.0.is_none()
                                || self.survey.filter().names(&name))
                        {
                            findings.push(Finding {
                                kernel: name.0,
                                location: said.location.clone(),
                                ..finding(problem)
                            });
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// A kernel is judged for every target if the filter keeps any build of it.
    fn targets(&self) -> Outcome {
        let (settings, mut outcome) = (self.policy.settings, Outcome::default());
        if settings.targets.is_empty() {
            return outcome;
        }
        let groups = Groups::of(self.survey.facts());
        for (index, gpu) in settings.targets.iter().enumerate() {
            if settings.targets[..index].iter().any(|earlier| earlier.capability == gpu.capability)
            {
                continue;
            }
            let spare = groups.spare_variants(&settings.variants, gpu.capability);
            let mut own = Outcome::default();
            for placement in groups.placements(gpu.capability) {
                let is_spare = spare.contains(placement.group.artifact());
                let is_kept =
                    placement.member.builds.iter().any(|build| self.is_judged(build.kernel));
                if is_kept && (!is_spare || placement.support == Support::Native) {
                    self.on_target(&placement, gpu, &mut own);
                }
            }
            own.findings.iter_mut().for_each(|finding| finding.target = Some(gpu.arch()));
            outcome = outcome.and(own);
        }
        outcome
    }

    fn on_target(&self, placement: &Placement, gpu: &Gpu, outcome: &mut Outcome) {
        let row = self.survey.row(placement.kernel);
        let settings =
            self.policy.at(KernelPlace { target: Some(gpu.arch()), ..row.kernel.into() });
        let launches =
            self.survey.workload().map_or(&[][..], |all| all.launches_of_any_build(row.id));
        let longest = row.launches.and_then(<[_]>::first);
        let at_home = LaunchOccupancy::recorded(row.kernel, settings.launch, None, longest);
        let at_home =
            Subject { row: Row { launch_occupancy: &at_home, ..row }, given: settings.launch };

        // The driver will allocate the registers, but shared memory stays as it is.
        // Nor does a profile say which registers another GPU's image would have.
        let is_compiled = placement.support == Support::Jit
            || (placement.support == Support::Unknown && !launches.is_empty());
        let compiled = is_compiled.then(|| Kernel {
            registers: None,
            shared_bytes: row.kernel.shared_bytes_beside_launch(),
            ..row.kernel.clone()
        });
        let kernel = compiled.as_ref().unwrap_or(row.kernel);
        let launch_occupancy = &LaunchOccupancy::recorded(
            kernel,
            settings.launch,
            Some(gpu.capability),
            launches.first(),
        );
        let mut subject = Subject { row: Row { kernel, launch_occupancy, ..row }, ..at_home };
        subject.given.block.take_if(|_| is_compiled);

        // What is said of a kernel on its own architecture is not said again.
        let is_judged_at_home = self.is_judged(row.id) && self.survey.gpu().is_none();
        let is_own = kernel.arch.is_some_and(|arch| arch.capability == gpu.capability);
        let runs = is_compiled
            || placement.support == Support::Native && (!is_own || !launches.is_empty());
        let is_excused = settings.allows_unknown || settings.allowed.contains(&RuleId::SharedLimit);
        let is_loaded = is_compiled || placement.support == Support::Native;
        if is_loaded && subject.is_dynamic_shared_unknown() && !is_excused {
            outcome.unchecked.push(kernel.name.clone());
        }
        let unless_said = |is_limit, check: &dyn Fn(&Subject) -> Verdict| {
            let (launches, own) = if is_limit {
                (launches, row.launches.unwrap_or_default())
            } else {
                Default::default()
            };
            let is_said = || matches!(profiled::worst(&at_home, own, None, check), Ok(Some(_)));
            match profiled::worst(&subject, launches, Some(gpu.capability), check) {
                Ok(Some(_)) if is_judged_at_home && is_said() => Ok(None),
                verdict => verdict,
            }
        };
        for active in &self.checks {
            let mut record = |verdict| active.record(verdict, &subject, &settings, outcome);
            match active.check {
                Check::Target(check) => record(check(placement, gpu)),
                Check::Launch(check) if runs => record(unless_said(active.is_limit(), check)),
                // The target's image may declare other bounds than the one that ran.
                Check::Kernel(check)
                    if active.rule == RuleId::BlockSizeLimit
                        && runs
                        && !is_compiled
                        && !launches.is_empty() =>
                {
                    record(unless_said(true, check))
                }
                Check::Budget(check) if runs => {
                    for (metric, limit) in
                        settings.budgets.iter().filter(|(metric, _)| !metric.is_more_worse)
                    {
                        record(unless_said(false, &|subject| check(subject, metric, limit)));
                    }
                }
                _ => {}
            }
        }
    }

    pub(crate) fn compared(&self, comparison: &Comparison) -> Vec<Finding> {
        let mut findings = Vec::new();
        for active in &self.checks {
            if let Check::Comparison(check) = active.check {
                findings.extend(
                    check(comparison)
                        .into_iter()
                        .filter_map(|regression| self.regression(active, regression)),
                );
            }
        }
        findings
    }

    fn regression(
        &self,
        active: &Active,
        Regression { mut problem, kernel, arch, artifact }: Regression,
    ) -> Option<Finding> {
        let severity = if problem.is_uncertain { Severity::Warning } else { active.severity };
        let finding = match kernel.map(|id| self.survey.row(id)) {
            Some(row)
                if active.rule == RuleId::CodeChange
                    && self.policy.for_kernel(row.kernel).allowed.contains(&active.rule) =>
            {
                return None;
            }
            Some(row) => {
                problem.location = row
                    .kernel
                    .worst_spill_site()
                    .filter(|_| problem.aspect == Some(cubinspect_model::metric::SPILLS.name));
                Finding::of_kernel(active.rule, severity, problem, row)
            }
            None => {
                let modules = &self.survey.facts().modules;
                let module =
                    modules.iter().find(|module| Some(&module.artifact) == artifact.as_ref());
                Finding::of_module(active.rule, severity, problem, module.or(modules.first())?)
            }
        };
        Some(Finding { arch, artifact: artifact.unwrap_or(finding.artifact), ..finding })
    }
}
