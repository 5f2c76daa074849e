//! The one table of values. Budgets, sorting, tables and exports all read a kernel through it.

use crate::units::{self, ValueError};
use crate::{Banks, CodeDepth, CodeFacts, Kernel, KernelKind, Missing, Needs, Occupancy};

/// How well an input states a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Exact(f64),
    /// A part is stated, which is enough to fail a budget but not to pass one.
    AtLeast(f64),
    /// The same for a value of which more is better.
    AtMost(f64),
    Unbounded,
    Unknown,
}

impl Reading {
    fn stated(metric_value: Option<impl Into<u64>>) -> Reading {
        metric_value
            .map_or(Reading::Unknown, |metric_value| Reading::Exact(metric_value.into() as f64))
    }

    pub fn exact(self) -> Option<f64> {
        match self {
            Reading::Exact(value) => Some(value),
            _ => None,
        }
    }

    /// An exact count, or bytes.
    pub fn whole(self) -> Option<u64> {
        self.exact().map(|value| value as u64)
    }

    /// The best that the value can be: the least of a resource, or the most of an occupancy.
    pub fn best_case(self) -> Option<f64> {
        match self {
            Reading::Exact(value) | Reading::AtLeast(value) | Reading::AtMost(value) => Some(value),
            Reading::Unbounded => Some(f64::INFINITY),
            Reading::Unknown => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Count,
    Bytes,
    /// From 0 to 1.
    Share,
}

impl Measure {
    pub fn parse(self, text: &str) -> Result<f64, ValueError> {
        match self {
            Measure::Count => units::parse_count(text).map(|count| count as f64),
            Measure::Bytes => units::parse_bytes(text).map(|bytes| bytes as f64),
            Measure::Share => units::parse_fraction(text),
        }
    }

    pub fn print(self, value: f64) -> String {
        match self {
            Measure::Count | Measure::Bytes => units::grouped(value as u64),
            Measure::Share => units::percent(value),
        }
    }
}

#[derive(Debug)]
pub struct Metric {
    /// Its name in `--sort`, and the `aspect` of a finding about its budget.
    pub name: &'static str,
    /// What follows its number in a sentence.
    pub noun: &'static str,
    pub help: &'static str,
    pub measure: Measure,
    pub is_more_worse: bool,
    /// Whether the device link can still change it.
    pub is_settled_by_link: bool,
    /// What an input lacks if it does not state it.
    pub missing: Missing,
    /// The flag, and the key of the configuration, that set a limit on it.
    pub budget: Option<&'static str>,
    pub is_sort_key: bool,
    /// Its series for single kernels in OpenMetrics.
    pub series: Option<&'static str>,
    /// The work that a scan must do to state it.
    pub needs: Needs,
    reading: fn(&Kernel, Context) -> Reading,
}

/// What a launch and the analysis of its code add to a kernel's own metrics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    pub dynamic_shared_bytes: u64,
    /// True if the kernel uses dynamic shared memory of a size that nothing states.
    pub is_dynamic_shared_unknown: bool,
    pub occupancy: Option<&'a Occupancy>,
    pub code: Option<&'a CodeFacts>,
}

impl Context<'_> {
    fn residency(self, value: fn(&Occupancy) -> f64) -> Reading {
        match self.occupancy {
            Some(fit) if fit.upper_bound && self.is_dynamic_shared_unknown => {
                Reading::AtMost(value(fit))
            }
            Some(fit) => Reading::Exact(value(fit)),
            None => Reading::Unknown,
        }
    }
}

impl Metric {
    pub fn read(&self, kernel: &Kernel, context: Context) -> Reading {
        (self.reading)(kernel, context)
    }

    /// For a value that no launch changes.
    pub fn of(&self, kernel: &Kernel) -> Reading {
        self.read(kernel, Context::default())
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Metric) -> bool {
        std::ptr::eq(self, other)
    }
}

const BYTES: Metric = Metric {
    name: "",
    noun: "",
    help: "",
    measure: Measure::Bytes,
    is_more_worse: true,
    is_settled_by_link: false,
    missing: Missing::Code,
    budget: None,
    is_sort_key: false,
    series: None,
    needs: Needs::NOTHING,
    reading: |_, _| Reading::Unknown,
};

macro_rules! metrics {
    ($($name:ident { $($fields:tt)* })*) => {
        $(pub static $name: Metric = Metric { $($fields)* ..BYTES };)*
        pub static METRICS: &[&Metric] = &[$(&$name),*];
    };
}

metrics! {
    REGISTERS {
        name: "registers",
        noun: "registers",
        help: "Registers per thread",
        measure: Measure::Count,
        is_settled_by_link: true,
        missing: Missing::Registers,
        budget: Some("max-registers"),
        is_sort_key: true,
        series: Some("kernel_registers"),
        reading: |kernel, _| Reading::stated(kernel.registers),
    }
    STATIC_SHARED {
        name: "shared",
        noun: "bytes of static shared memory",
        help: "Static shared memory per block",
        is_settled_by_link: true,
        missing: Missing::Shared,
        is_sort_key: true,
        series: Some("kernel_shared_bytes"),
        reading: |kernel, _| Reading::stated(kernel.shared_bytes),
    }
    SHARED {
        name: "shared",
        noun: "bytes of shared memory",
        help: "Shared memory per block, static and dynamic together",
        is_settled_by_link: true,
        missing: Missing::Shared,
        budget: Some("max-shared"),
        reading: |kernel, at| match kernel.shared_bytes_beside_launch() {
            Some(own) if at.is_dynamic_shared_unknown => Reading::AtLeast(own as f64),
            own => Reading::stated(own.map(|own| own.saturating_add(at.dynamic_shared_bytes))),
        },
    }
    CONSTANT {
        name: "constant",
        noun: "bytes of constant memory",
        help: "The kernel's own constant banks, parameters included",
        missing: Missing::Constants,
        budget: Some("max-constant"),
        is_sort_key: true,
        reading: |kernel, _| Reading::stated(kernel.constant_bytes.as_ref().map(Banks::total)),
    }
    STACK {
        name: "stack",
        noun: "bytes of stack",
        help: "Stack and local memory per thread, callees included",
        missing: Missing::Stack,
        budget: Some("max-stack"),
        is_sort_key: true,
        series: Some("kernel_stack_bytes"),
        reading: |kernel, _| match (kernel.stack_bytes, kernel.local_memory_bytes()) {
            _ if kernel.has_open_ended_stack() => Reading::Unbounded,
            (None, Some(local)) if kernel.kind != KernelKind::Ptx => Reading::AtLeast(local as f64),
            (stack, all) => Reading::stated(stack.and(all)),
        },
    }
    SPILLS {
        name: "spills",
        noun: "bytes of spill stores and loads",
        help: "Spill stores and loads together, callees included",
        is_settled_by_link: true,
        missing: Missing::Spills,
        budget: Some("max-spills"),
        is_sort_key: true,
        series: Some("kernel_spill_bytes"),
        reading: |kernel, _| match (kernel.stated_spills(), kernel.callee_spills()) {
            (Some(own), None) => Reading::AtLeast(own.total() as f64),
            (all, _) => Reading::stated(all.map(|spills| spills.total())),
        },
    }
    LOOP_SPILLS {
        name: "loop-spills",
        noun: "bytes of spill stores and loads in loops",
        help: "The kernel's own spill stores and loads that lie in a loop",
        missing: Missing::LoopSpills,
        budget: Some("max-loop-spills"),
        is_sort_key: true,
        series: Some("kernel_loop_spill_bytes"),
        reading: |kernel, _| Reading::stated(kernel.loop_spill_bytes()),
    }
    LIVE_REGISTERS {
        name: "live",
        noun: "live registers",
        help: "Peak live registers",
        measure: Measure::Count,
        missing: Missing::Costs,
        is_sort_key: true,
        needs: Needs::code(CodeDepth::Pressure),
        reading: |_, at| Reading::stated(at.code.and_then(|code| code.peak_live_registers)),
    }
    INSTRUCTIONS {
        name: "instructions",
        noun: "instructions",
        help: "Instructions",
        measure: Measure::Count,
        budget: Some("max-instructions"),
        is_sort_key: true,
        series: Some("kernel_instructions"),
        reading: |kernel, _| Reading::stated(kernel.instructions),
    }
    CODE {
        name: "code",
        noun: "bytes of code",
        help: "Machine code",
        budget: Some("max-code"),
        is_sort_key: true,
        series: Some("kernel_code_bytes"),
        reading: |kernel, _| Reading::stated(kernel.code_bytes),
    }
    OCCUPANCY {
        name: "occupancy",
        noun: "occupancy",
        help: "Occupancy: resident warps over the SM's maximum",
        measure: Measure::Share,
        is_more_worse: false,
        is_settled_by_link: true,
        missing: Missing::Registers,
        budget: Some("min-occupancy"),
        is_sort_key: true,
        series: Some("kernel_occupancy_ratio"),
        reading: |_, at| at.residency(|fit| fit.fraction),
    }
    BLOCKS_PER_SM {
        name: "blocks",
        noun: "blocks",
        help: "Resident blocks",
        measure: Measure::Count,
        is_more_worse: false,
        is_settled_by_link: true,
        missing: Missing::Registers,
        budget: Some("min-blocks-per-sm"),
        reading: |_, at| at.residency(|fit| fit.blocks_per_sm.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Spills;

    #[test]
    fn a_part_of_a_value_is_a_lower_bound() {
        let mut kernel = Kernel { kind: KernelKind::Log, ..Kernel::default() };
        assert_eq!(SPILLS.of(&kernel), Reading::Unknown);
        let own = Some(Spills { stores: 8, loads: 16 });
        kernel.set_spills(own, None);
        assert_eq!(SPILLS.of(&kernel), Reading::AtLeast(24.0));
        kernel.set_spills(own, own);
        assert_eq!(SPILLS.of(&kernel), Reading::Exact(48.0));
    }

    #[test]
    fn a_stack_that_the_compiler_understates_is_unbounded() {
        let kernel = Kernel { stack_bytes: Some(0), stack_understated: true, ..Kernel::default() };
        assert_eq!(STACK.of(&kernel), Reading::Unbounded);
    }
}
