#![no_main]

use cubinspect_model::{Capability, CodeDepth, CodeRequest};
use cubinspect_sass::{JumpTable, Section, Spill, Subroutine, Table, Word, slow_fp64, summarize};

const TARGETS: [u16; 4] = [75, 80, 90, 120];
const NAMES: [&[u8]; 3] = [b"$k$f", b"$$__cuda_sm20_div_u64", b"$$__internal_slowpath"];

// One unknown word ends the analysis, so words are made known and branches are kept near.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[target, symbol, spill, branch], rest)) = bytes.split_first_chunk() else { return };
    let sm = Capability(TARGETS[usize::from(target) % TARGETS.len()]);
    let table = Table::of(sm).unwrap();
    let words = rest
        .as_chunks()
        .0
        .iter()
        .map(Word::from)
        .filter(|&w| table.decode(w, 0).registers().is_some());
    let mut words: Vec<_> = words.collect();
    let count = words.len() as i128;
    for (next, word) in (1..).zip(&mut words) {
        if matches!(table.decode(*word, 0).mnemonic(), "BRA" | "CALL") {
            let distance = ((i128::from((word.0 >> 34) as u8) % count - next) * 4) as u128;
            let (low, high) =
                if sm.0 >= 90 { (distance & 0xff, distance >> 8) } else { (0, distance) };
            let field = (1 << 48) - 1;
            word.0 = word.0 & !(0xff << 16 | field << 34) | low << 16 | (high & field) << 34;
        }
    }
    let code: Vec<u8> = words.iter().flat_map(|word| word.0.to_le_bytes()).collect();
    let [symbol, spill, branch] = [symbol, spill, branch].map(|index| u32::from(index) * 16);
    let spills = [Spill { offset: spill, store_bytes: 4, load_bytes: 0 }];
    let section = Section {
        subroutines: vec![Subroutine { offset: symbol, symbol: NAMES[usize::from(target) / 86] }],
        jump_tables: vec![JumpTable { offset: branch, targets: vec![0, spill, symbol] }],
        spills: Some(&spills),
        ..Section::bare(&code, sm)
    };
    slow_fp64(&section, true);
    summarize(&section, CodeRequest { work: true, ..CodeDepth::Listing.into() });
});
