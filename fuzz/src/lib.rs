//! What the fuzz targets share.

use std::io::sink;
use std::path::Path;

use cubinspect_lint::{Baseline, Level, RULES, Selection, Settings, judge};
use cubinspect_report::{Listing, html, json, sarif};

/// Reads bytes as the command would, and takes whatever figures come of it through every rule.
pub fn read_and_judge(bytes: &[u8]) {
    let options = cubinspect_scan::Options { decode_code: true, ptx: true, ..Default::default() };
    let mut report = cubinspect_scan::scan_bytes("input.json", bytes, &options);
    let settings = Settings {
        levels: RULES.iter().map(|rule| (rule.name, Level::Warn)).collect(),
        targets: vec!["a10".parse().unwrap(), "h100".parse().unwrap()],
        ..Settings::default()
    };
    let (selection, mut baseline) = (Selection::default(), Baseline::default());
    baseline.update(&mut report.clone(), &settings, &selection);
    let baseline = baseline.to_string().parse().expect("a baseline reads back");
    judge(&mut report, &settings, &selection, Some(&baseline));
    cubinspect_lint::profile::profiles(&report, &selection);
    json::report(&mut sink(), &report, Listing::default()).unwrap();
    sarif::write(&mut sink(), &report, Path::new("/")).unwrap();
    html::write(&mut sink(), &[&report], None).unwrap();
}
