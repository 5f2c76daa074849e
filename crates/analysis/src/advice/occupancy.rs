//! What one more block would take, and whether it is within reach.

use cubinspect_gpu::{Demand, Gain};
use cubinspect_model::units::{grouped, percent};
use cubinspect_model::{CodeFacts, Kernel, LaunchSource};

use super::caps::{self, ENOUGH_WARPS, Lever};
use super::suggestion::{Suggestion, Topic, place};
use crate::Row;

/// ptxas counts two registers more than hold values.
pub(super) fn registers_for(live: u32) -> u32 {
    live.saturating_add(2)
}

/// True if the code, as it is, needs no more than `cap`: ptxas then has nothing to spill or reorder.
pub fn fits_under(kernel: &Kernel, code: &CodeFacts, cap: u32) -> bool {
    let is_whole = kernel.linked != Some(false) && kernel.registers_set_by.is_none();
    let live = code.peak_live_registers.filter(|_| is_whole && !kernel.spills());
    live.is_some_and(|live| registers_for(live) <= cap)
}

pub(super) fn more_blocks(row: Row) -> Option<Suggestion> {
    // Its spills come first, and a lower cap would undo their fix.
    let is_squeezed = row.kernel.spills() || has_own_caps(row.kernel);
    let occupancy = row.occupancy().ok().filter(|fit| fit.blocks_per_sm > 0 && !is_squeezed)?;
    more_blocks_at(row, occupancy.block_size)
}

fn has_own_caps(kernel: &Kernel) -> bool {
    kernel.code.register_caps.as_ref().is_some_and(|caps| !caps.is_empty())
}

pub fn more_blocks_at(row: Row, threads: u32) -> Option<Suggestion> {
    let (limits, demand) = (row.limits().ok()?, row.demand().ok()?);
    let (now, gain) = (limits.fit(&demand, threads), limits.gain(&demand, threads)?);
    let which = ordinal(now.blocks_per_sm + 1);
    let mut text = match row.occupancy().ok()?.block_size_source {
        LaunchSource::Best => format!("At the block size assumed, {which} block"),
        _ => format!("{}{} block", which[..1].to_uppercase(), &which[1..]),
    };
    text += &format!(" needs {}", needs(&gain, &demand));

    let only_registers =
        gain.registers.filter(|_| gain.shared_bytes.or(gain.barriers.map(u64::from)).is_none());
    let cap_step = only_registers
        .and_then(|_| {
            let cap_steps = caps::cap_steps(limits, &demand, threads);
            cap_steps.into_iter().find(|cap_step| cap_step.blocks_per_sm > now.blocks_per_sm)
        })
        .filter(|cap_step| {
            fits_under(row.kernel, row.code(), cap_step.cap) && !has_own_caps(row.kernel)
        });
    if let Some(cap_step) = cap_step {
        let lever = Lever::of(row);
        text += &format!(
            ", and only {} are live at once: use {}, for {} occupancy in place of {}.",
            row.code().peak_live_registers?,
            lever.spell(cap_step),
            percent(gain.fraction),
            percent(now.fraction)
        );
        text.extend(
            caps::launch_warning(row, lever, cap_step).map(|warning| format!(" {warning}")),
        );
        let suggestion = Suggestion::new(Topic::Occupancy, 0.6, text);
        return Some(Suggestion { register_cap: Some(cap_step.cap), ..suggestion });
    }

    text += &obstacle(row, &gain);
    let has_enough = now.warps_per_sm >= ENOUGH_WARPS;
    if has_enough {
        text += &format!(" With {} warps on an SM, more seldom help.", now.warps_per_sm);
    }
    Some(Suggestion::new(Topic::Occupancy, if has_enough { 0.01 } else { 0.2 }, text))
}

fn ordinal(number: u32) -> &'static str {
    const WORDS: [&str; 6] = ["a first", "a second", "a third", "a fourth", "a fifth", "a sixth"];
    WORDS.get(number as usize - 1).unwrap_or(&"another")
}

fn needs(gain: &Gain, demand: &Demand) -> String {
    let shared = |most| {
        let (most, now) = (grouped(most), grouped(demand.shared_bytes));
        format!("at most {most} bytes of shared memory in place of {now}")
    };
    let parts = [
        gain.shared_bytes.map(shared),
        gain.barriers
            .map(|most| format!("at most {most} barriers in place of {}", demand.barriers)),
        gain.registers.map(|most| format!("{most} registers")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
}

/// The rest of the sentence, and what to try.
fn obstacle(row: Row, gain: &Gain) -> String {
    let kernel = row.kernel;
    let mut text = match gain.registers.zip(row.code().peak_live_registers) {
        Some((cap, live)) if registers_for(live) > cap => {
            let reserve = if live <= cap { ", beside 2 that ptxas keeps" } else { "" };
            format!(", but {live} are live{}{reserve}.", peak_place(row))
        }
        _ if gain.registers.is_some() => format!(" in place of {}.", kernel.registers.unwrap_or(0)),
        _ => ".".to_owned(),
    };
    text += match (gain.shared_bytes, Lever::of(row)) {
        (Some(_), Lever::Triton) => {
            " A lower num_stages or smaller block sizes use less, but can cost more than the \
             block gains: let triton.autotune time them."
        }
        (Some(_), _) => {
            " Smaller tiles can cost more than the block gains, and less padding can bring bank \
             conflicts: time any change."
        }
        (None, _) if gain.registers.is_none() => "",
        (None, _) if has_own_caps(kernel) => " Its setmaxnreg counts on the registers that it has.",
        (None, _) if kernel.spills() => " It spills already, and a lower cap would add to that.",
        (None, _) => " A lower cap may spill: `cubinspect tune` shows whether it does.",
    };
    text
}

fn peak_place(row: Row) -> String {
    let Some(code) = row.code_detail() else { return String::new() };
    place(code.peak_loop_depth.min(1), code.peak_location.as_ref())
}
