//! Spill bytes, from the marks that ptxas leaves on spill and refill instructions.

use cubinspect_model::{Capability, Spills};

use crate::bytes::{pairs, slice};
use crate::error::Error;
use crate::functions::{Function, Inner};

/// CUDA 12.6 is the first toolkit to write the marks.
const FIRST_MARKING_TOOLKIT: u32 = 126;

/// The kind of annotation that marks a spill or a refill.
const SPILL: u32 = 1;

/// What a cubin's metrics depend on in its instructions, which this crate does not decode.
pub trait InstructionSet {
    /// Instructions as the disassembler lists them.
    fn count(&self, code_bytes: u64, sm: Capability) -> Option<u64>;

    /// The bytes that the instruction at `offset` moves, if it reaches local memory.
    fn local_access(&self, code: &[u8], offset: u32, sm: Capability) -> Option<Spills>;

    /// True if a subroutine that can be called does. `entries` are their offsets, in order.
    fn callee_stores_to_local(&self, code: &[u8], entries: &[u32], sm: Capability) -> bool;

    /// The stack frame that the subroutine at the start of `code` allocates, if any.
    fn frame_bytes(&self, _code: &[u8], _sm: Capability) -> Option<u64> {
        None
    }
}

/// One marked instruction that goes to local memory.
pub struct Mark {
    pub offset: u32,
    pub bytes: Spills,
    /// An index into [`Function::inner`], if it lies in a callee.
    pub(crate) inner: Option<usize>,
}

pub(crate) fn sum<'a>(marks: impl Iterator<Item = &'a Mark>) -> Spills {
    marks.fold(Spills::default(), |sum, mark| sum + mark.bytes)
}

/// The spills in a function's section, or `None` if its toolkit did not record them.
pub(crate) fn marks(
    function: &Function,
    sm: Capability,
    isa: &dyn InstructionSet,
) -> Result<Option<Vec<Mark>>, Error> {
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
        slice(function.code, "an instruction marked as a spill", offset, width)?;
        // Spills to shared memory are marked too, but ptxas does not count them.
        if let Some(bytes) = isa.local_access(function.code, marked, sm) {
            let after = function.inner.partition_point(|inner| inner.range.start <= offset);
            let inner =
                after.checked_sub(1).filter(|&at| function.inner[at].range.contains(&offset));
            marks.push(Mark { offset: marked, bytes, inner });
        }
    }
    Ok(Some(marks))
}

/// True if a callee placed in this section stores to the stack.
pub(crate) fn callee_uses_stack(
    function: &Function,
    sm: Capability,
    isa: &dyn InstructionSet,
) -> bool {
    // ptxas's own routines, which most kernels end in, need no stack.
    let entries = || Vec::from_iter(function.inner.iter().map(|inner| inner.range.start as u32));
    function.inner.iter().any(|inner| !inner.symbol.starts_with(b"$__internal_"))
        && isa.callee_stores_to_local(function.code, &entries(), sm)
}

/// The frame of one of a function's inner callees.
pub(crate) fn inner_frame_bytes(
    function: &Function,
    inner: &Inner,
    sm: Capability,
    isa: &dyn InstructionSet,
) -> Option<u64> {
    isa.frame_bytes(function.code.get(inner.range.start as usize..inner.range.end as usize)?, sm)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::from_words;

    /// A store of 8 bytes, an instruction that is no local access, and a load of 4.
    struct Three;

    impl InstructionSet for Three {
        fn count(&self, _: u64, _: Capability) -> Option<u64> {
            Some(3)
        }

        fn local_access(&self, _: &[u8], offset: u32, _: Capability) -> Option<Spills> {
            let (stores, loads) = [Some((8, 0)), None, Some((0, 4))][offset as usize / 16]?;
            Some(Spills { stores, loads })
        }

        fn callee_stores_to_local(&self, _: &[u8], _: &[u32], _: Capability) -> bool {
            true
        }
    }

    fn spills(toolkit: u32, offsets: &[u32]) -> Result<Option<Spills>, Error> {
        let payload: Vec<_> = offsets.iter().flat_map(|&at| from_words(&[SPILL, at])).collect();
        let function = Function {
            code: &[0; 48],
            toolkit: Some(toolkit),
            stack_bytes: Some(8),
            annotations: vec![&payload],
            ..Function::default()
        };
        Ok(marks(&function, Capability(90), &Three)?.map(|marks| sum(marks.iter())))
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
