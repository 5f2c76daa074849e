//! What the scan notes of a kernel's `wgmma` and its `griddepcontrol.wait`.

use cubinspect_cubin::CodeSection;
use cubinspect_model::{Class, Kernel};
use cubinspect_sass::{self as sass, Census};

/// ptxas puts accumulators from R24 up, and the smallest takes two registers.
const LEAST_WGMMA_REGISTERS: u32 = 26;

/// The driver's functions, none of which waits for another grid or uses shared memory.
pub(super) const SYSTEM_CALLS: [&[u8]; 4] = [b"vprintf", b"__assertfail", b"malloc", b"free"];

/// Reads the code of sm_90a alone, and most often only up to its first wgmma.
pub(super) fn may_serialize_wgmma(kernel: &Kernel, code: &CodeSection) -> bool {
    kernel.may_have_wgmma()
        && kernel.registers >= Some(LEAST_WGMMA_REGISTERS)
        && kernel.instruction_mix.as_ref().is_none_or(|mix| mix[Class::Tensor] > 0)
        && sass::commits_every_wgmma(code.code, code.sm)
}

/// `None` where a function of another section may do the waiting.
pub(super) fn waits_for_grid(code: &CodeSection, census: &Census) -> Option<bool> {
    let is_whole = || code.callees.iter().all(|callee| SYSTEM_CALLS.contains(callee));
    census.waits_for_grid.filter(|&waits| waits || is_whole())
}
