#![no_main]

libfuzzer_sys::fuzz_target!(|symbol: &str| {
    let name = cubinspect_model::Name::new(symbol);
    assert!(name.display().len() <= 160);
    let _ = (name.identity(), name.family(), name.signature());
});
