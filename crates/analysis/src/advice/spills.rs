//! What a kernel's spills cost, and the way out.

use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{CodeFacts, Kernel};

use super::caps::{self, ENOUGH_WARPS, Lever, USUAL_THREADS};
use super::suggestion::{Suggestion, Topic, place};
use super::warpgroups;
use crate::Row;

/// One value that a loop reloads costs less than the block that it would take to keep it.
const FEW_LOOP_BYTES: u64 = 8;

/// How much a kernel's spills matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillWeight {
    None,
    OutsideLoops,
    /// The kernel has no loop, so its spills run as often as the rest of it.
    Loopless,
    FewInLoops,
    InLoops,
    /// It spills, or may, and where is not known.
    Unknown,
}

impl SpillWeight {
    pub fn of(kernel: &Kernel, code: &CodeFacts) -> SpillWeight {
        let depth = code.worst_spill.as_ref().map_or(0, |spill| spill.loop_depth);
        match (kernel.stated_spills(), kernel.loop_spill_bytes()) {
            (Some(spills), _) if !spills.any() => SpillWeight::None,
            (None, _) | (_, None) => SpillWeight::Unknown,
            (_, Some(1..=FEW_LOOP_BYTES)) => SpillWeight::FewInLoops,
            (_, Some(1..)) => SpillWeight::InLoops,
            // In a subroutine that a loop calls.
            _ if depth > 0 => SpillWeight::InLoops,
            _ if kernel.callee_spills().is_some_and(|spills| spills.any()) => SpillWeight::Unknown,
            _ if code.loop_count == Some(0) => SpillWeight::Loopless,
            _ => SpillWeight::OutsideLoops,
        }
    }
}

/// It reads only what a saved report keeps, since it is also the help of a finding.
pub fn fewer_spills(row: Row) -> Option<Suggestion> {
    let kernel = row.kernel;
    let bytes = grouped(kernel.stated_spills().filter(|spills| spills.any())?.total());
    let say = |worth, text| Some(Suggestion::new(Topic::Spills, worth, text));
    let worst = kernel.code.worst_spill.as_deref();
    let depth = worst.map_or(0, |spill| spill.loop_depth);
    let at = place(depth, worst.and_then(|spill| spill.location.as_ref()));
    match SpillWeight::of(kernel, row.code()) {
        SpillWeight::None => None,
        SpillWeight::OutsideLoops => say(
            0.1,
            "Its spills lie outside any loop and run once, so they are cheap: leave them, unless \
             its loops run only a few rounds."
                .to_owned(),
        ),
        SpillWeight::Loopless => say(
            0.5,
            format!(
                "Its spills lie outside any loop, where a few are cheap. But it has no loop to \
                 outweigh these {bytes} bytes: {}",
                other_way(row)
            ),
        ),
        SpillWeight::Unknown => say(
            0.5,
            format!(
                "Its spills are costly if they lie in a loop, which this input does not show: {}",
                other_way(row)
            ),
        ),
        weight => {
            let (advice, register_cap) = match warpgroups::share_anew(kernel) {
                Some(advice) => advice,
                None if weight == SpillWeight::FewInLoops => {
                    let text = "That is so little that a block given up for it may cost more. \
                        Time the caps that `cubinspect tune` lists before you change one.";
                    return say(0.4, format!("It spills a value or two{at}. {text}"));
                }
                None => relax(row),
            };
            let text = format!("It spills{at}. {advice}");
            Some(Suggestion { register_cap, ..say(f64::from(depth.max(1)) + 0.9, text)? })
        }
    }
}

fn keep_fewer(row: Row) -> &'static str {
    match Lever::of(row) {
        Lever::Triton => {
            "try a higher num_warps or smaller block sizes, which leave each thread fewer values, \
             and let triton.autotune time them."
        }
        _ => {
            "keep fewer values live at once, with a smaller tile for each thread or less unrolling."
        }
    }
}

/// What to do where no number can be given.
fn other_way(row: Row) -> &'static str {
    let has_caps = row.kernel.code.register_caps.as_ref().is_some_and(|caps| !caps.is_empty());
    let most = row.limits().ok().map(|limits| limits.registers_per_thread);
    match has_caps || most.is_some() && row.kernel.registers == most {
        true => keep_fewer(row),
        false => "`cubinspect tune` shows which register cap is rid of them, and what it costs.",
    }
}

/// The next cap up, and what it costs.
fn relax(row: Row) -> (String, Option<u32>) {
    let (Ok(limits), Ok(demand)) = (row.limits(), row.demand()) else {
        return (format!("To be rid of that, {}", other_way(row)), None);
    };
    if demand.registers >= limits.registers_per_thread {
        return (format!("A thread can have no more registers: {}", keep_fewer(row)), None);
    }
    let known = row.launch().block.map(|(block, _)| block.count());
    let (lever, threads) = (Lever::of(row), known.unwrap_or(USUAL_THREADS));
    let cap = row.kernel.register_cap.filter(|&cap| cap < limits.registers_per_thread);
    let held = cap.unwrap_or(0).max(demand.registers);
    let mut higher = caps::cap_steps(limits, &demand, threads);
    higher.retain(|cap_step| cap_step.cap > held);
    let next = higher.iter().rfind(|cap_step| cap_step.warps() <= ENOUGH_WARPS).or(higher.first());
    let Some(&next) = next else {
        let text = format!(
            "Blocks of {threads} threads can have no more than {held} registers each: {}",
            keep_fewer(row)
        );
        return (text, None);
    };
    let now = limits.blocks(&demand, threads);
    let cost = match now.saturating_sub(next.blocks_per_sm) {
        0 => "costs no block".to_owned(),
        lost => format!(
            "costs {} of {threads} threads ({now} → {} per SM)",
            counted(lost as usize, "block"),
            next.blocks_per_sm
        ),
    };
    let mut text = format!(
        "Try {}, which allows {} registers in place of {held} and {cost}.",
        lever.spell(next),
        next.cap
    );
    text.extend(caps::launch_warning(row, lever, next).map(|warning| format!(" {warning}")));
    (text + " `cubinspect tune` shows whether that is enough.", Some(next.cap))
}
