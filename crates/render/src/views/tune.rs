//! `tune`: one kernel under each register cap, and the line to paste.

use cubinspect_analysis::advice::caps::CapSyntax;
use cubinspect_analysis::tuning::{Tuning, Variant};
use cubinspect_model::units::{counted, grouped};

use super::metric_value;
use crate::Page;
use crate::page::{Cell, Column, Tone};

pub fn tunings(tunings: &[Tuning]) -> Page {
    let mut page = Page::default();
    for tuning in tunings {
        let launch = tuning.triton.clone().unwrap_or(format!("blocks of {}", tuning.block_size));
        page.heading(format!("{} on {}, {launch}", tuning.display_name, tuning.arch));
        if tunings.iter().any(|other| other.artifact != tuning.artifact) {
            page.list([(Tone::Faint.on("file:"), tuning.artifact.to_string())]);
        }
        if let Some(mismatch) = &tuning.mismatch {
            page.paragraph(Tone::Warning.on(format!("{mismatch} No cap is recommended.")));
        }
        let columns = [
            Column::text("setting"),
            Column::number("cap").dispensable(2),
            Column::number("regs"),
            Column::number("spills").dispensable(1),
            Column::number("in loops"),
            Column::number("blocks"),
            Column::text(""),
        ];
        page.table(columns, tuning.variants.iter().map(row));
        verdict(&mut page, tuning);
        notes(&mut page, tuning);
    }
    if let Some(tuning) = tunings.first() {
        page.paragraph(Tone::Faint.on(format!(
            "This is a prediction from the compiler (ptxas {}), not a timing.",
            tuning.ptxas
        )));
    }
    page
}

fn row(variant: &Variant) -> [Cell; 7] {
    let spills = match variant.spill_store_bytes.zip(variant.spill_load_bytes) {
        Some((0, 0)) => "0".into(),
        Some((stores, loads)) => format!("{stores}/{loads}").into(),
        None => metric_value(None::<u64>),
    };
    let in_loops = match variant.loop_spill_bytes {
        Some(bytes @ 1..) => Tone::Warning.on(grouped(bytes)),
        bytes => metric_value(bytes),
    };
    let marks = [
        (variant.current, "current"),
        (variant.recommended, "recommended"),
        (variant.worth_timing, "worth timing"),
    ];
    let marks: Vec<_> = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
    [
        variant.setting.as_deref().unwrap_or("unchanged").into(),
        variant.register_cap.map_or("none".to_owned(), |cap| cap.to_string()).into(),
        metric_value(variant.registers),
        spills,
        in_loops,
        metric_value(Some(variant.blocks_per_sm)),
        if variant.recommended { Tone::Good } else { Tone::Plain }.on(marks.join(", ")),
    ]
}

fn verdict(page: &mut Page, tuning: &Tuning) {
    let Some(best) = tuning.variants.iter().find(|variant| variant.recommended) else { return };
    let blocks = counted(best.blocks_per_sm as usize, "block");
    let Some((syntax, step)) = tuning.change else {
        return page.paragraph(format!("Keep it unchanged, with {blocks} per SM."));
    };
    let (how, language) = match syntax {
        CapSyntax::Triton => ("pass this to its launch or its triton.Config", "python"),
        CapSyntax::Numba => ("pass this to its @cuda.jit", "python"),
        CapSyntax::Ptx => ("write this after the parameters of its .entry", ""),
        _ => ("replace any __launch_bounds__ or __maxnreg__ with", "cuda"),
    };
    let mut line = syntax.spell(step);
    line.extend((language == "cuda").then(|| format!("  // in PTX: {}", syntax.directives(step))));
    page.paragraph(format!("For {blocks} per SM, {how}:"));
    page.code(language, line);
}

fn notes(page: &mut Page, tuning: &Tuning) {
    let mut notes = tuning.notes.clone();
    let options = tuning.ptxas_options.join(" ");
    notes.extend(
        (!options.is_empty()).then(|| format!("Compiled as the input was, with {options}.")),
    );
    notes.extend(tuning.block_size_source.is_none().then(|| {
        format!(
            "Blocks of {} threads are assumed: give yours with --block-size.",
            tuning.block_size
        )
    }));
    page.list(notes.into_iter().map(|note| (Tone::Faint.on("note:"), note)));
}
