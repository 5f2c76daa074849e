//! Which kernels were asked for.

use cubinspect_gpu::Gpu;
use cubinspect_model::units::{counted, listed};
use cubinspect_model::{
    ArchFilter, Capability, Caveats, Facts, Kernel, KernelId, KernelKind, KernelName, Pattern,
    Unanswered,
};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::placement::{Groups, Support};

#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Empty selects every kernel.
    pub patterns: Vec<Pattern>,
    pub excluded: Vec<Pattern>,
    pub archs: ArchFilter,
    /// Keeps the machine code that this GPU loads, and judges it for this GPU.
    pub gpu: Option<Gpu>,
    /// Keeps the kernels that a profile says ran.
    pub launched: bool,
}

impl Filter {
    pub fn is_all(&self) -> bool {
        self.options().is_empty()
    }

    pub fn names(&self, name: &KernelName) -> bool {
        self.accepts(|pattern| pattern.matches(name))
    }

    fn accepts(&self, matches: impl Fn(&Pattern) -> bool) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(&matches);
        (self.patterns.is_empty() || any(&self.patterns)) && !any(&self.excluded)
    }

    /// Each part of it, as it is written on the command line.
    pub fn options(&self) -> Vec<String> {
        let mut options = Vec::new();
        options.extend(self.patterns.iter().map(|pattern| format!("--kernel {pattern}")));
        options.extend(self.excluded.iter().map(|pattern| format!("--exclude-kernel {pattern}")));
        options.extend(self.archs.0.iter().map(|arch| format!("--arch {arch}")));
        options.extend(self.gpu.iter().map(|gpu| format!("--gpu {}", gpu.label())));
        options.extend(self.launched.then(|| "--launched".to_owned()));
        options
    }

    /// The options that choose among the kernels of an image, in any order that they were given.
    pub(crate) fn kernel_options(&self) -> Vec<String> {
        let mut options = Filter { archs: ArchFilter::default(), ..self.clone() }.options();
        options.sort_unstable();
        options
    }

    pub(crate) fn capability(&self) -> Option<Capability> {
        self.gpu.as_ref().map(|gpu| gpu.capability)
    }
}

#[derive(Debug)]
pub(crate) struct Selection {
    kernels: Vec<KernelId>,
    /// `None` without `--gpu`.
    loaded: Option<HashSet<KernelId>>,
    /// The options that match no kernel, each with what to say of it.
    unmatched: Vec<(String, Unanswered)>,
    caveats: Caveats,
}

impl Selection {
    /// `has_run` is `None` without a profile.
    pub(crate) fn new(
        facts: &Facts,
        filter: &Filter,
        has_run: Option<&dyn Fn(KernelId) -> bool>,
    ) -> Selection {
        let loaded = filter.capability().map(|gpu| {
            let groups = Groups::of(facts);
            let native = groups.placements(gpu).filter(|each| each.support == Support::Native);
            native.map(|placement| placement.kernel).collect::<HashSet<_>>()
        });
        let named = named_kernels(facts, filter);
        let is_kept = |id: &KernelId| {
            (filter.archs.is_empty() || filter.archs.selects(facts[*id].arch))
                && loaded.as_ref().is_none_or(|all| all.contains(id))
                && (!filter.launched || has_run.is_none_or(|has_run| has_run(*id)))
        };
        let kernels: Vec<_> = named.iter().copied().filter(is_kept).collect();
        let without_arch =
            |id: &&KernelId| facts[**id].kind == KernelKind::Log && facts[**id].arch.is_none();
        let without_arch =
            if facts.has_logs() { named.iter().filter(without_arch).count() } else { 0 };

        let mut unmatched = unmatched_patterns(facts, filter);
        if filter.launched && has_run.is_none() && facts.caveats.is_complete() {
            unmatched.push(matches_nothing("--launched".to_owned(), "add --profile FILE"));
        }
        if without_arch == 0 {
            unmatched.extend(unmatched_archs(facts, filter));
        }
        if unmatched.is_empty()
            && kernels.is_empty()
            && !facts.kernels.is_empty()
            && !speaks_of(facts, filter)
        {
            let help = match named.is_empty() {
                true if filter.excluded.is_empty() => "`cubinspect report` lists the variants",
                true => "--exclude-kernel leaves nothing to check",
                false if filter.launched => "none of the selected kernels ran",
                false => "`cubinspect coverage` shows which GPUs the input has machine code for",
            };
            unmatched.push(matches_nothing(filter.options().join(" "), help));
        }
        Selection {
            kernels,
            loaded,
            unmatched,
            caveats: unknown_architecture(without_arch, filter),
        }
    }

    pub(crate) fn kernels(&self) -> &[KernelId] {
        &self.kernels
    }

    pub(crate) fn contains(&self, id: KernelId) -> bool {
        self.kernels.binary_search(&id).is_ok()
    }

    pub(crate) fn is_loaded(&self, id: KernelId) -> bool {
        self.loaded.as_ref().is_none_or(|loaded| loaded.contains(&id))
    }

    pub(crate) fn unmatched(&self) -> &[(String, Unanswered)] {
        &self.unmatched
    }

    pub(crate) fn caveats(&self) -> &Caveats {
        &self.caveats
    }
}

pub(crate) fn named_kernels(facts: &Facts, filter: &Filter) -> Vec<KernelId> {
    if filter.patterns.is_empty() && filter.excluded.is_empty() {
        return facts.kernel_ids().collect();
    }
    let is_named: HashMap<_, _> =
        facts.names().into_par_iter().map(|name| (name, filter.names(name))).collect();
    let is_selected = |kernel: &Kernel| match kernel.triton {
        Some(_) => {
            filter.accepts(|pattern| kernel.is_variant_of(pattern) && pattern.matches(&kernel.name))
        }
        None => is_named[&kernel.name],
    };
    facts.kernel_ids().filter(|&id| is_selected(&facts[id])).collect()
}

/// The functions that a log names in its messages, which may have no values.
fn spoken_of(facts: &Facts) -> impl Iterator<Item = KernelName> {
    let diagnostics = facts.modules.iter().flat_map(|module| &module.diagnostics);
    diagnostics.filter_map(|said| Some(said.function.clone()?.into()))
}

fn speaks_of(facts: &Facts, filter: &Filter) -> bool {
    filter.gpu.is_none()
        && !filter.patterns.is_empty()
        && spoken_of(facts).any(|name| filter.names(&name))
}

fn matches_nothing(option: String, help: impl Into<String>) -> (String, Unanswered) {
    let unanswered = Unanswered::new(None, format!("{option} matches no kernel"), help);
    (option, unanswered)
}

fn unmatched_patterns(facts: &Facts, filter: &Filter) -> Vec<(String, Unanswered)> {
    // What has emptied the input is said already.
    if facts.kernels.is_empty()
        && (!facts.caveats.is_complete() || facts.counts.images_filtered > 0)
    {
        return Vec::new();
    }
    let names = if filter.patterns.is_empty() { HashSet::default() } else { facts.names() };
    let is_found = |pattern: &Pattern| {
        names.par_iter().any(|name| pattern.matches(name))
            || spoken_of(facts).any(|name| pattern.matches(&name))
    };
    let lost = filter.patterns.iter().filter(|pattern| !is_found(pattern));
    lost.map(|pattern| {
        matches_nothing(format!("--kernel {pattern}"), nearest_names(pattern, facts))
    })
    .collect()
}

fn unmatched_archs(facts: &Facts, filter: &Filter) -> Vec<(String, Unanswered)> {
    if filter.archs.is_empty() || facts.kernels.is_empty() && !facts.caveats.is_complete() {
        return Vec::new();
    }
    let mut present: HashSet<_> = facts.kernels.iter().map(|kernel| kernel.arch).collect();
    let with_messages = facts.modules.iter().filter(|module| !module.diagnostics.is_empty());
    present.extend(with_messages.map(|module| module.arch));
    // A message with no architecture may be about any.
    if present.contains(&None) && facts.kernels.is_empty() {
        return Vec::new();
    }
    let is_found = |arch| present.iter().any(|&present| ArchFilter(vec![arch]).selects(present));
    let help = "run without --arch to see which architectures the input holds";
    let lost = filter.archs.0.iter().filter(|&&arch| !is_found(arch));
    lost.map(|arch| matches_nothing(format!("--arch {arch}"), help)).collect()
}

fn unknown_architecture(kernels: usize, filter: &Filter) -> Caveats {
    let mut caveats = Caveats::default();
    let count = counted(kernels, "kernel");
    match kernels {
        0 => {}
        _ if filter.archs.is_empty() => caveats.notes.push(format!(
            "the log names no architecture for {count}, so occupancy and hardware limits are not \
             checked; give it with --assume-arch"
        )),
        _ => caveats.unanswered.push(Unanswered::new(
            None,
            format!("--arch cannot select among {count}: the log names no architecture"),
            "give it with --assume-arch",
        )),
    }
    caveats
}

/// Advice for a pattern that matches nothing.
pub fn nearest_names(pattern: &Pattern, facts: &Facts) -> String {
    const MAX_NAME_BYTES: usize = 200;
    const RULE: &str = "a pattern matches part of a name or, with `*`, the whole name; letter case counts in a gate, and if the pattern has a capital";
    fn start(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
    }
    let wanted = pattern.to_string().replace('*', "").to_ascii_lowercase();
    let mut families: Vec<_> =
        facts.names().into_par_iter().filter_map(|name| Some(name.0.as_ref()?.family())).collect();
    families.sort_unstable();
    families.dedup();
    let likeness = |family: &str| {
        let last = family.trim_end_matches("<…>").rsplit("::").next().unwrap_or_default();
        strsim::jaro_winkler(start(&wanted), &start(last).to_ascii_lowercase())
    };
    let mut scored: Vec<_> =
        families.into_iter().map(|family| (likeness(family), family)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    match listed(scored.iter().take(3).map(|(_, family)| start(family)), 3) {
        names if names.is_empty() => RULE.to_owned(),
        names => format!("the nearest names are {names}; {RULE}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::testing::survey;

    const BUILD: [&str; 3] = ["a sm_80 blur 8 0", "a sm_86 blur 8 0", "a sm_86 scan 8 0"];

    #[test]
    fn a_filter_selects_and_deletes_nothing() {
        let filter = Filter {
            excluded: vec!["scan".into()],
            gpu: "sm_89".parse().ok(),
            ..Filter::default()
        };
        let survey = survey(&BUILD, filter);
        assert_eq!((survey.selected(), survey.facts().kernels.len()), (&[KernelId::at(1)][..], 3));
    }

    #[test]
    fn each_pattern_and_architecture_must_match() {
        let filter = Filter {
            patterns: vec!["blur".into(), "scna".into()],
            archs: ArchFilter(["sm_80", "sm_90"].map(|arch| arch.parse().unwrap()).into()),
            ..Filter::default()
        };
        let unanswered = survey(&BUILD, filter).caveats().unanswered;
        let messages: Vec<_> = unanswered.iter().map(|each| &each.message).collect();
        assert_eq!(messages, ["--kernel scna matches no kernel", "--arch sm_90 matches no kernel"]);
    }
}
