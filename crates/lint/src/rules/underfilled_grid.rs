use cubinspect_model::Missing;
use cubinspect_model::units::{counted, duration};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "underfilled-grid",
    default: Level::Allow,
    summary: "A recorded launch has fewer blocks than its GPU has SMs.",
    why: "A block runs on one SM, so the other SMs stay idle unless another stream has work for \
        them. It matters only if such launches take a large share of the time. The grids come \
        from --profile.",
    remedy: "If it takes enough time to matter, try more and smaller blocks, or merge several \
        launches into one. A kernel that depends on its grid size must be changed first.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    // The shape that took most time comes first.
    for launch in subject.launches.ok_or(Missing::Launches)? {
        let blocks = launch.grid.ok_or(Missing::Grid)?.product();
        let sms = u64::from(launch.sm_count.ok_or(Missing::SmCount)?);
        if blocks < sms {
            let mut message = format!(
                "a grid of {} leaves {} of {sms} SMs idle, in {}",
                counted(blocks as usize, "block"),
                sms - blocks,
                counted(launch.count as usize, "launch"),
            );
            message.extend(launch.duration_ns.map(|time| format!(" that took {}", duration(time))));
            return Ok(Some(Problem::new(message).value(sms - blocks)));
        }
    }
    Ok(None)
}
