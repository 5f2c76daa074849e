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

/// A count for each class, in four bits.
type Tally = u64;

const fn one(class: Class) -> Tally {
    1 << (4 * class as u32)
}

/// For each opcode, one of its class on the nearest architecture where it was seen: a few have
/// changed their meaning.
fn classes(sm: Capability) -> Option<&'static [Tally; 4096]> {
    const FIRST: u16 = 70;
    const LAST: u16 = 130;
    static TABLES: [OnceLock<Box<[Tally; 4096]>>; (LAST - FIRST + 1) as usize] =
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
        Box::new(nearest.map(|(_, class)| one(class)))
    }))
}

/// `None` before sm_70, whose encoding is another.
pub(crate) fn mix(code: &[u8], sm: Capability) -> Option<InstructionMix> {
    const LOW_HALVES: u64 = 0x0f0f_0f0f_0f0f_0f0f;
    let classes = classes(sm)?;
    let mut mix = InstructionMix::default();
    // The counters stay in registers: four bits hold 15 instructions, and a byte 17 times that.
    for stretch in code.as_chunks().0.chunks(15 * 17) {
        let mut wide = [0; 2];
        let mut add = |run: &[[u8; 16]]| {
            let tally: Tally = run.iter().map(|at| classes[usize::from(opcode(at))]).sum();
            wide = [wide[0] + (tally & LOW_HALVES), wide[1] + (tally >> 4 & LOW_HALVES)];
        };
        let (runs, rest) = stretch.as_chunks::<15>();
        runs.iter().for_each(|run| add(run));
        add(rest);
        let counts = wide.map(u64::to_le_bytes);
        for (at, (class, _)) in Class::ALL.into_iter().enumerate() {
            mix[class] += u64::from(counts[at % 2][at / 2]);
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
            || writes_r1
                && classes[usize::from(opcode)] & (one(Class::Move) | one(Class::Integer)) != 0
    }))
}
