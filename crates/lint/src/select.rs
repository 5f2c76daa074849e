//! Narrows a report to the kernels that were asked for.

use cubinspect_gpu::Gpu;
use cubinspect_model::units::listed;
use cubinspect_model::{ArchFilter, Kernel, KernelName, Name, Pattern, Report, Unanswered};
use rayon::prelude::*;

use crate::coverage::{Groups, Support};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Empty selects every kernel.
    pub patterns: Vec<Pattern>,
    pub archs: ArchFilter,
    /// Keeps the machine code that this GPU loads, and judges it for this GPU.
    pub gpu: Option<Gpu>,
}

impl Selection {
    pub fn is_all(&self) -> bool {
        self.patterns.is_empty() && self.archs.is_empty() && self.gpu.is_none()
    }

    pub(crate) fn names(&self, name: Option<&Name>) -> bool {
        self.patterns.is_empty() || self.patterns.iter().any(|pattern| matches(pattern, name))
    }
}

pub(crate) fn matches(pattern: &Pattern, name: Option<&Name>) -> bool {
    name.map_or_else(
        || pattern.matches_text(KernelName(None).display()),
        |name| pattern.matches(name),
    )
}

/// Keeps the kernels that match a pattern. Each pattern must match some.
pub(crate) fn by_name(report: &mut Report, selection: &Selection) {
    if selection.patterns.is_empty() {
        return;
    }
    for pattern in &selection.patterns {
        let spoken_of = report.modules.iter().flat_map(|module| &module.diagnostics);
        let is_found = report.kernels.par_iter().any(|kernel| matches(pattern, kernel.symbol()))
            || spoken_of
                .flat_map(|diagnostic| &diagnostic.function)
                .any(|name| pattern.matches(name));
        if !is_found && (!report.kernels.is_empty() || report.complete) {
            let help = nearest(pattern, &report.kernels);
            report.unanswered.push(Unanswered::empty_filter(&format!("--kernel {pattern}"), help));
        }
    }
    let keep: Vec<_> =
        report.kernels.par_iter().map(|kernel| selection.names(kernel.symbol())).collect();
    retain(report, &keep);
    for module in &mut report.modules {
        module
            .diagnostics
            .retain(|said| said.function.as_ref().is_none_or(|name| selection.names(Some(name))));
    }
    report.update_complete();
}

/// Advice for a pattern that matches nothing.
pub(crate) fn nearest(pattern: &Pattern, kernels: &[Kernel]) -> String {
    let wanted = pattern.to_string().replace('*', "").to_ascii_lowercase();
    let mut families: Vec<_> =
        kernels.par_iter().filter_map(|k| Some(k.symbol()?.family())).collect();
    families.sort_unstable();
    families.dedup();
    let likeness = |family: &String| {
        let last = family.trim_end_matches("<…>").rsplit("::").next().unwrap_or_default();
        strsim::jaro_winkler(&wanted, &last[..last.floor_char_boundary(200)].to_ascii_lowercase())
    };
    let mut scored: Vec<_> = families.iter().map(|family| (likeness(family), family)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let rule = "a pattern is a substring, or with `*` a wildcard for the whole name, and is case-sensitive";
    match listed(
        scored.iter().take(3).map(|(_, family)| &family[..family.floor_char_boundary(200)]),
        3,
    ) {
        names if names.is_empty() => rule.to_owned(),
        names => format!("the nearest names are {names}; {rule}"),
    }
}

/// Keeps the kernels of the architectures and the GPU that were asked for.
pub(crate) fn by_image(report: &mut Report, selection: &Selection) {
    let mut keep: Vec<_> =
        report.kernels.iter().map(|kernel| selection.archs.selects(kernel.arch)).collect();
    let mut asked = format!("--arch {}", selection.archs);
    if let (Some(gpu), true) = (&selection.gpu, keep.contains(&true)) {
        let mut is_loaded = vec![false; keep.len()];
        let groups = Groups::of(report);
        for placement in groups.placements(gpu.capability).filter(|p| p.support == Support::Native)
        {
            is_loaded[placement.row] = true;
        }
        keep.iter_mut().zip(is_loaded).for_each(|(keep, is_loaded)| *keep &= is_loaded);
        asked = format!("--gpu {}", gpu.label());
    }
    if !keep.is_empty() && !keep.contains(&true) {
        let help = "`cubinspect coverage` shows which GPUs the input has machine code for";
        report.unanswered.push(Unanswered::empty_filter(&asked, help));
    }
    retain(report, &keep);
}

/// Drops rows, and the findings about them.
fn retain(report: &mut Report, keep: &[bool]) {
    if !keep.contains(&false) {
        return;
    }
    let mut kept = 0;
    let renumber = |&keep: &bool| {
        kept += usize::from(keep);
        keep.then(|| kept - 1)
    };
    let rows: Vec<_> = keep.iter().map(renumber).collect();
    report.findings.retain_mut(|finding| match finding.row {
        Some(row) => {
            finding.row = rows[row];
            finding.row.is_some()
        }
        None => true,
    });
    let mut keep = keep.iter();
    report.kernels.retain(|_| keep.next() == Some(&true));
}
