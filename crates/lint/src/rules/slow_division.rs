use cubinspect_model::units::counted;
use cubinspect_model::{CodeDepth, CostKind, Missing, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "slow-division",
    default: Level::Allow,
    summary: "A loop divides by a value that is only known at run time.",
    why: "GPUs have no divide instruction. An integer division or remainder takes about 20 \
        instructions for 32 bits, and a call of about 70 for 64. Ordinary float division is fast \
        except for extreme values, and does not count. This needs a cubin for sm_70 or later.",
    remedy: "Divide before the loop, or by a constant. If the values fit in 32 bits, use 32-bit \
        types.",
    checks: &[Check::Kernel(check)],
    needs: Needs::code(CodeDepth::Costs),
    is_advised_apart: true,
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let code = subject.code();
    code.cost_counts.as_ref().ok_or(Missing::Costs)?;
    let Some(cost) = code.cost(CostKind::Division).filter(|cost| cost.in_loops > 0) else {
        return Ok(None);
    };
    let mut message = format!("has {} in a loop", counted(cost.in_loops as usize, "division"));
    message.extend(cost.worst.detail.as_ref().map(|operands| format!(" ({operands})")));
    let location = cost.worst.own_line();
    Ok(Some(Problem { location, ..Problem::new(message).value(cost.in_loops) }))
}
