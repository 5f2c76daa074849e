//! The launch that is modelled: what was given, and nominal values for the rest.

use std::ops::Range;

use cubinspect_model::{Arguments, CodeRequest, Dim3, WorkUnknown};

use super::kernel::Kernel;
use super::value::{Taint, Value};
use crate::section::Section;

/// What stands for the arguments and the grid that are not given.
#[derive(Clone, Copy)]
pub(super) struct Nominal {
    value: u32,
    /// The last block stands for all.
    grid: [u32; 3],
}

/// Few blocks give grid-stride loops many iterations.
const FEW_BLOCKS: [u32; 3] = [2, 1, 1];
/// Its last block is clear of the boundaries at index 0.
const MANY_BLOCKS: [u32; 3] = [1500, 2, 2];

/// Tried in turn, until the kernel writes output. As powers of two they leave unrolled loops no
/// remainder, and products of two, three, four and six of them fit an `int`.
pub(super) const NOMINALS: [Nominal; 7] = [
    Nominal { value: 1 << 15, grid: FEW_BLOCKS },
    Nominal { value: 1 << 10, grid: FEW_BLOCKS },
    // Loaded bounds may leave the second block nothing to do.
    Nominal { value: 1 << 11, grid: [1, 1, 1] },
    Nominal { value: 1 << 12, grid: MANY_BLOCKS },
    Nominal { value: 1 << 7, grid: FEW_BLOCKS },
    Nominal { value: 1 << 5, grid: FEW_BLOCKS },
    Nominal { value: 1, grid: FEW_BLOCKS },
];
const NOMINAL_THREADS: u32 = 256;
const MAX_THREADS: u32 = 1024;
/// The bit of [`Provenance::parameters`](super::value::Provenance) for `__constant__` variables.
pub(super) const OTHER_CONSTANTS: u32 = 63;

pub(super) struct AssumedLaunch<'a> {
    pub(super) grid: Dim3,
    pub(super) block: Dim3,
    pub(super) is_grid_given: bool,
    pub(super) is_block_given: bool,
    pub(super) nominal: u32,
    arguments: Arguments,
    parameters: &'a [(u16, Range<u32>)],
    shape_offset: u32,
}

impl<'a> AssumedLaunch<'a> {
    pub(super) fn new(
        section: &Section<'a>,
        kernel: &Kernel,
        request: &CodeRequest,
        nominal: Nominal,
    ) -> Result<AssumedLaunch<'a>, WorkUnknown> {
        let has_rows = kernel.slice.has_rows;
        let threads =
            request.block.map(Dim3::count).or(request.max_threads).unwrap_or(NOMINAL_THREADS);
        if threads > MAX_THREADS {
            return Err(WorkUnknown::BlockTooLarge);
        }
        let is_integer = |index| {
            section.parameters.iter().any(|(each, bytes)| *each == index && bytes.len() <= 8)
        };
        if let Some((index, _)) = request.arguments.iter().find(|&(index, _)| !is_integer(index)) {
            return Err(WorkUnknown::NoSuchParameter { index });
        }
        let block = request.block_shape(has_rows);
        Ok(AssumedLaunch {
            grid: request.grid.unwrap_or(Dim3::padded(nominal.grid)),
            block: block.unwrap_or_else(|| nominal_shape(threads, has_rows)),
            is_grid_given: request.grid.is_some(),
            is_block_given: block.is_some(),
            nominal: nominal.value,
            arguments: request.arguments,
            parameters: section.parameters,
            shape_offset: kernel.slice.shape_offset.into(),
        })
    }

    /// `bytes` of a constant bank, at most 4.
    pub(super) fn constant(&self, bank: u8, offset: u32, bytes: u8) -> Value {
        let mut value = self.word(bank, offset & !3);
        if let (Some(word), ..4) = (value.bits.uniform(), bytes) {
            let part = word >> (8 * (offset & 3)) & !(u32::MAX << (8 * bytes));
            // Any flag or small enumeration is 0, wherever it lies in its word.
            let is_assumed = value.from.parameters != 0;
            value.bits = Value::literal(if is_assumed && bytes == 1 { 0 } else { part }).bits;
        }
        value
    }

    fn word(&self, bank: u8, offset: u32) -> Value {
        let assumed = |word, bit: u32, taint| {
            let mut value = Value::tainted(word, taint);
            value.from.parameters = 1 << bit;
            value.from.array = (offset ^ u32::from(bank) << 16).wrapping_mul(offset | 1);
            value
        };
        if bank != 0 {
            return assumed(self.nominal, OTHER_CONSTANTS, Taint::FIELD);
        }
        match (offset.wrapping_sub(self.shape_offset) / 4) as usize {
            axis @ ..3 => return Value::literal(self.block.extents()[axis]),
            axis @ ..6 => return Value::literal(self.grid.extents()[axis - 3]),
            _ => {}
        }
        let after = self.parameters.partition_point(|(_, bytes)| bytes.start <= offset | 3);
        let Some((index, bytes)) = self.parameters[..after].last() else {
            return Value::tainted(0, Taint::UNKNOWN);
        };
        let is_upper = offset > bytes.start;
        let bit = u32::from(*index).min(OTHER_CONSTANTS - 1);
        match self.arguments.get(*index) {
            _ if bytes.len() < 4 => self.packed_word(&self.parameters[..after], offset),
            Some(value) => Value::literal((if is_upper { value >> 32 } else { value }) as u32),
            // A pointer, or a 64-bit size.
            None if bytes.len() == 8 && bytes.start % 8 == 0 && is_upper => Value::literal(0),
            None => assumed(self.nominal, bit, Taint::FIELD.when(bytes.len() > 8)),
        }
    }

    /// A word that holds parameters of one or two bytes, which are 0 unless they are given.
    fn packed_word(&self, parameters: &[(u16, Range<u32>)], offset: u32) -> Value {
        let inside = parameters.iter().rev().take_while(|(_, bytes)| bytes.start >= offset);
        Value::literal(inside.fold(0, |word, (index, bytes)| {
            let mask = !u32::MAX.unbounded_shl(8 * bytes.len() as u32);
            let value = self.arguments.get(*index).unwrap_or(0) as u32 & mask;
            word | value << (8 * (bytes.start - offset))
        }))
    }
}

/// A kernel that reads `threadIdx.y` gets a square, or else rows of a warp each.
fn nominal_shape(threads: u32, has_rows: bool) -> Dim3 {
    match threads.isqrt() {
        side if has_rows && side * side == threads => Dim3::padded([side, side]),
        _ if has_rows && threads.is_multiple_of(32) => Dim3::padded([32, threads / 32]),
        _ => Dim3::linear(threads),
    }
}
