//! Judging a kernel at each launch that a profile records.

use cubinspect_analysis::{LaunchOccupancy, Row, Survey};
use cubinspect_model::{Capability, ProfiledLaunch, Totals};

use crate::finding::Finding;
use crate::rule::Verdict;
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
