#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    cubinspect_ptxas::read(bytes, &Default::default());
});
