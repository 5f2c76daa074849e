use cubinspect_gpu::Limits;
use cubinspect_model::Missing;
use cubinspect_model::units::grouped;

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "shared-limit",
    default: Level::Deny,
    summary: "A block needs more shared memory than the hardware allows.",
    why: "Static shared memory may not exceed 48 KiB (16 KiB on 1.x), except on `a` targets from \
        CUDA 13 and in tile kernels. Static and dynamic together may not exceed the GPU's opt-in \
        limit, which differs even among GPUs that run one cubin.",
    remedy: "Use smaller tiles or fewer pipeline stages. Above 48 KiB, use dynamic shared \
        memory.",
    checks: &[Check::Kernel(check_static), Check::Launch(check_total)],
    is_asked: |subject| subject.given.dynamic_shared.is_some(),
    ..Rule::USUAL
};

fn check_static(subject: &Subject) -> Verdict {
    let bytes = subject.kernel.shared_bytes.ok_or(Missing::Shared)?;
    let arch = subject.kernel.arch.ok_or(Missing::Architecture)?;
    let limits = Limits::of(arch.capability).ok_or(Missing::Limits)?;
    // cuTile's launcher (`cext/tile_kernel.cpp`) compares it with the opt-in size.
    let limit = match subject.kernel.tile_kernel {
        true => limits.max_shared_per_block,
        false => limits.static_shared(arch.variant),
    };
    Ok((bytes > limit).then(|| {
        let message = format!(
            "uses {} bytes of static shared memory; {arch} allows {}",
            grouped(bytes),
            grouped(limit)
        );
        Problem::new(message).value(bytes).aspect("static")
    }))
}

fn check_total(subject: &Subject) -> Verdict {
    let (bytes, limits) = (subject.shared_bytes()?, subject.limits()?);
    if bytes <= limits.max_shared_per_block {
        return subject.is_final().and(subject.has_known_dynamic_shared()).map(|()| None);
    }
    if check_static(subject)?.is_some() {
        return Ok(None);
    }
    let message = format!(
        "a launch with {} would fail: {} allows {} per block",
        subject.shared_in_words(),
        limits.arch(),
        grouped(limits.max_shared_per_block),
    );
    let mut help = format!(
        "Use {} fewer bytes: smaller tiles, or fewer pipeline stages.",
        grouped(bytes - limits.max_shared_per_block)
    );
    if limits.oversized_shared_per_block.is_some_and(|most| bytes <= most) {
        help += " If the launch turns on the oversized shared memory mode, it fits: then allow this rule for the kernel.";
    }
    Ok(Some(Problem::new(message).help(help).value(bytes)))
}
