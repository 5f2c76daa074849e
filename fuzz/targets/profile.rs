#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cubinspect_trace::is_profile(bytes);
    for run in cubinspect_trace::read_text(bytes, bytes).runs {
        run.name.canonical_with_parameters().function();
    }
});
