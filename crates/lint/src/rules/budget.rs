use cubinspect_model::metric::{self, Measure, Metric, Reading};
use cubinspect_model::units::{counted, percent};
use cubinspect_model::{Missing, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "budget",
    default: Level::Deny,
    summary: "A kernel is over a budget that you set.",
    why: "Budgets come from flags such as --max-registers and from sections of cubinspect.toml. \
        All are inclusive. A budget that matches no kernel, or whose value the input lacks, is \
        exit 2.",
    remedy: "Bring the kernel within its budget, or give it its own section in cubinspect.toml.",
    checks: &[Check::Budget(check)],
    needs: Needs::OCCUPANCY,
    is_asked: |_| true,
    ..Rule::USUAL
};

fn check(subject: &Subject, metric: &'static Metric, budget: f64) -> Verdict {
    let problem = match metric.is_more_worse {
        true => at_most(subject, metric, budget)?,
        false => at_least(subject, metric, budget)?,
    };
    if problem.is_none() && metric.is_settled_by_link {
        subject.is_final()?;
    }
    Ok(problem)
}

fn at_most(subject: &Subject, metric: &'static Metric, budget: f64) -> Verdict {
    let limit = metric.measure.print(budget);
    match subject.read(metric) {
        Reading::Exact(used) | Reading::AtLeast(used) if used > budget => {
            let amount = metric.measure.print(used);
            let problem =
                Problem::new(format!("has {amount} {}; the budget is {limit}", metric.noun));
            let location = subject
                .kernel
                .worst_spill_site()
                .filter(|_| [&metric::SPILLS, &metric::LOOP_SPILLS].contains(&metric));
            Ok(Some(Problem { location, ..problem.value(used as u64).aspect(metric.name) }))
        }
        Reading::Exact(_) => Ok(None),
        Reading::Unbounded => {
            let message = format!("has an unbounded stack; the budget is {limit} bytes");
            Ok(Some(Problem::new(message).aspect("unbounded-stack")))
        }
        Reading::AtLeast(_) if metric == &metric::SHARED => Err(Missing::DynamicShared),
        Reading::AtLeast(_) | Reading::AtMost(_) | Reading::Unknown => Err(metric.missing),
    }
}

/// The values of which more is better are all measures of occupancy.
fn at_least(subject: &Subject, metric: &'static Metric, budget: f64) -> Verdict {
    subject.occupancy()?;
    if budget == 0.0 {
        return Ok(None);
    }
    // So that 33.3% accepts a third.
    if subject.read(metric).best_case().ok_or(metric.missing)? + 0.0005 >= budget {
        return subject.has_known_dynamic_shared().map(|()| None);
    }
    let least = match metric.measure {
        Measure::Share => percent(budget),
        _ => counted(budget as usize, "block"),
    };
    let problem =
        super::low_occupancy::shortfall(subject, &format!("the budget is at least {least}"))?;
    Ok(Some(problem.aspect(metric.name)))
}
