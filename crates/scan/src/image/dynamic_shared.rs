//! Tells whether a kernel uses the dynamic shared memory that its cubin leaves room for.

use cubinspect_cubin::CodeSection;
use cubinspect_model::{Class, Kernel};
use cubinspect_sass as sass;

use super::asynchrony::SYSTEM_CALLS;

/// In doubt it does: a bound that could have been exact costs less than a wrong value.
pub(super) fn is_used(kernel: &Kernel, code: &CodeSection, start: u64) -> bool {
    let has_static = kernel.shared_bytes > Some(0);
    let by_own_code = match has_static {
        true => sass::addresses_shared_from(code.code, code.sm, start),
        false if kernel.instruction_mix.as_ref().is_some_and(|mix| mix[Class::Shared] > 0) => {
            Some(true)
        }
        false => sass::addresses_shared(code.code, code.sm),
    };
    // Before sm_70 only an empty section tells, since static variables may be aligned as much.
    by_own_code.unwrap_or(!has_static)
        || code.callees.iter().any(|callee| !SYSTEM_CALLS.contains(callee))
}
