//! JUnit XML: a case for each finding, and a passing one for each rule that has none.

use std::io::{self, Write};

use cubinspect_lint::{Finding, Report, Severity};
use foldhash::{HashMap, HashSet};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::checkout::Checkout;
use crate::findings::{Group, place};
use crate::text::inert;

/// XML allows neither of these two, nor the control characters that `inert` spells out.
fn text(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(inert).collect();
    lines.join("\n").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub fn write(out: &mut dyn Write, report: &Report, checkout: &Checkout) -> io::Result<()> {
    let mut cases = Cases { suite: TestSuite::new("cubinspect"), counts: HashMap::default() };
    for failure in report.caveats.failures().map(|failure| text(&failure)) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status
            .set_type("incomplete")
            .set_message(failure.replace('\n', " "))
            .set_description(failure);
        let case = cases.named("incomplete", "the analysis is complete", status);
        cases.suite.add_test_case(case);
    }
    report.findings.iter().for_each(|finding| cases.add_finding(finding, checkout));
    let broken: HashSet<_> = report.findings.iter().map(|finding| finding.rule).collect();
    for rule in report.rules.iter().filter(|rule| !broken.contains(rule)) {
        let case = cases.named(rule.name, "no findings", TestCaseStatus::success());
        cases.suite.add_test_case(case);
    }
    let mut document = quick_junit::Report::new("cubinspect");
    document.add_test_suite(cases.suite);
    out.write_all(document.to_string().map_err(io::Error::other)?.as_bytes())
}

struct Cases {
    suite: TestSuite,
    /// Readers merge cases of one name.
    counts: HashMap<(&'static str, String), u64>,
}

impl Cases {
    fn named(&mut self, class: &'static str, name: &str, status: TestCaseStatus) -> TestCase {
        let name = text(&inert(name));
        let count =
            self.counts.entry((class, name.clone())).and_modify(|count| *count += 1).or_insert(1);
        let mut case =
            TestCase::new(if *count == 1 { name } else { format!("{name} #{count}") }, status);
        case.set_classname(format!("cubinspect.{class}"));
        case
    }

    fn add_finding(&mut self, finding: &Finding, checkout: &Checkout) {
        let (path, line) = place(finding, checkout);
        let at = line.map_or_else(|| path.clone(), |line| format!("{path}:{line}"));
        let body = text(&format!("{}: {}\n{}", inert(&at), inert(&finding.message), finding.help));
        let mut status = TestCaseStatus::success();
        if finding.severity == Severity::Error {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_type(finding.rule.name)
                .set_message(text(&finding.message))
                .set_description(&body);
        }
        let mut case = self.named(finding.rule.rule().name, &Group(vec![finding]).label(), status);
        case.extra.insert("file".into(), text(&path).into());
        if finding.severity == Severity::Warning {
            case.set_system_out(format!("warning: {body}"));
        }
        self.suite.add_test_case(case);
    }
}
