//! A build's bank conflicts and uncoalesced accesses, and the accesses that were not analysed.

use cubinspect_analysis::accesses::Fault;
use cubinspect_model::units::grouped;
use cubinspect_model::{AccessSummary, AccessUnknown, Waste};
use indexmap::IndexMap;

use super::location::place;
use super::machine_code::{CodeView, depth};
use crate::Page;
use crate::page::{Column, Tone};

pub(super) fn accesses(page: &mut Page, view: &CodeView, summary: &AccessSummary) {
    let unjudged: u32 = summary.unjudged.iter().map(|each| each.count).sum();
    if summary.judged + unjudged == 0 {
        return;
    }
    let shown = &summary.wasteful[..summary.wasteful.len().min(view.rows)];
    let columns = [
        Column::name("accesses"),
        Column::number("loop depth"),
        Column::name("what"),
        Column::name("cost"),
        Column::number("stride"),
        Column::name("source").dispensable(1),
    ];
    let rows = shown.iter().map(|Waste { count, worst, .. }| {
        [
            place(worst.location.as_ref(), worst.offset).into(),
            depth(worst.loop_depth),
            format!("{count} {}{}", worst.kind(), if *count == 1 { "" } else { "s" }).into(),
            Tone::Warning.on(Fault::of(worst).to_string()),
            worst.stride_bytes.map_or("uneven".to_owned(), |bytes| bytes.to_string()).into(),
            view.source(worst.location.as_ref()),
        ]
    });
    page.table(columns, rows);
    view.more(page, summary.wasteful.len(), "line");

    let launch = match summary.block {
        Some(block) => format!(" for blocks of {block}"),
        None if summary.has_rows => String::new(),
        None => " for any blockDim.x that is a multiple of 32".to_owned(),
    };
    let (judged, all) =
        (grouped(summary.judged.into()), grouped((summary.judged + unjudged).into()));
    let mut text = format!("{judged} of {all} loads and stores analysed{launch}");
    if summary.judged > 0 {
        let is_clear =
            shown.is_empty() && summary.unjudged.iter().all(|each| each.count == each.harmless);
        text += if is_clear { "; none is wasteful" } else { "" };
        text += ". Assumes aligned pointers and rows, and that bounds checks pass";
    }
    page.heading(Tone::Faint.on(text + "."));
    let mut causes = IndexMap::<_, (u32, u32)>::new();
    for each in &summary.unjudged {
        let (count, harmless) = causes.entry(each.cause).or_default();
        (*count, *harmless) = (*count + each.count, *harmless + each.harmless);
    }
    page.list(causes.into_iter().take(view.rows).map(|(cause, (count, harmless))| {
        let mut text = cause.to_string();
        if harmless > 0 {
            text += &format!(" ({} harmless in any case)", grouped(harmless.into()));
        }
        if cause == AccessUnknown::BlockShape {
            text += if summary.has_rows {
                ": give it, as in --block-size 32x8 or 256x1"
            } else {
                ": give it with --block-size"
            };
        }
        (Tone::Faint.on(format!("{} not analysed:", grouped(count.into()))), text)
    }));
}
