//! Costly instructions that the kernel's author can avoid. Those in the slow path of a library
//! function are not among them.

use cubinspect_model::{Class, Cost, CostKind, Kernel};

use super::suggestion::{Suggestion, Topic, place};
use crate::Row;

pub(super) fn fixes(row: Row) -> Vec<Suggestion> {
    let (kernel, mut all) = (row.kernel, Vec::new());
    for count in row.code().cost_counts.iter().flatten().filter(|count| count.count > 0) {
        let cost = &count.worst;
        let at = place(cost.loop_depth, cost.location.as_ref());
        let fix = match count.kind {
            CostKind::Fp64 => fp64(kernel, &at).map(|text| (Topic::Fp64, 0.7, text)),
            CostKind::Division => {
                division(kernel, cost, &at).map(|text| (Topic::Division, 0.4, text))
            }
            CostKind::LocalArray => Some((Topic::LocalArray, 0.5, local_array(&at))),
            CostKind::Call => None,
        };
        if let Some((kind, worth, text)) = fix {
            all.push(Suggestion::new(kind, f64::from(cost.loop_depth) + worth, text));
        }
    }
    all
}

/// A kernel that is mostly FP64 is meant to be.
fn is_meant_double(kernel: &Kernel) -> bool {
    let doubles = kernel.code.own_fp64_instructions.unwrap_or(0);
    kernel
        .instruction_mix
        .as_ref()
        .is_none_or(|mix| doubles > mix[Class::Fp32].saturating_add(mix[Class::Conversion]))
}

fn fp64(kernel: &Kernel, at: &str) -> Option<String> {
    let fix = match kernel.triton {
        Some(_) => "keep the values in tl.float32",
        None => "write float literals with `f` and call the float functions",
    };
    (!is_meant_double(kernel))
        .then(|| format!("It does FP64 arithmetic{at}. If that precision is not needed, {fix}."))
}

/// A float's division is exact only as it is, and one that runs once is not worth a change.
fn division(kernel: &Kernel, cost: &Cost, at: &str) -> Option<String> {
    let operands = cost.detail.as_deref().filter(|operands| operands.ends_with("integer"))?;
    let constant =
        if kernel.triton.is_some() { "a tl.constexpr" } else { "a compile-time constant" };
    let fix = match cost.is_wide_division() {
        true => format!("If the values fit, use 32-bit ones; or make the divisor {constant}."),
        false => format!("If the divisor takes few values, make it {constant}."),
    };
    (cost.loop_depth > 0).then(|| format!("It does {operands} division{at}. {fix}"))
}

fn local_array(at: &str) -> String {
    format!(
        "It indexes a local array at run time{at}, which keeps the array in memory. If a loop \
         gives the index, unroll that loop; if data does, try shared memory. Either can cost a \
         block, so time it."
    )
}
