//! What limits a kernel at its occupancy, and whether more resident warps would make it faster.

use cubinspect_model::{UnitWork, WorkUnit};

use crate::Row;

/// Latency must outweigh the busiest unit by this much: the model is no more exact.
const MARGIN: f64 = 1.25;

/// Each unit's cycles over the bottleneck's, the busiest first. The work model states latency for
/// an SM that is full of warps. With fewer to switch to, it grows in proportion.
pub fn shares_at(units: &[UnitWork], occupancy: f64) -> Vec<(&UnitWork, f64)> {
    let cycles = |each: &UnitWork| match each.unit {
        WorkUnit::Latency if occupancy > 0.0 => each.cycles / occupancy,
        _ => each.cycles,
    };
    let most = units.iter().map(cycles).fold(f64::MIN_POSITIVE, f64::max);
    let mut shares = Vec::from_iter(units.iter().map(|each| (each, cycles(each) / most)));
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}

/// The share of the time that more warps could save, if the kernel is clearly latency-bound.
pub fn exposed_latency(units: &[UnitWork], occupancy: f64) -> Option<f64> {
    let shares = shares_at(units, occupancy);
    let next = shares.get(1).map_or(0.0, |&(_, share)| share);
    (shares.first()?.0.unit == WorkUnit::Latency && next * MARGIN <= 1.0).then_some(1.0 - next)
}

impl<'a> Row<'a> {
    /// At its own occupancy. Empty if its work is not known.
    pub fn unit_shares(&self) -> Vec<(&'a UnitWork, f64)> {
        shares_at(self.units(), self.occupancy().map_or(1.0, |fit| fit.fraction))
    }

    /// The cycles of these opcodes on the unit that they keep busiest, over the bottleneck's.
    pub(super) fn share_of(&self, opcodes: &[&str]) -> Option<f64> {
        let busy =
            self.unit_shares().into_iter().filter(|(unit, _)| unit.unit != WorkUnit::Latency);
        let shares = busy.map(|(unit, share)| {
            let own = unit.opcodes.iter().filter(|each| opcodes.contains(&&*each.opcode));
            share * own.map(|each| each.cycles).sum::<f64>() / unit.cycles
        });
        shares.reduce(f64::max)
    }

    pub(super) fn exposed_latency(&self) -> Option<f64> {
        exposed_latency(self.units(), self.occupancy().ok()?.fraction)
    }

    fn units(&self) -> &'a [UnitWork] {
        self.code().work.as_ref().map_or(&[], |work| &work.units)
    }
}
