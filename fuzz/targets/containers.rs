#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| cubinspect_fuzz::read_and_judge(bytes));
