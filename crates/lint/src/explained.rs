//! One cause is one finding: drops the findings that another explains.

use cubinspect_analysis::diff::{Aspect, Comparison};
use cubinspect_model::units::counted;
use foldhash::HashSet;

use crate::finding::Finding;
use crate::registry::RuleId;
use crate::rule::Severity;

/// The rules about speed, which unoptimized code breaks as a matter of course.
const EXPLAINED_BY_DEBUG: [RuleId; 11] = [
    RuleId::SerializedWgmma,
    RuleId::LoopSpill,
    RuleId::RegisterSpill,
    RuleId::CompilerAdvisory,
    RuleId::LocalMemory,
    RuleId::LowOccupancy,
    RuleId::OccupancyCliff,
    RuleId::DoublePrecision,
    RuleId::SlowDivision,
    RuleId::BankConflict,
    RuleId::UncoalescedAccess,
];

/// Makes one finding of all debug kernels, and drops their warnings about speed. What the user
/// has denied stays, or a debug build would pass a gate that it breaks.
pub(crate) fn fold_debug_builds(findings: &mut Vec<Finding>) {
    let debug: Vec<_> = findings.extract_if(.., |each| each.rule == RuleId::DebugBuild).collect();
    let Some(first) = debug.first() else { return };
    let rows: HashSet<_> = debug.iter().map(|each| each.row).collect();
    let modules: HashSet<_> = debug.iter().map(|each| each.module).collect();
    findings.retain(|each| {
        let is_debug =
            rows.contains(&each.row) || each.row.is_none() && modules.contains(&each.module);
        !(is_debug && each.severity == Severity::Warning && EXPLAINED_BY_DEBUG.contains(&each.rule))
    });
    let files: HashSet<_> = debug.iter().map(|each| &*each.artifact).collect();
    let mut message = format!("a debug build, not optimized: {}", counted(debug.len(), "kernel"));
    message.extend((files.len() > 1).then(|| format!(" in {}", counted(files.len(), "file"))));
    let (kernel, arch, row, location) = Default::default();
    findings.push(Finding { message, kernel, arch, row, location, ..first.clone() });
}

/// Where a log and its binary both tell of serialized wgmma, keeps the more severe, or the binary's.
pub(crate) fn merge_wgmma(findings: &mut Vec<Finding>) {
    let is_logs =
        |each: &Finding| each.rule == RuleId::CompilerAdvisory && each.aspect == Some("wgmma");
    let is_binarys = |each: &Finding| each.rule == RuleId::SerializedWgmma;
    let key = |each: &Finding| (each.kernel.clone(), each.arch);
    let denied = findings.iter().filter(|each| is_logs(each) && each.severity == Severity::Error);
    let denied: HashSet<_> = denied.map(key).collect();
    findings.retain(|each| {
        !(is_binarys(each) && each.severity == Severity::Warning && denied.contains(&key(each)))
    });
    let kept: HashSet<_> = findings.iter().filter(|each| is_binarys(each)).map(key).collect();
    findings.retain(|each| !(is_logs(each) && kept.contains(&key(each))));
}

/// Drops the warnings that a regression repeats.
pub(crate) fn drop_repeated(findings: &mut Vec<Finding>, comparison: &Comparison) {
    if !findings.iter().any(|each| each.rule == RuleId::Regression) {
        return;
    }
    let changes = || comparison.causes.iter().flat_map(|cause| &cause.changes);
    let with = |aspect| {
        let all = changes().map(|&at| &comparison.changes[at]);
        all.filter(|each| each.aspect == Some(aspect))
            .map(|each| each.kernel)
            .collect::<HashSet<_>>()
    };
    let (debug, wgmma) = (with(Aspect::DebugBuild), with(Aspect::Wgmma));
    findings.retain(|each| match each.rule {
        _ if each.severity == Severity::Error => true,
        RuleId::DebugBuild => debug.is_empty(),
        RuleId::SerializedWgmma => !wgmma.contains(&each.row),
        _ => true,
    });
}
