#![no_main]

use cubinspect_cubin::fatbin::{Decoder, Fatbin};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for entry in Fatbin::parse(bytes, |_| {}).unwrap_or_default().entries {
        let payload = &bytes[entry.payload];
        if let Some(compression) = entry.compression {
            let mut output = vec![0; entry.decoded_bytes.min(1 << 20) as usize];
            let _ = Decoder::default().decode(compression, payload, &mut output);
        }
    }
});
