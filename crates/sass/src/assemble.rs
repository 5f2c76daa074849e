//! A few instructions of sm_90, for tests. Targets are indexes of instructions.

use std::collections::BTreeSet;

use cubinspect_model::Capability;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::cfg::{BlockId, Cfg};
use crate::decode::{Role, Table, Word};
use crate::section::Section;

pub(crate) const SM_90: Capability = Capability(90);
pub(crate) const RZ: u8 = Word::ZERO_REGISTER;

fn word(opcode: u128, fields: &[(u32, u32)]) -> Word {
    Word(fields.iter().fold(opcode | 7 << 12, |word, &(at, value)| word | u128::from(value) << at))
}

fn transfer(opcode: u128, at: u32, value: u32) -> Word {
    word(opcode, &[(87, 7), (at, value)])
}

pub(crate) fn mov(to: u8, from: u8) -> Word {
    word(0x202, &[(16, to.into()), (32, from.into()), (72, 0xf)])
}

pub(crate) fn fadd(to: u8, a: u8, b: u8) -> Word {
    word(0x221, &[(16, to.into()), (24, a.into()), (32, b.into())])
}

pub(crate) fn dadd(to: u8, a: u8, b: u8) -> Word {
    word(0x229, &[(16, to.into()), (24, a.into()), (64, b.into())])
}

/// Sets a predicate from nothing.
pub(crate) fn isetp(predicate: u32) -> Word {
    word(0x20c, &[(24, 255), (32, 255), (81, predicate), (84, 7), (87, 7)])
}

pub(crate) fn thread_x(to: u8) -> Word {
    word(0x919, &[(16, to.into()), (72, 0x21)])
}

pub(crate) fn is_above(predicate: u32, register: u8, bound: u32) -> Word {
    word(0x80c, &[(24, register.into()), (32, bound), (76, 4), (81, predicate), (84, 7), (87, 7)])
}

pub(crate) fn stl(address: u8, value: u8) -> Word {
    word(0x387, &[(24, address.into()), (32, value.into()), (73, 4)])
}

pub(crate) fn ldl(to: u8, address: u8) -> Word {
    word(0x983, &[(16, to.into()), (24, address.into()), (73, 4)])
}

pub(crate) fn setmaxnreg(increases: bool, registers: u32) -> Word {
    word(0x9c8, &[(32, registers), (72, 1 + u32::from(increases)), (91, 1)])
}

pub(crate) fn bra(target: u32) -> Word {
    transfer(0x947, 34, target)
}

pub(crate) fn brx() -> Word {
    transfer(0x949, 24, 2)
}

pub(crate) fn call(target: u32) -> Word {
    transfer(0x944, 34, target)
}

pub(crate) fn call_outside() -> Word {
    transfer(0x943, 34, 0)
}

pub(crate) fn ret(address: u8) -> Word {
    transfer(0x950, 24, address.into())
}

pub(crate) fn exit() -> Word {
    transfer(0x94d, 34, 0)
}

/// Under a predicate; add 8 to negate it.
pub(crate) fn when(predicate: u8, word: Word) -> Word {
    Word(word.0 & !(15 << 12) | u128::from(predicate) << 12)
}

/// Makes the targets of branches and calls relative.
pub(crate) fn assemble(words: &[Word]) -> Vec<u8> {
    let table = Table::of(SM_90).unwrap();
    let mut code = Vec::new();
    for (next, &word) in (1i128..).zip(words) {
        let mut bits = word.0;
        if matches!(table.role(word), Role::Branch | Role::Call) {
            let distance = ((i128::from((bits >> 34) as u32) - next) * 4) as u128;
            let high = (1 << 48) - 1;
            bits = bits & !(high << 34) | (distance & 0xff) << 16 | (distance >> 8 & high) << 34;
        }
        code.extend(bits.to_le_bytes());
    }
    code
}

pub(crate) fn cfg_of(words: &[Word]) -> Cfg {
    Cfg::new(&Section::bare(&assemble(words), SM_90), Table::of(SM_90).unwrap()).unwrap()
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// Branches to anywhere, most of them conditional.
pub(crate) fn tangles() -> impl Strategy<Value = Vec<Word>> {
    let branch = (0..24u32, 2..8u8).prop_map(|(target, guard)| when(guard, bra(target)));
    prop::collection::vec(prop_oneof![3 => branch, 1 => Just(mov(2, 3))], 24)
}

/// The blocks that `start` leads to without passing `avoid`.
pub(crate) fn reach<'a>(
    start: BlockId,
    avoid: BlockId,
    edges: impl Fn(BlockId) -> &'a [BlockId],
) -> BTreeSet<BlockId> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(block) = pending.pop() {
        if block != avoid && seen.insert(block) {
            pending.extend(edges(block));
        }
    }
    seen
}
