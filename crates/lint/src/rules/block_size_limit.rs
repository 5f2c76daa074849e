use cubinspect_model::{Dim3, KernelKind, Missing};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "block-size-limit",
    default: Level::Deny,
    summary: "A block size exceeds the hardware limit or the kernel's launch bounds.",
    why: "A block may have 1,024 threads (512 on 1.x), at most 64 of them along z, no more than \
        `__launch_bounds__` declares, and exactly the shape of `.reqntid`. Other launches fail \
        with \"invalid argument\" or \"invalid configuration argument\". ptxas does not warn \
        about impossible launch bounds.",
    remedy: "Launch a smaller block, or correct the declared bounds.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let (kernel, limits) = (subject.kernel, subject.limits()?);
    let declared = kernel.required_block.or(kernel.max_threads.map(Dim3::linear));
    if let Some((block, limit)) =
        declared.and_then(|block| Some((block, limits.refuses_block(block)?)))
    {
        let problem = Problem::new(format!("declares a block of {block} threads, but {limit}"));
        return Ok(Some(problem.help("Correct the kernel's launch bounds.").value(block.count())));
    }
    let Some((block, _)) = subject.launch().block else { return Ok(None) };
    let (cause, help) =
        match (limits.refuses_block(block), subject.required_instead(block), kernel.max_threads) {
            (Some(limit), ..) => (limit, "Launch a smaller block.".to_owned()),
            (_, Some(shape), _) => (
                format!("the kernel requires exactly {shape}"),
                format!("Launch blocks of {shape}."),
            ),
            (.., Some(bound)) if block.count() > bound => (
                format!("the kernel's __launch_bounds__ allow {bound}"),
                format!(
                    "Launch at most {bound} threads, or declare __launch_bounds__({}).",
                    block.count()
                ),
            ),
            _ if matches!(kernel.kind, KernelKind::Log | KernelKind::Profile) => {
                return Err(Missing::LaunchBounds);
            }
            _ => return Ok(None),
        };
    let problem = Problem::new(format!("a launch of {block} threads would fail: {cause}"));
    Ok(Some(problem.help(help).value(block.count())))
}
