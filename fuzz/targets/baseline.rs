#![no_main]

use std::sync::LazyLock;

use cubinspect_model::Facts;

static BUILD: LazyLock<Facts> = LazyLock::new(|| {
    let bytes = include_bytes!("../../fixtures/cases/gate.base.fatbin");
    cubinspect_scan::scan_bytes("input", bytes, &Default::default()).0
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(baseline) = text.parse() {
        cubinspect_fuzz::gate(BUILD.clone(), &Default::default(), &baseline);
    }
});
