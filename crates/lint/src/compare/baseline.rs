//! Holding a build against what was accepted of an earlier one.

use std::borrow::Cow;

use cubinspect_model::units::{counted, listed};
use cubinspect_model::{Arch, Finding, Improvement, Report};
use foldhash::{HashMap, HashSet};

use super::changes::{self, Shift};
use super::pairing::{Pair, pair};
use super::{Entry, entries, identity};
use crate::gaps::Gap;
use crate::rule::{Problem, about};
use crate::rules::{compiler_error, local_memory, register_spill, regression};
use crate::{Level, Selection, Settings};

/// The findings that belong to no kernel's row, by their subject, architecture and key.
pub(super) type LooseFindings =
    std::collections::BTreeMap<(String, Option<Arch>, String), Option<u64>>;

#[derive(Debug, Default)]
pub struct Baseline {
    pub(super) kernels: Vec<Entry<'static>>,
    pub(super) loose: LooseFindings,
}

fn loose_key(finding: &Finding) -> (String, Option<Arch>, String) {
    let subject =
        finding.kernel.as_ref().map_or_else(|| "(module)".to_owned(), |name| identity(Some(name)));
    (subject, finding.arch, finding.key())
}

/// Tells whether the selection, which found `new`, covers a kernel of a baseline.
fn covered<'a>(new: &'a [Entry], selection: &'a Selection) -> impl Fn(&Entry) -> bool + 'a {
    // A baseline has no symbols, so a pattern for one is known by the kernels that it found.
    let names: HashSet<_> = new.iter().map(|entry| &entry.identity).collect();
    let archs: HashSet<_> = new.iter().map(|entry| entry.kernel.arch).collect();
    move |entry| {
        let is_named = selection.patterns.is_empty()
            || names.contains(&entry.identity)
            || selection.patterns.iter().any(|pattern| pattern.matches_text(&entry.identity));
        let is_loaded = selection.gpu.is_none() || archs.contains(&entry.kernel.arch);
        is_named && is_loaded && selection.archs.selects(entry.kernel.arch)
    }
}

impl Baseline {
    /// Judges a report, records it, and accepts its findings. What lies outside the selection is
    /// kept from `self`.
    pub fn update(&mut self, report: &mut Report, settings: &Settings, selection: &Selection) {
        let mut settings = settings.clone();
        settings.levels.remove(regression::RULE.name);
        crate::judge(report, &settings, selection, None);
        // A build that failed is nothing to accept.
        let is_acceptable = |finding: &Finding| finding.rule != compiler_error::RULE.name;
        let accepted: Vec<_> =
            report.findings.extract_if(.., |finding| is_acceptable(finding)).collect();
        report.summary.accepted = accepted.len();
        report.tally();

        let mut recorded = entries(&report.kernels);
        let is_covered = covered(&recorded, selection);
        self.kernels.retain(|entry| !is_covered(entry));
        drop(is_covered);
        self.loose.retain(|(subject, arch, _), _| {
            let is_named = selection.patterns.is_empty()
                || selection.patterns.iter().any(|p| p.matches_text(subject));
            !(is_named && selection.archs.selects(*arch))
        });
        for finding in &accepted {
            match finding.row {
                Some(row) => recorded[row].accepted.push((finding.key(), finding.value)),
                None => {
                    let value = self.loose.entry(loose_key(finding)).or_default();
                    *value = finding.value.max(*value);
                }
            }
        }
        let own = |entry: Entry| Entry { kernel: Cow::Owned(entry.kernel.into_owned()), ..entry };
        self.kernels.extend(recorded.into_iter().map(own));
    }

    /// Drops the findings that are accepted, and adds regressions and improvements.
    pub(crate) fn apply(
        &self,
        report: &mut Report,
        settings: &Settings,
        selection: &Selection,
        gaps: &mut Vec<Gap>,
    ) {
        let new = entries(&report.kernels);
        let old: Cow<[Entry]> = if selection.is_all() {
            Cow::Borrowed(&self.kernels)
        } else {
            let is_covered = covered(&new, selection);
            self.kernels.iter().filter(|entry| is_covered(entry)).cloned().collect()
        };
        let help = "check that the baseline is this project's; if the kernels really are new, add --update-baseline";
        report.unanswered.extend(super::mismatch(&self.kernels, &new, "the baseline", help));

        let level = settings.level(&regression::RULE);
        let gpu = selection.gpu.as_ref().map(|gpu| gpu.capability);
        let mut regressions = Vec::new();
        let mut regress = |shift: Shift, row: usize, arch: Option<Arch>| {
            let kernel = &report.kernels[row];
            let is_allowed = settings.for_kernel(kernel).allowed.contains(&regression::RULE.name);
            let Some(severity) = level.severity().filter(|_| !is_allowed) else { return };
            let location = kernel.worst_spill_site().filter(|_| shift.aspect == "spills");
            let problem = Problem {
                location,
                ..Problem::new(shift.message).aspect(shift.aspect).value(shift.weight)
            };
            let finding =
                regression::RULE.finding(severity, problem, &report.modules[kernel.module]);
            regressions.push(Finding { arch, ..about(finding, row, kernel) });
        };
        // For each row: its old self, and whether its spills or stack have grown past tolerance.
        let mut former = HashMap::default();
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for pair in pair(&old, &new) {
            let (was, row) = match pair {
                Pair::Same(was, row) | Pair::Renamed(was, row) | Pair::Joined(was, row) => {
                    (&old[was], row)
                }
                Pair::LostArchitecture(was, row) => {
                    regress(changes::lost_architecture(&old[was]), row, old[was].kernel.arch);
                    continue;
                }
                Pair::Added(row) => {
                    added.push(&new[row].identity);
                    continue;
                }
                Pair::Removed(was) => {
                    removed.push(&old[was].identity);
                    continue;
                }
            };
            let kernel = &report.kernels[row];
            let shifts = changes::between(was, &new[row], settings, gpu);
            let has_grown =
                shifts.moved.iter().any(|s| s.is_worse && matches!(s.aspect, "spills" | "stack"));
            former.insert(row, (was, has_grown));
            if !shifts.missing.is_empty()
                && level == Level::Deny
                && !settings.for_kernel(kernel).allows_unknown
            {
                gaps.extend(
                    shifts
                        .missing
                        .iter()
                        .map(|&missing| Gap::new(&regression::RULE, missing, kernel)),
                );
            }
            for mut shift in shifts.moved {
                match pair {
                    Pair::Renamed(..) => {
                        shift.message += &format!(" (it was named {})", was.identity)
                    }
                    Pair::Joined(..) if !shift.is_worse => continue,
                    Pair::Joined(..) => {
                        shift.message += " (against the nearest kernel of this name)"
                    }
                    _ => {}
                }
                if shift.is_worse {
                    regress(shift, row, kernel.arch);
                } else {
                    let (kernel, arch) = (kernel.symbol().cloned(), kernel.arch);
                    report.improvements.push(Improvement { kernel, arch, message: shift.message });
                }
            }
        }
        let total = |side: &[Entry]| {
            side.iter().filter_map(|entry| entry.kernel.code_bytes).fold(0, u64::saturating_add)
        };
        let growth = settings
            .tolerances
            .total_code_growth
            .and_then(|limit| changes::code_growth("all code", total(&old), total(&new), limit));
        if let (Some(shift), Some(severity), Some(module)) =
            (growth, level.severity(), report.modules.first())
        {
            let finding = regression::RULE.finding(
                severity,
                Problem::new(shift.message).aspect("total-code"),
                module,
            );
            regressions.push(Finding { arch: None, ..finding });
        }
        for (mut names, what) in
            [(added, "not in the baseline"), (removed, "in the baseline but not in this build")]
        {
            names.dedup();
            if !names.is_empty() {
                report.notes.push(format!(
                    "{} {what}: {}",
                    counted(names.len(), "kernel"),
                    listed(&names, 3)
                ));
            }
        }

        let before = report.findings.len();
        report
            .findings
            .retain(|finding| !self.accepts(finding, finding.row.and_then(|row| former.get(&row))));
        report.summary.accepted = before - report.findings.len();
        report.findings.append(&mut regressions);
    }

    fn accepts(&self, finding: &Finding, former: Option<&(&Entry, bool)>) -> bool {
        if finding.row.is_none() {
            return self
                .loose
                .get(&loose_key(finding))
                .is_some_and(|value| finding.value <= *value);
        }
        let Some((was, has_grown)) = former else { return false };
        let key = finding.key();
        // These two share the tolerances of a regression.
        let is_tolerated = !has_grown
            && [register_spill::RULE.name, local_memory::RULE.name].contains(&finding.rule);
        was.accepted
            .iter()
            .any(|(accepted, value)| *accepted == key && (is_tolerated || finding.value <= *value))
    }
}
