//! JUnit XML: a case for each finding, and a passing one for each rule that has none.

use std::io::{self, Write};
use std::path::Path;

use cubinspect_lint::Rule;
use cubinspect_model::{Report, Severity};
use foldhash::HashMap;

use crate::findings::{Group, place};
use crate::text::inert;

fn escape(text: &str) -> String {
    // XML allows neither of these two, nor the control characters that `inert` spells out.
    let text = inert(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `rules` are those that are on.
pub fn write(out: &mut dyn Write, report: &Report, rules: &[&Rule], root: &Path) -> io::Result<()> {
    let mut cases = Vec::new();
    // Readers merge cases of one name.
    let mut counts = HashMap::<_, u64>::default();
    let mut case = |class: &str, name: String, attributes: String, body: String| {
        let name = match counts
            .entry((class.to_owned(), name.clone()))
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            1 => escape(&name),
            count => escape(&format!("{name} #{count}")),
        };
        cases.push(format!("    <testcase classname=\"cubinspect.{class}\" name=\"{name}\"{attributes}>{body}</testcase>"));
    };
    for failure in report.failures() {
        let lines: Vec<_> = failure.lines().map(escape).collect();
        let body = format!(
            "<error type=\"incomplete\" message=\"{}\">{}</error>",
            lines.join(" "),
            lines.join("\n")
        );
        case("incomplete", "the input is read in full".to_owned(), String::new(), body);
    }
    for finding in &report.findings {
        let (message, help) = (escape(&finding.message), escape(&finding.help));
        let (path, line) = place(finding, root);
        let at = escape(&line.map_or_else(|| path.clone(), |line| format!("{path}:{line}")));
        let body = match finding.severity {
            Severity::Error => format!(
                "<failure type=\"{}\" message=\"{message}\">{at}: {message}\n{help}</failure>",
                finding.rule
            ),
            Severity::Warning => {
                format!("<system-out>warning: {at}: {message}\n{help}</system-out>")
            }
        };
        case(
            finding.rule,
            Group(vec![finding]).label(),
            format!(" file=\"{}\"", escape(&path)),
            body,
        );
    }
    for rule in
        rules.iter().filter(|rule| report.findings.iter().all(|finding| finding.rule != rule.name))
    {
        case(rule.name, "no findings".to_owned(), String::new(), String::new());
    }
    let totals = format!(
        "tests=\"{}\" failures=\"{}\" errors=\"{}\"",
        cases.len(),
        report.summary.errors,
        report.failures().count()
    );
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>")?;
    writeln!(out, "<testsuites name=\"cubinspect\" {totals}>")?;
    writeln!(out, "  <testsuite name=\"cubinspect\" {totals} skipped=\"0\">")?;
    cases.iter().try_for_each(|case| writeln!(out, "{case}"))?;
    writeln!(out, "  </testsuite>\n</testsuites>")
}
