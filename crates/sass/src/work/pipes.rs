//! The pipe that executes each instruction, as Nsight Compute names them, and for how long.

use cubinspect_model::{Class, WorkUnit};

use super::lower::has_modifier;
use super::throughput::*;
use crate::decode::{Flag, Instruction, Opcode, Operand, SpecialRegister};

const WARP: f64 = 32.0;
/// Of each row of an operand of `wgmma`.
const WGMMA_ROW_BYTES: f64 = 32.0;
/// `tcgen05.mma` has its shape in a descriptor. This stands for it.
const DESCRIBED_SHAPE: [f64; 3] = [128.0, 128.0, 16.0];

/// `None` for what only the scheduler handles, such as a branch.
pub(super) fn pipe(instruction: &Instruction, rates: &Throughput) -> Option<(WorkUnit, f64)> {
    use WorkUnit::*;
    let (alu, fma, xu) = ((Alu, ALU_CYCLES), (Fma, WARP / rates.fp32), (Xu, XU_CYCLES));
    let (lsu, adu) = ((Lsu, LSU_CYCLES), (Adu, ADU_CYCLES));
    let mnemonic = instruction.mnemonic();
    Some(match (instruction.class(), mnemonic) {
        (Class::Tensor, _) => (Tensor, tensor_cycles(instruction, rates)),
        (Class::Fp64, _) => (Fp64, WARP / rates.fp64),
        (_, "ULDC") => return None,
        _ if mnemonic.starts_with('U') => (Uniform, UNIFORM_CYCLES),
        (_, "FFMA" | "FMUL" | "FADD" | "IMAD" | "IDP" | "VIADD" | "HFMA2" | "HADD2" | "HMUL2") => {
            fma
        }
        (_, "FFMA2" | "FMUL2" | "FADD2") => (Fma, 2.0 * fma.1),
        (_, "F2F" | "F2I" | "I2F" | "FRND")
            if WARP / rates.fp64 > XU_CYCLES && has_double(instruction) =>
        {
            (Fp64, WARP / rates.fp64)
        }
        (_, "MUFU" | "F2F" | "F2I" | "I2F" | "FRND" | "POPC" | "FLO" | "BREV" | "FCHK") => xu,
        (_, "S2R")
            if matches!(instruction.special_register(), SpecialRegister::BlockIdx { .. }) =>
        {
            adu
        }
        (_, "LDC" | "BAR" | "RET" | "BRX" | "S2UR" | "MATCH") => adu,
        (_, "SHFL" | "S2R" | "LD" | "ST" | "ATOM" | "MEMBAR" | "LDGDEPBAR" | "MOVM" | "SYNCS") => {
            lsu
        }
        (Class::Global | Class::Shared | Class::Local, _) => lsu,
        (_, "R2UR" | "VOTEU" | "REDUX" | "LDCU") => (Uniform, UNIFORM_CYCLES),
        (Class::Integer | Class::Fp32 | Class::Half | Class::Conversion | Class::Move, _) => alu,
        (_, "PLOP3" | "VOTE") => alu,
        _ => return None,
    })
}

/// Only half of the FMA pipe multiplies integers, and a 64-bit product takes it twice as long.
pub(super) fn heavy_cycles(instruction: &Instruction) -> f64 {
    match instruction.opcode() {
        Opcode::IMAD if instruction.has_uniform_destination() => 0.0,
        Opcode::IMAD if instruction.has(Flag::IMAD_LOW) => IMAD_CYCLES,
        Opcode::IMAD => 2.0 * IMAD_CYCLES,
        _ => 0.0,
    }
}

/// The floating-point operations that each thread does. A multiply-add is one.
pub(super) fn operations(instruction: &Instruction) -> f64 {
    match (instruction.class(), instruction.mnemonic()) {
        (Class::Tensor, mnemonic) => {
            let warps = if mnemonic.ends_with("GMMA") { 4.0 } else { 1.0 };
            shape(instruction).unwrap_or(DESCRIBED_SHAPE).iter().product::<f64>() / warps / WARP
        }
        (Class::Fp64, _) | (Class::Fp32, "FFMA" | "FMUL" | "FADD" | "FMNMX") => 1.0,
        (Class::Fp32, "FFMA2" | "FMUL2" | "FADD2") => 2.0,
        // From zero, it only moves or converts.
        (Class::Half, _) if instruction.sources()[0] != Operand::Zero => 2.0,
        _ => 0.0,
    }
}

fn has_double(instruction: &Instruction) -> bool {
    instruction.modifiers().is_some_and(|mut each| each.any(|name| name.ends_with("64")))
}

/// M, N and K, which nvdisasm writes as `64x128x16` or as `16816`.
fn shape(instruction: &Instruction) -> Option<[f64; 3]> {
    instruction.modifiers()?.find_map(|name| {
        let parts = match name.split_once('x') {
            Some((m, rest)) => rest.split_once('x').map(|(n, k)| [m, n, k])?,
            None if name.starts_with("168") => ["16", "8", &name[3..]],
            None => ["8", "8", name.strip_prefix("88")?],
        };
        let [m, n, k] = parts.map(|part| part.parse().ok());
        Some([m?, n?, k?])
    })
}

fn tensor_cycles(instruction: &Instruction, rates: &Throughput) -> f64 {
    let mnemonic = instruction.mnemonic();
    let [m, n, k] = shape(instruction).unwrap_or(DESCRIBED_SHAPE);
    let has = |wanted: &[&str]| has_modifier(instruction, wanted);
    // The tensor cores get through as many bits of narrow operands as of wide ones.
    let bits = match mnemonic.as_bytes()[0] {
        b'D' => return m * n * k / rates.fp64_mma,
        b'H' if has(&["TF32"]) => 32.0,
        b'H' | b'U' => 16.0,
        b'B' => 1.0,
        _ if mnemonic == "OMMA" || has(&["S4", "U4"]) => 4.0,
        _ => 8.0,
    };
    let work = m * n * k * bits / 16.0 / if has(&["SP"]) { 2.0 } else { 1.0 };
    match mnemonic {
        _ if mnemonic.starts_with('U') => work / rates.async_mma,
        // Each of four warps issues it.
        _ if mnemonic.ends_with("GMMA") => work / 4.0 / rates.async_mma,
        _ => work / rates.mma,
    }
}

/// The bytes of shared memory that a warp's instruction reads, though it names no address.
pub(super) fn implied_shared_bytes(instruction: &Instruction) -> f64 {
    if instruction.opcode() == Opcode::SHFL {
        return 4.0 * WARP;
    }
    if instruction.class() != Class::Tensor || !instruction.mnemonic().ends_with("GMMA") {
        return 0.0;
    }
    let [m, n, _] = shape(instruction).unwrap_or(DESCRIBED_SHAPE);
    let registers = instruction.registers().unwrap_or_default();
    let has_a_in_registers = !(registers.reads - registers.writes).is_empty();
    (n + if has_a_in_registers { 0.0 } else { m }) * WGMMA_ROW_BYTES / 4.0
}
