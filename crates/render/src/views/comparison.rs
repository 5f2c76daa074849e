//! The parts of a comparison that `diff` and `check` both show. A family's instances fold into
//! one row, which has the values of the one that moved most.

use cubinspect_analysis::diff::{
    Basis, CauseKind, Change, Comparison, FamilyMetrics, Metrics, Status, short_names,
};
use cubinspect_model::labelled;
use cubinspect_model::units::{counted, grouped, listed, percent, size};
use cubinspect_model::{Arch, Artifact};
use indexmap::{IndexMap, IndexSet};

use super::more;
use crate::Page;
use crate::page::{Cell, Column, Tone};

/// How many entries each list shows, unless `--top` says.
pub(super) const LISTED: usize = 10;

/// Changes of one family, the one that moved most first.
pub(super) struct FamilyGroup<'a>(Vec<&'a Change>);

impl<'a> FamilyGroup<'a> {
    /// With `--all`, each kernel has a row of its own.
    pub(super) fn all(
        changes: impl Iterator<Item = &'a Change>,
        most: usize,
    ) -> Vec<FamilyGroup<'a>> {
        let mut families = IndexMap::<_, Vec<_>>::new();
        for (index, change) in changes.enumerate() {
            families
                .entry((&change.family, (most == usize::MAX).then_some(index)))
                .or_default()
                .push(change);
        }
        families.into_values().map(FamilyGroup).collect()
    }

    pub(super) fn first(&self) -> &'a Change {
        self.0[0]
    }

    /// `name and 3 more (sm_80 +1)`.
    pub(super) fn label(&self) -> String {
        let others =
            (self.others() > 0).then(|| format!(" and {} more", grouped(self.others() as u64)));
        format!("{}{} ({})", self.name(), others.unwrap_or_default(), self.architectures())
    }

    fn name(&self) -> String {
        labelled(self.0[0].name.display(), self.0[0].variant.as_deref())
    }

    /// How many other instances there are.
    fn others(&self) -> usize {
        self.0.iter().map(|change| (&change.id, &change.variant)).collect::<IndexSet<_>>().len() - 1
    }

    /// `+3`, or nothing.
    fn others_suffix(&self) -> String {
        if self.others() == 0 {
            String::new()
        } else {
            format!("+{}", grouped(self.others() as u64))
        }
    }

    /// The first change's, and how many others.
    fn architectures(&self) -> String {
        let archs: IndexSet<_> = self.0.iter().map(|change| change.arch).collect();
        match archs.len() {
            1 => Arch::label(archs[0]),
            count => format!("{} +{}", Arch::label(archs[0]), count - 1),
        }
    }
}

/// The end of each file's path that tells it from the others that changed.
fn file_names(comparison: &Comparison) -> IndexMap<&str, &str> {
    let mut names = IndexMap::new();
    for is_new in [false, true] {
        let side = comparison.changes.iter().filter(|change| change.kernel.is_some() == is_new);
        names.extend(short_names(side.map(|change| &change.artifact)));
    }
    names
}

fn short_files(files: &[Artifact]) -> Vec<&str> {
    short_names(files).into_values().collect()
}

pub(super) fn counts(comparison: &Comparison) -> Cell {
    let totals = &comparison.summary;
    let counts = [
        (totals.worse, "worse"),
        (totals.improved, "improved"),
        (totals.added, "added"),
        (totals.removed, "removed"),
        (totals.changed, "changed"),
        (totals.unchanged, "unchanged"),
    ];
    let counts = counts.map(|(count, what)| format!("{} {what}", grouped(count as u64)));
    format!("Kernels: {}", counts.join(", ")).into()
}

/// Each in a sentence, and then the values of those that are about kernels.
pub(super) fn causes(page: &mut Page, comparison: &Comparison, top: Option<usize>) {
    let most = top.unwrap_or(LISTED);
    let shown = &comparison.causes[..most.min(comparison.causes.len())];
    page.list(shown.iter().enumerate().map(|(index, cause)| {
        let files = (comparison.has_several_files
            && cause.kind != CauseKind::File
            && !cause.artifacts.is_empty())
        .then(|| format!(" [{}]", listed(short_files(&cause.artifacts), 2)));
        (
            Tone::Strong.on(format!("{}.", index + 1)),
            format!("{}{}", cause.message, files.unwrap_or_default()),
        )
    }));
    more(page, comparison.causes.len(), shown.len(), "cause");
    let mut groups = Vec::new();
    for cause in shown.iter().filter(|cause| cause.kind == CauseKind::Family) {
        groups.extend(FamilyGroup::all(
            cause.changes.iter().map(|&at| &comparison.changes[at]),
            most,
        ));
    }
    table(page, comparison, &groups);
}

/// Those that came or went with a file or a target are said with it.
pub(super) fn is_listed(change: &Change) -> bool {
    change.old.is_some() && change.new.is_some()
        || matches!(change.basis, Basis::Unpaired | Basis::SameName)
}

pub(super) fn table_of(
    page: &mut Page,
    comparison: &Comparison,
    status: Status,
    title: Cell,
    most: usize,
) {
    let is_shown = |change: &&Change| {
        change.status == status
            && change.warning.is_none()
            && (most == usize::MAX || is_listed(change))
    };
    let mut changes: Vec<_> = comparison.changes.iter().filter(is_shown).collect();
    changes.sort_by_key(|change| status == Status::Changed && !change.has_edits);
    let groups = FamilyGroup::all(changes.into_iter(), most);
    if groups.is_empty() {
        return;
    }
    page.heading(title);
    table(page, comparison, &groups[..most.min(groups.len())]);
    // The table does not show that a kernel was another, or what became of its code.
    let needs_words = |change: &Change| match change.basis {
        Basis::Renamed | Basis::Moved => true,
        _ => !change.reasons.is_empty() && (change.has_news || change.old == change.new),
    };
    page.list(groups.iter().take(most).filter(|group| needs_words(group.0[0])).map(reason));
    more(page, groups.len(), most, "template");
}

pub(super) fn reasons<'a>(page: &mut Page, changes: impl Iterator<Item = &'a Change>, most: usize) {
    let groups = FamilyGroup::all(changes, most);
    page.list(groups.iter().take(most).map(reason));
    more(page, groups.len(), most, "template");
}

/// The kernels that lost blocks at only some of the sizes that they may be launched with.
pub(super) fn warnings(page: &mut Page, comparison: &Comparison, top: Option<usize>) {
    let most = top.unwrap_or(LISTED);
    let groups = FamilyGroup::all(comparison.changes.iter().filter(|c| c.warning.is_some()), most);
    if groups.is_empty() {
        return;
    }
    page.heading(Tone::Warning.on("warning: worse at some block sizes"));
    let warning =
        |group: &FamilyGroup| (reason(group).0, group.first().warning.clone().unwrap_or_default());
    let help = "Set the real one with `block-size` or --block-size: this warning then disappears or becomes a regression.";
    page.list(
        groups.iter().take(most).map(warning).chain([(Tone::Good.on("help:"), help.to_owned())]),
    );
    more(page, groups.len(), most, "template");
}

fn reason(group: &FamilyGroup) -> (Cell, String) {
    (Tone::Strong.on(format!("{}:", group.label())), group.first().reasons.join("; "))
}

fn table(page: &mut Page, comparison: &Comparison, groups: &[FamilyGroup]) {
    let mut columns = vec![
        Column::name("kernel"),
        Column::text("arch"),
        Column::number("regs"),
        Column::number("shared").dispensable(4),
        Column::number("stack").dispensable(3),
        Column::number("spills"),
        Column::number("occupancy"),
        Column::number("code").dispensable(2),
    ];
    let has_others = groups.iter().any(|group| group.others() > 0);
    columns.extend(has_others.then(|| Column::number("instances")));
    columns.extend(comparison.has_several_files.then(|| Column::name("file").dispensable(1)));
    let files = file_names(comparison);
    page.table(
        columns,
        groups.iter().map(|group| {
            let change = group.0[0];
            let metric_value = |metric_value: fn(&Metrics) -> Option<String>| {
                moved(change.old.as_ref().map(metric_value), change.new.as_ref().map(metric_value))
            };
            let mut cells = vec![
                group.name().into(),
                group.architectures().into(),
                metric_value(|side| side.registers.map(grouped)),
                metric_value(|side| side.shared_bytes.map(grouped)),
                metric_value(|side| side.stack_bytes.map(grouped)),
                metric_value(|side| side.spill_bytes.map(grouped)),
                bounded(change, metric_value(|side| side.occupancy.map(percent))),
                change
                    .code_bytes_change
                    .map_or_else(|| "?".to_owned(), |bytes| format!("{bytes:+}"))
                    .into(),
            ];
            cells.extend(has_others.then(|| group.others_suffix().into()));
            let file = files.get(&*change.artifact).copied().unwrap_or(&change.artifact);
            cells.extend(comparison.has_several_files.then(|| file.into()));
            cells
        }),
    );
}

/// Marks a change's occupancy if that is an upper bound.
pub(super) fn bounded(change: &Change, cell: Cell) -> Cell {
    if change.upper_bound { cell.tone.on(format!("≤ {}", cell.text)) } else { cell }
}

/// `old → new`, or the one value. A side may be absent, or not state it.
pub(super) fn moved(old: Option<Option<String>>, new: Option<Option<String>>) -> Cell {
    match [old, new]
        .map(|side| side.map(|metric_value| metric_value.unwrap_or_else(|| "?".to_owned())))
    {
        [Some(old), Some(new)] if old != new => Tone::Strong.on(format!("{old} → {new}")),
        [old, new] => new.or(old).unwrap_or_default().into(),
    }
}

/// The files, architectures and kernels that came or went, each said once.
pub(super) fn comings_and_goings(
    page: &mut Page,
    comparison: &Comparison,
    top: Option<usize>,
    names_kernels: bool,
) {
    let (most, mut items) = (top.unwrap_or(LISTED), Vec::new());
    let mut add = |lead: String, text: String| {
        items.extend((!text.is_empty()).then(|| (Tone::Strong.on(lead), text)))
    };
    let sides =
        [(Status::Removed, &comparison.files.removed), (Status::Added, &comparison.files.added)];
    for (status, files) in sides {
        add(
            format!("{} {}:", counted(files.len(), "file"), status.as_str()),
            listed(short_files(files), most),
        );
    }
    for (status, _) in sides {
        let with = |basis: &'static [Basis]| {
            comparison
                .changes
                .iter()
                .filter(move |change| change.status == status && basis.contains(&change.basis))
        };
        let mut archs = std::collections::BTreeMap::<_, usize>::new();
        with(&[Basis::Architecture]).for_each(|change| *archs.entry(change.arch).or_default() += 1);
        let archs = archs
            .into_iter()
            .map(|(arch, count)| format!("{} ({})", Arch::label(arch), counted(count, "kernel")));
        add(format!("targets {}:", status.as_str()), listed(archs, most));

        let kernels =
            || with(if names_kernels { &[Basis::Unpaired, Basis::SameName] } else { &[] });
        let names = FamilyGroup::all(kernels(), 0).into_iter().map(|group| match group.others() {
            0 => group.name().to_owned(),
            others => format!("{} ({})", group.0[0].family, counted(others + 1, "instance")),
        });
        add(
            format!("{} {}:", counted(kernels().count(), "kernel"), status.as_str()),
            listed(names, top.unwrap_or(LISTED / 2)),
        );
    }
    let whole: IndexSet<_> =
        comparison.changes.iter().filter(|c| c.basis == Basis::Family).map(|c| &c.family).collect();
    add(
        "compared by family, since their instances could not be paired:".to_owned(),
        listed(whole, top.unwrap_or(LISTED / 2)),
    );
    page.list(items);
}

pub(super) fn growth(page: &mut Page, comparison: &Comparison) {
    let totals = &comparison.summary;
    let mut parts = Vec::new();
    for (title, old, new) in [
        ("Code size", totals.old_code_bytes, totals.new_code_bytes),
        ("Archive", totals.old_archive_bytes, totals.new_archive_bytes),
    ] {
        let Some((old, new)) = old.zip(new) else { continue };
        let (sign, change) = (if new < old { '-' } else { '+' }, new.abs_diff(old));
        let share = percent(change as f64 / old.max(1) as f64);
        parts.push(format!(
            "{title}: {} → {} ({sign}{} bytes, {sign}{share})",
            size(old),
            size(new),
            grouped(change)
        ));
    }
    if !parts.is_empty() {
        page.paragraph(parts.join(". "));
    }
}

pub(super) fn third_party(page: &mut Page, comparison: &Comparison, top: Option<usize>) {
    let moved_families = comparison
        .third_party
        .iter()
        .filter(|each| each.old.as_ref().is_some_and(|old| *old != each.new));
    let (families, most): (Vec<_>, _) = (moved_families.collect(), top.unwrap_or(LISTED));
    if families.is_empty() {
        return;
    }
    page.heading("Third-party kernels, by family");
    let columns = ["kernels", "worst spills", "lowest occupancy", "code"].map(Column::number);
    let columns: Vec<_> = [Column::name("family")].into_iter().chain(columns).collect();
    page.table(
        columns,
        families.iter().take(most).map(|each| {
            let metric_value = |metric_value: fn(&FamilyMetrics) -> Option<String>| {
                let side = |side: &FamilyMetrics| {
                    if side.kernels > 0 { metric_value(side) } else { Some("-".to_owned()) }
                };
                moved(each.old.as_ref().map(side), Some(side(&each.new)))
            };
            [
                each.family.as_str().into(),
                metric_value(|side| Some(grouped(side.kernels as u64))),
                metric_value(|side| side.max_spill_bytes.map(grouped)),
                metric_value(|side| side.min_occupancy.map(percent)),
                metric_value(|side| side.code_bytes.map(size)),
            ]
        }),
    );
    more(page, families.len(), most, "template");
}
