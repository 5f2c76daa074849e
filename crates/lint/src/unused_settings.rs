//! Settings that check nothing: they have a typing error, or have outlived their kernel.

use cubinspect_analysis::diff::Tolerances;
use cubinspect_analysis::{Survey, nearest_names};
use cubinspect_model::{Arch, Caveats, Launch, Pattern, Unanswered};
use foldhash::{HashMap, HashSet};

use crate::policy::{KernelPlace, Policy};
use crate::registry::RuleId;
use crate::rule::Level;
use crate::settings::{Section, Settings};

/// What is being judged, and so which parts of a section count.
#[derive(Clone, Copy)]
pub(crate) struct Occasion {
    pub(crate) has_rules: bool,
    pub(crate) has_comparison: bool,
}

/// The rules that are denied, and have been given nothing to check.
pub(crate) fn idle_rules(settings: &Settings, has_baseline: bool) -> Vec<Unanswered> {
    let denied = RuleId::ALL.iter().filter(|&&rule| settings.denies(rule));
    let idle =
        denied.filter_map(|&rule| Some((rule.rule().name, settings.lacks(rule, has_baseline)?)));
    let explain = |(name, need)| {
        let message = format!("{name} is denied, but has nothing to check");
        Unanswered::new(Some(name), message, format!("it needs {need}"))
    };
    idle.map(explain).collect()
}

/// A part of a section that matches no kernel of any of the surveys. That is a failure if the
/// section could have failed a kernel, and a note if it only excuses some.
pub(crate) fn sections(policy: &Policy, surveys: &[&Survey], occasion: Occasion) -> Caveats {
    let mut caveats = Caveats::default();
    // Where something could not be read, that is the likely cause.
    let Some(survey) = surveys.last().filter(|survey| survey.facts().caveats.is_complete()) else {
        return caveats;
    };
    let settings = policy.settings;
    let files: HashSet<_> =
        surveys.iter().flat_map(|s| &s.facts().modules).map(|m| &m.artifact).collect();
    let used = used_patterns(policy, surveys);
    for (index, section) in settings.sections.iter().enumerate() {
        let wanted = &survey.filter().archs;
        let is_wanted = |arch: &Arch| {
            wanted.is_empty() || wanted.0.iter().any(|kept| kept.capability == arch.capability)
        };
        if !section.archs.is_empty() && !section.archs.0.iter().any(is_wanted) {
            continue;
        }
        let is_unused = |(at, _): &(usize, &Pattern)| !used.contains(&(index, *at));
        let patterns: Vec<_> = section.patterns.iter().enumerate().filter(is_unused).collect();
        let globs = section.paths.unused(files.iter().copied());
        let (part, help) = match (&globs[..], &patterns[..]) {
            ([glob, ..], _) => (
                format!(" with the path `{glob}`"),
                "a glob matches a file's path, or any consecutive part of it".to_owned(),
            ),
            (_, [(_, pattern), ..]) => {
                (format!(" named `{pattern}`"), nearest_names(pattern, survey.facts()))
            }
            _ if !section.patterns.is_empty() || holds_any(section, settings, surveys) => continue,
            _ => (String::new(), "or read an input that lists its kernels".to_owned()),
        };
        let origin = &section.origin;
        match stake(section, settings, occasion) {
            Some((rule, what)) => caveats.unanswered.push(Unanswered::new(
                Some(rule.rule().name),
                format!("the {what} of {origin} matches no kernel{part}"),
                format!("correct or remove it; {help}"),
            )),
            None if section.is_unconditional()
                || !occasion.has_rules
                || survey.facts().kernels.is_empty() => {}
            None => caveats.notes.push(format!("{origin} matches no kernel{part}")),
        }
    }
    if occasion.has_rules && !settings.targets.is_empty() {
        let unused = settings.variants.unused(files.iter().copied());
        caveats.unanswered.extend(unused.into_iter().map(|glob| {
            let message = format!("`{glob}` of `variants` matches no file with device code");
            Unanswered::new(
                Some(RuleId::MissingTarget.rule().name),
                message,
                "correct or remove it",
            )
        }));
    }
    caveats
}

/// The rule that a section feeds, and what it gives it.
fn stake(
    section: &Section,
    settings: &Settings,
    occasion: Occasion,
) -> Option<(RuleId, &'static str)> {
    let own = &section.settings;
    let has_limits = own.tolerances != Tolerances::default() || section.total_code_growth.is_some();
    let is_choosy = !section.is_unconditional();
    let has_budget = !own.budgets.is_empty() && settings.level(RuleId::Budget) != Level::Allow;
    let is_judged = occasion.has_rules || occasion.has_comparison;
    match () {
        () if occasion.has_rules && has_budget => Some((RuleId::Budget, "budget")),
        () if occasion.has_rules && settings.has_requirements() && !own.requirements.is_empty() => {
            Some((RuleId::Instruction, "requirement"))
        }
        () if is_judged
            && is_choosy
            && (own.launch != Launch::default() || !own.problem_size.is_empty()) =>
        {
            Some((RuleId::RegisterLimit, "launch"))
        }
        () if occasion.has_comparison && is_choosy && has_limits => {
            Some((RuleId::Regression, "tolerance"))
        }
        () => None,
    }
}

fn is_within(place: KernelPlace, section: &Section, settings: &Settings) -> bool {
    let targets = settings.targets.iter().map(|gpu| Some(gpu.arch()));
    std::iter::once(None)
        .chain(targets)
        .any(|target| KernelPlace { target, ..place }.is_within(section))
}

fn holds_any(section: &Section, settings: &Settings, surveys: &[&Survey]) -> bool {
    let mut kernels = surveys.iter().flat_map(|survey| &survey.facts().kernels);
    kernels.any(|kernel| is_within(kernel.into(), section, settings))
}

/// Each as a section and a place in it.
fn used_patterns(policy: &Policy, surveys: &[&Survey]) -> HashSet<(usize, usize)> {
    let (settings, mut used) = (policy.settings, HashSet::default());
    if settings.sections.iter().all(|section| section.patterns.is_empty()) {
        return used;
    }
    let mut builds = HashMap::<_, Vec<KernelPlace>>::default();
    for kernel in surveys.iter().flat_map(|survey| &survey.facts().kernels) {
        builds.entry(&kernel.name).or_default().push(kernel.into());
    }
    for (name, places) in builds {
        for pattern @ (section, _) in policy.section_patterns(name) {
            let holds =
                |&place: &KernelPlace| is_within(place, &settings.sections[section], settings);
            if !used.contains(&pattern) && places.iter().any(holds) {
                used.insert(pattern);
            }
        }
    }
    used
}
