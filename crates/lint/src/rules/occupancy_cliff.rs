use cubinspect_analysis::advice;
use cubinspect_gpu::{Gain, WARP};
use cubinspect_model::units::{counted, percent};
use cubinspect_model::{CodeDepth, LaunchSource, Needs};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "occupancy-cliff",
    default: Level::Allow,
    summary: "A few registers or bytes less would fit one more block per SM.",
    why: "Registers and shared memory are allocated in steps. A kernel at most 4 registers or 512 \
        bytes past a step can often gain occupancy for almost nothing.",
    remedy: "Cap the registers if `cubinspect tune` shows no spills, or reduce the shared memory. \
        Then time the kernel.",
    checks: &[Check::Launch(check)],
    needs: Needs::code(CodeDepth::Pressure),
    is_advised_apart: true,
    ..Rule::USUAL
};

const FEW_REGISTERS: u32 = 4;
const FEW_BYTES: u64 = 512;

fn check(subject: &Subject) -> Verdict {
    let (occupancy, limits, demand) = (subject.occupancy()?, subject.limits()?, subject.demand()?);
    subject.has_known_dynamic_shared()?;
    let is_near = |gain: &Gain| {
        gain.fraction > occupancy.fraction
            && gain.barriers.is_none()
            && gain.registers.is_none_or(|most| demand.registers - most <= FEW_REGISTERS)
            && gain.shared_bytes.is_none_or(|most| demand.shared_bytes - most <= FEW_BYTES)
    };
    // Where the block size is free, the gain may come with another.
    let is_free = occupancy.block_size_source == LaunchSource::Best && occupancy.fraction < 1.0;
    let others =
        (1..=limits.threads_per_block / WARP).rev().map(|warps| warps * WARP).filter(|_| is_free);
    let mut sizes = std::iter::once(occupancy.block_size).chain(others);
    let Some((threads, gain)) =
        sizes.find_map(|size| Some((size, limits.gain(&demand, size).filter(is_near)?)))
    else {
        return Ok(None);
    };
    let message = format!(
        "{} would raise its occupancy on {} from {} to {} ({} of {threads} threads)",
        gain.describe(&demand),
        occupancy.arch,
        percent(occupancy.fraction),
        percent(gain.fraction),
        counted(gain.blocks_per_sm as usize, "block"),
    );
    let help = advice::more_blocks_at(subject.row, threads).map(|advice| advice.to_string());
    Ok(Some(Problem { help, ..Problem::new(message) }))
}
