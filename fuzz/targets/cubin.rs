#![no_main]

use cubinspect_cubin::{Options, embedded_len, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = read(bytes, Options { names: &Default::default(), decode_code: true });
    assert!(embedded_len(bytes).unwrap_or(0) <= bytes.len());
});
