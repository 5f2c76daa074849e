//! GitLab's Code Quality report.

use std::io::{self, Write};
use std::path::Path;

use cubinspect_model::{Report, Severity};
use serde_json::{Value, json};

use crate::findings::{digest, fingerprints, place, relative, sentence};

pub fn write(out: &mut dyn Write, report: &Report, root: &Path) -> io::Result<()> {
    let issue = |rule: &str,
                 severity: &str,
                 description: String,
                 fingerprint: String,
                 (path, line): (String, Option<u64>)| {
        json!({
            "check_name": rule,
            "severity": severity,
            "description": description,
            "fingerprint": fingerprint,
            "location": { "path": path, "lines": { "begin": line.unwrap_or(1) } },
        })
    };
    // The format has no other way to say that an empty list is not a clean one.
    let incomplete = report.failures().enumerate().map(|(index, text)| {
        let artifact = report
            .unreadable
            .get(index)
            .map(|fault| &fault.artifact)
            .or(report.modules.first().map(|m| &m.artifact));
        let path = relative(artifact.map_or("cubinspect.toml", |artifact| artifact), root);
        issue("incomplete", "blocker", text.clone(), digest(&text), (path, None))
    });
    let findings =
        report.findings.iter().zip(fingerprints(&report.findings)).map(|(finding, fingerprint)| {
            let severity = if finding.severity == Severity::Error { "critical" } else { "minor" };
            issue(
                finding.rule,
                severity,
                format!("{}. {}", sentence(finding), finding.help),
                fingerprint,
                place(finding, root),
            )
        });
    crate::json::pretty(out, &incomplete.chain(findings).collect::<Value>())
}
