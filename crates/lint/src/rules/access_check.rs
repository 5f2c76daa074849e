//! The check that `bank-conflict` and `uncoalesced-access` share.

use cubinspect_analysis::accesses::Fault;
use cubinspect_analysis::advice::memory::fix;
use cubinspect_model::{AccessUnknown, CodeLocation, Missing, Space};

use crate::rule::{Problem, Verdict};
use crate::subject::Subject;

/// The value is the transactions wasted by one request of each access.
pub(crate) fn check(subject: &Subject, space: Space) -> Verdict {
    let summary = subject.access_summary()?;
    let all = summary.wasteful_in(space);
    let Some(worst) = all.clone().next().map(|waste| &waste.worst) else {
        let lacks_shape =
            summary.doubtful_in(space).any(|each| each.cause == AccessUnknown::BlockShape);
        return if lacks_shape { Err(Missing::BlockShape) } else { Ok(None) };
    };
    let in_loop = if worst.loop_depth > 0 { " in a loop" } else { "" };
    let mut message = format!("has a {}{in_loop}: {}", worst.kind(), Fault::of(worst));
    if let count @ 2.. = all.clone().map(|waste| waste.count).sum::<u32>() {
        message += &format!(" (the worst of {count})");
    }
    let excess: f64 = all.map(|waste| waste.excess).sum();
    Ok(Some(Problem {
        location: worst.location.as_ref().map(CodeLocation::own_line),
        is_in_loop: worst.loop_depth > 0,
        ..Problem::new(message)
            .help(fix(subject.row, worst).to_string())
            .value(excess.ceil() as u64)
    }))
}
