//! `show`: one kernel, its builds side by side.

use cubinspect_analysis::Row;
use cubinspect_analysis::advice::caps::triton_options;
use cubinspect_analysis::detail::DEFAULT_STACK_BYTES;
use cubinspect_gpu::WARP;
use cubinspect_lint::kernel_detail::{Build, KernelDetail, code_unknown};
use cubinspect_model::units::{grouped, listed, percent, size};
use cubinspect_model::{Arch, Class, Kernel, KernelKind, Location, Name, metric};
use indexmap::IndexMap;

use super::accesses::accesses;
use super::instructions::listing;
use super::kernels::{occupancy, spills};
use super::machine_code::{CodeView, Sources};
use super::{check, metric_value, more, reading, workload};
use crate::Page;
use crate::page::{Cell, Column, Tone};

const KERNELS_SHOWN: usize = 3;
const SPILL_LINES_SHOWN: usize = 8;

/// `per_table` builds stand side by side.
pub fn show(
    details: &[KernelDetail],
    top: Option<usize>,
    per_table: usize,
    sources: Sources,
) -> Page {
    let mut page = Page::default();
    let shown = top.unwrap_or(KERNELS_SHOWN);
    for detail in details.iter().take(shown) {
        page.heading(detail.name.display());
        page.list(symbol(detail).into_iter().chain(provenance(detail)));
        measurements(&mut page, detail, top, per_table, sources);
        check::findings(&mut page, detail.findings.iter().copied(), Some(usize::MAX), false);
        advice(&mut page, detail);
    }
    more(&mut page, details.len(), shown, "matching kernel");
    page
}

/// The advice, and the rest, for a page that has the symbol and the findings already.
pub(crate) fn detail_parts(detail: &KernelDetail, sources: Sources) -> [Page; 2] {
    const ROWS: usize = 16;
    let [mut first, mut rest] = [Page::default(), Page::default()];
    advice(&mut first, detail);
    rest.list(provenance(detail));
    measurements(&mut rest, detail, Some(ROWS), 1, sources);
    [first, rest]
}

fn measurements(
    page: &mut Page,
    detail: &KernelDetail,
    top: Option<usize>,
    per_table: usize,
    sources: Sources,
) {
    for builds in detail.builds.chunks(per_table.max(1)) {
        side_by_side(page, "", builds, resources);
        side_by_side(page, "instruction mix", builds, mix);
    }
    workload::shapes(page, detail.builds.iter().map(|build| build.row));
    machine_code(page, detail, top, sources);
    spill_lines(
        page,
        detail,
        top.map_or(SPILL_LINES_SHOWN, |top| top.max(SPILL_LINES_SHOWN)),
        sources,
    );
}

/// Each distinct text once, with the architectures that share it.
fn per_build(
    detail: &KernelDetail,
    lead: &str,
    say: impl Fn(&Build) -> Option<String>,
) -> Vec<(Cell, String)> {
    let mut sayings = IndexMap::<_, Vec<_>>::new();
    for build in &detail.builds {
        if let Some(text) = say(build) {
            sayings.entry(text).or_default().push(match triton_options(build.row) {
                Some(options) => format!("{} [{options}]", Arch::label(build.row.kernel.arch)),
                None => Arch::label(build.row.kernel.arch),
            });
        }
    }
    let item = |(text, archs): (String, Vec<_>)| match archs.len() == detail.builds.len() {
        true => (Tone::Faint.on(format!("{lead}:")), text),
        false => (Tone::Faint.on(format!("{lead} ({}):", listed(archs, 4))), text),
    };
    sayings.into_iter().take(12).map(item).collect()
}

fn symbol(detail: &KernelDetail) -> Option<(Cell, String)> {
    let symbol = detail.name.0.as_ref()?.symbol();
    let start = &symbol[..symbol.floor_char_boundary(400)];
    (symbol != detail.name.display()).then(|| (Tone::Faint.on("symbol:"), start.to_owned()))
}

fn provenance(detail: &KernelDetail) -> Vec<(Cell, String)> {
    let callee = |name: &Option<Name>| name.as_ref().map(|name| name.display().to_owned());
    // The architecture heads each column already.
    let without_arch =
        |flags: &str, arch| flags.replace(&format!("-arch {} ", Arch::label(arch)), "");
    let items = [
        per_build(detail, "file", |build| Some(build.row.kernel.artifact.to_string())),
        per_build(detail, "source", |build| {
            build.row.kernel.location.as_ref().map(Location::to_string)
        }),
        per_build(detail, "toolkit", |build| {
            build.detail.toolkit.map(|toolkit| format!("CUDA {toolkit}"))
        }),
        per_build(detail, "ptxas flags", |build| {
            build.detail.flags.map(|flags| without_arch(flags, build.row.kernel.arch))
        }),
        per_build(detail, "block size", |build| {
            let caveat = build.detail.block_caveat.as_ref()?;
            Some(format!("assumed, but {caveat}: give the real one with --block-size"))
        }),
        per_build(detail, "registers set by", |build| callee(&build.row.kernel.registers_set_by)),
        per_build(detail, "stack set by", |build| callee(&build.row.kernel.stack_set_by)),
        per_build(detail, "stack reserves", |build| match build.detail.reserved_stack_bytes {
            Some(bytes) if build.row.kernel.stack_bytes <= Some(DEFAULT_STACK_BYTES) => {
                Some(format!(
                    "no more than the driver's default of 1 KiB a thread, {} of device memory",
                    size(bytes)
                ))
            }
            Some(bytes) => Some(format!(
                "{} of device memory ({} bytes), for every thread that the GPU can hold",
                size(bytes),
                grouped(bytes)
            )),
            None => (build.row.kernel.stack_bytes > Some(0))
                .then(|| "device memory, which --gpu NAME works out".to_owned()),
        }),
    ];
    items.into_iter().flatten().collect()
}

/// A row for each value and a column for each build. A row that is blank for all is left out.
fn side_by_side(
    page: &mut Page,
    title: &str,
    builds: &[Build],
    cells: fn(&Build) -> Vec<(&'static str, Cell)>,
) {
    let by_build: Vec<_> = builds.iter().map(cells).collect();
    let archs = builds.iter().map(|build| Column::number(Arch::label(build.row.kernel.arch)));
    let rows = (0..by_build[0].len())
        .filter(|&at| by_build.iter().any(|cells| !cells[at].1.text.is_empty()))
        .map(|at| {
            let cells = by_build.iter().map(|cells| cells[at].1.clone());
            std::iter::once(by_build[0][at].0.into()).chain(cells).collect::<Vec<Cell>>()
        });
    page.table(std::iter::once(Column::text(title)).chain(archs).collect::<Vec<_>>(), rows);
}

fn resources(build: &Build) -> Vec<(&'static str, Cell)> {
    fn stated(value: Option<impl ToString>) -> Cell {
        value.map_or_else(Cell::default, |value| value.to_string().into())
    }
    let (row, kernel) = (build.row, build.row.kernel);
    let [block, share, limiter] = occupancy(row);
    let callees = kernel.callee_spills().filter(|spills| spills.any());
    vec![
        ("num_warps", stated(kernel.triton.map(|launch| launch.block_size / WARP))),
        ("num_stages", stated(kernel.triton.and_then(|launch| launch.num_stages))),
        ("maxnreg", stated(kernel.triton.and_then(|launch| launch.maxnreg))),
        ("registers", metric_value(kernel.registers)),
        ("static shared bytes", metric_value(kernel.shared_bytes)),
        (
            "dynamic shared bytes",
            match row.launch().dynamic_shared_bytes() {
                _ if row.is_dynamic_shared_unknown() => "unknown: give --dynamic-shared".into(),
                bytes => stated((bytes > 0).then(|| grouped(bytes))),
            },
        ),
        ("constant bytes", reading(row, &metric::CONSTANT)),
        ("parameter bytes", metric_value(kernel.param_bytes)),
        ("stack bytes", reading(row, &metric::STACK)),
        ("local bytes", stated(kernel.local_bytes.filter(|&bytes| bytes > 0).map(grouped))),
        ("spill stores/loads", spills(row)),
        (
            "of which in callees",
            stated(callees.map(|spills| format!("{}/{}", spills.stores, spills.loads))),
        ),
        (
            "spill bytes in loops",
            stated(kernel.loop_spill_bytes().filter(|_| kernel.spills()).map(grouped)),
        ),
        ("peak live registers", stated(row.code().peak_live_registers)),
        ("barriers", metric_value(kernel.barriers)),
        ("instructions", metric_value(kernel.instructions)),
        ("code bytes", metric_value(kernel.code_bytes)),
        ("launch bounds: threads", stated(kernel.max_threads)),
        ("launch bounds: blocks", stated(kernel.min_blocks)),
        ("required block", stated(kernel.required_block)),
        ("cluster", stated(kernel.cluster_size)),
        ("register cap", stated(kernel.register_cap)),
        ("largest block", metric_value(row.max_block_size())),
        ("block size", block.text.trim().into()),
        ("blocks per SM", reading(row, &metric::BLOCKS_PER_SM)),
        ("occupancy", share),
        ("limited by", limiter),
        ("headroom: registers", stated(build.detail.headroom.map(|room| room.registers))),
        (
            "headroom: shared bytes",
            stated(build.detail.headroom.map(|room| grouped(room.shared_bytes))),
        ),
    ]
}

fn mix(build: &Build) -> Vec<(&'static str, Cell)> {
    let total = build.row.kernel.instructions.unwrap_or(0).max(1);
    let cell = |class| match build.row.kernel.instruction_mix.as_ref().map(|mix| mix[class]) {
        Some(count) if count > 0 || class == Class::Other => {
            format!("{} {:>5}", grouped(count), percent(count as f64 / total as f64)).into()
        }
        _ => Cell::default(),
    };
    Class::ALL.iter().map(|&(class, name)| (name, cell(class))).collect()
}

/// Unless all are asked for, of one build: that which spills most in loops, or else the last.
fn machine_code(page: &mut Page, detail: &KernelDetail, top: Option<usize>, sources: Sources) {
    let mut builds: Vec<_> =
        detail.builds.iter().filter_map(|build| Some((build.row, build.code?))).collect();
    let known = builds.len();
    if top != Some(usize::MAX) {
        let weight = |kernel: &Kernel| (kernel.loop_spill_bytes(), kernel.spills());
        builds = builds.into_iter().max_by_key(|(row, _)| weight(row.kernel)).into_iter().collect();
    }
    for &(row, code) in &builds {
        let view = CodeView { kernel: row.kernel, code, top, sources };
        view.write(page);
        if let Ok(summary) = row.access_summary() {
            accesses(page, &view, summary);
        }
        listing(page, code.instructions.as_deref().unwrap_or_default());
    }
    if builds.len() < known {
        page.paragraph(Tone::Faint.on("For another build's code: --arch, or --all."));
    }
    page.list(per_build(detail, "machine code unknown", |build| {
        let kernel = build.row.kernel;
        code_unknown(build.row)
            .filter(|_| kernel.kind == KernelKind::Cubin)
            .map(|why| why.to_string())
    }));
}

/// True if the tables of its machine code have all of a kernel's spills.
fn has_located_spills(row: Row) -> bool {
    let sites = row.code_detail().into_iter().flat_map(|code| code.spills.iter().flatten());
    let bytes: u64 = sites.map(|site| site.store_bytes + site.load_bytes).sum();
    bytes >= row.kernel.spill_sites.iter().map(|site| site.store_bytes + site.load_bytes).sum()
}

/// For the spills that no table of machine code has: those of other sections, or of older targets.
fn spill_lines(page: &mut Page, detail: &KernelDetail, most: usize, sources: Sources) {
    let spilling = || detail.builds.iter().map(|build| build.row).filter(|row| row.kernel.spills());
    for Row { kernel, .. } in spilling().filter(|&row| !has_located_spills(row)) {
        page.heading(format!("Spills by source line on {}", Arch::label(kernel.arch)));
        let columns = [
            Column::name("line"),
            Column::number("stores"),
            Column::number("loads"),
            Column::name("source"),
        ];
        page.table(
            columns,
            kernel.spill_sites.iter().take(most).map(|site| {
                let text = sources(&kernel.artifact, &site.location).unwrap_or_default();
                [
                    site.location.to_string().into(),
                    metric_value(Some(site.store_bytes)),
                    metric_value(Some(site.load_bytes)),
                    text.into(),
                ]
            }),
        );
        more(page, kernel.spill_sites.len(), most, "line");
    }
    if let Some(Row { kernel, .. }) = spilling().find(|row| row.kernel.spill_sites.is_empty()) {
        page.paragraph(match kernel.kind {
            KernelKind::Log => "For spills by source line, build with -lineinfo and read the binary.",
            _ => "For spills by source line, build with -lineinfo (CUDA 12.6 or later). It leaves the code as it is.",
        });
    }
}

fn advice(page: &mut Page, detail: &KernelDetail) {
    let is_examined = |build: &Build| build.code.is_some();
    if detail.advice.is_empty() {
        page.paragraph(Tone::Faint.on(match detail.builds.iter().all(is_examined) {
            true => "Its figures, spills and costly instructions suggest no change.",
            false => "Its figures give no advice, and its machine code was not examined.",
        }));
        return;
    }
    page.heading("What to change, best first");
    page.list(detail.advice.iter().enumerate().map(|(index, advice)| {
        let mut builds = listed(advice.architectures.iter().map(|&arch| Arch::label(arch)), 6);
        if !advice.variants.is_empty() {
            builds +=
                &format!(" {}", listed(advice.variants.iter().map(|each| format!("[{each}]")), 3));
        }
        (Tone::Strong.on(format!("{}. {builds}:", index + 1)), advice.suggestion.text.clone())
    }));
}
