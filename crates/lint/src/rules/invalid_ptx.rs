use cubinspect_analysis::loading::{Flaw, flaw};
use cubinspect_analysis::placement::Placement;
use cubinspect_gpu::Gpu;
use cubinspect_model::units::listed;
use cubinspect_model::{Arch, Module, UnsupportedInstruction};

use crate::rule::{Check, Level, Problem, Rule, Verdict};

pub(crate) static RULE: Rule = Rule {
    name: "invalid-ptx",
    default: Level::Deny,
    summary: "The driver will refuse to compile this PTX.",
    why: "Each target needs a minimum `.version`, instructions such as `wgmma` and FP4 \
        conversions need an `a` or `f` target, and from sm_90 there is no `.address_size 32`. \
        Loading such a module fails with \"a PTX JIT compilation failed\". Other instructions are \
        not checked.",
    remedy: "Generate the PTX for a target that has its instructions, with a PTX version that \
        supports the target, and with 64-bit addresses.",
    checks: &[Check::Module(check_module), Check::Target(check_target)],
    ..Rule::USUAL
};

const WIDEN: &str = "Generate 64-bit PTX, as with LLVM's nvptx64 target.";

fn check_module(module: &Module) -> Option<Problem> {
    let target = module.arch?.to_real();
    Some(match flaw(module, target.capability)? {
        Flaw::NoSuchVersion(version) => Problem::new(format!("there is no PTX .version {version}")),
        Flaw::VersionBelowTarget { version, least } => Problem::new(format!(
            "PTX .version {version} does not support .target {target}, so it loads on no GPU"
        ))
        .help(format!("Write .version {least} or later, or name an older .target.")),
        Flaw::UnsupportedInstruction => {
            unsupported(module.unsupported_instruction.as_ref()?, target)
        }
        _ => {
            Problem::new(format!("{target} has no 32-bit addressing, so this PTX loads on no GPU"))
                .help(WIDEN)
        }
    })
}

fn unsupported(instruction: &UnsupportedInstruction, target: Arch) -> Problem {
    let UnsupportedInstruction { opcode, targets } = instruction;
    let same_gpu = targets.iter().filter(|each| each.capability == target.capability).max();
    let help = match same_gpu {
        Some(specific) => format!(
            "Build for {specific}: -gencode arch={},code={specific}. That code runs on no other \
             compute capability.",
            specific.to_virtual()
        ),
        None => format!(
            "Guard it with __CUDA_ARCH__, or build for a target that has it: {}.",
            listed(targets.iter().map(Arch::to_string), 14)
        ),
    };
    Problem::new(format!(
        "{opcode} is not supported on .target {target}, so this PTX loads on no GPU"
    ))
    .help(help)
}

fn check_target(placement: &Placement, gpu: &Gpu) -> Verdict {
    let is_said = placement.image.and_then(check_module).is_some();
    Ok((placement.flaw == Some(Flaw::NarrowAddresses) && !is_said).then(|| {
        let message =
            format!("its PTX has 32-bit addresses, which cannot be compiled for {}", gpu.label());
        Problem::new(message).help(WIDEN)
    }))
}
