#![no_main]

use cubinspect_model::{Name, Pattern};

libfuzzer_sys::fuzz_target!(|symbol: &str| {
    let name = Name::new(symbol);
    // A CUTLASS label may follow.
    assert!(name.display().len() <= if name.readable().contains("cutlass") { 220 } else { 160 });
    let _ = (name.family(), name.function(), name.discriminators().count());
    let canonical = name.canonical_with_parameters();
    assert!(canonical.abbreviates(canonical));
    for printed in [symbol, name.display(), name.identity()] {
        assert!(Pattern::from(printed).matches(&name.clone().into()), "{printed}");
    }
});
