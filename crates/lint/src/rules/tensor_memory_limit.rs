use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "tensor-memory-limit",
    default: Level::Deny,
    summary: "A Triton kernel asks for more tensor memory than an SM has.",
    why: "An SM has 512 columns of tensor memory (576 on 10.7). Triton refuses to load a kernel \
        whose `tmem_size` is larger, with \"out of resource: tensor memory\". Only Triton's \
        metadata records the size.",
    remedy: "Use smaller blocks for the accumulators, or fewer of them at once.",
    checks: &[Check::Launch(check)],
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let Some(columns) =
        subject.kernel.triton.as_ref().and_then(|triton| triton.tensor_memory_columns)
    else {
        return Ok(None);
    };
    let limits = subject.limits()?;
    Ok(limits.tensor_memory_columns.filter(|&limit| columns > limit).map(|limit| {
        let message =
            format!("needs {columns} columns of tensor memory; {} has {limit}", limits.arch());
        Problem::new(message).value(columns)
    }))
}
