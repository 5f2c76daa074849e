use cubinspect_model::{Missing, SerializationCause};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "serialized-wgmma",
    default: Level::Warn,
    summary: "ptxas made a kernel wait after every wgmma.",
    why: "The tensor cores then idle between instructions that were meant to overlap. One \
        `assert` or `printf` anywhere in the kernel is enough. ptxas says so in its log (C7510 \
        and the like); this rule reads it from a cubin for sm_90a.",
    remedy: "Build with -DNDEBUG, and remove or inline every other call. The log of ptxas names \
        the cause.",
    checks: &[Check::Kernel(check)],
    // It slows the main loop, so it comes before advice on any loop.
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    subject.kernel.serializes_wgmma().ok_or(Missing::Wgmma)?;
    let Some(how) = &subject.kernel.wgmma_serialization else { return Ok(None) };
    let message = format!(
        "its {} wgmma instructions are serialized, each with a wait, likely by {}",
        how.count,
        how.cause_in_words()
    );
    let help = match (how.cause, &how.callees[..]) {
        (SerializationCause::Call, [callee]) if &**callee == "__assertfail" => {
            "Build with -DNDEBUG, or replace the `assert` with `__trap()`, so that the wgmma overlap."
        }
        (SerializationCause::Call, _) => {
            "Remove or inline every call, so that the wgmma overlap: -DNDEBUG removes `assert`, but not `printf`."
        }
        (SerializationCause::Registers, _) => {
            "Allow more registers or use a smaller tile, so that the wgmma overlap."
        }
        (SerializationCause::Branch, _) => {
            "Keep wgmma.fence, its wgmma and their commit on one side of any branch, so that they overlap."
        }
        (SerializationCause::Accumulator, _) => {
            "Leave the accumulators alone until wgmma.wait_group has waited for them, so that the wgmma overlap."
        }
    };
    Ok(Some(Problem { location: how.location.clone(), ..Problem::new(message).help(help) }))
}
