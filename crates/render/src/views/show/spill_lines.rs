//! The spills that no table of machine code has: those of other sections, or of older targets.

use cubinspect_analysis::Row;
use cubinspect_lint::kernel_detail::KernelDetail;
use cubinspect_model::{Arch, KernelKind};

use super::machine_code::Sources;
use crate::Page;
use crate::page::Column;
use crate::views::{metric_value, more};

/// True if the tables of its machine code have all of a kernel's spills.
fn has_located_spills(row: Row) -> bool {
    let sites = row.code_detail().into_iter().flat_map(|code| code.spills.iter().flatten());
    let bytes: u64 = sites.map(|site| site.store_bytes + site.load_bytes).sum();
    bytes >= row.kernel.spill_sites.iter().map(|site| site.store_bytes + site.load_bytes).sum()
}

pub(super) fn spill_lines(page: &mut Page, detail: &KernelDetail, most: usize, sources: Sources) {
    let spilling = || detail.builds.iter().map(|build| build.row).filter(|row| row.kernel.spills());
    for Row { kernel, .. } in
        spilling().filter(|&row| !has_located_spills(row) && !row.kernel.spill_sites.is_empty())
    {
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
            _ => "For spills by source line, build with -lineinfo (CUDA 12.6 or later). It does not change the code.",
        });
    }
}
