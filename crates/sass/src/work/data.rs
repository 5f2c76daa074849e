//! What stands for the data, which no binary states.

use super::value::{Bits, Provenance, Taint, Value};

/// Loaded loop bounds rise by this much, as the row offsets of a sparse matrix do.
pub(super) const BOUND_STEP: u32 = 128;
/// And start again after this many words.
const BOUND_PERIOD: u32 = 61;
const POINTER_ALIGNMENT: u32 = 256;

/// Random lanes, for the results of operations that are not followed.
pub(super) struct Data([Bits; 8]);

impl Data {
    pub(super) fn new() -> Data {
        let lanes = |at| std::array::from_fn(|lane| random((32 * at + lane) as u32));
        Data(std::array::from_fn(|at| Bits::of_lanes(lanes(at))))
    }

    /// The result of the operation with this index.
    pub(super) fn lost(&self, index: u32) -> Value {
        let from = Provenance::default().tainted(Taint::UNKNOWN | Taint::SCATTERED);
        Value { bits: self.0[index as usize % self.0.len()].clone(), from }
    }

    /// The same, where the lanes agree if they do in all operands.
    pub(super) fn opaque(&self, index: u32, operands: [&Bits; 3], from: Provenance) -> Value {
        if operands.iter().all(|bits| bits.uniform().is_some()) {
            return Value::tainted(0, from.taint | Taint::UNKNOWN);
        }
        let value = self.lost(index);
        Value { from: value.from.tainted(from.taint), ..value }
    }
}

/// The word at `offset` of a load. It depends on the address alone, so that any two builds see the
/// same data.
pub(super) fn loaded(address: &Value, offset: &Bits, bytes: u8) -> Value {
    let is_uniform = address.bits.uniform().is_some();
    let mask = match (bytes, offset.uniform()) {
        (1 | 2, _) => !(u32::MAX << (8 * bytes)),
        // Most often a pointer, or the upper half of that or of a 64-bit index.
        (8, Some(0)) if is_uniform => !(POINTER_ALIGNMENT - 1),
        (8, Some(4)) if is_uniform => 0,
        _ => u32::MAX,
    };
    let word = |address: u32, offset: u32, _| random(address.wrapping_add(offset)) & mask;
    let taint = address.from.taint | Taint::UNKNOWN | Taint::SCATTERED.when(!is_uniform);
    let array = u32::from(bytes >= 8);
    Value {
        bits: Bits::map([&address.bits, offset, offset], word),
        from: Provenance { array, taint, ..Provenance::default() },
    }
}

/// The same for a word that bounds a loop.
pub(super) fn bound(address: &Value, offset: &Bits, bytes: u8) -> Value {
    let word = |address: u32, offset: u32, _| match (bytes, offset) {
        (..4, _) => 1,
        (8, 4) => 0,
        _ => (address.wrapping_add(offset) / 4 % BOUND_PERIOD + 1) * BOUND_STEP,
    };
    Value {
        bits: Bits::map([&address.bits, offset, offset], word),
        from: Provenance::default().tainted(address.from.taint | Taint::NOMINAL),
    }
}

/// MurmurHash3's finalizer.
fn random(seed: u32) -> u32 {
    let mixed = seed.wrapping_add(1);
    let mixed = (mixed ^ mixed >> 16).wrapping_mul(0x85eb_ca6b);
    let mixed = (mixed ^ mixed >> 13).wrapping_mul(0xc2b2_ae35);
    mixed ^ mixed >> 16
}
