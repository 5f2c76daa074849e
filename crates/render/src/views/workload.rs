//! What a profile adds to `report`, `check`, `show` and `size`.

use std::cmp::Reverse;

use cubinspect_analysis::Row;
use cubinspect_analysis::profile::unlaunched::{Idle, Unlaunched};
use cubinspect_analysis::profile::{Cause, Workload};
use cubinspect_lint::{Finding, Report};
use cubinspect_model::units::{self, counted, duration, grouped, percent};
use cubinspect_model::{Arch, Dim3, Name, ProfiledLaunch, Totals};
use foldhash::HashSet;

use super::{metric_value, more};
use crate::Page;
use crate::page::{Cell, Column, Tone};

const LONGEST_LISTED: usize = 3;
const UNMATCHED_LISTED: usize = 5;
const SHAPES_LISTED: usize = 8;

pub(super) fn known(text: Option<String>) -> Cell {
    text.map_or_else(|| metric_value(None::<u64>), Cell::from)
}

/// A share that would round to nothing is still some time.
fn part(fraction: f64) -> String {
    if fraction > 0.0 && fraction < 0.0005 { "<0.1%".to_owned() } else { percent(fraction) }
}

/// Keeps the first of the rows that hold one symbol in several modules: they have one time.
pub(super) fn dedup_by_symbol(rows: &mut Vec<Row>) {
    let mut seen = HashSet::default();
    rows.retain(|row| {
        let (kernel, totals) = (row.kernel, row.totals());
        totals.launches == 0
            || seen.insert((
                &kernel.name,
                kernel.arch,
                &kernel.launch,
                &kernel.triton,
                totals.weight(),
            ))
    });
}

/// `check`: the kernels that took most time, and those that were not judged.
pub(super) fn overview(page: &mut Page, report: &Report, top: Option<usize>) {
    let Some(workload) = report.survey.workload() else { return };
    let mut rows: Vec<_> = report.survey.rows().filter(|row| row.totals().launches > 0).collect();
    rows.sort_by_cached_key(|row| Reverse(row.totals().weight()));
    dedup_by_symbol(&mut rows);
    let shown = top.unwrap_or(LONGEST_LISTED);
    page.heading(headline(workload));
    page.table(
        Vec::from_iter(time_columns().into_iter().chain([Column::name("kernel")])),
        rows.iter().take(shown).map(|row| {
            [&time(workload, row.totals())[..], &[row.kernel.display_name().into()]].concat()
        }),
    );
    more(page, rows.len(), shown, "kernel");
    unmatched(page, workload, top);
}

pub(super) fn headline(workload: &Workload) -> String {
    let Totals { launches, duration_ns } = workload.totals;
    let time = duration_ns.map(|time| format!(", {} on the GPU", duration(time)));
    format!("{}{}", counted(launches as usize, "kernel launch"), time.unwrap_or_default())
}

pub(super) fn time(workload: &Workload, Totals { launches, duration_ns }: Totals) -> [Cell; 3] {
    [
        known(workload.share(duration_ns).map(part)),
        known(duration_ns.map(duration)),
        metric_value(Some(launches)),
    ]
}

pub(super) fn time_columns() -> [Column; 3] {
    [
        Column::number("share"),
        Column::number("time").dispensable(1),
        Column::number("launches").dispensable(5),
    ]
}

pub(super) fn waves(launch: &ProfiledLaunch) -> Cell {
    known(launch.waves.map(|waves| format!("{waves:.2}")))
}

pub(super) fn unmatched(page: &mut Page, workload: &Workload, top: Option<usize>) {
    let all = &workload.unmatched;
    if all.is_empty() {
        return;
    }
    let share = workload
        .share(workload.unmatched_totals().duration_ns)
        .map(|share| format!(", {} of the time", percent(share)));
    page.heading(format!(
        "Launched, and not judged: {}{}",
        counted(all.len(), "kernel"),
        share.unwrap_or_default()
    ));
    let mut columns = Vec::from(time_columns());
    columns.extend([Column::name("kernel"), Column::text("why")]);
    let shown = top.unwrap_or(UNMATCHED_LISTED);
    page.table(
        columns,
        all.iter().take(shown).map(|each| {
            let why = match each.cause {
                Cause::Absent => "in no input".to_owned(),
                Cause::Ambiguous => format!("{} fit", counted(each.candidates.len(), "symbol")),
                Cause::NoImage => "no image for its GPU".to_owned(),
                Cause::Jit => "compiled from PTX".to_owned(),
                Cause::UnknownGpu => "its GPU is not known".to_owned(),
            };
            let totals = Totals { launches: each.count, duration_ns: each.duration_ns };
            [&time(workload, totals)[..], &[each.name.display().into(), why.into()]].concat()
        }),
    );
    more(page, all.len(), shown, "kernel");
}

/// `--all` unfolds them.
pub(super) fn is_folded(finding: &Finding, top: Option<usize>) -> bool {
    finding.is_idle_warning() && top != Some(usize::MAX)
}

pub(super) fn folded(page: &mut Page, report: &Report, top: Option<usize>) {
    let folded: Vec<_> = report.findings.iter().filter(|finding| is_folded(finding, top)).collect();
    let kernels: HashSet<Option<&Name>> =
        folded.iter().map(|finding| finding.kernel.as_ref()).collect();
    if !folded.is_empty() {
        page.paragraph(Tone::Faint.on(format!(
            "{} on {} that never ran. --all lists them.",
            counted(folded.len(), "warning"),
            counted(kernels.len(), "kernel"),
        )));
    }
}

/// What follows a finding's message.
pub(super) fn weight(finding: &Finding) -> Option<String> {
    match finding.launched? {
        true => Some(format!(" ({} of the time)", part(finding.time_share?))),
        false => Some(" (never ran)".to_owned()),
    }
}

/// `show`: each shape in which the builds of one kernel ran.
pub(super) fn shapes<'a>(page: &mut Page, builds: impl Iterator<Item = Row<'a>> + Clone) {
    if builds.clone().all(|row| row.has_never_run()) {
        return page.paragraph(Tone::Faint.on("It never ran in the profile."));
    }
    let mut builds: Vec<_> = builds.collect();
    dedup_by_symbol(&mut builds);
    let mut launches: Vec<_> = builds.iter().filter_map(|row| row.launches).flatten().collect();
    if launches.is_empty() {
        return;
    }
    launches.sort_by_key(|launch| Reverse(launch.duration_ns));
    page.heading("As launched");
    let mut columns = Vec::from(time_columns());
    columns
        .extend(["grid", "block", "dynamic shared", "blocks per SM", "waves"].map(Column::number));
    columns.push(Column::text("on").dispensable(2));
    let extents = |shape: Option<Dim3>| known(shape.map(|shape| shape.to_string()));
    page.table(
        columns,
        launches.iter().take(SHAPES_LISTED).map(|launch| {
            let about = if launch.shared_rounding_bytes > 0 { "≈ " } else { "" };
            [
                known(launch.time_share.map(part)),
                known(launch.duration_ns.map(duration)),
                metric_value(Some(launch.count)),
                extents(launch.grid),
                extents(launch.block),
                known(
                    launch.dynamic_shared_bytes.map(|bytes| format!("{about}{}", grouped(bytes))),
                ),
                metric_value(launch.blocks_per_sm),
                waves(launch),
                Arch::label(launch.arch).into(),
            ]
        }),
    );
    if let Some(others @ 1..) = launches.len().checked_sub(SHAPES_LISTED) {
        let others = counted(others, "more shape");
        page.paragraph(Tone::Faint.on(format!("… and {others}. --format json lists them all.")));
    }
}

/// `size`: what the workload never launches.
pub(super) fn unlaunched(page: &mut Page, unlaunched: &Unlaunched, most: usize) {
    let share = |idle: &Idle| {
        let all = idle.bytes.stored_bytes.saturating_add(idle.launched.stored_bytes);
        percent(idle.bytes.stored_bytes as f64 / all.max(1) as f64)
    };
    let Unlaunched { all, other_gpus, idle_modules, files, families } = unlaunched;
    page.heading(format!(
        "Never launched: {} stored, {} of all kernel code and constants, in {}",
        units::size(all.bytes.stored_bytes),
        share(all),
        counted(all.kernels, "kernel"),
    ));
    let parts = [
        (other_gpus, "of that are builds for other GPUs of kernels that ran"),
        (idle_modules, "are whole modules in which nothing ran, with their symbols and PTX"),
    ];
    let parts = parts.into_iter().filter(|(bytes, _)| bytes.stored_bytes > 0);
    page.list(parts.map(|(bytes, what)| (units::size(bytes.stored_bytes).into(), what.to_owned())));
    let files: Vec<_> = files.iter().map(|file| (&*file.artifact, &file.idle)).collect();
    let families = families.iter().map(|each| (&*each.family, &each.idle)).collect();
    for (title, rows) in [("file", files), ("family", families)] {
        let columns = ["never launched", "of its code", "decoded", "kernels"].map(Column::number);
        let columns: Vec<_> = columns.into_iter().chain([Column::name(title)]).collect();
        page.table(
            columns,
            rows.iter().take(most).map(|&(name, idle)| {
                let [stored, decoded] =
                    [idle.bytes.stored_bytes, idle.bytes.decoded_bytes].map(units::size);
                [
                    stored.into(),
                    share(idle).into(),
                    decoded.into(),
                    metric_value(Some(idle.kernels as u64)),
                    name.into(),
                ]
            }),
        );
        more(page, rows.len(), most, title);
    }
}
