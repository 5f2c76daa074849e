use cubinspect_analysis::loading::Flaw;
use cubinspect_analysis::placement::{Placement, Support};
use cubinspect_gpu::{Driver, Gpu};
use cubinspect_model::units::listed;
use cubinspect_model::{Arch, Needs};

use super::gencode::gencode;
use crate::rule::{Check, Level, Problem, Rule, Verdict};

pub(crate) static RULE: Rule = Rule {
    name: "missing-target",
    default: Level::Deny,
    summary: "A target GPU has no code that it can run for a kernel.",
    why: "Without a cubin for the GPU or PTX that can be compiled for it, the launch fails with \
        \"no kernel image is available for execution on the device\". Targets come from --target \
        or the configuration. Each module and kernel is checked separately.",
    remedy: "Build for the target, or allow this rule for a kernel that is meant for other \
        GPUs.",
    checks: &[Check::Target(check)],
    needs: Needs::EVERY_IMAGE,
    is_asked: |_| true,
    ..Rule::USUAL
};

fn check(placement: &Placement, gpu: &Gpu) -> Verdict {
    match placement.support {
        Support::Native => Ok(needs_late_driver(placement, gpu)),
        Support::Jit => Ok(None),
        // `invalid-ptx` and `parameter-limit` give the cause.
        Support::Missing if placement.flaw.is_some() && placement.image.is_some() => Ok(None),
        Support::Unknown => Err(placement.missing()),
        Support::Missing => {
            let build = gencode(placement.group, gpu.capability);
            let allow = "allow missing-target for it in cubinspect.toml";
            let (cause, help) = match placement.image {
                Some(image) => (
                    format!(
                        "the driver loads {}, which lacks this kernel",
                        Arch::label(image.arch)
                    ),
                    format!(
                        "If the kernel is meant for other GPUs, {allow}. If not, check its __CUDA_ARCH__ guard, and add {build}."
                    ),
                ),
                None if placement.flaw == Some(Flaw::UnlinkableObject) => (
                    "it has PTX, but another of the -rdc objects linked with it has none"
                        .to_owned(),
                    format!("Compile every object with code=compute_XX, or add {build}."),
                ),
                None => (
                    format!(
                        "its module holds only {}",
                        listed(placement.group.architectures(), 12)
                    ),
                    format!("Add {build} or, if the kernel is meant for other GPUs, {allow}."),
                ),
            };
            Ok(Some(
                Problem::new(format!("no kernel image for {}: {cause}", gpu.label())).help(help),
            ))
        }
    }
}

/// Orin runs another GPU's cubin, but not with the drivers that most of them have.
fn needs_late_driver(placement: &Placement, gpu: &Gpu) -> Option<Problem> {
    let arch = placement.image?.arch?;
    let driver = Driver::for_code(arch, gpu.capability)?;
    let problem = Problem::new(format!(
        "{} loads the {arch} image only with a driver for {driver}",
        gpu.label()
    ))
    .help(format!("For older drivers, add {}.", gencode(placement.group, gpu.capability)))
    .aspect("driver");
    Some(Problem { is_avoidable: true, ..problem })
}
