#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| cubinspect_fuzz::read_and_judge(text.as_bytes()));
