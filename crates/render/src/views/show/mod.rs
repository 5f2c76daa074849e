//! `show`: one kernel. The verdict and the advice come first, then the evidence.

mod accesses;
mod instructions;
mod location;
mod machine_code;
mod main_loop;
mod resources;
mod spill_lines;
mod verdict;
mod work;

use cubinspect_lint::kernel_detail::{Build, KernelDetail, code_unknown};
use cubinspect_model::KernelKind;

use self::instructions::listing;
use self::machine_code::{CodeView, Sources};
use self::resources::per_build;
use super::{check, more, workload};
use crate::page::Tone;
use crate::{Page, text};

const KERNELS_SHOWN: usize = 3;
/// What one kernel may take of a terminal, unless more is asked for.
const MAX_LINES: usize = 50;
/// The rows of each table under `--top`, at the least.
const MIN_ROWS: usize = 6;
/// In the table of resources, the widths of the column of titles and of one build's column.
const TITLE_WIDTH: usize = 24;
const BUILD_WIDTH: usize = 17;

/// `width` is the terminal's. Without `top`, each kernel gets a summary.
pub fn show(
    details: &[KernelDetail],
    top: Option<usize>,
    width: Option<usize>,
    sources: Sources,
) -> Page {
    let mut page = Page::default();
    let shown = top.unwrap_or(KERNELS_SHOWN);
    let per_table =
        width.map_or(10, |width| width.saturating_sub(TITLE_WIDTH) / BUILD_WIDTH).max(1);
    for detail in details.iter().take(shown) {
        let has_listing =
            detail.builds.iter().any(|b| b.code.is_some_and(|c| c.instructions.is_some()));
        if top.is_none() && !has_listing {
            page.append(summary(detail, per_table, width, sources));
            continue;
        }
        verdict::verdict(&mut page, detail, 0);
        verdict::advice(&mut page, detail, usize::MAX);
        check::findings(&mut page, detail.findings.iter().copied(), Some(usize::MAX), false);
        page.list(resources::symbol(detail).into_iter().chain(resources::provenance(detail)));
        evidence(&mut page, detail, top.unwrap_or(0).max(MIN_ROWS), per_table, sources);
    }
    more(&mut page, details.len(), shown, "matching kernel");
    page
}

/// The advice, and the rest, for a page that has the symbol and the findings already.
pub(crate) fn detail_parts(detail: &KernelDetail, sources: Sources) -> [Page; 2] {
    const ROWS: usize = 16;
    let [mut first, mut rest] = [Page::default(), Page::default()];
    first.paragraph(verdict::sentence(detail));
    verdict::advice(&mut first, detail, usize::MAX);
    rest.list(resources::provenance(detail));
    evidence(&mut rest, detail, ROWS, 1, sources);
    [first, rest]
}

/// As much as fits in [`MAX_LINES`]: tables are shortened first, and then the last blocks go.
fn summary(
    detail: &KernelDetail,
    per_table: usize,
    width: Option<usize>,
    sources: Sources,
) -> Page {
    let with_rows = |rows: usize| {
        let mut page = Page::default();
        verdict::verdict(&mut page, detail, 3);
        verdict::advice(&mut page, detail, rows + 2);
        let featured = featured_build(detail);
        featured.into_iter().for_each(|build| work::work(&mut page, build.row, false));
        resources::essentials(&mut page, detail, per_table);
        workload::shapes(&mut page, detail.builds.iter().map(|build| build.row));
        featured.into_iter().for_each(|build| machine_code(&mut page, build, rows, true, sources));
        unknown_code(&mut page, detail);
        spill_lines::spill_lines(&mut page, detail, rows, sources);
        page
    };
    // The last line, and the blank ones before and after it.
    let fits = |page: &Page| line_count(page, width) + 3 <= MAX_LINES;
    let mut page = (2..=4).rev().map(with_rows).find(fits).unwrap_or_else(|| with_rows(1));
    while !fits(&page) && page.drop_last() {}
    page.paragraph(Tone::Faint.on("--all shows every value, row and build."));
    page
}

fn line_count(page: &Page, width: Option<usize>) -> usize {
    let mut printed = Vec::new();
    let outcome = text::write(&mut printed, page, text::Window { width, has_colour: false });
    outcome.map_or(0, |()| printed.split(|&byte| byte == b'\n').count() - 1)
}

/// Unless `rows` is without limit, machine code is shown for one build.
fn evidence(
    page: &mut Page,
    detail: &KernelDetail,
    rows: usize,
    per_table: usize,
    sources: Sources,
) {
    let analysed = Vec::from_iter(detail.builds.iter().filter(|build| build.code.is_some()));
    let shown =
        if rows == usize::MAX { analysed.clone() } else { Vec::from_iter(featured_build(detail)) };
    resources::tables(page, detail, per_table);
    workload::shapes(page, detail.builds.iter().map(|build| build.row));
    for build in &shown {
        work::work(page, build.row, true);
        machine_code(page, build, rows, false, sources);
    }
    if shown.len() < analysed.len() {
        page.paragraph(Tone::Faint.on("For another build's code: --arch, or --all."));
    }
    unknown_code(page, detail);
    spill_lines::spill_lines(page, detail, rows, sources);
}

/// The build that spills most in loops, or else the last.
fn featured_build<'a>(detail: &'a KernelDetail) -> Option<&'a Build<'a>> {
    let analysed = detail.builds.iter().filter(|build| build.code.is_some());
    analysed.max_by_key(|build| (build.row.kernel.loop_spill_bytes(), build.row.kernel.spills()))
}

fn machine_code(page: &mut Page, build: &Build, rows: usize, is_summary: bool, sources: Sources) {
    let Some(code) = build.code else { return };
    let view = CodeView { row: build.row, code, rows, is_summary, sources };
    view.write(page);
    if let Ok(summary) = build.row.access_summary() {
        accesses::accesses(page, &view, summary);
    }
    listing(page, code.instructions.as_deref().unwrap_or_default());
}

fn unknown_code(page: &mut Page, detail: &KernelDetail) {
    page.list(per_build(detail, "machine code unknown", |build| {
        let is_cubin = build.row.kernel.kind == KernelKind::Cubin;
        code_unknown(build.row).filter(|_| is_cubin).map(|why| why.to_string())
    }));
}
