//! The selected kernels, summed up by architecture.

use std::collections::BTreeMap;

use cubinspect_model::Arch;
use cubinspect_model::metric::{self, Reading};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Row, Survey};

/// Totals for one architecture. A value is null if no kernel states it.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ArchSummary {
    pub arch: Option<Arch>,
    #[serde(flatten)]
    pub sums: Sums,
    pub max_registers: Option<u64>,
    pub max_shared_bytes: Option<u64>,
    pub max_stack_bytes: Option<u64>,
}

/// Totals for some kernels. A value covers those that state it, and is null if none does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Sums {
    pub kernels: usize,
    /// Kernels known to spill, themselves or in a callee.
    pub spilling_kernels: usize,
    /// Kernels whose spills the input does not state.
    pub unknown_spill_kernels: usize,
    /// Stores and loads, callees included.
    pub spill_bytes: Option<u64>,
    pub unknown_loop_spill_kernels: usize,
    pub loop_spill_bytes: Option<u64>,
    /// Kernels whose dynamic shared memory is of unknown size. With any, occupancies are upper bounds.
    pub unknown_dynamic_shared_kernels: usize,
    pub min_occupancy: Option<f64>,
    pub mean_occupancy: Option<f64>,
    pub code_bytes: Option<u64>,
    #[serde(skip)]
    occupancies: usize,
    #[serde(skip)]
    occupancy_millionths: u64,
}

pub fn by_architecture(survey: &Survey) -> Vec<ArchSummary> {
    let mut all = BTreeMap::<_, ArchSummary>::new();
    for row in survey.rows() {
        all.entry(row.kernel.arch).or_default().count(row);
    }
    all.into_values().collect()
}

impl ArchSummary {
    fn count(&mut self, row: Row) {
        self.arch = row.kernel.arch;
        self.sums.count(row);
        self.max_registers = self.max_registers.max(row.read(&metric::REGISTERS).whole());
        self.max_shared_bytes = self.max_shared_bytes.max(row.read(&metric::STATIC_SHARED).whole());
        self.max_stack_bytes = self.max_stack_bytes.max(row.read(&metric::STACK).whole());
    }
}

impl Sums {
    pub(crate) fn count(&mut self, row: Row) {
        self.kernels += 1;
        let spills = row.read(&metric::SPILLS);
        match spills {
            Reading::Exact(0.0) => {}
            Reading::AtLeast(0.0) | Reading::Unknown => self.unknown_spill_kernels += 1,
            _ => self.spilling_kernels += 1,
        }
        let stated = spills.best_case().filter(|_| spills != Reading::AtLeast(0.0));
        self.spill_bytes = sum(self.spill_bytes, stated.map(|bytes| bytes as u64));
        let in_loops = row.read(&metric::LOOP_SPILLS).whole();
        self.unknown_loop_spill_kernels += usize::from(in_loops.is_none());
        self.loop_spill_bytes = sum(self.loop_spill_bytes, in_loops);
        self.code_bytes = sum(self.code_bytes, row.read(&metric::CODE).whole());
        self.unknown_dynamic_shared_kernels += usize::from(row.is_dynamic_shared_unknown());
        if let Some(fraction) = row.read(&metric::OCCUPANCY).best_case() {
            self.min_occupancy = Some(self.min_occupancy.unwrap_or(1.0).min(fraction));
            // Whole numbers add up the same in any order.
            self.occupancy_millionths += (fraction * 1e6).round() as u64;
            self.occupancies += 1;
            self.mean_occupancy =
                Some((self.occupancy_millionths / self.occupancies as u64) as f64 / 1e6);
        }
    }
}

/// The sum of those that are stated.
pub(crate) fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    a.into_iter().chain(b).reduce(u64::saturating_add)
}
