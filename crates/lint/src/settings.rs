//! What the flags and the configuration ask for.

use std::collections::BTreeMap;

use cubinspect_gpu::Gpu;
use cubinspect_model::{ArchFilter, Dim3, Kernel, Name, Pattern};

use crate::{Level, Rule};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The rules whose level the user has set.
    pub levels: BTreeMap<&'static str, Level>,
    /// A later section wins over an earlier one, and flags come last.
    pub sections: Vec<Section>,
    pub targets: Vec<Gpu>,
    pub tolerances: Tolerances,
}

impl Settings {
    pub fn level(&self, rule: &Rule) -> Level {
        self.levels.get(rule.name).copied().unwrap_or(rule.default)
    }

    /// True if the user has asked for errors from a rule. Then it must have an answer.
    pub(crate) fn denies(&self, rule: &Rule) -> bool {
        self.levels.get(rule.name) == Some(&Level::Deny)
    }

    /// These settings without all that makes findings, for a command that shows none.
    pub fn without_rules(mut self) -> Settings {
        self.levels = crate::RULES.iter().map(|rule| (rule.name, Level::Allow)).collect();
        self.targets.clear();
        self
    }

    /// True if a rule that is on reads instructions.
    pub fn needs_code(&self) -> bool {
        crate::rules::NEED_CODE.iter().any(|rule| self.level(rule) != Level::Allow)
    }

    pub(crate) fn for_kernel(&self, kernel: &Kernel) -> KernelSettings {
        self.combine(|section| section.selects(kernel))
    }

    pub(crate) fn combine(&self, applies: impl Fn(&Section) -> bool) -> KernelSettings {
        let mut all = KernelSettings::default();
        for KernelSettings { block_size, dynamic_shared, budgets, allowed, allows_unknown } in
            self.sections.iter().filter(|section| applies(section)).map(|section| &section.settings)
        {
            all.block_size = block_size.or(all.block_size);
            all.dynamic_shared = dynamic_shared.or(all.dynamic_shared);
            all.budgets = budgets.or(all.budgets);
            all.allowed.extend(allowed);
            all.allows_unknown |= allows_unknown;
        }
        all
    }
}

/// Settings for the kernels that match a pattern and an architecture.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// Empty matches every kernel.
    pub patterns: Vec<Pattern>,
    pub archs: ArchFilter,
    pub settings: KernelSettings,
    /// Where it was written, for messages.
    pub origin: String,
}

impl Section {
    pub(crate) fn selects(&self, kernel: &Kernel) -> bool {
        self.archs.selects(kernel.arch) && self.names(kernel.symbol())
    }

    pub(crate) fn names(&self, name: Option<&Name>) -> bool {
        self.patterns.is_empty()
            || self.patterns.iter().any(|pattern| crate::select::matches(pattern, name))
    }
}

#[derive(Clone, Debug, Default)]
pub struct KernelSettings {
    pub block_size: Option<Dim3>,
    pub dynamic_shared: Option<u64>,
    pub budgets: Budgets,
    /// Rules that do not apply.
    pub allowed: Vec<&'static str>,
    /// True if a figure that the input does not state is accepted as a gap.
    pub allows_unknown: bool,
}

/// All are inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budgets {
    pub max_registers: Option<u64>,
    pub max_shared: Option<u64>,
    pub max_constant: Option<u64>,
    pub max_stack: Option<u64>,
    pub max_spills: Option<u64>,
    pub max_instructions: Option<u64>,
    pub max_code: Option<u64>,
    pub min_occupancy: Option<f64>,
    pub min_blocks_per_sm: Option<u64>,
}

impl Budgets {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Budgets::default()
    }

    fn or(self, other: Budgets) -> Budgets {
        Budgets {
            max_registers: self.max_registers.or(other.max_registers),
            max_shared: self.max_shared.or(other.max_shared),
            max_constant: self.max_constant.or(other.max_constant),
            max_stack: self.max_stack.or(other.max_stack),
            max_spills: self.max_spills.or(other.max_spills),
            max_instructions: self.max_instructions.or(other.max_instructions),
            max_code: self.max_code.or(other.max_code),
            min_occupancy: self.min_occupancy.or(other.min_occupancy),
            min_blocks_per_sm: self.min_blocks_per_sm.or(other.min_blocks_per_sm),
        }
    }
}

/// How much worse a kernel may get before it is a regression.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerances {
    /// A share of the SM's warp slots.
    pub occupancy: f64,
    pub spill_bytes: u64,
    pub stack_bytes: u64,
    /// A share of a kernel's code. `None` sets no limit.
    pub code_growth: Option<f64>,
    /// The same for all code together.
    pub total_code_growth: Option<f64>,
}
