use cubinspect_gpu::WARP;
use cubinspect_model::{CodeLocation, Missing, RegisterCap};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "register-pool",
    default: Level::Deny,
    summary: "A `setmaxnreg` asks for more registers than its block has.",
    why: "A block keeps the registers that it starts with, and a warpgroup that asks for more \
        waits until the others have released enough. If they never can, the kernel hangs the GPU. \
        The rule finds a request that fails even if one warpgroup makes it and all others go down \
        to the lowest count in the kernel. Where the block size is known and the code shows which \
        warpgroups make a request, it adds theirs up.",
    remedy: "Make the warpgroups' counts add up to no more than they start with.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

/// The warps that change their registers together.
const WARPGROUP: u32 = 4;
/// Registers are handed out in multiples of this.
const GRANULE: u32 = 8;

fn check(subject: &Subject) -> Verdict {
    let kernel = subject.kernel;
    let caps = kernel.code.register_caps.as_ref().ok_or(Missing::Costs)?;
    let requests = caps.iter().filter(|cap| cap.increases);
    let Some(request) = requests.max_by_key(|cap| cap.registers) else { return Ok(None) };
    subject.is_final()?;
    let start = subject.registers()?.min(255).next_multiple_of(GRANULE);
    // The largest block has most to share. A larger one fails to launch, and not for this.
    let largest = subject.max_block_size().ok_or(Missing::Limits)?;
    let threads = subject.launch().block.map_or(largest, |(block, _)| block.count().min(largest));
    let others = threads.div_ceil(WARP).saturating_sub(WARPGROUP);
    let releases = caps.iter().filter(|cap| !cap.increases).map(|cap| cap.registers);
    let least = releases.fold(start, u32::min);
    let most = (start + (start - least) * others / WARPGROUP) / GRANULE * GRANULE;
    if request.registers <= most {
        // A block that is only assumed may have more warpgroups than the real one.
        let block = subject.launch().block.filter(|(block, _)| block.extents() == [threads, 1, 1]);
        return Ok(block.and_then(|_| excess_in_all(caps, threads, start, least)));
    }
    let message = format!(
        "would hang: setmaxnreg asks for {} registers, but its {threads} threads start with {start} \
         each and the other warps keep at least {least}, which leaves {most}",
        request.registers
    );
    let help = format!(
        "Ask for at most {most} registers, and for fewer if several warpgroups do. Or let the kernel \
         start with more: ask for fewer blocks in __launch_bounds__, or raise -maxrregcount."
    );
    Ok(Some(Problem {
        location: request.location.as_ref().map(CodeLocation::own_line),
        ..Problem::new(message).help(help).value(request.registers - most)
    }))
}

/// Adds up the sure requests, taking every other warpgroup to go down to `least`.
fn excess_in_all(caps: &[RegisterCap], threads: u32, start: u32, least: u32) -> Option<Problem> {
    let warpgroups = threads.div_ceil(WARP).div_ceil(WARPGROUP);
    let mut counts = Vec::new();
    let mut last_request = None;
    for warpgroup in 0..warpgroups {
        let cap = caps.iter().find(|cap| cap.warpgroups.contains(&warpgroup));
        let is_whole = (warpgroup + 1) * WARPGROUP * WARP <= threads;
        let cap = cap.filter(|_| is_whole);
        counts.push(cap.map_or(least, |cap| cap.registers));
        last_request = cap.filter(|cap| cap.increases).or(last_request);
    }
    let pool = start * warpgroups;
    let wanted = counts.iter().copied().fold(0, u32::saturating_add);
    let request = last_request.filter(|_| wanted > pool)?;
    let terms: Vec<_> = counts.iter().map(u32::to_string).collect();
    let message = format!(
        "would hang: with {threads} threads, setmaxnreg asks for {} = {wanted} registers, but its \
         {warpgroups} warpgroups start with {start} each, which makes {pool}",
        terms.join(" + ")
    );
    let help = format!("Lower the counts until they add up to at most {pool}.");
    Some(Problem {
        location: request.location.as_ref().map(CodeLocation::own_line),
        ..Problem::new(message).help(help).value(wanted - pool)
    })
}
