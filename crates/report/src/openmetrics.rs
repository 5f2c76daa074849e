//! OpenMetrics 1.0 text. A figure that is not known has no sample.

use std::collections::BTreeMap;
use std::io::{self, Write};

use cubinspect_model::{Arch, ArchSummary, Kernel, Report};
use foldhash::HashMap;

use crate::Listing;
use crate::text::inert;

/// Whether a user's label may have this name.
pub fn check_label(name: &str) -> Result<(), String> {
    const OWN: [&str; 6] = ["arch", "rule", "severity", "kernel", "artifact", "copy"];
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match name {
        _ if !is_word => {
            Err("a key is a letter followed by letters, digits and underscores".to_owned())
        }
        _ if OWN.contains(&name) => {
            Err(format!("the metrics use these keys themselves: {}", OWN.join(", ")))
        }
        _ => Ok(()),
    }
}

type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const BY_ARCH: &[Metric<ArchSummary>] = &[
    ("kernels", "Kernels.", |a| Some(a.kernels as f64)),
    ("spilling_kernels", "Kernels known to spill.", |a| Some(a.spilling_kernels as f64)),
    ("unknown_spill_kernels", "Kernels whose spills are not known.", |a| {
        Some(a.unknown_spill_kernels as f64)
    }),
    ("max_registers", "The most registers per thread.", |a| a.max_registers.map(f64::from)),
    ("max_shared_bytes", "The most static shared memory.", |a| Some(a.max_shared_bytes? as f64)),
    ("max_stack_bytes", "The largest bounded stack.", |a| Some(a.max_stack_bytes? as f64)),
    ("min_occupancy_ratio", "The lowest occupancy.", |a| a.min_occupancy),
    ("code_bytes", "Machine code of all kernels.", |a| Some(a.code_bytes? as f64)),
];

const BY_KERNEL: &[Metric<Kernel>] = &[
    ("kernel_registers", "Registers per thread.", |k| k.registers.map(f64::from)),
    ("kernel_shared_bytes", "Static shared memory per block.", |k| Some(k.shared_bytes? as f64)),
    ("kernel_stack_bytes", "Stack per thread.", |k| Some(k.stack_bytes? as f64)),
    ("kernel_spill_bytes", "Spill stores and loads, callees included.", |k| {
        Some(k.spills()?.total() as f64)
    }),
    ("kernel_instructions", "Instructions.", |k| Some(k.instructions? as f64)),
    ("kernel_code_bytes", "Machine code.", |k| Some(k.code_bytes? as f64)),
    ("kernel_occupancy_ratio", "Occupancy.", |k| Some(k.occupancy.as_ref()?.fraction)),
];

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", inert(value).replace('\\', "\\\\").replace('"', "\\\""))
}

/// With `kernels`, there are also series for those that it lists.
pub fn write(out: &mut dyn Write, report: &Report, kernels: Option<Listing>) -> io::Result<()> {
    let stamps: Vec<_> = report
        .labels
        .iter()
        .filter(|(name, _)| check_label(name).is_ok())
        .map(|(name, value)| label(name, value))
        .collect();
    let mut family =
        |name: &str, help: &str, samples: &mut dyn Iterator<Item = (&[String], f64)>| {
            writeln!(out, "# TYPE cubinspect_{name} gauge")?;
            if let Some((_, unit @ ("bytes" | "ratio"))) = name.rsplit_once('_') {
                writeln!(out, "# UNIT cubinspect_{name} {unit}")?;
            }
            writeln!(out, "# HELP cubinspect_{name} {help}")?;
            for (labels, value) in samples {
                match [labels, &stamps].concat().join(",") {
                    labels if labels.is_empty() => writeln!(out, "cubinspect_{name} {value}")?,
                    labels => writeln!(out, "cubinspect_{name}{{{labels}}} {value}")?,
                }
            }
            io::Result::Ok(())
        };
    let help = "1 if all input was read and all that was asked could be answered.";
    family("complete", help, &mut [(&[][..], f64::from(report.complete))].into_iter())?;
    let arch_label = |arch| label("arch", &Arch::label(arch));
    let archs: Vec<_> =
        report.summary.architectures.iter().map(|arch| ([arch_label(arch.arch)], arch)).collect();
    for (name, help, figure) in BY_ARCH {
        family(
            name,
            help,
            &mut archs.iter().filter_map(|(labels, arch)| Some((&labels[..], figure(arch)?))),
        )?;
    }
    let mut counts = BTreeMap::<_, f64>::new();
    report
        .findings
        .iter()
        .for_each(|f| *counts.entry((f.arch, f.rule, f.severity)).or_default() += 1.0);
    let labelled = counts.into_iter().map(|((arch, rule, severity), count)| {
        ([arch_label(arch), label("rule", rule), label("severity", severity.as_str())], count)
    });
    family(
        "findings",
        "Findings.",
        &mut labelled.collect::<Vec<_>>().iter().map(|(labels, count)| (&labels[..], *count)),
    )?;

    if let Some(listing) = kernels {
        let mut copies = HashMap::<_, u64>::default();
        let labelled = listing.first(report).into_iter().map(|kernel| {
            // The identity, unlike the symbol, keeps a series going from build to build.
            let name = kernel
                .symbol()
                .map_or_else(|| kernel.display_name().to_owned(), |name| name.identity());
            let mut labels = vec![
                arch_label(kernel.arch),
                label("kernel", &name),
                label("artifact", &kernel.artifact),
            ];
            let copy = copies.entry(labels.clone()).and_modify(|copy| *copy += 1).or_default();
            labels.push(label("copy", &copy.to_string()));
            (labels, kernel)
        });
        let labelled: Vec<_> = labelled.collect();
        for (name, help, figure) in BY_KERNEL {
            family(
                name,
                help,
                &mut labelled
                    .iter()
                    .filter_map(|(labels, kernel)| Some((&labels[..], figure(kernel)?))),
            )?;
        }
    }
    writeln!(out, "# EOF")
}
