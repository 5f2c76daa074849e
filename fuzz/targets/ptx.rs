#![no_main]

use cubinspect_ptx::{Options, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read(bytes, Options { names: &Default::default(), classify: true });
});
