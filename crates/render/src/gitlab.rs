//! GitLab's Code Quality report.

use std::io::{self, Write};

use cubinspect_lint::{Report, Severity};
use serde_json::{Value, json};

use crate::checkout::Checkout;
use crate::findings::{digest, fingerprints, place, sentence};
use crate::json::{Streamed, pretty};

pub fn write(out: &mut dyn Write, report: &Report, checkout: &Checkout) -> io::Result<()> {
    pretty(out, &Streamed(|| failures(report, checkout).chain(findings(report, checkout))))
}

/// The format has no other way to say that an empty list is not a clean one.
fn failures(report: &Report, checkout: &Checkout) -> impl Iterator<Item = Value> {
    report.caveats.failures().enumerate().map(|(index, text)| {
        let damaged = report.caveats.unreadable.get(index).map(|fault| &fault.artifact);
        let artifact =
            damaged.or(report.survey.facts().modules.first().map(|module| &module.artifact));
        let path = checkout.path(artifact.map_or("cubinspect.toml", |artifact| artifact.file()));
        issue("incomplete", "blocker", &text, &digest(&format!("{path}\n{text}")), (path, None))
    })
}

fn findings(report: &Report, checkout: &Checkout) -> impl Iterator<Item = Value> {
    report.findings.iter().zip(fingerprints(&report.findings, checkout)).map(
        |(finding, fingerprint)| {
            let severity = if finding.severity == Severity::Error { "critical" } else { "minor" };
            let description = format!("{}. {}", sentence(finding), finding.help);
            issue(
                finding.rule.name,
                severity,
                &description,
                &fingerprint.in_project,
                place(finding, checkout),
            )
        },
    )
}

fn issue(
    rule: &str,
    severity: &str,
    description: &str,
    fingerprint: &str,
    (path, line): (String, Option<u64>),
) -> Value {
    json!({
        "check_name": rule,
        "severity": severity,
        "description": description,
        "fingerprint": fingerprint,
        "location": { "path": path, "lines": { "begin": line.unwrap_or(1) } },
    })
}
