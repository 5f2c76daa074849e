//! The resources of a kernel's builds, side by side.

use cubinspect_analysis::advice::caps::triton_options;
use cubinspect_analysis::detail::DEFAULT_STACK_BYTES;
use cubinspect_lint::kernel_detail::{Build, KernelDetail};
use cubinspect_model::units::{counted, grouped, listed, percent, size};
use cubinspect_model::{Arch, Class, Location, Name, metric};
use indexmap::IndexMap;

use crate::Page;
use crate::page::{Cell, Column, Tone};
use crate::views::kernels::{occupancy, spills};
use crate::views::{metric_value, reading};

/// The rows that a summary has.
const ESSENTIAL: [&str; 13] = [
    "variant",
    "num_warps",
    "num_stages",
    "maxnreg",
    "registers",
    "static shared bytes",
    "dynamic shared bytes",
    "stack bytes",
    "spill stores/loads",
    "block size",
    "blocks per SM",
    "occupancy",
    "limited by",
];

/// Every value. `per_table` builds stand side by side.
pub(super) fn tables(page: &mut Page, detail: &KernelDetail, per_table: usize) {
    for builds in detail.builds.chunks(per_table) {
        side_by_side(page, "", builds, resources);
        side_by_side(page, "instruction mix", builds, mix);
    }
}

/// The values that decide occupancy, for as many of the last builds as one table holds.
pub(super) fn essentials(page: &mut Page, detail: &KernelDetail, per_table: usize) {
    let (hidden, shown) = detail.builds.split_at(detail.builds.len().saturating_sub(per_table));
    side_by_side(page, "", shown, |build| {
        resources(build).into_iter().filter(|(title, _)| ESSENTIAL.contains(title)).collect()
    });
    let mut items = caveats(detail);
    items
        .extend((!hidden.is_empty()).then(|| {
            (Tone::Faint.on("…"), format!("and {}", counted(hidden.len(), "more build")))
        }));
    page.list(items);
}

/// Each distinct text once, with the architectures that share it.
pub(super) fn per_build(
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

pub(super) fn symbol(detail: &KernelDetail) -> Option<(Cell, String)> {
    let symbol = detail.name.0.as_ref()?.symbol();
    let start = &symbol[..symbol.floor_char_boundary(400)];
    (symbol != detail.name.display()).then(|| (Tone::Faint.on("symbol:"), start.to_owned()))
}

pub(super) fn provenance(detail: &KernelDetail) -> Vec<(Cell, String)> {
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
        caveats(detail),
    ];
    items.into_iter().flatten().collect()
}

/// What the table's values rest on.
fn caveats(detail: &KernelDetail) -> Vec<(Cell, String)> {
    let callee = |name: &Option<Name>| name.as_ref().map(|name| name.display().to_owned());
    let items = [
        per_build(detail, "block size", |build| {
            let caveat = build.detail.block_caveat.as_ref()?;
            Some(format!("assumed; {caveat}. Give it with --block-size"))
        }),
        per_build(detail, "registers set by", |build| callee(&build.row.kernel.registers_set_by)),
        per_build(detail, "stack set by", |build| callee(&build.row.kernel.stack_set_by)),
        per_build(detail, "stack memory", |build| {
            let bytes = build.detail.reserved_stack_bytes?;
            Some(match build.row.kernel.stack_bytes <= Some(DEFAULT_STACK_BYTES) {
                true => format!(
                    "within the {} that the driver reserves by default (1 KiB per thread)",
                    size(bytes)
                ),
                false => format!(
                    "the driver reserves {} of device memory ({} bytes)",
                    size(bytes),
                    grouped(bytes)
                ),
            })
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
        ("variant", stated(kernel.specialization.as_ref().and_then(|each| each.label.as_ref()))),
        ("num_warps", stated(kernel.num_warps())),
        ("num_stages", stated(kernel.triton.as_ref().and_then(|triton| triton.num_stages))),
        ("maxnreg", stated(kernel.triton.as_ref().and_then(|triton| triton.maxnreg))),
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
