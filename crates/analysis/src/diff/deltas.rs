//! What got better or worse in one kernel.

use cubinspect_model::metric::{self, Reading};
use cubinspect_model::units::{counted, grouped, percent};
use cubinspect_model::{
    Capability, Dim3, Kernel, KernelKind, Launch, LaunchSource, Limiter, Missing, Occupancy,
};

use super::aspect::Aspect;
use super::block_sizes::{self, Loss, PartialLoss};
use super::body;
use super::side::SideKernel;
use super::targets::TargetLoss;
use super::terms::KernelTerms;
use crate::LaunchOccupancy;

/// One value that moved by more than its tolerance.
#[derive(Clone, Debug)]
pub(super) struct Delta {
    pub(super) aspect: Aspect,
    pub(super) message: String,
    pub(super) is_worse: bool,
    /// How much it matters, in thousandths: the loss of all occupancy, or a doubling, is 1,000.
    pub(super) weight: u64,
}

impl Delta {
    /// A kernel that some GPU can no longer run, or that no longer runs as it was written.
    pub(super) fn grave(aspect: Aspect, message: String) -> Delta {
        Delta { aspect, message, is_worse: true, weight: 3000 }
    }
}

#[derive(Default)]
pub(super) struct Deltas {
    pub(super) moved: Vec<Delta>,
    /// What is worth saying, and is neither better nor worse.
    pub(super) remarks: Vec<String>,
    /// It lost blocks for less work, or to be rid of spills in loops.
    pub(super) is_trade_off: bool,
    /// Each side's, where both are known and can launch.
    pub(super) occupancy: Option<[f64; 2]>,
    /// A loss at only some of the block sizes that it may be launched with.
    pub(super) partial_loss: Option<PartialLoss>,
    /// True if its work is worse in a way that no tolerance covers.
    pub(super) is_work_intolerable: bool,
    /// True if the body or the kind of build changed so that no value compares.
    pub(super) is_incomparable: bool,
    pub(super) work_ratio: Option<f64>,
    pub(super) target_loss: Option<TargetLoss>,
    /// Metrics that only the other side states.
    pub(super) old_lacks: Vec<Missing>,
    pub(super) new_lacks: Vec<Missing>,
}

/// Compares like with like: a block size that is given for the new kernel is used for the old.
pub(super) fn between(
    old: &SideKernel,
    new: &SideKernel,
    terms: KernelTerms,
    gpu: Option<Capability>,
) -> Deltas {
    let (was, now, mut deltas) = (old.kernel(), new.kernel(), Deltas::default());
    // The values of an empty or unoptimized body say nothing of a real one.
    if let Some((aspect, message)) = body::sole_regression(was, now) {
        deltas.moved.push(Delta::grave(aspect, message.to_owned()));
        return Deltas { is_incomparable: true, ..deltas };
    }
    let waits = body::waits(was, now).into_iter();
    deltas.moved.extend(waits.map(|(aspect, message)| Delta::grave(aspect, message)));
    if (was.debug, now.debug) == (Some(true), Some(false)) {
        let gone = Delta::grave(Aspect::DebugBuild, "it is no longer a debug build".to_owned());
        deltas.moved.push(Delta { is_worse: false, ..gone });
        return Deltas { is_incomparable: true, ..deltas };
    }
    if (was.serialized_wgmma, now.serialized_wgmma) == (Some(true), Some(false)) {
        let gone = Delta::grave(Aspect::Wgmma, "its wgmma are no longer serialized".to_owned());
        deltas.moved.push(Delta { is_worse: false, ..gone });
    }
    if (was.empty, now.empty) == (Some(true), Some(false)) {
        deltas.remarks.push("it is no longer empty".to_owned());
        return Deltas { is_incomparable: true, ..deltas };
    }
    // Two GPUs hold other numbers of blocks, whatever the kernel.
    if was.kind == KernelKind::Profile && now.kind == was.kind && was.arch != now.arch {
        return Deltas { is_incomparable: true, ..deltas };
    }
    let standards =
        Standards { occupancy: old, spills: old, loop_spills: old, stack: old, code: old };
    deltas.resources(&standards, new, terms, gpu);
    deltas
}

/// The old kernel that each metric is compared with.
pub(super) struct Standards<'a> {
    pub(super) occupancy: &'a SideKernel<'a>,
    pub(super) spills: &'a SideKernel<'a>,
    pub(super) loop_spills: &'a SideKernel<'a>,
    pub(super) stack: &'a SideKernel<'a>,
    pub(super) code: &'a SideKernel<'a>,
}

/// The old kernel at the launch that is `given` for the new one.
pub(super) fn occupancy_before(
    old: &SideKernel,
    new: &SideKernel,
    given: Launch,
    gpu: Option<Capability>,
) -> LaunchOccupancy {
    let (was, now) = (old.kernel(), new.kernel());
    // A launch that only one side's profile records is no change: the new side's holds for both.
    let [ran_before, runs_now] = [old, new].map(SideKernel::longest_launch);
    let launched = if ran_before.is_some() == runs_now.is_some() { old } else { new };
    // Stated even where it is assumed, so that no other source of the old side replaces it.
    let stated = launched.launch_occupancy().launch.dynamic_shared.or(given.dynamic_shared);
    let given = Launch { dynamic_shared: stated.or(Some((0, LaunchSource::Best))), ..given };
    // Nor is a block that a framework's object states, where the old side was a file.
    let block = now.stated_launch().block.filter(|_| was.launch.is_none() && now.triton.is_none());
    let given = given.or(Launch { block, ..Launch::default() });
    // Virtual resources that the old side does not state are taken as unchanged.
    let is_unstated = was.virtual_resources.is_none() && now.virtual_resources > Some(0);
    let filled =
        is_unstated.then(|| Kernel { virtual_resources: now.virtual_resources, ..was.clone() });
    let was = filled.as_ref().unwrap_or(was);
    LaunchOccupancy::recorded(was, given, gpu, runs_now.and(ran_before.or(runs_now)))
}

/// A kernel with its occupancy.
type Placed<'a> = (&'a Kernel, Result<&'a Occupancy, Missing>);

impl Deltas {
    pub(super) fn resources(
        &mut self,
        old: &Standards,
        new: &SideKernel,
        KernelTerms { launch, tolerances, .. }: KernelTerms,
        gpu: Option<Capability>,
    ) {
        let (now, after) = (new.kernel(), new.launch_occupancy().occupancy());
        let before = occupancy_before(old.occupancy, new, launch, gpu);
        let (was, tolerance) = (old.occupancy.kernel(), tolerances.occupancy.unwrap_or(0.0));
        self.occupancy((was, before.occupancy()), (now, after), tolerance);
        if let (Ok(before), Ok(after)) = (before.occupancy(), after)
            && [before, after].iter().all(|fit| fit.block_size_source == LaunchSource::Best)
        {
            let at = |size| {
                let block = Launch::new(Some(Dim3::linear(size)), None, LaunchSource::Best);
                let placed = [
                    occupancy_before(old.occupancy, new, block.or(launch), gpu),
                    LaunchOccupancy::new(now, block.or(new.launch_occupancy().launch), gpu),
                ];
                let [was, now] = placed
                    .map(|each| each.occupancy().ok().map(|fit| (fit.blocks_per_sm, fit.fraction)));
                Some([was?, now?])
            };
            let loss = block_sizes::loss(before.block_size, tolerance, at);
            if let Loss::Somewhere(mut loss) = loss {
                loss.message += &moved_resources((was, before), (now, after));
                self.moved.retain(|delta| delta.aspect != Aspect::Occupancy);
                self.partial_loss = Some(loss);
            }
        }
        let spill_tolerance = tolerances.spill_bytes.unwrap_or(0);
        self.spills(old.spills.kernel(), now, spill_tolerance);
        self.loop_spills(old.loop_spills.kernel(), (now, after), spill_tolerance);
        let printed = |side: &SideKernel| side.work().map_or(0, |work| work.printf_stack_bytes);
        let printed = printed(new).saturating_sub(printed(old.stack));
        self.stack(old.stack.kernel(), now, tolerances.stack_bytes.unwrap_or(0), printed.into());
        match (tolerances.code_growth, old.code.kernel().code_bytes, now.code_bytes) {
            (None, ..) => {}
            (Some(limit), Some(was), Some(now)) => {
                self.moved.extend(code_growth("code", was, now, limit))
            }
            (_, _, None) => self.new_lacks.push(Missing::Code),
            (_, None, _) => self.old_lacks.push(Missing::Code),
        }
    }

    pub(super) fn lose_target(&mut self, loss: TargetLoss) {
        self.moved.push(Delta::grave(Aspect::Architecture, loss.to_string()));
        self.target_loss = Some(loss);
    }

    fn occupancy(&mut self, (old, before): Placed, (new, after): Placed, tolerance: f64) {
        let shares = before.ok().zip(after.ok()).map(|(was, now)| [was.fraction, now.fraction]);
        self.occupancy = shares.filter(|shares| !shares.contains(&0.0));
        match (before, after) {
            // Only a fall is certain where the new side lacks a size that the old one states.
            (Ok(was), Ok(now))
                if now.upper_bound
                    && was.dynamic_shared_bytes > Some(0)
                    && now.fraction >= was.fraction - tolerance =>
            {
                self.new_lacks.push(Missing::DynamicShared);
            }
            (Ok(was), Ok(now)) if (was.fraction - now.fraction).abs() > tolerance + 1e-9 => {
                self.moved.push(occupancy_delta((old, was), (new, now)));
            }
            (Ok(_), Err(missing)) => self.new_lacks.push(missing),
            (Err(missing), Ok(now)) if now.fraction < 1.0 => self.old_lacks.push(missing),
            _ => {}
        }
    }

    fn spills(&mut self, was: &Kernel, now: &Kernel, tolerance: u64) {
        let own = |kernel: &Kernel| kernel.own_spills().map(|spills| spills.total());
        let whole = metric::SPILLS.of(was).whole().zip(metric::SPILLS.of(now).whole());
        match (whole.or(own(was).zip(own(now))), own(was), own(now)) {
            (Some((was, now)), ..) => self.bytes(Aspect::Spills, was, now, tolerance),
            // An old toolkit's spills are known only while there is no stack, whose growth tells.
            (_, Some(0), None) if now.stack_bytes > was.stack_bytes => {}
            (_, Some(_), None) => self.new_lacks.push(Missing::Spills),
            (_, None, Some(_)) if now.spills() => self.old_lacks.push(Missing::Spills),
            _ => {}
        }
    }

    /// Spills in loops outrank occupancy. Where a side does not know its loops, nothing is added.
    fn loop_spills(&mut self, old: &Kernel, new: Placed, tolerance: u64) {
        let Some((was, now)) = old.loop_spill_bytes().zip(new.0.loop_spill_bytes()) else {
            return;
        };
        if was.abs_diff(now) <= tolerance {
            return;
        }
        let is_worse = now > was;
        let metrics = format!("{} → {} bytes", grouped(was), grouped(now));
        let same_way =
            |delta: &&mut Delta| delta.aspect == Aspect::Spills && delta.is_worse == is_worse;
        match self.moved.iter_mut().find(same_way) {
            Some(all) => all.message += &format!(" (in loops {metrics})"),
            None => self.moved.push(byte_delta("spills in loops", Aspect::Spills, was, now)),
        }
        // A few bytes less are not worth a block.
        let is_relieved = now <= was - was.div_ceil(3);
        if is_relieved && is_lost_to_registers(old, new) {
            self.trade_occupancy("fewer spills in loops");
        }
    }

    /// Makes a loss of occupancy, if there is one, a remark.
    pub(super) fn trade_occupancy(&mut self, gain: &str) {
        let lost = |delta: &Delta| delta.aspect == Aspect::Occupancy && delta.is_worse;
        let whole = self.moved.iter().position(lost).map(|at| self.moved.remove(at).message);
        if let Some(message) = whole.or(self.partial_loss.take().map(|loss| loss.message)) {
            self.remarks.push(format!("a trade-off for {gain}: {message}"));
            self.is_trade_off = true;
        }
    }

    /// It may grow by `printed`, which only a `printf` that does not run uses.
    fn stack(&mut self, was: &Kernel, now: &Kernel, tolerance: u64, printed: u64) {
        let bounds = |message: &str, is_worse| Delta {
            aspect: Aspect::Stack,
            message: message.to_owned(),
            is_worse,
            weight: 1000,
        };
        match (metric::STACK.of(was), metric::STACK.of(now)) {
            (Reading::Unbounded, Reading::Unbounded) => {}
            (_, Reading::Unbounded) => self.moved.push(bounds("its stack is now unbounded", true)),
            (Reading::Unbounded, Reading::Exact(_)) => {
                self.moved.push(bounds("its stack is now bounded", false))
            }
            (Reading::Exact(was), Reading::Exact(now)) => {
                let tolerance = tolerance.saturating_add(if now > was { printed } else { 0 });
                self.bytes(Aspect::Stack, was as u64, now as u64, tolerance)
            }
            (Reading::Exact(_), _) => self.new_lacks.push(Missing::Stack),
            (_, Reading::Exact(now)) if now > 0.0 => self.old_lacks.push(Missing::Stack),
            _ => {}
        }
    }

    fn bytes(&mut self, aspect: Aspect, was: u64, now: u64, tolerance: u64) {
        if was.abs_diff(now) > tolerance {
            self.moved.push(byte_delta(aspect.as_str(), aspect, was, now));
        }
    }
}

fn byte_delta(what: &str, aspect: Aspect, was: u64, now: u64) -> Delta {
    let verb = match (was, now) {
        (0, _) => "appeared",
        _ if now > was => "grew",
        _ => "shrank",
    };
    let message = format!("{what} {verb}: {} → {} bytes", grouped(was), grouped(now));
    // The first bytes matter most, and a few more on top of many hardly at all.
    let weight = (1000.0 * was.abs_diff(now) as f64 / (was.max(now) as f64 + 64.0)) as u64;
    Delta { aspect, message, is_worse: now > was, weight }
}

/// True if the kernel still launches, and has as many blocks as its new registers allow.
fn is_lost_to_registers(old: &Kernel, (new, occupancy): Placed) -> bool {
    let is_limited =
        |fit: &Occupancy| fit.blocks_per_sm > 0 && fit.limited_by.contains(&Limiter::Registers);
    new.registers > old.registers && occupancy.is_ok_and(is_limited)
}

pub(super) fn code_growth(what: &str, was: u64, now: u64, limit: f64) -> Option<Delta> {
    let growth = (now as f64 - was as f64) / (was as f64).max(1.0);
    let allowed = (limit > 0.0).then(|| format!("; the limit is {}", percent(limit)));
    (growth > limit + 1e-9).then(|| Delta {
        aspect: Aspect::Code,
        message: format!(
            "{what} grew by {}: {} → {} bytes{}",
            percent(growth),
            grouped(was),
            grouped(now),
            allowed.unwrap_or_default()
        ),
        is_worse: true,
        weight: (growth.min(1.0) * 500.0) as u64,
    })
}

fn occupancy_delta(
    (before, was): (&Kernel, &Occupancy),
    (after, now): (&Kernel, &Occupancy),
) -> Delta {
    let is_worse = now.fraction < was.fraction;
    let verb = if is_worse { "fell" } else { "rose" };
    let blocks = |o: &Occupancy| {
        format!("{} of {}", counted(o.blocks_per_sm as usize, "block"), o.block_size)
    };
    // The old side was placed at the new one's launch, and so is a bound if that is.
    let upper_bound = now.upper_bound && was.dynamic_shared_bytes <= Some(0);
    let shares =
        format!("{} → {}", Occupancy { upper_bound, ..was.clone() }.percent(), now.percent());
    let message = match (was.block_size == now.block_size, now.block_size_source) {
        (true, _) => format!(
            "blocks per SM {verb}: {} → {} at {} threads (occupancy {shares})",
            was.blocks_per_sm, now.blocks_per_sm, now.block_size
        ),
        (_, LaunchSource::Best) => {
            format!("the best occupancy {verb}: {shares} ({} → {})", blocks(was), blocks(now))
        }
        _ => format!("occupancy {verb}: {shares} ({} → {})", blocks(was), blocks(now)),
    };
    let message = message + &moved_resources((before, was), (after, now));
    let weight =
        (1000.0 * (was.fraction - now.fraction).abs() / was.fraction.max(now.fraction)) as u64;
    Delta { aspect: Aspect::Occupancy, message, is_worse, weight }
}

/// Those that bear on occupancy, each after a semicolon.
fn moved_resources(
    (before, was): (&Kernel, &Occupancy),
    (after, now): (&Kernel, &Occupancy),
) -> String {
    let mut message = String::new();
    let shared = |kernel: &Kernel, o: &Occupancy| {
        kernel.shared_bytes.map(|bytes| bytes.saturating_add(o.dynamic_shared_bytes.unwrap_or(0)))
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
    message
}
