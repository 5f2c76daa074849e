//! Bodies that an `#if` has compiled away, to nothing or to a message.

use cubinspect_model::{Capability, Class};

use crate::decode::{Instruction, Opcode, Operand, Role, Table};

/// What `printf` and `assert` call.
const PRINTERS: [&[u8]; 2] = [b"vprintf", b"__assertfail"];

/// True if the code only sets its stack pointer, then traps or returns.
pub fn is_empty(code: &[u8], sm: Capability) -> Option<bool> {
    use Opcode::{BPT, BRA, EXIT, NOP};
    Some(instructions(code, Table::of(sm).ok()?).all(|instruction| {
        let sets_stack_pointer = instruction.destination() == Operand::STACK_POINTER
            && matches!(instruction.class(), Class::Move | Class::Integer);
        sets_stack_pointer || matches!(instruction.opcode(), NOP | EXIT | BRA | BPT)
    }))
}

/// True if the code prints or asserts, and neither reads a parameter nor touches memory but its
/// stack. `callees` are the functions of other sections that it calls.
pub fn only_prints(code: &[u8], sm: Capability, callees: &[&[u8]]) -> bool {
    use Class::{Branch, Half, Integer, Move, Nop};
    let is_harmless = |instruction: Instruction| {
        // `HFMA2` is one way to load a constant.
        let is_plain = matches!(instruction.class(), Move | Integer | Half | Branch | Nop);
        let is_for_call =
            instruction.opcode() == Opcode::LEPC || instruction.role() == Role::LocalStore;
        (is_plain || is_for_call) && !instruction.reads_parameter()
    };
    !callees.is_empty()
        && callees.iter().all(|callee| PRINTERS.contains(callee))
        && Table::of(sm).is_ok_and(|table| instructions(code, table).all(is_harmless))
}

fn instructions(code: &[u8], table: &'static Table) -> impl Iterator<Item = Instruction> {
    code.as_chunks().0.iter().map(move |word| table.decode(word.into(), 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assemble::{SM_90, assemble, call_outside, exit, mov};
    use crate::decode::Word;

    #[test]
    fn only_the_stack_pointer_may_be_set_in_an_empty_kernel() {
        assert_eq!(is_empty(&assemble(&[mov(1, 255), exit()]), SM_90), Some(true));
        assert_eq!(is_empty(&assemble(&[mov(2, 255), exit()]), SM_90), Some(false));
        assert_eq!(is_empty(&[], Capability(130)), None);
    }

    #[test]
    fn a_message_depends_on_no_parameter() {
        let prints = |first, callee: &[u8]| {
            only_prints(&assemble(&[first, call_outside(), exit()]), SM_90, &[callee])
        };
        // LDC.64 R2, c[0x0][0x210]
        let parameter = Word(0x000e220000000a00_00008400ff027b82);
        assert!(prints(mov(4, 255), b"vprintf"));
        assert!(!prints(mov(4, 255), b"malloc") && !prints(parameter, b"vprintf"));
    }
}
