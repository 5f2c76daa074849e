//! The last stage: what the rules and the baseline say of a survey.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cubinspect_analysis::diff::{Comparison, Status};
use cubinspect_analysis::totals::{ArchSummary, by_architecture};
use cubinspect_analysis::{Row, Survey};
use cubinspect_model::{Arch, Caveats, KernelId, Name};
use cubinspect_store::baseline::Baseline;
use cubinspect_store::{KernelRecord, Worked};
use schemars::JsonSchema;
use serde::Serialize;

use crate::baseline::{Reference, Scope, gate, update};
use crate::explained;
use crate::finding::Finding;
use crate::judge::{Judge, Outcome};
use crate::policy::Policy;
use crate::registry::RuleId;
use crate::rule::{Level, Severity};
use crate::unused_settings::{self, Occasion};
use crate::{profiled, unknown_values};

/// What `cubinspect report` and `cubinspect check` print.
#[derive(Debug)]
pub struct Report {
    pub survey: Survey,
    pub labels: BTreeMap<String, String>,
    /// The rules that are on.
    pub rules: Vec<RuleId>,
    /// The most important first.
    pub findings: Vec<Finding>,
    /// How many more the baseline accepts.
    pub accepted: usize,
    /// For an update, those of them that it did not accept before.
    pub newly_accepted: Vec<Finding>,
    /// For an update, it is made with no tolerance.
    pub comparison: Option<Comparison>,
    /// True if it has been recorded in the baseline.
    pub is_recorded: bool,
    /// True if that is with a committed baseline, which can be updated.
    pub has_baseline_file: bool,
    /// The kernels that the HTML page shows in detail.
    pub featured: Vec<KernelId>,
    pub caveats: Caveats,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Summary {
    /// Files and archive members that gave device code or compiler output.
    pub files: usize,
    /// Those that gave none, and were passed over.
    pub files_without_device_code: usize,
    /// Images that `--arch` left undecoded.
    pub images_filtered: usize,
    pub modules: usize,
    pub kernels: usize,
    /// Kernels of object files that also stand in a library or executable, and so count twice.
    pub kernels_also_linked: usize,
    pub errors: usize,
    pub warnings: usize,
    /// Findings that the baseline accepts. They are not listed.
    pub accepted: usize,
    /// The size of the wheels or other archives that were read. Null if there were none.
    pub archive_bytes: Option<u64>,
    pub architectures: Vec<ArchSummary>,
}

/// A kernel that does better than its baseline.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Improvement {
    pub kernel: Option<Name>,
    pub arch: Option<Arch>,
    pub message: String,
}

/// Judges a survey, and what its comparison with a reference found if there is one.
pub fn assess(
    survey: Survey,
    policy: &Policy,
    compared: Option<(&Reference, Comparison)>,
) -> Report {
    let (reference, comparison) = compared.unzip();
    let judge = Judge::new(&survey, policy);
    let Outcome { mut findings, gaps, unchecked } = judge.judge();
    let unchecked = unknown_values::unchecked_on_targets(unchecked, &gaps, policy.settings);
    let mut caveats =
        own_caveats(&survey, policy, reference.is_some()).with(unknown_values::unanswered(gaps));
    caveats.notes.extend(unchecked);
    let found = findings.len();
    if let Some((reference, comparison)) = reference.zip(comparison.as_ref()) {
        let accepts = reference.acceptor(&survey, comparison, policy);
        findings.retain(|finding| !accepts(finding));
    }
    let accepted = found - findings.len();
    if let Some((reference, comparison)) = reference.zip(comparison.as_ref()) {
        findings.extend(judge.compared(comparison));
        explained::drop_repeated(&mut findings, comparison);
        let of_reference = reference.old.caveats();
        let is_read = of_reference.is_complete() && survey.facts().caveats.is_complete();
        caveats = caveats.and(&of_reference);
        let kernels = Vec::from_iter(&survey.facts().kernels);
        // Where a side could not be read, or nothing is selected, the cause is said already.
        if is_read && (!survey.selected().is_empty() || caveats.is_complete()) {
            caveats.unanswered.extend(gate::mismatch(comparison));
            if policy.settings.level(RuleId::Regression) == Level::Deny {
                caveats.unanswered.extend(gate::uncompared_values(comparison, &kernels, policy));
            }
        }
        if is_read && policy.settings.denies(RuleId::CodeChange) {
            caveats.unanswered.extend(gate::uncompared_code(comparison, &kernels, policy));
        }
        caveats.notes.extend_from_slice(&policy.settings.notes);
        let is_gate = policy.settings.level(RuleId::Regression) != Level::Allow;
        caveats
            .notes
            .extend(gate::without_work(comparison, is_gate && !reference.old.is_outdated()));
    }
    if policy.settings.denies_warnings {
        findings.iter_mut().for_each(|finding| finding.severity = Severity::Error);
    }
    let has_baseline_file = comparison.as_ref().is_some_and(|each| each.is_with_baseline);
    Report {
        accepted,
        comparison,
        has_baseline_file,
        ..Report::new(survey, policy, findings, caveats)
    }
}

/// Judges a survey, accepts its findings, and returns the baseline that records them. That is
/// `None` unless the build is whole and succeeded.
pub fn record(survey: Survey, policy: &Policy, previous: Baseline) -> (Report, Option<Baseline>) {
    let Outcome { findings, gaps, .. } = Judge::new(&survey, policy).judge();
    let changes = update::changes(&previous, &survey, policy);
    let caveats = own_caveats(&survey, policy, true)
        .with(unknown_values::unanswered(gaps))
        .with(gate::left_out(changes.left_out))
        .with(gate::only_third_parties(&changes));
    let (mut accepted, refused): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| Scope::of(finding, policy).is_some());
    let report =
        Report { accepted: accepted.len(), ..Report::new(survey, policy, refused, caveats) };
    if !report.caveats.is_complete() || report.errors() > 0 {
        return (report, None);
    }
    let baseline = update::baseline(&report.survey, policy, &accepted, &previous, &changes);
    let is_first = previous.files.is_empty();
    let previous = Reference::of_baseline(previous);
    let was_accepted = previous.acceptor(&report.survey, &changes, policy);
    accepted.retain(move |finding| !was_accepted(finding));
    rank(&mut accepted, &report.survey);
    let comparison = (!is_first).then_some(changes);
    (Report { newly_accepted: accepted, comparison, is_recorded: true, ..report }, Some(baseline))
}

fn own_caveats(survey: &Survey, policy: &Policy, has_baseline: bool) -> Caveats {
    let occasion = Occasion { has_rules: true, has_comparison: has_baseline };
    let caveats = survey.caveats().and(&unused_settings::sections(policy, &[survey], occasion));
    let caveats = caveats.with(profiled::unanswered_budget(survey, policy.settings));
    caveats.with(unused_settings::idle_rules(policy.settings, has_baseline))
}

/// Puts the most important first.
fn rank(findings: &mut [Finding], survey: &Survey) {
    profiled::weigh(findings, survey);
    findings.sort_by_key(|f| {
        (
            f.rule != RuleId::DebugBuild,
            f.severity,
            f.rule,
            f.aspect.filter(|_| f.rule != RuleId::Regression),
            Reverse((f.launched != Some(false), f.time_share.map(f64::to_bits))),
            Reverse(f.is_in_loop),
            Reverse(f.value),
        )
    });
}

impl Report {
    fn new(
        survey: Survey,
        policy: &Policy,
        mut findings: Vec<Finding>,
        caveats: Caveats,
    ) -> Report {
        rank(&mut findings, &survey);
        let is_on = |rule: &RuleId| policy.settings.level(*rule) != Level::Allow;
        Report {
            labels: survey.facts().labels.clone(),
            survey,
            rules: RuleId::ALL.iter().copied().filter(is_on).collect(),
            findings,
            accepted: 0,
            newly_accepted: Vec::new(),
            is_recorded: false,
            comparison: None,
            has_baseline_file: false,
            featured: Vec::new(),
            caveats,
        }
    }

    pub fn errors(&self) -> usize {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error).count()
    }

    pub fn summary(&self) -> Summary {
        let facts = self.survey.facts();
        Summary {
            files: facts.counts.files,
            files_without_device_code: facts.counts.files_without_device_code,
            images_filtered: facts.counts.images_filtered,
            modules: facts.modules.len(),
            kernels: self.survey.selected().len(),
            kernels_also_linked: facts.counts.kernels_also_linked,
            errors: self.errors(),
            warnings: self.findings.len() - self.errors(),
            accepted: self.accepted,
            archive_bytes: facts.counts.archive_bytes,
            architectures: by_architecture(&self.survey),
        }
    }

    pub fn improvements(&self) -> Vec<Improvement> {
        let changes = self.comparison.iter().flat_map(|comparison| &comparison.changes);
        let improved = changes.filter(|change| change.status == Status::Improved);
        improved
            .map(|c| Improvement {
                kernel: c.name.0.clone(),
                arch: c.arch,
                message: c.reasons.join("; "),
            })
            .collect()
    }

    /// A kernel as JSON gives it.
    pub fn record<'a>(&'a self, row: Row<'a>) -> KernelRecord<'a> {
        let worked = Worked {
            id: self.survey.stable_id(row.id),
            max_block_size: row.max_block_size(),
            occupancy: row.occupancy().ok(),
            launches: row.launches,
            code: row.code(),
            access_summary: row.access_summary().ok(),
        };
        KernelRecord::new(row.kernel, worked)
    }
}
