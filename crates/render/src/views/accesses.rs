//! `show`: a build's bank conflicts and uncoalesced accesses, and what could not be judged.

use cubinspect_analysis::accesses::fault;
use cubinspect_model::units::grouped;
use cubinspect_model::{AccessSummary, AccessUnknown, Waste};
use indexmap::IndexMap;

use super::machine_code::{CodeView, depth, place};
use super::more;
use crate::Page;
use crate::page::{Column, Tone};

pub(super) fn accesses(page: &mut Page, view: &CodeView, summary: &AccessSummary) {
    let unjudged: u32 = summary.unjudged.iter().map(|each| each.count).sum();
    if summary.judged + unjudged == 0 {
        return;
    }
    let shown = &summary.wasteful[..summary.wasteful.len().min(view.rows())];
    let columns = [
        Column::name("accesses"),
        Column::number("loop depth"),
        Column::name("what"),
        Column::name("cost"),
        Column::number("stride"),
        Column::name("cure").dispensable(2),
        Column::name("source").dispensable(1),
    ];
    let rows = shown.iter().map(|Waste { count, worst, .. }| {
        let fix = worst.padding.map(|padding| format!("pad rows by {} bytes", padding.bytes));
        [
            place(worst.location.as_ref(), worst.offset).into(),
            depth(worst.loop_depth),
            format!("{count} {}{}", worst.kind(), if *count == 1 { "" } else { "s" }).into(),
            Tone::Warning.on(fault(worst)),
            worst.stride_bytes.map_or("uneven".to_owned(), |bytes| bytes.to_string()).into(),
            fix.unwrap_or_default().into(),
            view.source(worst.location.as_ref()),
        ]
    });
    page.table(columns, rows);
    more(page, summary.wasteful.len(), shown.len(), "line");

    let launch = match summary.block {
        Some(block) => format!(" for blocks of {block}"),
        None if summary.has_rows => String::new(),
        None => " for any row of whole warps".to_owned(),
    };
    let (judged, all) =
        (grouped(summary.judged.into()), grouped((summary.judged + unjudged).into()));
    let mut text = format!("Loads and stores judged{launch}: {judged} of {all}");
    if summary.judged > 0 {
        text += if shown.is_empty() { ", and none is wasteful" } else { "" };
        text += ". This takes pointers and rows to be aligned, and checks of bounds to pass";
    }
    page.paragraph(text + ".");
    let mut causes = IndexMap::<_, (u32, u32)>::new();
    for each in &summary.unjudged {
        let (count, harmless) = causes.entry(each.cause).or_default();
        (*count, *harmless) = (*count + each.count, *harmless + each.harmless);
    }
    page.list(causes.into_iter().map(|(cause, (count, harmless))| {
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
        (Tone::Faint.on(format!("{} not judged:", grouped(count.into()))), text)
    }));
}
