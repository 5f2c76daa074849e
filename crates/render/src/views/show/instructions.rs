//! `show --listing`: each instruction with its registers.

use cubinspect_model::{Instruction, UNKNOWN_MODIFIERS};

use super::location::place;
use crate::Page;
use crate::page::{Cell, Column, Tone};
use crate::views::metric_value;

pub(super) fn listing(page: &mut Page, instructions: &[Instruction]) {
    let columns = [
        Column::text("offset"),
        Column::text("guard"),
        Column::text("opcode"),
        Column::text("writes"),
        Column::name("reads"),
        Column::number("live"),
        Column::number("loop depth"),
        Column::text("spill"),
        Column::name("line").dispensable(1),
    ];
    let rows = instructions.iter().map(|each| {
        [
            format!("{:04x}", each.offset).into(),
            each.guard.as_ref().map(|guard| format!("@{guard}")).unwrap_or_default().into(),
            operation(each).into(),
            registers(&each.writes),
            registers(&each.reads),
            metric_value(Some(each.live)),
            if each.loop_depth > 0 { metric_value(Some(each.loop_depth)) } else { Cell::default() },
            match each.spill {
                Some(true) => Tone::Warning.on("spill"),
                None if matches!(each.opcode, "LDL" | "STL") => metric_value(None::<u64>),
                _ => Cell::default(),
            },
            each.location
                .as_ref()
                .map(|at| place(Some(at), each.offset))
                .unwrap_or_default()
                .into(),
        ]
    });
    page.table(columns, rows);
}

/// `LDG.128.CONSTANT`, `BRA 01a0` or `DEPBAR.LE SB0 0x1`. Unknown modifiers are `.?`.
fn operation(instruction: &Instruction) -> String {
    let mut text = instruction.opcode.to_owned();
    for modifier in instruction.modifiers.as_deref().unwrap_or(&[UNKNOWN_MODIFIERS]) {
        // nvdisasm prints scoreboards and wait depths as operands.
        let is_operand = ["SB", "gsb", "0x"].iter().any(|start| modifier.starts_with(start));
        text.extend([if is_operand { " " } else { "." }, modifier]);
    }
    text.extend(instruction.target.map(|target| format!(" {target:04x}")));
    text
}

/// `R2 R4-R7`.
fn registers(numbers: &[u8]) -> Cell {
    let runs = numbers.chunk_by(|low, high| high - low == 1).map(|run| match run {
        [first, .., last] => format!("R{first}-R{last}"),
        _ => format!("R{}", run[0]),
    });
    runs.collect::<Vec<_>>().join(" ").into()
}
