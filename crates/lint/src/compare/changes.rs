//! What got better or worse in one kernel.

use cubinspect_model::units::{counted, grouped, percent};
use cubinspect_model::{BlockSource, Capability, Kernel, Occupancy};

use super::Entry;
use crate::rule::Missing;
use crate::subject::Subject;
use crate::{KernelSettings, Settings};

/// One figure that moved by more than its tolerance.
pub(super) struct Shift {
    pub(super) aspect: &'static str,
    pub(super) message: String,
    pub(super) is_worse: bool,
    /// How much it matters, in thousandths: the loss of all occupancy, or a doubling, is 1,000.
    pub(super) weight: u64,
}

#[derive(Default)]
pub(super) struct Shifts {
    pub(super) moved: Vec<Shift>,
    /// Figures that the old side states and the new does not.
    pub(super) missing: Vec<Missing>,
}

/// Compares like with like: a block size that is given for the new kernel is used for the old.
pub(super) fn between(
    old: &Entry,
    new: &Entry,
    settings: &Settings,
    gpu: Option<Capability>,
) -> Shifts {
    let (tolerances, mut shifts) = (settings.tolerances, Shifts::default());
    let block_size = settings.for_kernel(&new.kernel).block_size;
    let launch = KernelSettings {
        block_size,
        dynamic_shared: Some(old.dynamic_shared),
        ..KernelSettings::default()
    };
    let (before, after) = (&*old.kernel, &*new.kernel);
    match (Subject::new(before, &launch, gpu).into_occupancy(), &after.occupancy) {
        (Some(was), Some(now))
            if (was.fraction - now.fraction).abs() > tolerances.occupancy + 1e-9 =>
        {
            shifts.moved.push(occupancy_shift((before, &was), (after, now)));
        }
        (Some(_), None) => shifts.missing.push(Missing::Registers),
        _ => {}
    }

    let spills = |kernel: &Kernel| kernel.spills().map(|spills| spills.total());
    match (spills(before), spills(after), before.own_spills().zip(after.own_spills())) {
        (Some(was), Some(now), _) => shifts.bytes("spills", was, now, tolerances.spill_bytes),
        (.., Some((was, now))) => {
            shifts.bytes("spills", was.total(), now.total(), tolerances.spill_bytes)
        }
        // An old toolkit's spills are known only while there is no stack, whose growth then tells.
        (Some(0), None, _) if after.stack_bytes > before.stack_bytes => {}
        (Some(_), None, _) => shifts.missing.push(Missing::Spills),
        _ => {}
    }

    let stack = |kernel: &Kernel| kernel.stack_bytes.and(kernel.local_memory_bytes());
    match (
        (before.has_open_ended_stack(), stack(before)),
        (after.has_open_ended_stack(), stack(after)),
    ) {
        ((true, _), (true, _)) => {}
        ((was, _), (is_worse, _)) if was != is_worse => {
            let message =
                if is_worse { "its stack is now unbounded" } else { "its stack is now bounded" };
            shifts.moved.push(Shift {
                aspect: "stack",
                message: message.to_owned(),
                is_worse,
                weight: 1000,
            });
        }
        ((_, Some(was)), (_, Some(now))) => shifts.bytes("stack", was, now, tolerances.stack_bytes),
        ((_, Some(_)), _) => shifts.missing.push(Missing::Stack),
        _ => {}
    }

    match (tolerances.code_growth, before.code_bytes, after.code_bytes) {
        (Some(limit), Some(was), Some(now)) => {
            shifts.moved.extend(code_growth("code", was, now, limit))
        }
        (Some(_), _, None) => shifts.missing.push(Missing::Code),
        _ => {}
    }
    shifts
}

impl Shifts {
    fn bytes(&mut self, aspect: &'static str, was: u64, now: u64, tolerance: u64) {
        if was.abs_diff(now) <= tolerance {
            return;
        }
        let verb = match (was, now) {
            (0, _) => "appeared",
            _ if now > was => "grew",
            _ => "shrank",
        };
        let message = format!("{aspect} {verb}: {} → {} bytes", grouped(was), grouped(now));
        // The first bytes matter most, and a few more on top of many hardly at all.
        let weight = (1000.0 * was.abs_diff(now) as f64 / (was.max(now) as f64 + 64.0)) as u64;
        self.moved.push(Shift { aspect, message, is_worse: now > was, weight });
    }
}

pub(super) fn code_growth(what: &str, was: u64, now: u64, limit: f64) -> Option<Shift> {
    let growth = (now as f64 - was as f64) / (was as f64).max(1.0);
    (growth > limit + 1e-9).then(|| Shift {
        aspect: "code",
        message: format!(
            "{what} grew by {}: {} → {} bytes; the limit is {}",
            percent(growth),
            grouped(was),
            grouped(now),
            percent(limit)
        ),
        is_worse: true,
        weight: (growth.min(1.0) * 500.0) as u64,
    })
}

fn occupancy_shift(
    (before, was): (&Kernel, &Occupancy),
    (after, now): (&Kernel, &Occupancy),
) -> Shift {
    let is_worse = now.fraction < was.fraction;
    let verb = if is_worse { "fell" } else { "rose" };
    let blocks = |o: &Occupancy| {
        format!("{} of {}", counted(o.blocks_per_sm as usize, "block"), o.block_size)
    };
    let shares = format!("{} → {}", percent(was.fraction), percent(now.fraction));
    let mut message = match (was.block_size == now.block_size, now.block_size_source) {
        (true, _) => format!(
            "blocks per SM {verb}: {} → {} at {} threads (occupancy {shares})",
            was.blocks_per_sm, now.blocks_per_sm, now.block_size
        ),
        (_, BlockSource::Best) => {
            format!("the best occupancy {verb}: {shares} ({} → {})", blocks(was), blocks(now))
        }
        _ => format!("occupancy {verb}: {shares} ({} → {})", blocks(was), blocks(now)),
    };
    let shared = |kernel: &Kernel, o: &Occupancy| {
        kernel.shared_bytes.map(|bytes| bytes.saturating_add(o.dynamic_shared_bytes))
    };
    for (name, was, now) in [
        ("registers", before.registers.map(u64::from), after.registers.map(u64::from)),
        ("shared memory", shared(before, was), shared(after, now)),
        ("barriers", before.barriers.map(u64::from), after.barriers.map(u64::from)),
    ] {
        let moved = was.zip(now).filter(|(was, now)| was != now);
        message.extend(
            moved.map(|(was, now)| format!("; {name} {} → {}", grouped(was), grouped(now))),
        );
    }
    let weight =
        (1000.0 * (was.fraction - now.fraction).abs() / was.fraction.max(now.fraction)) as u64;
    Shift { aspect: "occupancy", message, is_worse, weight }
}

pub(super) fn lost_architecture(old: &Entry) -> Shift {
    let message =
        format!("is no longer built for {}", cubinspect_model::Arch::label(old.kernel.arch));
    Shift { aspect: "architecture", message, is_worse: true, weight: 2000 }
}
