//! The opcodes of the functions that kernels call in other sections.

use std::borrow::Cow;
use std::cell::RefCell;

use cubinspect_cubin::{CodeSection, Cubin};
use cubinspect_model::{CodeDepth, OpcodeSummary};
use foldhash::HashMap;

use super::machine_code;
use crate::error::Error;

/// By the kernel's symbol, for each wanted kernel that has such callees.
pub(super) fn opcodes<'a>(
    cubin: &Cubin<'a>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<HashMap<Cow<'a, str>, OpcodeSummary>, Error> {
    // By where the code lies: static functions of two modules may share a name.
    let known = RefCell::new(HashMap::default());
    let add = |sum: &mut OpcodeSummary, callee: &CodeSection| {
        let count =
            || machine_code::analyse(callee, CodeDepth::Opcodes.into()).facts.opcode_summary;
        match known.borrow_mut().entry(callee.code.as_ptr_range()).or_insert_with(count) {
            Some(summary) => sum.add_callee(summary),
            None => sum.has_unread_callee = true,
        }
    };
    let folded = cubin.fold_callees(|symbol| is_wanted(&String::from_utf8_lossy(symbol)), add)?;
    let by_symbol = folded.into_iter().map(|mut callees| {
        callees.sum.has_unread_callee |= callees.awaits_link;
        (String::from_utf8_lossy(callees.kernel), callees.sum)
    });
    Ok(by_symbol.collect())
}
