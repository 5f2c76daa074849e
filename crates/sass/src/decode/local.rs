//! What is known of every generation without its opcode table: the size of an instruction, and
//! the loads and stores of local memory.

use cubinspect_model::{Capability, Spills};

use super::memory::ACCESS_BYTES;
use super::word::Word;

/// Instructions as the disassembler lists them: padding included, control words not.
pub fn instruction_count(code_bytes: u64, sm: Capability) -> Option<u64> {
    let words = code_bytes / 8;
    match sm.0 {
        70.. => Some(words / 2),
        50.. => Some(words - words.div_ceil(4)),
        30.. => Some(words - words.div_ceil(8)),
        // Instructions take 4 or 8 bytes.
        _ => None,
    }
}

/// The bytes that the `STL` or `LDL` at `offset` moves, from sm_50 on. `None` for any other
/// instruction, and past the end of the code.
pub fn local_access(code: &[u8], offset: u32, sm: Capability) -> Option<Spills> {
    let rest = code.get(offset as usize..)?;
    let (is_store, size) = match sm.0 {
        70.. => volta(Word::from(rest.first_chunk()?))?,
        50.. => maxwell(u64::from_le_bytes(*rest.first_chunk()?))?,
        _ => return None,
    };
    let bytes = ACCESS_BYTES[size as usize].into();
    let (stores, loads) = if is_store { (bytes, 0) } else { (0, bytes) };
    Some(Spills { stores, loads })
}

/// Whether it stores, and its size field.
fn volta(word: Word) -> Option<(bool, u32)> {
    match word.bits(0, 12) {
        0x387 => Some((true, word.bits(73, 3))),
        0x983 => Some((false, word.bits(73, 3))),
        _ => None,
    }
}

fn maxwell(word: u64) -> Option<(bool, u32)> {
    let size = (word >> 48 & 7) as u32;
    match word >> 48 & 0xfff8 {
        0xef50 => Some((true, size)),
        0xef40 => Some((false, size)),
        _ => None,
    }
}
