//! Everything about one kernel, and the changes that would pay.

use std::collections::BTreeMap;

use cubinspect_gpu::{Demand, Gain, Gpu, Headroom, Limits};
use cubinspect_model::units::{grouped, percent};
use cubinspect_model::{
    Arch, BlockSource, Class, Finding, Kernel, KernelName, Occupancy, Report, Severity, Text,
};
use foldhash::HashMap;
use serde::Serialize;

use crate::Selection;

/// The stack that the driver reserves for each thread until a kernel needs more.
pub const DEFAULT_STACK_BYTES: u64 = 1024;

/// One name, with each of its builds.
#[derive(Debug, Serialize)]
pub struct Profile<'a> {
    #[serde(flatten)]
    pub name: &'a KernelName,
    pub builds: Vec<Build<'a>>,
    pub findings: Vec<&'a Finding>,
    /// The best first.
    pub advice: Vec<Advice>,
}

#[derive(Debug, Serialize)]
pub struct Build<'a> {
    #[serde(flatten)]
    pub kernel: &'a Kernel,
    pub toolkit: Option<&'a Text>,
    pub flags: Option<&'a Text>,
    pub headroom: Option<Headroom>,
    pub gain: Option<Gain>,
    /// The device memory that the driver reserves for stacks on the GPU that was named.
    pub reserved_stack_bytes: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct Advice {
    pub text: String,
    pub architectures: Vec<Option<Arch>>,
}

/// The profiles of a judged report. A kernel that a pattern names exactly comes first.
pub fn profiles<'a>(report: &'a Report, selection: &Selection) -> Vec<Profile<'a>> {
    let (mut profiles, mut indexes) = (Vec::<Profile>::new(), HashMap::default());
    for kernel in &report.kernels {
        let index = *indexes.entry(kernel.symbol()).or_insert(profiles.len());
        if index == profiles.len() {
            profiles.push(Profile {
                name: &kernel.name,
                builds: Vec::new(),
                findings: Vec::new(),
                advice: Vec::new(),
            });
        }
        profiles[index].builds.push(build(report, kernel, selection.gpu.as_ref()));
    }
    for finding in
        report.findings.iter().filter(|finding| finding.kernel.is_some() || finding.row.is_some())
    {
        if let Some(&index) = indexes.get(&finding.kernel.as_ref()) {
            profiles[index].findings.push(finding);
        }
    }
    for profile in &mut profiles {
        profile.builds.sort_by_key(|build| build.kernel.arch);
        profile.advice = advice(profile);
    }
    let is_exact = |name: &KernelName| {
        name.0.iter().any(|name| selection.patterns.iter().any(|p| p.is_exactly(name)))
    };
    profiles.sort_by_cached_key(|profile| !is_exact(profile.name));
    profiles
}

fn standing(kernel: &Kernel) -> Option<(&Occupancy, &'static Limits, Demand)> {
    let occupancy = kernel.occupancy.as_ref()?;
    Some((
        occupancy,
        Limits::of(occupancy.arch.capability)?,
        Demand::of(kernel, occupancy.dynamic_shared_bytes)?,
    ))
}

fn build<'a>(report: &'a Report, kernel: &'a Kernel, gpu: Option<&Gpu>) -> Build<'a> {
    let (module, standing) = (&report.modules[kernel.module], standing(kernel));
    let reserved = || {
        let stack = kernel.stack_bytes.filter(|&bytes| bytes > 0)?;
        let threads =
            u64::from(standing?.1.warps_per_sm * cubinspect_gpu::WARP) * u64::from(gpu?.sm_count?);
        stack.max(DEFAULT_STACK_BYTES).checked_next_multiple_of(16)?.checked_mul(threads)
    };
    Build {
        kernel,
        toolkit: module.toolkit.as_ref(),
        flags: module.flags.as_ref(),
        headroom: standing
            .and_then(|(occupancy, limits, demand)| limits.headroom(&demand, occupancy.block_size)),
        gain: standing
            .and_then(|(occupancy, limits, demand)| limits.gain(&demand, occupancy.block_size)),
        reserved_stack_bytes: reserved(),
    }
}

/// Advice is ranked by a rough worth: 1 is about a doubling of speed. It orders the list and is
/// never shown, since only a profiler can tell what a change is worth.
fn advice(profile: &Profile) -> Vec<Advice> {
    let findings = profile.findings.iter().filter_map(|finding| {
        let worth = match (finding.severity, finding.rule) {
            (Severity::Error, _) => 10.0,
            (_, "register-spill") => 0.3 + (finding.value? as f64 / 1000.0).min(1.0),
            (_, "occupancy-cliff" | "low-occupancy" | "double-precision" | "local-memory") => {
                return None;
            }
            _ => 0.5,
        };
        Some((finding.arch, worth, finding.help.clone()))
    });
    let builds = profile.builds.iter().flat_map(|build| {
        let changes = [
            more_blocks(build),
            better_block(build.kernel),
            fewer_doubles(build.kernel),
            no_local_array(build.kernel),
        ];
        changes.into_iter().flatten().map(|(worth, text)| (build.kernel.arch, worth, text))
    });
    let mut by_text = BTreeMap::<String, (f64, Vec<_>)>::new();
    for (arch, worth, text) in findings.chain(builds) {
        let entry = by_text.entry(text).or_default();
        entry.0 = entry.0.max(worth);
        entry.1.push(arch);
    }
    let mut ranked: Vec<_> = by_text.into_iter().collect();
    ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let finish = |(text, (_, mut architectures)): (String, (f64, Vec<_>))| {
        architectures.sort_unstable();
        architectures.dedup();
        Advice { text, architectures }
    };
    ranked.into_iter().map(finish).collect()
}

fn more_blocks(build: &Build) -> Option<(f64, String)> {
    let ((occupancy, _, demand), gain) = (standing(build.kernel)?, build.gain?);
    let kept = |most: Option<u64>, now: u64| most.map_or(1.0, |most| most as f64 / now as f64);
    let ease = kept(gain.registers.map(u64::from), demand.registers.into())
        * kept(gain.shared_bytes, demand.shared_bytes);
    // Squeezing a kernel that spills only makes it spill more.
    if occupancy.blocks_per_sm == 0
        || ease < 0.6
        || gain.registers.is_some() && build.kernel.spills().is_some_and(|s| s.any())
    {
        return None;
    }
    let mut text = format!(
        "Use {}, for {} occupancy in place of {}",
        gain.describe(&demand),
        percent(gain.fraction),
        percent(occupancy.fraction)
    );
    text.extend(
        gain.registers.map(|_| {
            format!(": __launch_bounds__({}, {})", occupancy.block_size, gain.blocks_per_sm)
        }),
    );
    Some(((gain.fraction / occupancy.fraction - 1.0) * ease.powi(4), text + "."))
}

fn better_block(kernel: &Kernel) -> Option<(f64, String)> {
    let (occupancy, limits, demand) = standing(kernel)?;
    let is_free =
        kernel.required_block.is_none() && occupancy.block_size_source != BlockSource::Best;
    let best =
        limits.best_block_size(&demand).filter(|_| is_free && occupancy.blocks_per_sm > 0)?;
    let fraction = Some(limits.fit(&demand, best).fraction)
        .filter(|&fraction| fraction > occupancy.fraction)?;
    let text = format!(
        "Launch blocks of {best} threads, for {} occupancy in place of {}.",
        percent(fraction),
        percent(occupancy.fraction)
    );
    Some((fraction / occupancy.fraction - 1.0, text))
}

/// A kernel that is mostly FP64 is meant to be.
fn fewer_doubles(kernel: &Kernel) -> Option<(f64, String)> {
    let mix = kernel.instruction_mix.as_ref()?;
    let (doubles, singles) =
        (mix[Class::Fp64], mix[Class::Fp32].saturating_add(mix[Class::Conversion]));
    let text = "If its FP64 arithmetic is not meant, write float literals with `f` and call the float functions.";
    (doubles > 0 && doubles <= singles).then(|| (0.6, text.to_owned()))
}

fn no_local_array(kernel: &Kernel) -> Option<(f64, String)> {
    let bytes = kernel
        .stack_bytes
        .filter(|&bytes| bytes > 0 && kernel.spills().is_some_and(|spills| !spills.any()))?;
    let text = format!(
        "Its {} bytes of stack are no spills: index local arrays with constants, and inline calls, to keep them in registers.",
        grouped(bytes)
    );
    Some((0.25, text))
}
