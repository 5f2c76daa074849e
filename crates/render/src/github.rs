//! Workflow commands, which GitHub Actions shows as annotations.

use std::io::{self, Write};

use cubinspect_lint::{Report, Severity};
use cubinspect_model::units::counted;

use crate::checkout::Checkout;
use crate::findings::{grouped, place};
use crate::text::inert;

/// The runner keeps this many annotations of each level for a step, and drops the rest in silence.
const SHOWN_PER_LEVEL: usize = 10;

/// Line breaks and other control characters are already spelt out by [`inert`].
fn data(text: &str) -> String {
    inert(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn write(
    out: &mut dyn Write,
    report: &Report,
    checkout: &Checkout,
    top: Option<usize>,
) -> io::Result<()> {
    let mut printed = Printed { most: top.unwrap_or(SHOWN_PER_LEVEL), ..Printed::default() };
    for failure in report.caveats.failures().filter(|_| printed.admit(Severity::Error)) {
        let lines: Vec<_> = failure.lines().map(data).collect();
        writeln!(out, "::error title=cubinspect is incomplete::{}", lines.join("%0A"))?;
    }
    for group in grouped(&report.findings) {
        let finding = group.worst();
        if !printed.admit(finding.severity) {
            continue;
        }
        let (path, line) = place(finding, checkout);
        let line = line.map_or_else(String::new, |line| format!(",line={line}"));
        let (level, title) = (finding.severity.as_str(), finding.rule.name);
        let message = data(&format!("{}: {}", group.label(), finding.message));
        writeln!(
            out,
            "::{level} file={}{line},title={title}::{message}%0A{}",
            property(&path),
            data(&finding.help)
        )?;
    }
    printed.omission().map_or(Ok(()), |text| writeln!(out, "::notice title=cubinspect::{text}"))
}

/// Counts what there is of each level.
#[derive(Default)]
struct Printed {
    most: usize,
    errors: usize,
    warnings: usize,
}

impl Printed {
    fn admit(&mut self, severity: Severity) -> bool {
        let count = if severity == Severity::Error { &mut self.errors } else { &mut self.warnings };
        *count += 1;
        *count <= self.most
    }

    fn omission(&self) -> Option<String> {
        let mut parts = Vec::new();
        for (count, noun) in [(self.errors, "more error"), (self.warnings, "more warning")] {
            if let left @ 1.. = count.saturating_sub(self.most.min(SHOWN_PER_LEVEL)) {
                parts.push(counted(left, noun));
            }
        }
        let is_all_printed = self.errors.max(self.warnings) <= self.most;
        let fix = if is_all_printed {
            "the log has them all"
        } else {
            "--all prints every one in the log"
        };
        (!parts.is_empty()).then(|| {
            format!(
                "{} not annotated (GitHub shows {SHOWN_PER_LEVEL} of each level); {fix}",
                parts.join(" and ")
            )
        })
    }
}
