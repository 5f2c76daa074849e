#![no_main]

use cubinspect_cubin::{embedded_len, is_cubin};
use cubinspect_model::CodeDepth;
use cubinspect_scan::{CodeJob, Options, scan_bytes};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(embedded_len(bytes).unwrap_or(0) <= bytes.len());
    if !is_cubin(bytes) {
        return;
    }
    let options = Options { instructions: true, keeps_cubins: true, ..Options::default() };
    let (facts, images) = scan_bytes("input", bytes, &options);
    let jobs = facts.kernels.iter().filter_map(|kernel| {
        let request = CodeDepth::Listing.into();
        Some(CodeJob { module: &facts[kernel.module], name: kernel.symbol()?, request })
    });
    images.analyse(&Vec::from_iter(jobs), None);
});
