#![no_main]

use cubinspect_cubin::fatbin::{Decoder, Fatbin};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for entry in Fatbin::parse(bytes, |_| {}).unwrap_or_default().entries {
        let payload = &bytes[entry.payload.range];
        assert!(entry.part.end <= entry.payload.decoded_bytes);
        if let Some(compression) = entry.payload.compression {
            let mut output = vec![0; entry.payload.decoded_bytes.min(1 << 20)];
            let _ = Decoder::default().decode(compression, payload, &mut output);
        }
    }
});
