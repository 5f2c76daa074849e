#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = cubinspect_lint::Config::parse("input", text);
});
