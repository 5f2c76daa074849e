//! What limits a kernel, and what to change.

use cubinspect_lint::Severity;
use cubinspect_lint::kernel_detail::KernelDetail;
use cubinspect_lint::ranked_advice::RankedAdvice;
use cubinspect_model::Arch;
use cubinspect_model::units::{counted, listed};
use indexmap::IndexMap;

use super::work::share;
use crate::Page;
use crate::findings;
use crate::page::{Cell, Tone};
use crate::views::check;

/// The kernel's name, the verdict, and a line for each of its first findings.
pub(super) fn verdict(page: &mut Page, detail: &KernelDetail, most_findings: usize) {
    page.heading(detail.name.display());
    let Cell { text, tone } = sentence(detail);
    let mut items = vec![(tone.on("verdict:"), text)];
    let groups = findings::grouped(detail.findings.iter().copied());
    for group in groups.iter().take(most_findings) {
        let (finding, title) = (group.worst(), check::title(group.worst()));
        let mut text = finding.message.clone();
        text.extend(finding.location.as_ref().map(|at| format!(", at {}", at.short())));
        let lead = match detail.builds.len() {
            1 => format!("{}:", title.text),
            _ => format!(
                "{} on {}:",
                title.text,
                listed(group.0.iter().map(|f| Arch::label(f.arch)), 3)
            ),
        };
        items.push((title.tone.on(lead), text));
    }
    if most_findings > 0 && groups.len() > most_findings {
        items.push((
            Tone::Faint.on("…"),
            format!("and {}", counted(groups.len() - most_findings, "more finding")),
        ));
    }
    page.list(items);
}

pub(super) fn sentence(detail: &KernelDetail) -> Cell {
    let errors = detail.findings.iter().filter(|f| f.severity == Severity::Error).count();
    let mut parts = Vec::from_iter((errors > 0).then(|| counted(errors, "error")));
    if errors == 0 && detail.builds.iter().all(|build| build.row.kernel.empty == Some(true)) {
        return Tone::Warning.on("its body is empty: it only returns, traps or prints a message");
    }
    parts.extend(bottlenecks(detail));
    let summaries = || detail.builds.iter().filter_map(|build| build.row.access_summary().ok());
    let doubts =
        summaries().flat_map(|summary| &summary.unjudged).map(|each| each.count - each.harmless);
    let is_examined = detail.builds.iter().all(|build| build.code.is_some());
    let (tone, outcome) = match detail.advice.len() {
        0 if !is_examined => (Tone::Strong, "its machine code was not examined".to_owned()),
        0 if doubts.sum::<u32>() > 0 => (
            Tone::Strong,
            "no change found, but some loads and stores were not analysed".to_owned(),
        ),
        0 => (Tone::Good, "its resources and machine code suggest no change".to_owned()),
        count => (Tone::Warning, format!("{} to make", counted(count, "change"))),
    };
    parts.push(outcome);
    if errors > 0 { Tone::Error } else { tone }.on(parts.join("; "))
}

/// `limited by DRAM bandwidth on sm_80, and by latency on sm_90 (estimated)`.
fn bottlenecks(detail: &KernelDetail) -> Option<String> {
    let mut archs = IndexMap::<_, Vec<_>>::new();
    for build in &detail.builds {
        if let Some((unit, _)) = build.row.unit_shares().first() {
            archs.entry(unit.unit).or_default().push(Arch::label(build.row.kernel.arch));
        }
    }
    let is_same_for_all = archs.values().any(|archs| archs.len() == detail.builds.len());
    let each = archs.into_iter().take(3).map(|(unit, mut archs)| {
        archs.dedup();
        match is_same_for_all {
            true => format!("by {}", unit.noun()),
            false => format!("by {} on {}", unit.noun(), listed(archs, 3)),
        }
    });
    let each = Vec::from_iter(each);
    (!each.is_empty()).then(|| format!("limited {} (estimated)", each.join(", and ")))
}

pub(super) fn advice(page: &mut Page, detail: &KernelDetail, most: usize) {
    if !detail.advice.is_empty() {
        page.heading("What to change, best first");
    }
    let changes = detail.advice.iter().take(most).enumerate();
    let mut items = Vec::from_iter(changes.map(|(index, item)| {
        let builds = builds(detail, item).map(|builds| format!(" {builds}:")).unwrap_or_default();
        (Tone::Strong.on(format!("{}.{builds}", index + 1)), text(detail, item))
    }));
    if detail.advice.len() > most {
        items.push((
            Tone::Faint.on("…"),
            format!("and {}", counted(detail.advice.len() - most, "more change")),
        ));
    }
    page.list(items);
    if !detail.notes.is_empty() {
        page.heading("Notes");
    }
    page.list(detail.notes.iter().take(most.div_ceil(2)).map(|item| {
        (
            Tone::Faint.on(builds(detail, item).map_or("-".to_owned(), |builds| builds + ":")),
            text(detail, item),
        )
    }));
}

fn is_for_all_architectures(detail: &KernelDetail, item: &RankedAdvice) -> bool {
    detail.builds.iter().all(|build| item.architectures.contains(&build.row.kernel.arch))
}

/// The builds that it is about, unless there is only one.
fn builds(detail: &KernelDetail, item: &RankedAdvice) -> Option<String> {
    let mut text = listed(item.architectures.iter().map(|&arch| Arch::label(arch)), 6);
    if !item.variants.is_empty() {
        text += &format!(" {}", listed(item.variants.iter().map(|each| format!("[{each}]")), 3));
    }
    (detail.builds.len() > 1).then_some(text)
}

fn text(detail: &KernelDetail, item: &RankedAdvice) -> String {
    let mut text = item.suggestion.advice.to_string();
    let has_cap = item.suggestion.advice.new_cap().is_some();
    if has_cap && item.variants.is_empty() && !is_for_all_architectures(detail, item) {
        text += " Guard it with __CUDA_ARCH__, since it does not suit the other architectures.";
    }
    text.extend(
        item.suggestion
            .work_share
            .map(|part| format!(" [estimated share of the work: {}]", share(part))),
    );
    text
}
