//! OpenMetrics 1.0 text. A value that is not known has no sample.

use std::collections::BTreeMap;
use std::io::{self, Write};

use cubinspect_analysis::size::Size;
use cubinspect_analysis::totals::ArchSummary;
use cubinspect_analysis::unversioned;
use cubinspect_lint::{Report, Severity};
use cubinspect_model::metric::METRICS;
use cubinspect_model::{Arch, Totals};
use foldhash::HashMap;

use crate::Listing;
use crate::text::inert;

const OWN_LABELS: [&str; 6] = ["arch", "rule", "severity", "kernel", "artifact", "copy"];

#[derive(Debug, thiserror::Error)]
pub enum LabelError {
    #[error("a key is a letter followed by letters, digits and underscores")]
    Malformed,
    #[error("the metrics use these keys themselves: {}", OWN_LABELS.join(", "))]
    Reserved,
}

/// Whether a user's label may have this name.
pub fn check_label(name: &str) -> Result<(), LabelError> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match name {
        _ if !is_word => Err(LabelError::Malformed),
        _ if OWN_LABELS.contains(&name) => Err(LabelError::Reserved),
        _ => Ok(()),
    }
}

/// A name, its help and its value.
type Total = (&'static str, &'static str, fn(&ArchSummary) -> Option<f64>);

const BY_ARCH: &[Total] = &[
    ("kernels", "Kernels.", |a| Some(a.sums.kernels as f64)),
    ("spilling_kernels", "Kernels known to spill.", |a| Some(a.sums.spilling_kernels as f64)),
    ("unknown_spill_kernels", "Kernels whose spills are not known.", |a| {
        Some(a.sums.unknown_spill_kernels as f64)
    }),
    ("spill_bytes", "Spill stores and loads of the kernels whose spills are known.", |a| {
        Some(a.sums.spill_bytes? as f64)
    }),
    ("loop_spill_bytes", "Spill stores and loads in loops.", |a| {
        Some(a.sums.loop_spill_bytes? as f64)
    }),
    ("max_registers", "The most registers per thread.", |a| Some(a.max_registers? as f64)),
    ("max_shared_bytes", "The most static shared memory.", |a| Some(a.max_shared_bytes? as f64)),
    ("max_stack_bytes", "The largest bounded stack.", |a| Some(a.max_stack_bytes? as f64)),
    ("unknown_dynamic_shared_kernels", "Kernels whose occupancy is an upper bound.", |a| {
        Some(a.sums.unknown_dynamic_shared_kernels as f64)
    }),
    ("min_occupancy_ratio", "The lowest occupancy.", |a| a.sums.min_occupancy),
    ("mean_occupancy_ratio", "The mean occupancy.", |a| a.sums.mean_occupancy),
    ("code_bytes", "Machine code of all kernels.", |a| Some(a.sums.code_bytes? as f64)),
];

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", inert(value).replace('\\', "\\\\").replace('"', "\\\""))
}

fn arch_label(arch: Option<Arch>) -> String {
    label("arch", &Arch::label(arch))
}

/// A family's samples must stand together, so those of all builds are gathered first.
#[derive(Default)]
struct Exposition {
    /// Each family's name and lines.
    families: Vec<(String, Vec<u8>)>,
    /// The user's labels, which every sample of the current build has.
    build_labels: Vec<String>,
}

impl Exposition {
    fn family<L: AsRef<[String]>>(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (L, f64)>,
    ) -> io::Result<()> {
        let at = self.families.iter().position(|(known, _)| known == name);
        let at = at.unwrap_or_else(|| {
            self.families.push((name.to_owned(), Vec::new()));
            self.families.len() - 1
        });
        let out = &mut self.families[at].1;
        if out.is_empty() {
            writeln!(out, "# TYPE cubinspect_{name} gauge")?;
            if let Some((_, unit @ ("bytes" | "ratio" | "seconds"))) = name.rsplit_once('_') {
                writeln!(out, "# UNIT cubinspect_{name} {unit}")?;
            }
            writeln!(out, "# HELP cubinspect_{name} {help}")?;
        }
        for (labels, value) in samples {
            match [labels.as_ref(), &self.build_labels].concat().join(",") {
                labels if labels.is_empty() => writeln!(out, "cubinspect_{name} {value}")?,
                labels => writeln!(out, "cubinspect_{name}{{{labels}}} {value}")?,
            }
        }
        Ok(())
    }

    fn totals(&mut self, report: &Report) -> io::Result<()> {
        let help = "1 if all input was read and all that was asked could be answered.";
        self.family("complete", help, [([], f64::from(report.caveats.is_complete()))])?;
        let archs = report.summary().architectures;
        for (name, help, metric) in BY_ARCH {
            self.family(
                name,
                help,
                archs.iter().filter_map(|each| Some(([arch_label(each.arch)], metric(each)?))),
            )?;
        }
        let mut counts = BTreeMap::<_, f64>::new();
        for finding in &report.findings {
            *counts.entry((finding.arch, finding.rule.name, finding.severity)).or_default() += 1.0;
        }
        // No findings is a known 0, which belongs to no rule.
        for arch in archs.iter().map(|each| each.arch) {
            for severity in [Severity::Error, Severity::Warning] {
                if !counts.keys().any(|key| (key.0, key.2) == (arch, severity)) {
                    counts.insert((arch, "", severity), 0.0);
                }
            }
        }
        let samples = counts.into_iter().map(|((arch, rule, severity), count)| {
            ([arch_label(arch), label("rule", rule), label("severity", severity.as_str())], count)
        });
        self.family("findings", "Findings.", samples)?;
        let Some(workload) = report.survey.workload() else { return Ok(()) };
        self.time("profile", &[(&[], workload.totals)])?;
        self.time("unmatched", &[(&[], workload.unmatched_totals())])
    }

    fn sizes(&mut self, size: &Size) -> io::Result<()> {
        let archs = || size.architectures.iter().map(|each| ([arch_label(each.arch)], each.total));
        let stored = archs().map(|(labels, bytes)| (labels, bytes.stored_bytes as f64));
        self.family("stored_bytes", "Device code as its files store it.", stored)?;
        let download =
            archs().filter_map(|(labels, bytes)| Some((labels, bytes.download_bytes? as f64)));
        self.family("download_bytes", "Device code in its archive, estimated.", download)?;
        let archives = size.archive_bytes.map(|bytes| ([], bytes as f64));
        self.family("archive_bytes", "The archives that were read.", archives)
    }

    fn time(&mut self, prefix: &str, samples: &[(&[String], Totals)]) -> io::Result<()> {
        let launches = samples.iter().map(|(labels, totals)| (labels, totals.launches as f64));
        self.family(&format!("{prefix}_launches"), "Recorded launches.", launches)?;
        let seconds = samples.iter().filter_map(|(labels, totals)| {
            let nanoseconds = totals.duration_ns.or((totals.launches == 0).then_some(0))?;
            Some((labels, nanoseconds as f64 / 1e9))
        });
        self.family(
            &format!("{prefix}_duration_seconds"),
            "GPU time of the recorded launches.",
            seconds,
        )
    }

    fn kernels(&mut self, report: &Report, listing: Listing) -> io::Result<()> {
        // The id and the stable name, unlike the symbol and the path, keep a series going from
        // release to release. Copies are numbered as they were found, however the list is sorted.
        let (survey, files) = (&report.survey, unversioned::file_names(report.survey.facts()));
        let (mut counts, mut copies) = (HashMap::<_, u64>::default(), HashMap::default());
        for row in survey.rows() {
            let key = (row.kernel.arch, survey.stable_id(row.id), &row.kernel.artifact);
            copies.insert(row.id, *counts.entry(key).and_modify(|copy| *copy += 1).or_default());
        }
        let mut series = Vec::new();
        for row in listing.first(report) {
            let artifact = &*row.kernel.artifact;
            let labels = vec![
                arch_label(row.kernel.arch),
                label("kernel", survey.stable_id(row.id)),
                label("artifact", files.get(artifact).map_or(artifact, String::as_str)),
                label("copy", &copies[&row.id].to_string()),
            ];
            series.push((labels, row));
        }
        if report.survey.workload().is_some() {
            let timed = series.iter().filter(|(_, row)| row.launches.is_some());
            self.time(
                "kernel",
                &Vec::from_iter(timed.map(|(labels, row)| (&labels[..], row.totals()))),
            )?;
        }
        for metric in METRICS {
            let Some(name) = metric.series else { continue };
            let samples =
                series.iter().filter_map(|(labels, row)| Some((labels, row.read(metric).exact()?)));
            self.family(name, &format!("{}.", metric.help), samples)?;
        }
        let bounds = series.iter().filter_map(|(labels, row)| {
            Some((labels, row.occupancy().ok().filter(|fit| fit.upper_bound)?.fraction))
        });
        let help = "Occupancy without dynamic shared memory of unknown size.";
        self.family("kernel_occupancy_upper_bound_ratio", help, bounds)
    }
}

/// With `kernels`, there are also series for those that it lists.
pub fn write<'a>(
    out: &mut dyn Write,
    builds: impl Iterator<Item = (&'a Report, Size)>,
    kernels: Option<Listing>,
) -> io::Result<()> {
    let mut exposition = Exposition::default();
    for (report, size) in builds {
        let labels = report.labels.iter().filter(|(name, _)| check_label(name).is_ok());
        exposition.build_labels = labels.map(|(name, value)| label(name, value)).collect();
        exposition.totals(report)?;
        exposition.sizes(&size)?;
        kernels.map_or(Ok(()), |listing| exposition.kernels(report, listing))?;
    }
    exposition.families.iter().try_for_each(|(_, lines)| out.write_all(lines))?;
    writeln!(out, "# EOF")
}
