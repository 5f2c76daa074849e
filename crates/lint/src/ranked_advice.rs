//! The advice for all builds of one kernel: each piece once, and the best first.

use cubinspect_analysis::Row;
use cubinspect_analysis::advice::{self, Advice, Suggestion};
use cubinspect_model::Arch;
use serde::Serialize;

use crate::finding::Finding;
use crate::registry::RuleId;
use crate::rule::Severity;

#[derive(Debug, Serialize)]
pub struct RankedAdvice {
    #[serde(flatten)]
    pub suggestion: Suggestion,
    pub architectures: Vec<Option<Arch>>,
    /// For Triton, the options of the builds that it is about.
    pub variants: Vec<String>,
    #[serde(skip)]
    urgency: Urgency,
}

/// It decides the order before any share of the work does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    NeverLaunched,
    Speed,
    Warning,
    Error,
    /// It may have caused the errors.
    DebugBuild,
}

/// The changes to make, and the notes that are none.
pub(crate) fn ranked_advice(rows: &[Row], findings: &[&Finding]) -> [Vec<RankedAdvice>; 2] {
    let mut all = Vec::<RankedAdvice>::new();
    let mut add = |suggestion: Suggestion, urgency, arch, row: Option<Row>| {
        let urgency = match urgency {
            Urgency::Speed | Urgency::Warning if row.is_some_and(|row| row.has_never_run()) => {
                Urgency::NeverLaunched
            }
            urgency => urgency,
        };
        let at = all.iter().position(|each| each.suggestion.advice == suggestion.advice);
        let at = at.unwrap_or_else(|| {
            let (architectures, variants) = Default::default();
            all.push(RankedAdvice {
                suggestion: suggestion.clone(),
                architectures,
                variants,
                urgency,
            });
            all.len() - 1
        });
        let item = &mut all[at];
        if suggestion.rank() > item.suggestion.rank() {
            item.suggestion = suggestion;
        }
        item.urgency = item.urgency.max(urgency);
        item.architectures.push(arch);
        item.variants.extend(row.and_then(|row| row.kernel.variant()));
    };
    for &row in rows {
        for suggestion in advice::suggestions(row) {
            let urgency = if suggestion.advice == Advice::DebugBuild {
                Urgency::DebugBuild
            } else {
                Urgency::Speed
            };
            add(suggestion, urgency, row.kernel.arch, Some(row));
        }
    }
    for finding in findings {
        let urgency = match finding.severity {
            _ if finding.rule.is_advised_apart => continue,
            Severity::Error => Urgency::Error,
            _ => Urgency::Warning,
        };
        let row = rows.iter().copied().find(|row| Some(row.id) == finding.row);
        let names_block = finding.rule == RuleId::RegisterLimit && finding.target.is_none();
        let block_size =
            row.and_then(|row| row.max_block_size()).filter(|&most| names_block && most > 0);
        add(
            Suggestion::new(Advice::Finding { help: finding.help.clone(), block_size }),
            urgency,
            finding.arch,
            row,
        );
    }

    // All builds come from one source, so no change may undo another.
    let is_occupancy = |each: &RankedAdvice| matches!(each.suggestion.advice, Advice::Occupancy(_));
    if all
        .iter()
        .any(|each| each.suggestion.is_change() && each.suggestion.advice.costs_occupancy())
    {
        all.retain(|each| !is_occupancy(each));
    }
    all.sort_by(|a, b| {
        b.urgency.cmp(&a.urgency).then(b.suggestion.rank().total_cmp(&a.suggestion.rank()))
    });
    for item in &mut all {
        item.architectures.sort_unstable();
        item.architectures.dedup();
        item.variants.sort_unstable();
        item.variants.dedup();
    }
    let (changes, notes) = all.into_iter().partition(|each| each.suggestion.is_change());
    [changes, notes]
}
