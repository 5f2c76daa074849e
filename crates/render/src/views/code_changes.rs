//! The opcode counts that moved, for the kernels of a comparison that moved most.

use cubinspect_analysis::diff::{Change, Comparison, OpcodeChange, OpcodeChanges};
use cubinspect_model::Location;
use cubinspect_model::units::{grouped, listed};

use super::comparison::FamilyGroup;
use super::more;
use crate::Page;
use crate::page::Tone;

/// How many templates, parts of each and opcodes of each part are listed, unless `--all` is given.
const TEMPLATES: usize = 3;
const PARTS: usize = 3;
const OPCODES: usize = 6;

pub(super) fn opcodes(page: &mut Page, comparison: &Comparison, top: Option<usize>) {
    let most = top.unwrap_or(TEMPLATES);
    let has_counts = |change: &&Change| !change.opcode_changes.is_empty();
    let groups = FamilyGroup::all(comparison.changes.iter().filter(has_counts), most);
    if groups.is_empty() {
        return;
    }
    let (parts, opcodes) = if most == usize::MAX { (most, most) } else { (PARTS, OPCODES) };
    page.heading("Instructions that changed");
    page.list(groups.iter().take(most).flat_map(|group| {
        let change = group.first();
        change.opcode_changes.iter().take(parts).map(move |part| {
            let lead = format!("{}{}:", group.label(), place(part));
            (Tone::Strong.on(lead), listed(part.opcodes.iter().map(count), opcodes))
        })
    }));
    more(page, groups.len(), most, "template");
}

/// All that moved in one kernel, with a line for each part.
pub(super) fn of_change(change: &Change) -> String {
    let line = |part: &OpcodeChanges| {
        format!("kernel{}: {}", place(part), listed(part.opcodes.iter().map(count), 4 * OPCODES))
    };
    Vec::from_iter(change.opcode_changes.iter().map(line)).join("\n")
}

fn place(part: &OpcodeChanges) -> String {
    match (part.loop_header, &part.location) {
        (None, _) => String::new(),
        (_, Some(location)) => format!(", loop at {}", location.short()),
        (Some(header), None) => format!(", loop at {header:#x}"),
    }
}

/// An opcode that is new has its line.
fn count(change: &OpcodeChange) -> String {
    let at = change.location.as_ref().filter(|_| change.old == 0).map(Location::short);
    let [old, new] = [change.old, change.new].map(|count| grouped(count.into()));
    let at = at.map(|at| format!(" ({at})")).unwrap_or_default();
    format!("{} {old} → {new}{at}", change.opcode)
}
