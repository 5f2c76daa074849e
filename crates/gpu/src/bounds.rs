//! The register cap that `__launch_bounds__(threads, blocks)` gives, with ptxas's rounding.

use cubinspect_model::{Arch, Name};
use serde::Serialize;

use crate::limits::{Limits, WARP};
use crate::occupancy::Demand;

impl Limits {
    /// The most blocks of this size that launch bounds may ask for. ptxas ignores more.
    pub fn max_min_blocks(&self, threads: u32) -> u32 {
        self.blocks_per_sm.min(self.warps_per_sm / threads.div_ceil(WARP).max(1))
    }

    /// `None` if ptxas would ignore `blocks`.
    pub fn register_cap(&self, threads: u32, blocks: u32) -> Option<u32> {
        if !(1..=self.max_min_blocks(threads)).contains(&blocks) {
            return None;
        }
        if self.capability.major() < 3 {
            return self.max_registers(threads, blocks);
        }
        // ptxas assumes four partitions everywhere, and in units of eight registers.
        let fit = |registers: u32, warps: u32| 8 * (registers / (1024 * warps.div_ceil(4)));
        let warps = threads.div_ceil(WARP).max(1);
        let cap =
            fit(self.registers_per_sm, warps * blocks).min(fit(self.registers_per_block, warps));
        Some(cap.min(self.registers_per_thread))
    }

    /// The fewest blocks whose cap is at most `registers`. `None` if no launch bounds go so low.
    fn min_blocks_for(&self, threads: u32, registers: u32) -> Option<u32> {
        (1..=self.max_min_blocks(threads))
            .find(|&blocks| self.register_cap(threads, blocks) <= Some(registers))
    }
}

/// What is asked of `cubinspect bounds`.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// Which bounds hold a kernel to this many registers?
    Registers(u32),
    /// Which cap do these bounds give?
    MinBlocks(u32),
}

/// Launch bounds and their cap, for one architecture.
#[derive(Clone, Debug, Serialize)]
pub struct Bounds {
    /// The symbol of the kernel that was asked about, if any.
    pub kernel: Option<Name>,
    pub arch: Arch,
    pub block_size: u32,
    /// Null where no launch bounds give a cap as low as was asked for.
    pub min_blocks: Option<u32>,
    /// Null where ptxas would ignore the bounds.
    pub register_cap: Option<u32>,
    /// True if ptxas would warn and ignore `min_blocks`.
    pub ignored: bool,
    /// The most that `min_blocks` may be.
    pub max_min_blocks: u32,
    /// The blocks that a kernel at the cap gets, if nothing else limits it.
    pub blocks_per_sm: Option<u32>,
    pub notes: Vec<String>,
}

pub fn answer(limits: &Limits, threads: u32, question: Question) -> Bounds {
    let (arch, most) = (limits.arch(), limits.max_min_blocks(threads));
    let registers_per_sm = limits.registers_per_sm;
    let mut notes = Vec::new();
    let (min_blocks, register_cap) = match question {
        Question::MinBlocks(blocks) => {
            let cap = limits.register_cap(threads, blocks);
            let shortcut = registers_per_sm / threads / blocks;
            match cap {
                None => notes.push(format!(
                    "ptxas ignores {blocks} blocks: an SM of {arch} holds at most {most} of {threads} threads"
                )),
                Some(cap) if cap != shortcut.min(limits.registers_per_thread) => notes.push(format!(
                    "the shortcut {registers_per_sm} / ({threads} × {blocks}) gives {shortcut} registers, but ptxas rounds down to {cap}"
                )),
                Some(_) => {}
            }
            (Some(blocks), cap)
        }
        Question::Registers(registers) => {
            let blocks = limits.min_blocks_for(threads, registers);
            let cap = blocks.and_then(|blocks| limits.register_cap(threads, blocks));
            match cap {
                None => notes.push(format!(
                    "no launch bounds go below {} registers at {threads} threads; use a direct cap",
                    limits.register_cap(threads, most).unwrap_or(limits.registers_per_thread),
                )),
                Some(cap) if cap < registers => notes.push(format!(
                    "no launch bounds give exactly {registers}; for that, use a direct cap"
                )),
                Some(_) => {}
            }
            let shortcut = registers_per_sm / threads / registers;
            let sum = format!(
                "the shortcut {registers_per_sm} / ({threads} × {registers}) gives min_blocks {shortcut}"
            );
            match limits.register_cap(threads, shortcut) {
                Some(other) if other == registers => {}
                Some(other) => notes.push(format!("{sum}, whose cap is {other}, not {registers}")),
                None if shortcut == 0 => {}
                None => notes.push(format!("{sum}, which ptxas ignores: at most {most} fit")),
            }
            (blocks, cap.or(Some(registers)))
        }
    };
    let at_cap = |registers| limits.blocks(&Demand { registers, ..Demand::default() }, threads);
    Bounds {
        kernel: None,
        arch,
        block_size: threads,
        min_blocks,
        register_cap,
        ignored: register_cap.is_none(),
        max_min_blocks: most,
        blocks_per_sm: register_cap.map(at_cap),
        notes,
    }
}

/// The bounds at which a kernel gains blocks, with the blocks that it then has.
pub fn occupancy_steps(limits: &Limits, demand: &Demand, threads: u32) -> Vec<Bounds> {
    let mut blocks_now = limits.blocks(demand, threads);
    let steps = (1..=limits.max_min_blocks(threads)).filter_map(|blocks| {
        let registers = limits.register_cap(threads, blocks)?.min(demand.registers);
        let gained = limits.blocks(&Demand { registers, ..*demand }, threads);
        (gained > blocks_now).then(|| {
            blocks_now = gained;
            let bounds = answer(limits, threads, Question::MinBlocks(blocks));
            Bounds { blocks_per_sm: Some(gained), notes: Vec::new(), ..bounds }
        })
    });
    steps.collect()
}

#[cfg(test)]
mod tests {
    use cubinspect_model::Capability;

    use super::*;

    #[test]
    fn a_cap_is_rounded_down_and_too_many_blocks_are_ignored() {
        let limits = Limits::of(Capability(90)).unwrap();
        assert_eq!(
            [1, 3, 8, 9].map(|blocks| limits.register_cap(256, blocks)),
            [Some(255), Some(80), Some(32), None]
        );
    }
}
