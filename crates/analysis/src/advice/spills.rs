//! What a kernel's spills cost, and how to remove them.

use std::fmt;

use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{CodeFacts, Kernel};

use super::caps::{self, ENOUGH_WARPS, NewCap, USUAL_THREADS};

use super::warpgroups::{self, NewSplit};
use crate::Row;
use crate::site::Site;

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

#[derive(Clone, Debug, PartialEq)]
pub struct SpillAdvice {
    pub(super) site: Site,
    weight: SpillWeight,
    /// Stores and loads, for spills that no loop holds.
    loopless_bytes: Option<u64>,
    fix: Fix,
}

#[derive(Clone, Debug, PartialEq)]
enum Fix {
    /// They cost too little to fix.
    Leave,
    /// Only compiling under each cap can tell.
    Tune,
    /// `blocks` are per SM, now and then. They are not known without the dynamic shared memory.
    RaiseCap {
        cap: NewCap,
        from: u32,
        blocks: Option<[u32; 2]>,
    },
    Setmaxnreg {
        cap: u32,
        split: NewSplit,
    },
    KeepFewerLive {
        ceiling: Ceiling,
        is_triton: bool,
    },
}

/// Why the kernel cannot have more registers.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Ceiling {
    Thread,
    Block {
        threads: u32,
        registers: u32,
    },
    /// The cap in force where it spills, unless that is before any `setmaxnreg`.
    Setmaxnreg(Option<u32>),
    /// Its producer has no option for a cap.
    Producer,
}

/// It reads only what a saved report keeps, since it is also the help of a finding.
pub fn fewer_spills(row: Row) -> Option<SpillAdvice> {
    let kernel = row.kernel;
    let bytes = kernel.stated_spills().filter(|spills| spills.any())?.total();
    let worst = kernel.code.worst_spill.as_deref();
    let weight = SpillWeight::of(kernel, row.code());
    let fix = match weight {
        SpillWeight::None | SpillWeight::OutsideLoops => Fix::Leave,
        _ if caps::has_setmaxnreg(kernel) => {
            let cap = worst.and_then(|spill| spill.register_cap);
            match cap.and_then(|cap| Some((cap, warpgroups::new_split(kernel, cap)?))) {
                Some((cap, split)) => Fix::Setmaxnreg { cap, split },
                None => keep_fewer_live(kernel, Ceiling::Setmaxnreg(cap)),
            }
        }
        _ if row
            .limits()
            .is_ok_and(|limits| kernel.registers >= Some(limits.registers_per_thread)) =>
        {
            keep_fewer_live(kernel, Ceiling::Thread)
        }
        SpillWeight::InLoops => raise_cap(row).unwrap_or(Fix::Tune),
        _ => Fix::Tune,
    };
    Some(SpillAdvice {
        site: worst.map_or_else(Site::default, |spill| {
            Site::new(spill.loop_depth, spill.location.as_ref())
        }),
        weight,
        loopless_bytes: (weight == SpillWeight::Loopless).then_some(bytes),
        fix,
    })
}

fn keep_fewer_live(kernel: &Kernel, ceiling: Ceiling) -> Fix {
    Fix::KeepFewerLive { ceiling, is_triton: kernel.triton.is_some() }
}

/// The next cap up, and what it costs.
fn raise_cap(row: Row) -> Option<Fix> {
    let (limits, demand) = (row.limits().ok()?, row.demand().ok()?);
    let threads = row.launch().block.map_or(USUAL_THREADS, |(block, _)| block.count());
    let cap = row.kernel.register_cap.filter(|&cap| cap < limits.registers_per_thread);
    let from = cap.unwrap_or(0).max(demand.registers);
    let mut higher = caps::cap_steps(limits, &demand, threads);
    higher.retain(|step| step.cap > from);
    let next = higher.iter().rfind(|step| step.warps() <= ENOUGH_WARPS).or(higher.first());
    let Some(&next) = next else {
        return Some(keep_fewer_live(row.kernel, Ceiling::Block { threads, registers: from }));
    };
    let blocks = [limits.blocks(&demand, threads), next.blocks_per_sm];
    let blocks = Some(blocks).filter(|_| !row.is_dynamic_shared_unknown());
    Some(match NewCap::of(row, next) {
        Some(cap) => Fix::RaiseCap { cap, from, blocks },
        None => keep_fewer_live(row.kernel, Ceiling::Producer),
    })
}

impl SpillAdvice {
    pub(super) fn is_change(&self) -> bool {
        !matches!(self.fix, Fix::Leave | Fix::Tune) && self.weight != SpillWeight::Unknown
    }

    pub(super) fn new_cap(&self) -> Option<&NewCap> {
        if let Fix::RaiseCap { cap, .. } = &self.fix { Some(cap) } else { None }
    }

    pub(super) fn register_cap(&self) -> Option<u32> {
        match &self.fix {
            Fix::Setmaxnreg { split, .. } => Some(split.raised),
            _ => self.new_cap().map(|cap| cap.step.cap),
        }
    }
}

impl fmt::Display for SpillAdvice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = &self.site;
        match (self.weight, self.loopless_bytes) {
            (_, Some(bytes)) => write!(
                f,
                "It spills {} bytes outside any loop, but it has no loop, so they can matter.",
                grouped(bytes)
            ),
            (SpillWeight::OutsideLoops, _) => {
                f.write_str("Its spills are outside any loop and run once, so they are cheap.")
            }
            (SpillWeight::Unknown, _) => {
                f.write_str("It spills, which is costly in a loop; this input does not show where.")
            }
            (SpillWeight::FewInLoops, _) => write!(
                f,
                "It spills one or two values{site}, which may cost less than losing a block."
            ),
            _ => write!(f, "It spills{site}."),
        }?;
        write!(f, " {}", self.fix)
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fix::Leave => f.write_str("Leave them, unless its loops run only a few iterations."),
            Fix::Tune => f.write_str("`cubinspect tune` shows which register cap removes them."),
            Fix::RaiseCap { cap, from, blocks } => {
                write!(
                    f,
                    "Use {cap}, which raises the register cap from {from} to {}",
                    cap.step.cap
                )?;
                match *blocks {
                    Some([now, then]) if then < now => {
                        let lost = counted((now - then) as usize, "block");
                        write!(
                            f,
                            " and costs {lost} of {} ({now} → {then} per SM).",
                            cap.step.threads
                        )
                    }
                    Some(_) => f.write_str(" and costs no occupancy."),
                    None => f.write_str("."),
                }?;
                cap.warning().iter().try_for_each(|warning| write!(f, " {warning}"))?;
                f.write_str(" `cubinspect tune` shows whether that is enough.")
            }
            Fix::Setmaxnreg { cap, split: NewSplit { raised, other, lowered } } => {
                write!(f, "Raise the setmaxnreg there from {cap} to {raised}, and ")?;
                match lowered < other {
                    true => write!(f, "lower the other from {other} to {lowered}"),
                    false => write!(f, "keep the other at {other}"),
                }?;
                f.write_str(
                    ": caps that add up to more than the block's registers hang it. Then check \
                     that the other warpgroups do not spill.",
                )
            }
            Fix::KeepFewerLive { ceiling, is_triton } => {
                match ceiling {
                    Ceiling::Thread => f.write_str("A thread can have no more registers"),
                    Ceiling::Block { threads, registers } => {
                        write!(f, "Blocks of {threads} threads allow at most {registers} registers")
                    }
                    Ceiling::Setmaxnreg(Some(cap)) => write!(
                        f,
                        "Its setmaxnreg of {cap} can only rise as far as another falls, or the block hangs"
                    ),
                    Ceiling::Setmaxnreg(None) => {
                        f.write_str("That code runs before any setmaxnreg")
                    }
                    Ceiling::Producer => f.write_str("Triton has no maxnreg before Triton 3"),
                }?;
                f.write_str(match is_triton {
                    true => ": let triton.autotune try a higher num_warps or smaller tiles.",
                    false => ": keep fewer values live, with a smaller tile per thread or less unrolling.",
                })
            }
        }
    }
}
