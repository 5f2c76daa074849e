use cubinspect_model::{KernelKind, Missing};

use crate::rule::{Check, Level, Problem, Rule, Verdict};
use crate::subject::Subject;

pub(crate) static RULE: Rule = Rule {
    name: "cluster-limit",
    default: Level::Deny,
    summary: "A cluster has more blocks than the hardware allows.",
    why: "Clusters exist from 9.0. Up to 8 blocks launch on every such GPU. 9 to 16 need an \
        opt-in that some GPUs lack, which is a warning unless you deny this rule. No GPU launches \
        more than 16, and ptxas does not warn.",
    remedy: "Use a cluster of at most 8 blocks.",
    checks: &[Check::Kernel(check)],
    ..Rule::USUAL
};

/// The largest cluster that is documented for any GPU.
const LARGEST_KNOWN: u32 = 16;

fn check(subject: &Subject) -> Verdict {
    let Some(cluster) = subject.kernel.cluster_size else {
        return if matches!(subject.kernel.kind, KernelKind::Log | KernelKind::Profile) {
            Err(Missing::LaunchBounds)
        } else {
            Ok(None)
        };
    };
    let (blocks, limits) = (cluster.count(), subject.limits()?);
    let (arch, most) = (limits.arch(), limits.max_cluster.unwrap_or(LARGEST_KNOWN));
    let declared = format!("declares a cluster of {blocks} blocks");
    let problem = match limits.portable_cluster {
        Some(portable) if blocks <= portable => return Ok(None),
        None => Problem::new(format!("{declared}, but {arch} has no clusters")).help("Build it for sm_90 or later."),
        Some(portable) if blocks > most => {
            Problem::new(format!("{declared}; {arch} allows {portable}, and no more than {most} after an opt-in"))
        }
        Some(portable) => Problem {
            is_avoidable: true,
            ..Problem::new(format!("{declared}; more than {portable} is not portable"))
                .help("Set cudaFuncAttributeNonPortableClusterSizeAllowed before the launch, or use at most 8 blocks.")
        },
    };
    Ok(Some(problem.value(blocks)))
}
