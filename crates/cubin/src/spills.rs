//! Spill bytes, from the marks that ptxas leaves on spill and refill instructions.

use cubinspect_model::{Capability, Spills};

use crate::bytes::{pairs, slice};
use crate::error::Error;
use crate::functions::Function;

/// CUDA 12.6 is the first toolkit to write the marks.
const FIRST_MARKING_TOOLKIT: u32 = 126;

/// The kind of annotation that marks a spill or a refill.
const SPILL: u32 = 1;

/// One marked instruction that goes to local memory.
pub(crate) struct Mark {
    pub(crate) offset: u32,
    pub(crate) bytes: Spills,
    /// An index into [`Function::inner`], if it lies in a callee.
    pub(crate) inner: Option<usize>,
}

pub(crate) fn sum<'a>(marks: impl Iterator<Item = &'a Mark>) -> Spills {
    marks.fold(Spills::default(), |sum, mark| sum + mark.bytes)
}

/// The spills in a function's section, or `None` if its toolkit did not record them.
pub(crate) fn marks(function: &Function, sm: Capability) -> Result<Option<Vec<Mark>>, Error> {
    // No toolkit that writes the marks builds for Kepler.
    if sm.0 < 50 {
        return Ok(None);
    }
    if function.toolkit.is_none_or(|toolkit| toolkit < FIRST_MARKING_TOOLKIT) {
        let has_no_stack = function.stack_bytes.or(function.frame_bytes) == Some(0);
        return Ok(has_no_stack.then(Vec::new));
    }
    let mut marks = Vec::new();
    for (kind, marked) in function.annotations.iter().flat_map(|payload| pairs(payload)) {
        if kind != SPILL {
            continue;
        }
        let offset = u64::from(marked);
        let width = if sm.0 >= 70 { 16 } else { 8 };
        let instruction = slice(function.code, "an instruction marked as a spill", offset, width)?;
        if let Some(bytes) = local_access(instruction) {
            let after = function.inner.partition_point(|inner| inner.range.start <= offset);
            let inner =
                after.checked_sub(1).filter(|&at| function.inner[at].range.contains(&offset));
            marks.push(Mark { offset: marked, bytes, inner });
        }
    }
    Ok(Some(marks))
}

/// True if a callee placed in this section stores to the stack.
pub(crate) fn callee_uses_stack(function: &Function, sm: Capability) -> bool {
    // ptxas's own routines, which most kernels end in, need no stack.
    let first = function.inner.iter().find(|inner| !inner.symbol.starts_with(b"$__internal_"));
    let start = first.map_or(usize::MAX, |inner| inner.range.start as usize);
    let code = function.code.get(start..).filter(|_| sm.0 >= 70).unwrap_or_default();
    code.chunks_exact(16).filter_map(local_access).any(|access| access.stores > 0)
}

/// The bytes that an STL or LDL moves. Spills to shared memory are marked too, but ptxas does
/// not count them.
fn local_access(instruction: &[u8]) -> Option<Spills> {
    let (is_store, width) = match *instruction {
        // From sm_70: the opcode is bits 0-11, and the width bits 73-75.
        [low, high, _, _, _, _, _, _, _, width, ..] => {
            match u16::from_le_bytes([low, high]) & 0xfff {
                0x387 => (true, width >> 1),
                0x983 => (false, width >> 1),
                _ => return None,
            }
        }
        // Maxwell and Pascal: the opcode is bits 51-63, and the width bits 48-50.
        [.., low, high] => match u16::from_le_bytes([low, high]) & 0xfff8 {
            0xef50 => (true, low),
            0xef40 => (false, low),
            _ => return None,
        },
        _ => return None,
    };
    let bytes = [1, 1, 2, 2, 4, 8, 16, 16][usize::from(width & 7)];
    Some(if is_store {
        Spills { stores: bytes, loads: 0 }
    } else {
        Spills { stores: 0, loads: bytes }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::from_words;

    /// `STL.64`, `STS` and `LDL`, of which `offsets` are marked.
    fn spills(toolkit: u32, offsets: &[u32]) -> Result<Option<Spills>, Error> {
        let code = from_words(
            &[[0x7387, 0, 5 << 9, 0], [0x7388, 0, 4 << 9, 0], [0x7983, 0, 4 << 9, 0]].concat(),
        );
        let payload: Vec<_> = offsets.iter().flat_map(|&at| from_words(&[SPILL, at])).collect();
        let function = Function {
            code: &code,
            toolkit: Some(toolkit),
            stack_bytes: Some(8),
            annotations: vec![&payload],
            ..Function::default()
        };
        Ok(marks(&function, Capability(90))?.map(|marks| sum(marks.iter())))
    }

    #[test]
    fn only_marks_on_local_memory_count() {
        assert_eq!(spills(126, &[0, 16, 32]).unwrap(), Some(Spills { stores: 8, loads: 4 }));
        assert!(matches!(spills(126, &[48]), Err(Error::Truncated { .. })));
    }

    #[test]
    fn an_older_toolkit_leaves_spills_unknown() {
        assert_eq!(spills(125, &[]).unwrap(), None);
    }
}
