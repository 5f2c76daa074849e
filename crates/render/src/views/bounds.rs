//! `bounds`: launch bounds and their register caps, in each language's spelling.

use cubinspect_analysis::advice::caps::launch_bounds;
use cubinspect_analysis::bounds::KernelBounds;
use cubinspect_gpu::bounds::Bounds;
use cubinspect_model::Arch;
use cubinspect_model::units::counted;

use super::{metric_value, more};
use crate::Page;
use crate::page::{Column, Tone};

const KERNELS_LISTED: usize = 20;

pub fn bounds(all: &[Bounds]) -> Page {
    let mut page = Page::default();
    for bounds in all {
        let (arch, threads) = (bounds.arch, bounds.block_size);
        page.heading(match (bounds.min_blocks, bounds.register_cap) {
            (Some(blocks), Some(cap)) => Tone::Strong.on(format!(
                "{arch}: __launch_bounds__({threads}, {blocks}) caps a kernel at {cap} registers"
            )),
            (Some(blocks), None) => Tone::Warning
                .on(format!("{arch}: __launch_bounds__({threads}, {blocks}) would be ignored")),
            (None, _) => Tone::Warning.on(format!("{arch}: launch bounds cannot give this cap")),
        });
        page.list(bounds.notes.iter().map(|note| (Tone::Faint.on("note:"), note.clone())));
        paste(&mut page, bounds, None);
    }
    page
}

fn paste(page: &mut Page, bounds: &Bounds, max_cluster_blocks: Option<u32>) {
    let (Some(cap), threads) = (bounds.register_cap, bounds.block_size) else { return };
    let blocks = bounds.min_blocks;
    let spellings = [
        (blocks.map(|blocks| launch_bounds(threads, blocks, max_cluster_blocks)), "CUDA C++"),
        (Some(format!("__maxnreg__({cap})")), "CUDA 12.4 or later; not with __launch_bounds__"),
        (Some(format!("-maxrregcount={cap}")), "nvcc, for kernels without launch bounds"),
        (
            blocks.map(|blocks| format!(".maxntid {threads}, 1, 1 .minnctapersm {blocks}")),
            "PTX, after the .entry's parameters",
        ),
        (Some(format!(".maxnreg {cap}")), "PTX, a direct cap"),
    ];
    let lines = spellings
        .into_iter()
        .filter_map(|(code, usage)| Some(format!("{:<36}// {usage}\n", code?)));
    page.code("", lines.collect());
}

pub fn kernel_bounds(kernels: &[KernelBounds], top: Option<usize>) -> Page {
    let mut page = Page::default();
    let shown = top.unwrap_or(KERNELS_LISTED);
    for kernel in kernels.iter().take(shown) {
        let (name, arch, blocks) = (
            kernel.name.display(),
            Arch::label(kernel.arch),
            counted(kernel.blocks_per_sm as usize, "block"),
        );
        page.heading(format!(
            "{name} ({arch}): {} registers, {blocks} of {} threads per SM",
            kernel.registers, kernel.block_size
        ));
        let columns =
            [Column::number("blocks per SM"), Column::number("register cap"), Column::text("with")];
        page.table(
            columns,
            kernel.bounds.iter().map(|step| {
                let code = launch_bounds(
                    step.block_size,
                    step.min_blocks.unwrap_or(1),
                    kernel.max_cluster_blocks,
                );
                [metric_value(step.blocks_per_sm), metric_value(step.register_cap), code.into()]
            }),
        );
        match kernel.bounds.first() {
            Some(first) => paste(&mut page, first, kernel.max_cluster_blocks),
            None => page.paragraph("No register cap fits another block at this block size."),
        }
    }
    more(&mut page, kernels.len(), shown, "kernel");
    page
}
