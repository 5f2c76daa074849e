//! What the main loop does, in one line.

use cubinspect_model::units::{counted, grouped};
use cubinspect_model::{Class, Loop};
use indexmap::IndexMap;

/// `256 FFMA, 32 LDS.128, 2 barriers and 21 other instructions`: the most frequent
/// MMA, arithmetic and memory instructions, the barriers, and the rest as a sum.
pub(super) fn operations(main: &Loop) -> String {
    use Class::{Conversion, Fp32, Fp64, Global, Half, Integer, Local, Shared, Tensor};
    let mut counts = IndexMap::<&str, (Class, u32)>::new();
    let mut barriers = 0;
    for (opcode, each) in main.opcodes.iter() {
        let class = match opcode.split('.').next() {
            Some("LD" | "ST" | "ATOM" | "TEX" | "TLD") => Global,
            _ => each.class,
        };
        barriers += if opcode.starts_with("BAR.") { each.count } else { 0 };
        // The last wgmma of a group also commits it.
        counts.entry(opcode.trim_end_matches(".gsb0")).or_insert((class, 0)).1 += each.count;
    }
    counts.sort_by(|_, a, _, b| b.1.cmp(&a.1));
    let most_frequent = |classes: &'static [Class], most: usize, least: u32| {
        let all = counts.iter().filter(move |(_, (class, _))| classes.contains(class));
        all.map(|(opcode, &(_, count))| (*opcode, count)).filter(move |x| x.1 >= least).take(most)
    };
    let mut shown: Vec<_> = most_frequent(&[Tensor], 2, 1).collect();
    shown.extend(most_frequent(&[Fp64, Fp32, Half, Conversion], 3, main.instructions / 32));
    if shown.is_empty() {
        shown.extend(most_frequent(&[Integer], 2, 1));
    }
    shown.extend(most_frequent(&[Global, Shared, Local], 4, 1));

    let rest = main.instructions - barriers - shown.iter().map(|(_, count)| count).sum::<u32>();
    let named = shown.iter().map(|&(opcode, count)| format!("{} {opcode}", grouped(count.into())));
    let mut parts: Vec<_> = named.collect();
    parts.extend((barriers > 0).then(|| counted(barriers as usize, "barrier")));
    match parts.is_empty() {
        true => counted(rest as usize, "instruction"),
        false => {
            format!("{} and {}", parts.join(", "), counted(rest as usize, "other instruction"))
        }
    }
}
