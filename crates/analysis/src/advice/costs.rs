//! Costly instructions that the kernel's author can avoid. Those in the slow path of a library
//! function are not among them.

use std::fmt;

use cubinspect_model::units::grouped;
use cubinspect_model::{Class, Code, Cost, CostKind, Kernel, Loop, ParameterCopy};

use crate::Row;
use crate::site::Site;

#[derive(Clone, Debug, PartialEq)]
pub enum CostAdvice {
    Fp64 { site: Site, source: Fp64Source },
    Division { site: Site, is_wide: bool, is_triton: bool },
    LocalArray { site: Site },
    ParameterCopy(ParameterCopy),
}

/// What brings `double` into a kernel, as far as its name and its code tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fp64Source {
    TemplateArgument,
    Parameter,
    /// A loop keeps its values in FP64 from one iteration to the next.
    Variable,
    /// Values are widened and narrowed again.
    Expression,
    Triton,
}

/// Each with its share of the work and its loop depth.
pub(super) fn advice(row: Row) -> Vec<(CostAdvice, Option<f64>, u32)> {
    let (kernel, code) = (row.kernel, row.code_detail());
    let copy = code.and_then(|code| code.parameter_copy);
    let mut all =
        Vec::from_iter(copy.map(|copy| (CostAdvice::ParameterCopy(copy), None, u32::MAX)));
    for count in row.code().cost_counts.iter().flatten().filter(|count| count.count > 0) {
        let (cost, share) = costliest(row, count.kind).unwrap_or((&count.worst, None));
        let site = Site::new(cost.loop_depth, cost.location.as_ref());
        let advice = match count.kind {
            CostKind::Fp64 if !is_meant_double(kernel) => {
                CostAdvice::Fp64 { site, source: fp64_source(kernel, code) }
            }
            CostKind::Division if is_avoidable_division(cost) => {
                let (is_wide, is_triton) = (cost.is_wide_division(), kernel.triton.is_some());
                CostAdvice::Division { site, is_wide, is_triton }
            }
            CostKind::LocalArray if copy.is_none() && !kernel.has_open_ended_stack() => {
                CostAdvice::LocalArray { site }
            }
            _ => continue,
        };
        all.push((advice, share, cost.loop_depth));
    }
    all
}

/// A float's division is exact only as it is, and one that runs once is not worth a change.
fn is_avoidable_division(cost: &Cost) -> bool {
    cost.loop_depth > 0
        && cost.detail.as_deref().is_some_and(|operands| operands.ends_with("integer"))
}

/// The line that takes most of the work among the costs of a kind, and the share of them all.
fn costliest(row: Row<'_>, kind: CostKind) -> Option<(&Cost, Option<f64>)> {
    let work = row.code().work.as_ref()?;
    let costs = row.code_detail()?.costs.iter().filter(|cost| cost.kind == kind && !cost.slow_path);
    let costs = costs.filter(|cost| kind != CostKind::Division || is_avoidable_division(cost));
    let shares = Vec::from_iter(costs.map(|cost| (cost, work.share_of(cost))));
    // The later copies of an unrolled division are often billed to the loop's own line.
    let worst =
        shares.iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.offset.cmp(&a.0.offset)))?;
    Some((worst.0, Some(shares.iter().map(|(_, share)| share).sum())))
}

/// A kernel that is mostly FP64 is meant to be.
fn is_meant_double(kernel: &Kernel) -> bool {
    let doubles = kernel.code.own_fp64_instructions.unwrap_or(0);
    kernel
        .instruction_mix
        .as_ref()
        .is_none_or(|mix| doubles > mix[Class::Fp32].saturating_add(mix[Class::Conversion]))
}

fn fp64_source(kernel: &Kernel, code: Option<&Code>) -> Fp64Source {
    let names_double = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "double")
    };
    let stays_wide = |each: &Loop| {
        let has_fp64 = each.opcodes.iter().any(|(_, count)| count.class == Class::Fp64);
        has_fp64 && !each.slow_path && each.opcodes.get("F2F.F32.F64").is_none()
    };
    match kernel.symbol() {
        _ if kernel.triton.is_some() => Fp64Source::Triton,
        Some(name) if names_double(name.readable()) => Fp64Source::TemplateArgument,
        _ if code.is_some_and(|code| code.loops.iter().any(stays_wide)) => Fp64Source::Variable,
        Some(name) if name.parameters().is_some_and(|list| names_double(&list)) => {
            Fp64Source::Parameter
        }
        _ => Fp64Source::Expression,
    }
}

impl CostAdvice {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            CostAdvice::Fp64 { .. } => "fp64",
            CostAdvice::Division { .. } => "division",
            CostAdvice::LocalArray { .. } => "local-array",
            CostAdvice::ParameterCopy(_) => "parameter-copy",
        }
    }
}

impl fmt::Display for CostAdvice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CostAdvice::Fp64 { site, source } => {
                let (cause, fix) = match source {
                    Fp64Source::TemplateArgument => {
                        (", with `double` as a template argument", "instantiate it with `float`")
                    }
                    Fp64Source::Parameter => {
                        (", and takes a `double` parameter", "make that `float`")
                    }
                    Fp64Source::Variable => (", on a `double` variable", "declare that `float`"),
                    Fp64Source::Expression => (
                        "",
                        "look there for a literal without `f`, a `double` variable, or a call such as `exp` for `expf`",
                    ),
                    Fp64Source::Triton => ("", "keep the values in tl.float32"),
                };
                write!(
                    f,
                    "It does FP64 arithmetic{site}{cause}. If that precision is not needed, {fix}."
                )
            }
            CostAdvice::Division { site, is_wide, is_triton } => {
                let constant =
                    if *is_triton { "a tl.constexpr" } else { "a compile-time constant" };
                match is_wide {
                    true => write!(
                        f,
                        "It does 64-bit integer division{site}. If the values fit, use 32-bit ones; \
                         or make the divisor {constant}."
                    ),
                    false => write!(
                        f,
                        "It does integer division{site}. If the divisor takes few values, make it {constant}."
                    ),
                }
            }
            CostAdvice::LocalArray { site } => write!(
                f,
                "It indexes a local array at run time{site}, which keeps the array in local memory. \
                 If a loop gives the index, unroll that loop; if data does, try shared memory. \
                 Either can lower occupancy, so time it."
            ),
            CostAdvice::ParameterCopy(ParameterCopy { index, bytes }) => write!(
                f,
                "Each thread copies parameter {index} (counted from 0; {} bytes) to its stack. If \
                 the kernel does not write to it, declare it `const __grid_constant__` and pass it \
                 on by const reference.",
                grouped((*bytes).into())
            ),
        }
    }
}
