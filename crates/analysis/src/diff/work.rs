//! Judges a pair of kernels by their estimated work. `docs/reference/work.md` has the method.

use cubinspect_model::{
    CodeLocation, DEFAULT_WORK_TOLERANCE, KernelKind, Limiter, Missing, Occupancy, OpcodeWork,
    WorkChange, WorkRegression, WorkSummary, WorkUnit,
};

use super::aspect::Aspect;
use super::code_change::CodeChange;
use super::deltas::{Delta, Deltas};
use super::side::SideKernel;
use super::terms::Tolerances;
use crate::site::at_line;

/// An opcode is named if it has this share of the growth of the one that grew most.
const NAMED_SHARE: f64 = 0.25;
const NAMED_OPCODES: usize = 3;

/// The pairs whose code may differ, and that are judged on their resources alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct WithoutWork {
    pub unmodelled: usize,
    /// A side is a report from before the work model.
    pub outdated: usize,
}

/// Why a side has no work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lack {
    /// A report was saved without `--code`.
    NotRecorded,
    Outdated,
    Unmodelled,
}

fn work_of<'a>(side: &SideKernel<'a>) -> Result<&'a WorkSummary, Lack> {
    side.work().ok_or_else(|| {
        let (kernel, code) = (side.kernel(), side.code());
        let is_decoded = kernel.kind == KernelKind::Cubin && kernel.instruction_mix.is_some();
        match kernel.debug {
            _ if !is_decoded || code.work_unknown.is_some() => Lack::Unmodelled,
            None => Lack::Outdated,
            Some(_) => Lack::NotRecorded,
        }
    })
}

/// Adds the verdict on work to what the pair's resources show.
pub(super) fn judge(
    [old, new]: [&SideKernel; 2],
    tolerances: Tolerances,
    deltas: &mut Deltas,
    without: &mut WithoutWork,
) {
    let (was, now) = (old.kernel(), new.kernel());
    let is_same_code = match CodeChange::between(old, new) {
        Ok(change) => change != CodeChange::Different,
        // Without a digest, as before linking, only its own instructions are known.
        Err(_) => was.code_hash.is_some() && was.code_hash == now.code_hash,
    };
    if is_same_code {
        deltas.work_ratio = Some(1.0);
        return;
    }
    if deltas.is_incomparable {
        return;
    }
    // A kernel that fails already needs no more of an answer.
    let would_pass = !deltas.moved.iter().any(|delta| delta.is_worse);
    match (work_of(old), work_of(new)) {
        (Ok(_), Ok(_)) if old.code().problem_size != new.code().problem_size => {
            deltas.old_lacks.extend(would_pass.then_some(Missing::WorkAtSize));
        }
        (Ok(was), Ok(now)) => {
            let tolerance = tolerances.work.unwrap_or(DEFAULT_WORK_TOLERANCE);
            match WorkChange::between([was, now], deltas.occupancy.unwrap_or([1.0; 2]), tolerance) {
                Some(change) => weigh([old, new], change, tolerance, deltas),
                None => without.unmodelled += 1,
            }
        }
        (was, now) => match was.err().max(now.err()) {
            Some(Lack::NotRecorded) if was.is_err() => {
                deltas.old_lacks.extend(would_pass.then_some(Missing::Work))
            }
            Some(Lack::NotRecorded) => deltas.new_lacks.extend(would_pass.then_some(Missing::Work)),
            Some(Lack::Outdated) => without.outdated += 1,
            _ => without.unmodelled += 1,
        },
    }
}

fn weigh(sides: [&SideKernel; 2], change: WorkChange, tolerance: f64, deltas: &mut Deltas) {
    let WorkChange { ratio, launch_ratio, regression, pays_for_occupancy, saturates_dram } = change;
    deltas.work_ratio = Some(ratio);
    let delta = |message, is_worse, factor: f64| {
        let weight = (1000.0 * factor.log2()).clamp(100.0, 2900.0) as u64;
        Delta { aspect: Aspect::Work, message, is_worse, weight }
    };
    let message = match regression {
        Some(WorkRegression::MoreWork(unit)) => {
            let opcodes = grown_opcodes(sides, unit, launch_ratio / ratio);
            format!("{} the work (estimated), on {}{opcodes}", times(ratio), unit.noun())
        }
        Some(less_in_flight) => format!("{less_in_flight}, for {} the work", times(ratio)),
        None => {
            if pays_for_occupancy && deltas.occupancy.is_some() {
                deltas.trade_occupancy("less work");
            } else if saturates_dram && deltas.occupancy.is_some() && takes_only_registers(sides) {
                deltas.trade_occupancy("more registers, while DRAM stays as busy");
            }
            if deltas.is_trade_off && ratio < 1.0
                || ratio.max(launch_ratio) * (1.0 + tolerance) < 1.0
            {
                let message = format!("{} the work (estimated)", times(ratio));
                deltas.moved.push(delta(message, false, ratio.recip()));
            }
            return;
        }
    };
    deltas.moved.push(delta(message, true, ratio));
}

/// Shared memory that grows takes the place of L1, which the estimate leaves out.
fn takes_only_registers([old, new]: [&SideKernel; 2]) -> bool {
    let is_limited = |fit: &Occupancy| fit.limited_by == [Limiter::Registers];
    new.kernel().registers > old.kernel().registers
        && new.launch_occupancy().occupancy().is_ok_and(is_limited)
}

fn times(ratio: f64) -> String {
    let decimals = if ratio < 10.0 { 2 } else { 0 };
    format!("{ratio:.decimals$}×")
}

fn opcodes_on<'a>(side: &SideKernel<'a>, unit: WorkUnit) -> Option<&'a [OpcodeWork]> {
    match side.code().work.as_ref()?.units.iter().find(|each| each.unit == unit) {
        Some(each) => (!each.opcodes.is_empty()).then_some(&each.opcodes),
        None => Some(&[]),
    }
}

/// The opcodes that grew most on `unit` or, where the old side does not list its own, the busiest.
/// The new launch has `output` times the old one's output.
fn grown_opcodes([old, new]: [&SideKernel; 2], unit: WorkUnit, output: f64) -> String {
    let olds = opcodes_on(old, unit);
    let growth = |now: &OpcodeWork| {
        let was = olds.unwrap_or_default().iter().find(|was| was.opcode == now.opcode);
        let was = was.map(|was| was.cycles * output).filter(|&cycles| cycles > 0.0);
        let line = at_line(now.location.as_ref().map(CodeLocation::own_line).as_ref());
        let factor = was.map(|was| format!("{} ", times(now.cycles / was))).unwrap_or_default();
        (now.cycles - was.unwrap_or(0.0), format!("{factor}{}{line}", now.opcode))
    };
    let mut all = Vec::from_iter(opcodes_on(new, unit).unwrap_or_default().iter().map(growth));
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let Some(&(most, _)) = all.first().filter(|first| first.0 > 0.0) else { return String::new() };
    let named = all.iter().take(NAMED_OPCODES).filter(|each| each.0 >= NAMED_SHARE * most);
    let lead = if olds.is_some() { "from" } else { "mostly" };
    format!(", {lead} {}", Vec::from_iter(named.map(|each| &*each.1)).join(", "))
}
