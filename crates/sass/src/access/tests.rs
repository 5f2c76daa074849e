//! Whatever is said of a symbolic value must hold for every value that the symbol can take.

use cubinspect_model::{CodeDepth, CodeRequest, Dim3};
use proptest::prelude::*;

use super::algebra::Algebra;
use super::ir::{Funnel, Test};
use super::value::{Doubt, Number, Origin};
use crate::assemble::*;
use crate::{Section, Word, summarize};

/// Applies one of several operations, which `choice` picks.
fn operate(algebra: &mut Algebra, (choice, literal): (u8, u32), a: Number, b: Number) -> Number {
    let (zero, count) = (Number::literal(0), Number::literal(literal % 8));
    match choice {
        0 => algebra.add(a, b),
        1 => algebra.scale(a, literal % 9),
        2 => algebra.bitwise(0xc0, [a, Number::literal(literal), zero]),
        3 => algebra.bitwise(0x3c, [a, b, zero]),
        4 => algebra.bitwise(literal as u8 & !1, [a, b, Number::literal(literal >> 2)]),
        5 => algebra.add(a, Number::literal(literal)),
        _ => algebra.shift(Funnel { right: true, upper: true, signed: false }, [zero, count, a]),
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_symbol_stands_for_each_of_its_values(
        steps in prop::collection::vec(((0..7u8, 0..1024u32), any::<[usize; 2]>()), 1..6),
        (bits, value) in (0..4096u32, any::<u32>()),
        test in 1..7u8,
    ) {
        let mut algebra = Algebra::new();
        let lane = algebra.concrete(std::array::from_fn(|lane| lane as u32));
        let symbol = Number::of(algebra.symbol(bits, Origin::DATA));
        let (mut said, mut real) = (vec![lane, symbol], vec![lane, Number::literal(value & bits)]);
        for (operation, sources) in steps {
            let [a, b] = sources.map(|at| at % said.len());
            said.push(operate(&mut algebra, operation, said[a], said[b]));
            real.push(operate(&mut algebra, operation, real[a], real[b]));
        }
        for (&said, &real) in said.iter().zip(&real).filter(|(said, _)| !said.is_lost()) {
            prop_assert_eq!(said.steps, real.steps);
            prop_assert_eq!(real.offset.wrapping_sub(said.offset) & !said.symbol.bits, 0);
        }
        let mut compare = |all: &[Number]| algebra.compare(Test(test), true, [all[all.len() - 1], all[all.len() - 2]], false);
        let (said, real) = (compare(&said), compare(&real));
        prop_assert_eq!(real.yes & !said.maybe, said.yes);
        if said.doubt == Doubt::Uniform {
            prop_assert!([0, said.maybe].contains(&(real.yes & said.maybe)));
        }
    }
}

/// Integer, memory and branch instructions with random fields.
fn any_instruction() -> impl Strategy<Value = Word> {
    const OPCODES: [u128; 20] = [
        0x210, 0x810, 0x224, 0x825, 0x227, 0x211, 0x812, 0x219, 0x819, 0x20c, 0x207, 0x81c, 0x803,
        0x804, 0x216, 0x984, 0x388, 0x83b, 0x1fae, 0xb82,
    ];
    let registers = !(0xf8f8f8 << 16 | 0xf8 << 64 | 1 << 91 | 0xfff);
    let plain = (prop::sample::select(&OPCODES), any::<u128>()).prop_map(move |(opcode, bits)| {
        Word(bits & registers | opcode & 0xfff | opcode >> 12 << 91)
    });
    let thread = (0..8u128).prop_map(|to| Word(0x7919 | to << 16 | 0x21 << 72));
    let branch = (0..32u32, 0..8u8).prop_map(|(target, guard)| when(guard, bra(target)));
    prop_oneof![6 => plain, 1 => thread, 1 => branch]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_code_is_walked_to_an_end(words in prop::collection::vec(any_instruction(), 32), x in 0..70u32) {
        let code = assemble(&words);
        let request = CodeRequest { block: Dim3::new([x, 2, 1]), ..CodeDepth::Detail.into() };
        let detail = summarize(&Section::bare(&code, SM_90), request).detail;
        for access in detail.into_iter().flat_map(|code| code.accesses) {
            prop_assert_eq!(access.transactions.is_none(), access.unknown.is_some());
            prop_assert!(access.ideal <= access.transactions && access.transactions <= Some(32.0));
        }
    }
}
