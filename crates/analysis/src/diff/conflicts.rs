//! Bank conflicts that an edit brought or fixed.

use cubinspect_model::units::counted;
use cubinspect_model::{AccessSummary, Space, Waste};

use crate::Row;
use crate::accesses::{Fault, describe_place};

/// Of each of the new and the gone, the worst few are named and the rest counted.
const NAMED: usize = 2;

pub(super) fn new_and_gone(old: Row, new: Row) -> Vec<String> {
    let (Ok(was), Ok(now)) = (old.access_summary(), new.access_summary()) else {
        return Vec::new();
    };
    let describe = |waste: &Waste| {
        format!("{} of the {}", Fault::of(&waste.worst), describe_place(&waste.worst))
    };
    let mut said = Vec::new();
    for (lead, all) in [("new", only_in(now, was)), ("gone", only_in(was, now))] {
        said.extend(all.iter().take(NAMED).map(|waste| format!("{lead}: {}", describe(waste))));
        let rest = all.len().checked_sub(NAMED).filter(|&rest| rest > 0);
        said.extend(rest.map(|rest| format!("{lead}: {}", counted(rest, "more bank conflict"))));
    }
    said
}

/// Lines move, so conflicts are paired by their kind, and first by their line too.
fn only_in<'a>(side: &'a AccessSummary, other: &AccessSummary) -> Vec<&'a Waste> {
    let doubtful = |summary: &AccessSummary| -> u32 {
        summary.doubtful_in(Space::Shared).map(|each| each.count - each.harmless).sum()
    };
    // The conflict may be among those that the other side could not judge.
    if doubtful(other) > doubtful(side) {
        return Vec::new();
    }
    let mut own: Vec<_> = side.wasteful_in(Space::Shared).collect();
    let mut others: Vec<_> = other.wasteful_in(Space::Shared).collect();
    let line = |waste: &Waste| waste.worst.location.as_ref().map(|at| at.own_line().line);
    for needs_line in [true, false] {
        own.retain(|waste| {
            let is_twin = |twin: &&Waste| {
                (twin.worst.store, twin.worst.ways) == (waste.worst.store, waste.worst.ways)
                    && (!needs_line || line(twin) == line(waste))
            };
            others.iter().position(is_twin).map(|at| others.swap_remove(at)).is_none()
        });
    }
    own
}
