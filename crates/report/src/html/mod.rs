//! One self-contained page. Its script draws and filters; every figure comes from here.

use std::hash::Hash;
use std::io::{self, Write};

use cubinspect_gpu::{Demand, Limits, Step};
use cubinspect_lint::diff::Diff;
use cubinspect_model::{Arch, Finding, Kernel, Limiter, Name, Report};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 4] = [
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("charts.js"),
    include_str!("page.js"),
];

/// Symbols reach 24,000 characters. Their start is enough to search for.
const MAX_SYMBOL_BYTES: usize = 240;
const TREEMAP_FAMILIES: usize = 120;

/// Values that rows refer to by index, since a library repeats them thousands of times.
struct Pool<T>(IndexSet<T, RandomState>);

impl<T: Hash + Eq> Pool<T> {
    fn new() -> Pool<T> {
        Pool(IndexSet::default())
    }

    fn index(&mut self, value: impl Into<T>) -> usize {
        self.0.insert_full(value.into()).0
    }
}

struct Data {
    strings: Pool<String>,
    /// Each is a flat list of pairs: the end of a step, and its resident warps.
    curves: Pool<Vec<u64>>,
    curves_of: HashMap<(Arch, Demand, u32), [usize; 3]>,
}

/// `reports` ends with the one to show; with `diff`, the old one comes before it.
pub fn write(out: &mut dyn Write, reports: &[&Report], diff: Option<&Diff>) -> io::Result<()> {
    let Some(report) = reports.last() else { return Ok(()) };
    let mut data =
        Data { strings: Pool::new(), curves: Pool::new(), curves_of: HashMap::default() };
    let size = cubinspect_lint::size::measure(report);
    let families = size
        .families
        .iter()
        .take(TREEMAP_FAMILIES)
        .map(|family| (&family.family, family.total.decoded_bytes));
    let listed: u64 = families.clone().map(|family| family.1).fold(0, u64::saturating_add);
    let mut parts = size.parts.named().map(|(name, bytes)| (name, bytes.decoded_bytes));
    parts[0] = ("other kernels", parts[0].1.saturating_sub(listed));
    let mut seen = foldhash::HashSet::default();
    let inputs = report
        .modules
        .iter()
        .filter_map(|module| module.artifact.split('!').next())
        .filter(|&name| seen.insert(name));
    let document = json!({
        "title": cubinspect_model::units::listed(inputs, 2),
        "labels": report.labels,
        "summary": report.summary,
        "failures": reports.iter().flat_map(|report| report.failures()).collect::<Value>(),
        "notes": report.notes,
        "kernels": report.kernels.iter().map(|kernel| data.kernel(kernel)).collect::<Value>(),
        "findings": report.findings.iter().map(|finding| data.finding(finding)).collect::<Value>(),
        "size": { "total": size.total, "families": families.collect::<Vec<_>>(), "parts": parts },
        "diff": diff.map(|diff| data.diff(diff)),
        "curves": data.curves.0.iter().collect::<Vec<_>>(),
        "strings": data.strings.0.iter().collect::<Vec<_>>(),
    });
    // With no `<` in it, nothing in the data can end its element or open a comment.
    let document = document.to_string().replace('<', "\\u003c");
    let (before, after) = PAGE.split_once("{{data}}").unwrap_or_default();
    write!(
        out,
        "{}{document}{}",
        before.replace("/* style */", STYLE),
        after.replace("/* script */", &SCRIPTS.concat())
    )
}

impl Data {
    /// The order of the fields is that of `KernelRow` in `page.js`.
    fn kernel(&mut self, kernel: &Kernel) -> Value {
        let symbol = kernel.symbol().map_or("", Name::symbol);
        let launch = kernel.occupancy.as_ref().and_then(|occupancy| {
            let limits = Limits::of(occupancy.arch.capability)?;
            let demand = Demand::of(kernel, occupancy.dynamic_shared_bytes)?;
            let curves = *self
                .curves_of
                .entry((occupancy.arch, demand, occupancy.block_size))
                .or_insert_with(|| {
                    let curves = limits.curves(&demand, occupancy.block_size);
                    let flat = |steps: Vec<Step>| {
                        steps
                            .iter()
                            .flat_map(|step| [step.up_to, step.warps_per_sm.into()])
                            .collect::<Vec<_>>()
                    };
                    [curves.block_size, curves.registers, curves.shared_bytes]
                        .map(|steps| self.curves.index(flat(steps)))
                });
            Some(json!([
                (occupancy.fraction * 1000.0).round() as u32,
                occupancy.block_size,
                self.strings.index(occupancy.block_size_source.as_str()),
                occupancy.blocks_per_sm,
                self.strings.index(Limiter::join(&occupancy.limited_by)),
                demand.shared_bytes,
                limits.warps_per_sm,
                curves,
            ]))
        });
        json!([
            self.strings.index(kernel.display_name()),
            self.strings.index(&symbol[..symbol.floor_char_boundary(MAX_SYMBOL_BYTES)]),
            self.strings.index(Arch::label(kernel.arch)),
            self.strings.index(&*kernel.artifact),
            kernel.registers,
            kernel.shared_bytes,
            if kernel.has_open_ended_stack() { json!(-1) } else { json!(kernel.stack_bytes) },
            kernel.spills().map(|spills| spills.total()),
            kernel.instructions,
            launch,
        ])
    }

    /// The order of the fields is that of `FindingRow` in `page.js`.
    fn finding(&mut self, finding: &Finding) -> Value {
        let location = finding.location.as_ref().map_or_else(String::new, ToString::to_string);
        let texts = [
            finding.severity.as_str(),
            finding.rule,
            finding.subject(),
            &Arch::label(finding.arch),
            &finding.message,
            &finding.help,
            &location,
        ];
        json!([texts.map(|text| self.strings.index(text)), finding.row])
    }

    fn diff(&mut self, diff: &Diff) -> Value {
        let changes = diff.changes.iter().map(|change| {
            let texts = [
                change.status.as_str(),
                change.name.display(),
                &Arch::label(change.arch),
                &change.reasons.join("; "),
            ];
            let registers = [&change.old, &change.new]
                .map(|side| side.as_ref().and_then(|side| side.registers));
            json!([texts.map(|text| self.strings.index(text)), registers, change.code_bytes_change])
        });
        json!({ "changes": changes.collect::<Value>(), "summary": diff.summary })
    }
}
