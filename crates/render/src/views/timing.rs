//! The times and launches of two profiles, side by side.

use cubinspect_analysis::diff::{KernelLaunches, Timing};
use cubinspect_model::Totals;
use cubinspect_model::units::{duration, grouped, percent};

use super::comparison::{LISTED, moved};
use super::more;
use crate::Page;
use crate::page::Column;

/// `Kernel time: 110 µs → 910 µs (+727%), in 2 → 3 launches`.
pub(super) fn headline(timing: &Timing) -> String {
    let Timing { old, new, .. } = timing;
    let launches = format!("{} → {}", grouped(old.launches), grouped(new.launches));
    let Some((was, now)) = old.duration_ns.zip(new.duration_ns) else {
        return format!("Launches: {launches}");
    };
    let sign = if now < was { '-' } else { '+' };
    let share = percent(now.abs_diff(was) as f64 / was.max(1) as f64);
    format!(
        "Kernel time: {} → {} ({sign}{share}). Launches: {launches}",
        duration(was),
        duration(now)
    )
}

pub(super) fn table(page: &mut Page, timing: &Timing, top: Option<usize>) {
    let most = top.unwrap_or(LISTED);
    if let Some([was, now]) = timing.different_gpus() {
        page.paragraph(format!("The profiles were recorded on different GPUs: {was} and {now}."));
    }
    let columns = [
        Column::name("kernel"),
        Column::number("time"),
        Column::number("launches"),
        Column::number("each").dispensable(1),
        Column::number("grid").dispensable(2),
        Column::number("block").dispensable(3),
        Column::number("waves").dispensable(4),
    ];
    let mean = |totals: Totals| totals.duration_ns?.checked_div(totals.launches);
    let rows = timing.kernels.iter().take(most).map(|kernel| {
        let cell = |value: &dyn Fn(&KernelLaunches) -> Option<String>| {
            let side = |side: &Option<_>| Some(side.as_ref().map_or(Some("-".to_owned()), value));
            moved(side(&kernel.old), side(&kernel.new))
        };
        [
            kernel.name.display().into(),
            cell(&|side| side.totals.duration_ns.map(duration)),
            cell(&|side| Some(grouped(side.totals.launches))),
            cell(&|side| mean(side.totals).map(duration)),
            cell(&|side| side.grid.map(|grid| grid.to_string())),
            cell(&|side| side.block.map(|block| block.to_string())),
            cell(&|side| side.waves.map(|waves| format!("{waves:.2}"))),
        ]
    });
    page.table(columns, rows);
    more(page, timing.kernels.len(), most, "kernel");
}
