//! What the flags and the configuration ask for.

use std::collections::BTreeMap;

use cubinspect_analysis::diff::Tolerances;
use cubinspect_gpu::Gpu;
use cubinspect_model::{ArchFilter, Launch, Needs, PathGlobs, Pattern, ProblemSize};

use crate::budgets::Budgets;
use crate::registry::RuleId;
use crate::requirements::Requirements;
use crate::rule::{Check, Level};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The rules whose level the user has set.
    pub levels: BTreeMap<RuleId, Level>,
    /// True if each warning that is found counts as an error.
    pub denies_warnings: bool,
    /// A later section wins over an earlier one, and flags come last.
    pub sections: Vec<Section>,
    pub targets: Vec<Gpu>,
    pub third_party: Vec<Pattern>,
    /// Files of which a program loads one.
    pub variants: PathGlobs,
    /// What the user should know of how a tolerance was read.
    pub notes: Vec<String>,
}

impl Settings {
    pub fn level(&self, rule: RuleId) -> Level {
        self.levels.get(&rule).copied().unwrap_or(rule.default)
    }

    /// True if the user has asked for errors from a rule. Then it must have an answer.
    pub(crate) fn denies(&self, rule: RuleId) -> bool {
        self.levels.get(&rule) == Some(&Level::Deny)
    }

    /// True if some kernel's instructions may have to be counted.
    pub fn has_requirements(&self) -> bool {
        self.level(RuleId::Instruction) != Level::Allow
            && self.sections.iter().any(|section| !section.settings.requirements.is_empty())
    }

    /// True if the sections together give more arguments than a kernel can take.
    pub fn has_too_many_arguments(&self) -> bool {
        let mut all = ProblemSize::default();
        self.sections.iter().for_each(|section| all.overlay(&section.settings.problem_size));
        all.packed_arguments().is_none()
    }

    /// What a rule must be given before it has anything to check, if that is lacking.
    pub(crate) fn lacks(&self, rule: RuleId, has_baseline: bool) -> Option<&'static str> {
        let has_budget = self.sections.iter().any(|section| !section.settings.budgets.is_empty());
        rule.checks.iter().find_map(|check| match check {
            Check::Comparison(_) if !has_baseline => Some("a baseline: give one with --baseline"),
            Check::Budget(_) if !has_budget => Some("a budget: give one, such as --max-registers"),
            Check::Requirements(_) if !self.has_requirements() => {
                Some("an instruction: give one with --require or --forbid")
            }
            Check::Target(_) if self.targets.is_empty() => Some("a target: give one with --target"),
            _ => None,
        })
    }

    /// The work that the rules which are on, and the sections, need of a scan.
    pub fn needs(&self, has_baseline: bool) -> Needs {
        let is_idle =
            |rule| self.level(rule) == Level::Allow || self.lacks(rule, has_baseline).is_some();
        let rules = RuleId::ALL.iter().filter(|&&rule| !is_idle(rule)).map(|rule| rule.needs);
        let budgets = self.sections.iter().flat_map(|section| section.settings.budgets.iter());
        // A section that matches nothing is a fault, but not if its kernels were left unread.
        let is_choosy =
            |section: &Section| !section.patterns.is_empty() || !section.paths.is_empty();
        let every_image = !self.targets.is_empty() || self.sections.iter().any(is_choosy);
        // A size that is unknown leaves these unanswered.
        let occupancy = !self.targets.is_empty() || self.denies(RuleId::SharedLimit);
        let sections = Needs { every_image, occupancy, ..Needs::NOTHING };
        rules.chain(budgets.map(|(metric, _)| metric.needs)).fold(sections, Needs::and)
    }
}

/// Settings for the kernels that match a pattern, an architecture and a path.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// Empty matches every kernel.
    pub patterns: Vec<Pattern>,
    pub archs: ArchFilter,
    pub paths: PathGlobs,
    pub settings: KernelSettings,
    /// A limit on the growth of all its kernels' code together.
    pub total_code_growth: Option<f64>,
    /// Where it was written, for messages.
    pub origin: String,
}

impl Section {
    pub(crate) fn is_unconditional(&self) -> bool {
        self.patterns.is_empty() && self.archs.is_empty() && self.paths.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub struct KernelSettings {
    pub launch: Launch,
    pub problem_size: ProblemSize,
    pub budgets: Budgets,
    pub requirements: Requirements,
    pub tolerances: Tolerances,
    /// Rules that do not apply.
    pub allowed: Vec<RuleId>,
    /// True if a value that the input does not state is accepted as a gap.
    pub allows_unknown: bool,
}

impl KernelSettings {
    pub(crate) fn overlay(&mut self, later: &KernelSettings) {
        self.launch = later.launch.or(self.launch);
        self.problem_size.overlay(&later.problem_size);
        later.budgets.iter().for_each(|(metric, limit)| self.budgets.set(metric, limit));
        self.requirements.overlay(&later.requirements);
        self.tolerances = later.tolerances.or(self.tolerances);
        for rule in &later.allowed {
            if !self.allowed.contains(rule) {
                self.allowed.push(*rule);
            }
        }
        self.allows_unknown |= later.allows_unknown;
    }
}
