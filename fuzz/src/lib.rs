//! What the fuzz targets share.

use std::io::sink;

use cubinspect_analysis::{Filter, curves, size};
use cubinspect_lint::{Level, Policy, Reference, Report, RuleId, Settings, assess, record};
use cubinspect_model::Facts;
use cubinspect_render::views::Outcome;
use cubinspect_render::{Checkout, Listing, html, json, sarif};
use cubinspect_store::baseline::Baseline;

/// Reads bytes as the command would, and takes whatever values come of it through every rule.
pub fn read_and_judge(bytes: &[u8]) {
    let options = cubinspect_scan::Options { instructions: true, ptx: true, ..Default::default() };
    let (facts, _) = cubinspect_scan::scan_bytes("input.json", bytes, &options);
    let settings = Settings {
        levels: RuleId::ALL.iter().map(|&rule| (rule, Level::Warn)).collect(),
        targets: vec!["a10".parse().unwrap(), "h100".parse().unwrap()],
        ..Settings::default()
    };
    let policy = Policy::new(&settings, &facts);
    let survey = policy.survey(facts.clone(), Filter::default());
    let text = record(survey, &policy, Baseline::default()).1.unwrap_or_default().to_string();
    let report = &gate(facts, &settings, &text.parse().expect("a baseline reads back"));
    cubinspect_lint::kernel_detail::kernel_details(report);
    json::report(&mut sink(), report, Listing::default()).unwrap();
    sarif::write(&mut sink(), report, &Checkout::default(), None).unwrap();
    let (size, curves) = (&size::measure(&report.survey), &curves::curves(&report.survey));
    let (comparison, caveats) = (report.comparison.as_ref(), &report.caveats);
    let content = html::Content {
        title: String::new(),
        outcome: Outcome { report, comparison, caveats, is_diff: false, is_gate: true },
        options: &[],
        sort: None,
        size,
        curves,
        kernel_details: &[],
        sources: &|_, _| None,
    };
    html::write(&mut sink(), &content).unwrap();
}

pub fn gate(facts: Facts, settings: &Settings, baseline: &Baseline) -> Report {
    let policy = Policy::new(settings, &facts);
    let reference = Reference::of_baseline(baseline.clone());
    let survey = policy.survey(facts, Filter::default());
    let comparison = reference.compare(&survey, &policy);
    assess(survey, &policy, Some((&reference, comparison)))
}
