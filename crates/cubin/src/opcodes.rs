//! Counting and classifying machine instructions.

use std::sync::OnceLock;

use cubinspect_model::{Capability, Class, InstructionMix};

/// What `tools/opcodes.py` learned from NVIDIA's disassembler.
const LEARNED: &str = include_str!("opcodes.tsv");

const NOP: u16 = 0x918;
const EXIT: u16 = 0x94d;
const BRANCH: u16 = 0x947;
const TRAP: u16 = 0x95c;

/// Instructions as the disassembler lists them: padding included, control words not.
pub(crate) fn count(code_bytes: u64, sm: Capability) -> Option<u64> {
    let words = code_bytes / 8;
    match sm.0 {
        70.. => Some(words / 2),
        50.. => Some(words - words.div_ceil(4)),
        30.. => Some(words - words.div_ceil(8)),
        // Instructions take 4 or 8 bytes.
        _ => None,
    }
}

fn opcode(instruction: &[u8; 16]) -> u16 {
    u16::from_le_bytes([instruction[0], instruction[1]]) & 0xfff
}

/// For each opcode, its class on the nearest architecture where it was seen: a few have changed
/// their meaning.
fn classes(sm: Capability) -> Option<&'static [Class; 4096]> {
    const FIRST: u16 = 70;
    const LAST: u16 = 130;
    static TABLES: [OnceLock<Box<[Class; 4096]>>; (LAST - FIRST + 1) as usize] =
        [const { OnceLock::new() }; _];
    let sm = sm.0.min(LAST);
    Some(TABLES[usize::from(sm.checked_sub(FIRST)?)].get_or_init(|| {
        let mut nearest = [(u16::MAX, Class::Other); 4096];
        for row in LEARNED.lines() {
            let [opcode, _, class, seen] = row.split('\t').collect::<Vec<_>>()[..] else {
                continue;
            };
            let Ok(opcode) = usize::from_str_radix(opcode, 16) else { continue };
            for seen in seen.split(',').filter_map(|sm| sm.parse::<u16>().ok()) {
                let distance = seen.abs_diff(sm);
                if distance < nearest[opcode].0 {
                    nearest[opcode] = (distance, Class::named(class));
                }
            }
        }
        Box::new(nearest.map(|(_, class)| class))
    }))
}

/// `None` before sm_70, whose encoding is another.
pub(crate) fn mix(code: &[u8], sm: Capability) -> Option<InstructionMix> {
    let classes = classes(sm)?;
    // One byte of a wide sum counts each class, which keeps the counters in registers.
    let ones: [u128; Class::ALL.len()] = std::array::from_fn(|lane| 1 << (8 * lane));
    let mut mix = InstructionMix::default();
    for run in code.as_chunks().0.chunks(u8::MAX.into()) {
        let sum: u128 = run.iter().map(|at| ones[classes[usize::from(opcode(at))] as usize]).sum();
        for ((class, _), count) in Class::ALL.into_iter().zip(sum.to_le_bytes()) {
            mix[class] += u64::from(count);
        }
    }
    Some(mix)
}

/// True if the code only sets its stack pointer, then traps or returns.
pub(crate) fn is_empty(code: &[u8], sm: Capability) -> Option<bool> {
    let classes = classes(sm)?;
    Some(code.as_chunks().0.iter().all(|instruction| {
        let opcode = opcode(instruction);
        let writes_r1 = instruction[2] == 1;
        matches!(opcode, NOP | EXIT | BRANCH | TRAP)
            || writes_r1 && matches!(classes[usize::from(opcode)], Class::Move | Class::Integer)
    }))
}
