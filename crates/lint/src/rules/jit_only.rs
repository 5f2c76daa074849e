use cubinspect_analysis::placement::{Placement, Support};
use cubinspect_gpu::Gpu;
use cubinspect_model::{Arch, Needs};

use super::gencode::gencode;
use crate::rule::{Check, Level, Problem, Rule, Verdict};

pub(crate) static RULE: Rule = Rule {
    name: "jit-only",
    default: Level::Warn,
    summary: "A target GPU runs a kernel only by compiling PTX.",
    why: "The driver compiles the PTX when the module is first loaded, which can take minutes, \
        and fails if the driver is older than the toolkit that wrote the PTX.",
    remedy: "Build a cubin for the target with -gencode.",
    checks: &[Check::Target(check)],
    needs: Needs::EVERY_IMAGE,
    ..Rule::USUAL
};

fn check(placement: &Placement, gpu: &Gpu) -> Verdict {
    let (Support::Jit, Some(image)) = (placement.support, placement.image) else {
        return if placement.support == Support::Unknown {
            Err(placement.missing())
        } else {
            Ok(None)
        };
    };
    let mut driver = placement.driver.map(|driver| format!(", which needs a driver for {driver}"));
    if image.address_bits == Some(32) {
        driver = Some(", whose 32-bit addresses only CUDA 11 and older can compile".to_owned());
    }
    let message = format!(
        "runs on {} only by JIT from {}{}",
        gpu.label(),
        Arch::label(image.arch),
        driver.unwrap_or_default()
    );
    Ok(Some(
        Problem::new(message).help(format!("Add {}.", gencode(placement.group, gpu.capability))),
    ))
}
