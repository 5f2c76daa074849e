//! `launch`: blocks and grids, and the CUDA lines to paste.

use cubinspect_analysis::launches::Proposal;
use cubinspect_model::units::{counted, grouped, percent};
use cubinspect_model::{Arch, Limiter};

use super::{metric_value, more};
use crate::Page;
use crate::page::{Cell, Column, Tone};

/// More launches than this get a table and no code.
const MAX_DETAILED: usize = 8;
const LISTED: usize = 60;

pub fn launches(launches: &[Proposal], top: Option<usize>) -> Page {
    let mut page = Page::default();
    let shown = &launches[..top.unwrap_or(LISTED).min(launches.len())];
    if shown.len() <= MAX_DETAILED {
        shown.iter().for_each(|launch| detail(&mut page, launch));
    } else {
        let columns = [
            Column::name("kernel"),
            Column::text("GPU"),
            Column::number("block"),
            Column::number("grid"),
            Column::number("waves").dispensable(2),
            Column::number("grid-stride").dispensable(1),
            Column::number("occupancy").dispensable(3),
        ];
        page.table(
            columns,
            shown.iter().map(|launch| {
                let grid = launch.grid.map_or_else(|| format!("ceil(n / {})", launch.block), shape);
                let (name, gpu, block) =
                    (launch.display_name.as_str(), launch.gpu.as_str(), launch.block.to_string());
                if launch.is_block_a_guess {
                    let mut cells = [name, gpu, "not known", "", "", "", ""].map(Cell::from);
                    cells[2].tone = Tone::Faint;
                    return cells;
                }
                [
                    name.into(),
                    gpu.into(),
                    block.into(),
                    grid.into(),
                    metric_value(launch.waves),
                    metric_value(Some(launch.min_grid)),
                    percent(launch.fraction).into(),
                ]
            }),
        );
        if shown.iter().any(|launch| launch.is_block_a_guess) {
            page.paragraph(
                "A kernel with shared memory, barriers or a declared shape may be written for one \
                 block size: give it with --block-size.",
            );
        }
        page.paragraph(
            Tone::Faint.on("Choose a kernel with --kernel for the CUDA lines to paste."),
        );
    }
    more(&mut page, launches.len(), shown.len(), "result");
    page
}

/// `1920x1080`.
fn shape(extents: [u64; 3]) -> String {
    let used = extents.iter().rposition(|&extent| extent > 1).unwrap_or(0) + 1;
    extents[..used].iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}

pub(super) fn opt_in(kernel: &str, bytes: u64) -> String {
    format!("cudaFuncSetAttribute({kernel}, cudaFuncAttributeMaxDynamicSharedMemorySize, {bytes});")
}

fn detail(page: &mut Page, launch: &Proposal) {
    page.heading(format!(
        "{} on {} ({} SMs, loads {})",
        launch.display_name,
        launch.gpu,
        launch.sm_count,
        Arch::label(launch.arch)
    ));
    if let Some(caveat) = launch.block_caveat.as_ref().filter(|_| launch.is_block_a_guess) {
        let fix = "Give the block size that it is written for with --block-size, to get its \
            grid, its occupancy and the lines to paste";
        page.list([(Tone::Warning.on("block:"), format!("{caveat}. {fix}."))]);
        return;
    }
    let blocks = counted(launch.blocks_per_sm as usize, "block");
    let waves = launch.waves.zip(launch.last_wave_fraction);
    let (cluster_rule, unit) = match launch.grid_counts_clusters {
        true => ("counts clusters", "clusters"),
        false => ("must be a multiple of it", "blocks"),
    };
    let items = [
        (
            "partition:",
            launch
                .problem
                .zip(launch.offset)
                .map(|(part, [x, y, z])| format!("{}, from ({x}, {y}, {z})", shape(part))),
        ),
        (
            "block:",
            Some(format!(
                "{}; {blocks} per SM, {} occupancy, limited by {}",
                launch.block,
                percent(launch.fraction),
                Limiter::join(&launch.limited_by)
            )),
        ),
        ("caveat:", launch.block_caveat.clone()),
        ("cluster:", launch.cluster.map(|cluster| format!("{cluster}; the grid {cluster_rule}"))),
        (
            "grid:",
            launch.grid.zip(waves).map(|(grid, (waves, last))| {
                format!(
                    "{}; {}, the last {} full",
                    shape(grid),
                    counted(waves as usize, "wave"),
                    percent(last)
                )
            }),
        ),
        (
            "grid-stride loop or cooperative launch:",
            Some(match launch.cluster {
                Some(_) => format!(
                    "at most {} {unit}. This is an upper bound, since a cluster must fit in one \
                     GPC: cudaOccupancyMaxActiveClusters gives the limit",
                    grouped(launch.min_grid)
                ),
                None => format!("{} {unit}", grouped(launch.min_grid)),
            }),
        ),
    ];
    page.list(items.into_iter().filter_map(|(lead, text)| Some((Tone::Faint.on(lead), text?))));
    match &launch.triton {
        Some(options) => page.paragraph(format!(
            "Triton sets the block and the shared memory itself, from {options}."
        )),
        None => page.code("cuda", code(launch)),
    }
}

fn code(launch: &Proposal) -> String {
    let name = if launch.display_name.contains('…') { "kernel" } else { &launch.display_name };
    let [x, y, z] = launch.block.extents();
    let mut lines = vec![match launch.grid_counts_clusters {
        true => "dim3 block(1);  // a placeholder: __block_size__ gives the block".to_owned(),
        false => format!("dim3 block({x}, {y}, {z});"),
    }];
    let cluster = launch.cluster.map_or([1; 3], |cluster| cluster.extents());
    lines.push(match (launch.grid, launch.problem) {
        (Some([x, y, z]), _) => format!("dim3 grid({x}, {y}, {z});"),
        (None, Some(_)) => {
            let [_, y, z] = if launch.grid_counts_clusters { [1; 3] } else { cluster };
            let x = launch.min_grid / (u64::from(y) * u64::from(z));
            format!("dim3 grid({x}, {y}, {z});  // the kernel must loop over the problem")
        }
        (None, None) => {
            let axes = (0..3)
                .rposition(|axis| launch.block.extents()[axis] > 1 || cluster[axis] > 1)
                .unwrap_or(0)
                + 1;
            let along = |axis: usize| {
                let n = if axes == 1 { "n" } else { ["nx", "ny", "nz"][axis] };
                let step = u64::from(launch.block.extents()[axis]) * u64::from(cluster[axis]);
                let blocks = format!("({n} + {}) / {step}", step.saturating_sub(1));
                let is_scaled = cluster[axis] > 1 && !launch.grid_counts_clusters;
                if is_scaled { format!("{blocks} * {}", cluster[axis]) } else { blocks }
            };
            format!("dim3 grid({});", (0..axes).map(along).collect::<Vec<_>>().join(", "))
        }
    });
    lines.extend(launch.needs_opt_in.then(|| opt_in(name, launch.dynamic_shared_bytes)));
    lines.extend(launch.needs_cluster_opt_in.then(|| {
        format!("cudaFuncSetAttribute({name}, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);")
    }));
    lines.push(match launch.dynamic_shared_bytes {
        0 => format!("{name}<<<grid, block>>>(/* arguments */);"),
        bytes => format!("{name}<<<grid, block, {bytes}>>>(/* arguments */);"),
    });
    lines.join("\n")
}
