use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{Class, CostKind, Missing, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "double-precision",
    default: Level::Allow,
    summary: "A kernel does FP64 arithmetic.",
    why: "Most GPUs run FP64 at 1/32 or 1/64 of the FP32 rate, and a literal such as `0.1` in \
        place of `0.1f` is enough to cause it. Conversions alone, such as the one that `printf` \
        needs, do not count, and in a cubin neither does the slow path of a library function such \
        as `sinf`. This needs PTX, or a cubin for sm_70 or later.",
    remedy: "Write float literals with `f`, call `sqrtf` for `sqrt`, and make `double` variables, \
        parameters and template arguments `float`. `cubinspect show` names the likely cause.",
    checks: &[Check::Kernel(check)],
    needs: Needs::INSTRUCTIONS,
    is_advised_apart: true,
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    let all = kernel.instruction_mix.as_ref().ok_or(Missing::Instructions)?[Class::Fp64];
    let count = kernel.code.own_fp64_instructions.unwrap_or(all);
    if count == 0 {
        return Ok(None);
    }
    // Without line tables, its costs are only known with `--code`, which must change no finding.
    let cost = kernel.code.cost(CostKind::Fp64).filter(|_| kernel.location.is_some());
    let in_loops = cost.map_or(0, |cost| cost.in_loops);
    let mut message = format!("has {}", counted(count as usize, "FP64 instruction"));
    message.extend((in_loops > 0).then(|| format!(", {} in a loop", grouped(in_loops.into()))));
    Ok(Some(Problem {
        location: cost.and_then(|cost| cost.worst.own_line()),
        is_in_loop: in_loops > 0,
        ..Problem::new(message).value(count)
    }))
}
