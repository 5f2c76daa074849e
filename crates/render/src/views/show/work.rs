//! The estimated work of one build: how busy each unit is, and what the estimate assumes.

use cubinspect_analysis::Row;
use cubinspect_model::units::{grouped, listed};
use cubinspect_model::{Arch, KernelKind, OpcodeWork, UnitWork};

use super::location::place;
use crate::Page;
use crate::page::{Column, Tone};

/// Idler units are left out of the summary.
const LEAST_SHARE: f64 = 0.1;

/// With `is_detailed`, each unit gets a row.
pub(super) fn work(page: &mut Page, row: Row, is_detailed: bool) {
    let Some(work) = &row.code().work else {
        let why = row.code().work_unknown.as_ref().filter(|_| row.kernel.kind == KernelKind::Cubin);
        page.list(why.map(|why| (Tone::Faint.on("work not estimated:"), why.to_string())));
        return;
    };
    page.heading(format!(
        "Estimated work on {}: {} warp instructions",
        Arch::label(row.kernel.arch),
        grouped(work.instructions as u64)
    ));
    let (shares, mut items) = (row.unit_shares(), Vec::new());
    if is_detailed {
        let columns = [Column::text("unit"), Column::number("busy"), Column::name("mostly from")];
        let rows = shares.iter().map(|&(unit, part)| {
            [unit.unit.as_str().into(), share(part).into(), opcodes(unit, usize::MAX).into()]
        });
        page.table(columns, rows);
    } else {
        let busy = shares.iter().filter(|(_, part)| *part >= LEAST_SHARE).take(6);
        let busy =
            Vec::from_iter(busy.map(|(unit, part)| format!("{} {}", unit.unit, share(*part))));
        items.push(("busy:".to_owned(), busy.join(", ")));
        let first = shares.first().filter(|(unit, _)| !unit.opcodes.is_empty());
        items.extend(
            first.map(|(unit, _)| (format!("{} is mostly from:", unit.unit), opcodes(unit, 2))),
        );
    }
    let assumptions = listed(work.assumptions.iter().map(ToString::to_string), usize::MAX);
    items.extend((!assumptions.is_empty()).then(|| ("assumes:".to_owned(), assumptions)));
    page.list(items.into_iter().map(|(lead, text)| (Tone::Faint.on(lead), text)));
}

/// `LDS 80% (k.cu:12), STS 20% (k.cu:9)`.
fn opcodes(unit: &UnitWork, most: usize) -> String {
    let describe = |each: &OpcodeWork| {
        let at = place(each.location.as_ref(), each.offset);
        format!("{} {} ({at})", each.opcode, share(each.cycles / unit.cycles))
    };
    let chief = unit.opcodes.iter().filter(|each| each.cycles >= unit.cycles * LEAST_SHARE / 2.0);
    Vec::from_iter(chief.take(most).map(describe)).join(", ")
}

/// An estimate merits no decimals.
pub(super) fn share(fraction: f64) -> String {
    if fraction < 0.005 { "<1%".to_owned() } else { format!("{:.0}%", fraction.min(1.0) * 100.0) }
}
