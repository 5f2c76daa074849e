//! Whether the subroutines that a kernel calls use the stack.

use cubinspect_model::Capability;

use crate::decode::{Opcode, Operand, Role, Table, Word};

/// True if a subroutine that the kernel can call has an `STL`. One whose address is only taken, as
/// by a constructor, is in the section too. `entries` are the subroutines' offsets, in order.
pub fn callee_stores_to_local(code: &[u8], entries: &[u32], sm: Capability) -> bool {
    let Ok(table) = Table::of(sm) else { return false };
    // Function 0 is the kernel's own, and function `n` starts at `entries[n - 1]`.
    let (mut is_reached, mut pending) = (vec![false; entries.len() + 1], vec![0]);
    let mut calls_pointer = false;
    while let Some(function) = pending.pop() {
        if std::mem::replace(&mut is_reached[function], true) {
            continue;
        }
        let start = function.checked_sub(1).map_or(0, |at| entries[at]);
        let end = entries.get(function).map_or(code.len(), |&end| end as usize);
        let words = code.get(start as usize..end).unwrap_or_default().as_chunks().0;
        for (word, offset) in words.iter().zip((start..=u32::MAX).step_by(Word::BYTES as usize)) {
            let instruction = table.decode(word.into(), offset);
            match (instruction.role(), instruction.branch_target()) {
                (Role::LocalStore, _) if function > 0 => return true,
                (Role::Call, Some(to)) => pending.push(entries.partition_point(|&at| at <= to)),
                _ if instruction.calls_subroutine_by_pointer() && !calls_pointer => {
                    calls_pointer = true;
                    pending.extend(1..=entries.len());
                }
                _ => {}
            }
        }
    }
    false
}

/// The stack frame that a subroutine's prologue allocates. Only one that may be recursive has its
/// own: that of any other is part of its kernel's.
pub fn frame_bytes(code: &[u8], sm: Capability) -> Option<u64> {
    const PROLOGUE: usize = 64;
    let table = Table::of(sm).ok()?;
    let mut prologue =
        code.as_chunks().0.iter().take(PROLOGUE).map(|word| table.decode(word.into(), 0));
    prologue.find_map(|instruction| match (instruction.opcode(), instruction.sources()) {
        (
            Opcode::IADD3 | Opcode::IADD | Opcode::VIADD,
            [Operand::STACK_POINTER, Operand::Immediate(step), _],
        ) if instruction.destination() == Operand::STACK_POINTER && step.cast_signed() < 0 => {
            Some(step.wrapping_neg().into())
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::{SM_90, assemble, call, call_outside, exit, ret, stl};

    #[test]
    fn only_a_subroutine_that_can_be_called_counts() {
        let stores = |first| {
            let code = assemble(&[first, exit(), ret(4), stl(1, 2), ret(4)]);
            callee_stores_to_local(&code, &[32, 48], SM_90)
        };
        let through_pointer = Word(0x007fea0003c3ffff_fffffffc0ec47344);
        assert!(stores(call(3)) && stores(through_pointer));
        assert!(!stores(call(2)) && !stores(call_outside()) && !stores(stl(1, 2)));
    }
}
