//! Judging a kernel at each launch that a profile records.

use cubinspect_analysis::{LaunchOccupancy, Row, Survey};
use cubinspect_model::metric::{self, Metric};
use cubinspect_model::{Capability, ProfiledLaunch, Totals, Unanswered};

use crate::finding::Finding;
use crate::registry::RuleId;
use crate::rule::{Level, Verdict};
use crate::settings::Settings;
use crate::subject::Subject;

/// The worst that `check` says of any of `launches`, on `gpu` or else where it was recorded.
/// A limit holds for every launch, however short.
#[inline]
pub(crate) fn worst(
    subject: &Subject,
    launches: &[ProfiledLaunch],
    gpu: Option<Capability>,
    check: &dyn Fn(&Subject) -> Verdict,
) -> Verdict {
    if launches.is_empty() {
        return check(subject);
    }
    let mut worst = check(subject);
    for launch in launches {
        let launch_occupancy =
            &LaunchOccupancy::recorded(subject.kernel, subject.given, gpu, Some(launch));
        let verdict = check(&Subject { row: Row { launch_occupancy, ..subject.row }, ..*subject });
        worst = match (worst, verdict) {
            (Ok(Some(a)), Ok(Some(b))) => Ok(Some(if b.value > a.value { b } else { a })),
            (Ok(Some(problem)), _) | (_, Ok(Some(problem))) => Ok(Some(problem)),
            (first, second) => first.and(second),
        };
    }
    worst
}

/// A budget cannot hold for launches that a profile lost, if it depends on the launch or if the
/// profile is all that lists the kernels. `--launched` says the same for itself.
pub(crate) fn unanswered_budget(survey: &Survey, settings: &Settings) -> Option<Unanswered> {
    let needs_launches = |metric: &Metric| {
        survey.facts().counts.has_only_profiles
            || [&metric::SHARED, &metric::OCCUPANCY, &metric::BLOCKS_PER_SM].contains(&metric)
    };
    let mut budgets = settings.sections.iter().flat_map(|section| section.settings.budgets.iter());
    let (metric, _) = budgets.find(|(metric, _)| needs_launches(metric))?;
    let is_judged = !survey.filter().launched && settings.level(RuleId::Budget) != Level::Allow;
    let workload = survey.workload().filter(|_| is_judged)?;
    workload.unanswered(Some(RuleId::Budget.rule().name), metric.budget?)
}

/// Tells each finding whether its kernel ran, and for how long.
pub(crate) fn weigh(findings: &mut [Finding], survey: &Survey) {
    let Some(workload) = survey.workload() else { return };
    for finding in findings {
        let Some(id) = finding.row else { continue };
        let elsewhere = workload.launches_of_any_build(id);
        let on_target = finding.target.map(|_| elsewhere).filter(|all| !all.is_empty());
        let Some(launches) = on_target.or(workload.launches(id)) else { continue };
        finding.launched = Some(!launches.is_empty());
        finding.time_share = workload.share(Totals::of(launches).duration_ns);
    }
}
