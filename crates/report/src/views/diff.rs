//! `diff`: what changed, the worst first.

use cubinspect_lint::diff::{Change, Diff, Figures, Status};
use cubinspect_model::Arch;
use cubinspect_model::units::{grouped, percent, size};

use super::more;
use crate::Page;
use crate::page::{Cell, Column, Tone};

/// How many changes of each kind are listed, unless `--top` says.
const LISTED: usize = 20;

pub fn diff(diff: &Diff, top: Option<usize>) -> Page {
    let (mut page, totals) = (Page::default(), &diff.summary);
    let counts = [
        (totals.worse, "worse"),
        (totals.improved, "improved"),
        (totals.added, "added"),
        (totals.removed, "removed"),
        (totals.changed, "changed"),
        (totals.unchanged, "unchanged"),
    ];
    let counts = counts.map(|(count, what)| format!("{} {what}", grouped(count as u64))).join(", ");
    page.paragraph(
        (if diff.has_regression() { Tone::Error } else { Tone::Strong })
            .on(format!("Kernels: {counts}")),
    );
    if let Some((old, new)) = totals.old_code_bytes.zip(totals.new_code_bytes) {
        let (sign, change) = (if new < old { '-' } else { '+' }, new.abs_diff(old));
        let share = percent(change as f64 / old.max(1) as f64);
        page.paragraph(format!(
            "Code size: {} → {} ({sign}{} bytes, {sign}{share})",
            size(old),
            size(new),
            grouped(change)
        ));
    }
    totals.code_regression.iter().for_each(|message| page.paragraph(Tone::Error.on(message)));

    for changes in diff.changes.chunk_by(|a, b| a.status == b.status) {
        let shown = &changes[..top.unwrap_or(LISTED).min(changes.len())];
        match changes[0].status {
            Status::Worse => page.heading(Tone::Error.on("Worse")),
            Status::Removed => page.heading("Removed"),
            Status::Added => page.heading("Added"),
            Status::Improved => page.heading(Tone::Good.on("Improved")),
            Status::Changed => page.heading("Changed, with no regression"),
        }
        let columns = [
            Column::name("kernel"),
            Column::text("arch"),
            Column::number("regs"),
            Column::number("shared").dispensable(3),
            Column::number("stack").dispensable(2),
            Column::number("spills"),
            Column::number("occupancy"),
            Column::number("code").dispensable(1),
        ];
        page.table(columns, shown.iter().map(row));
        page.list(shown.iter().filter(|change| !change.reasons.is_empty()).map(|change| {
            (
                Tone::Strong.on(format!(
                    "{} ({}):",
                    change.name.display(),
                    Arch::label(change.arch)
                )),
                change.reasons.join("; "),
            )
        }));
        more(&mut page, changes.len(), shown.len(), "kernel");
    }
    page
}

fn row(change: &Change) -> [Cell; 8] {
    let moved = |figure: fn(&Figures) -> Option<String>| {
        let side = |side: &Option<Figures>| {
            side.as_ref().map(|side| figure(side).unwrap_or_else(|| "?".to_owned()))
        };
        match (side(&change.old), side(&change.new)) {
            (Some(old), Some(new)) if old != new => Tone::Strong.on(format!("{old} → {new}")),
            (old, new) => new.or(old).unwrap_or_default().into(),
        }
    };
    [
        change.name.display().into(),
        Arch::label(change.arch).into(),
        moved(|side| side.registers.map(|count| count.to_string())),
        moved(|side| side.shared_bytes.map(grouped)),
        moved(|side| side.stack_bytes.map(grouped)),
        moved(|side| side.spill_bytes.map(grouped)),
        moved(|side| side.occupancy.map(percent)),
        change
            .code_bytes_change
            .map_or_else(|| "?".to_owned(), |bytes| format!("{bytes:+}"))
            .into(),
    ]
}
