#![no_main]

use cubinspect_ptx::{Options, entry_names, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    entry_names(bytes).for_each(drop);
    read(bytes, Options { names: &Default::default(), classify: true });
});
