use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "register-limit",
    default: Level::Deny,
    summary: "A thread or a block needs more registers than the hardware has.",
    why: "All threads of a block take their registers from one SM. If they do not fit, the launch \
        fails with \"too many resources requested for launch\". The block size comes from \
        --block-size, the configuration, Triton's metadata or the kernel's own bounds.",
    remedy: "Launch fewer threads per block, or cap the registers with `__launch_bounds__`.",
    checks: &[Check::Launch(check)],
    is_asked: |subject| subject.given.block.is_some(),
    ..Rule::USUAL
};

fn check(subject: &Subject) -> Verdict {
    let limits = subject.limits()?;
    // Whatever the compiler allocates, a declared bound fits, and so does a small block.
    let is_sure = subject.given.threads().is_some_and(|threads| {
        let small = limits.max_block_size(limits.registers_per_thread, None);
        threads <= small.max(subject.kernel.max_threads.unwrap_or(0))
    });
    let registers = match subject.registers() {
        Err(_) if is_sure => return Ok(None),
        registers => registers?,
    };
    let (arch, most) = (limits.arch(), limits.registers_per_thread);
    if registers > most {
        let message = format!("uses {registers} registers per thread; {arch} allows {most}");
        return Ok(Some(
            Problem::new(message)
                .help(format!("Compile with -maxrregcount={most}."))
                .value(registers),
        ));
    }
    let Some(threads) = subject.launch().threads() else {
        return Ok(None);
    };
    let fitting = limits.max_block_size(registers, None);
    // A block that the hardware or the kernel's bounds refuse fails for that reason first.
    if threads <= fitting || threads > limits.max_block_size(0, subject.kernel.max_threads) {
        return if is_sure { Ok(None) } else { subject.is_final().map(|()| None) };
    }
    let cap = limits.register_cap(threads, 1).unwrap_or(most);
    let message = format!(
        "a launch of {threads} threads would fail with \"too many resources requested for launch\": \
         {registers} registers allow {fitting} threads per block on {arch}. \
         __launch_bounds__({threads}) would make {threads} fit"
    );
    let help = format!(
        "Launch at most {fitting} threads, or declare __launch_bounds__({threads}), which caps the kernel at {cap} registers and may make it spill."
    );
    Ok(Some(Problem::new(message).help(help).value(threads - fitting)))
}
