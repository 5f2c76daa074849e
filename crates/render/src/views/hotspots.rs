//! `report` with a profile: kernels by their time.

use cubinspect_analysis::Row;
use cubinspect_analysis::profile::Workload;
use cubinspect_lint::Report;
use cubinspect_model::units::counted;
use cubinspect_model::{Arch, metric};

use super::kernels::{occupancy, spills};
use super::workload::{
    dedup_by_symbol, folded, headline, is_folded, known, time, time_columns, unmatched, waves,
};
use super::{check, more, reading};
use crate::page::{Column, Tone};
use crate::{Listing, Page};

const KERNELS_LISTED: usize = 20;

/// The kernels that ran, and with `--top` or `--all` the others after them.
pub fn hotspots(report: &Report, workload: &Workload, listing: Listing) -> Page {
    let mut page = Page::default();
    let mut rows = listing.sorted(report);
    rows.retain(|row| workload.has_run(row.id) || listing.top.is_some());
    dedup_by_symbol(&mut rows);
    let (total, shown) = (rows.len(), listing.top.unwrap_or(KERNELS_LISTED));
    rows.truncate(shown);
    page.heading(headline(workload));
    table(&mut page, workload, &rows);
    more(&mut page, total, shown, "kernel");
    let idle = report.survey.rows().filter(Row::has_never_run).count();
    if idle > 0 && listing.top.is_none() {
        page.paragraph(
            Tone::Faint.on(format!("{} never ran. --all lists them.", counted(idle, "kernel"))),
        );
    }
    unmatched(&mut page, workload, listing.top);
    let names_files = report.survey.facts().has_several_files();
    let findings = report.findings.iter().filter(|finding| !is_folded(finding, listing.top));
    check::findings(&mut page, findings, None, names_files);
    folded(&mut page, report, listing.top);
    page.paragraph(check::verdict(report));
    page
}

fn table(page: &mut Page, workload: &Workload, rows: &[Row]) {
    let mut columns = Vec::from(time_columns());
    columns.extend([
        Column::name("kernel"),
        Column::text("arch").dispensable(8),
        Column::number("regs"),
        Column::number("shared").dispensable(4),
        Column::number("spills").dispensable(2),
        Column::text("block").dispensable(3),
        Column::number("occup."),
        Column::text("limited by").dispensable(7),
        Column::number("waves").dispensable(6),
    ]);
    let cells = |&row: &Row| {
        let mut cells = match row.launches {
            Some([]) => vec![Tone::Faint.on("-"); 3],
            Some(_) => time(workload, row.totals()).into(),
            None => vec![known(None); 3],
        };
        cells.extend([row.kernel.display_name().into(), Arch::label(row.kernel.arch).into()]);
        cells.extend([
            reading(row, &metric::REGISTERS),
            reading(row, &metric::SHARED),
            spills(row),
        ]);
        let longest = row.launches.and_then(<[_]>::first);
        let [block, share, limiters] = occupancy(row);
        // Without its GPU a launch has no occupancy, but it still has a block.
        let recorded = longest.and_then(|launch| launch.block).filter(|_| row.occupancy().is_err());
        let block = recorded.map_or(block, |block| format!("{:>4} profile", block.count()).into());
        cells.extend([block, share, limiters]);
        cells.push(longest.map(waves).unwrap_or_default());
        cells
    };
    page.table(columns, rows.iter().map(cells));
}
