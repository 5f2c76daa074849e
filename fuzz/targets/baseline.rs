#![no_main]

use std::sync::LazyLock;

use cubinspect_lint::{Baseline, judge};
use cubinspect_model::Report;

static BUILD: LazyLock<Report> = LazyLock::new(|| {
    let bytes = include_bytes!("../../fixtures/cases/gate.base.fatbin");
    cubinspect_scan::scan_bytes("input", bytes, &Default::default())
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(baseline) = text.parse::<Baseline>() {
        judge(&mut BUILD.clone(), &Default::default(), &Default::default(), Some(&baseline));
    }
});
