//! The words for what a kernel's loads and stores waste.

use cubinspect_model::{Access, Space, Waste};

use crate::Row;
use crate::advice::suggestion::{Suggestion, Topic, place};

/// `32-way bank conflict`, or `32 sectors where 4 would do`.
pub fn fault(access: &Access) -> String {
    let mean = |value: f64| (value * 100.0).round() / 100.0;
    match (access.ways, access.cost()) {
        (Some(ways), _) => format!("{ways}-way bank conflict"),
        (None, Some(cost)) => {
            format!("{} sectors where {} would do", mean(cost.transactions), mean(cost.ideal))
        }
        (None, None) => "an unknown cost".to_owned(),
    }
}

/// `shared load in a loop at k.cu:25`.
pub fn describe_place(access: &Access) -> String {
    format!("{}{}", access.kind(), place(access.loop_depth, access.location.as_ref()))
}

/// Only a padding that ends the conflict in every request is stated as a fix.
pub fn fix(access: &Access) -> String {
    let stride = access
        .stride_bytes
        .map(|bytes| format!("Its lanes lie {} bytes apart. ", bytes.unsigned_abs()));
    let stride = stride.unwrap_or_default();
    match (access.space, access.padding) {
        (_, Some(padding)) => format!(
            "Its lanes step through rows of {} bytes: pad each row by {} bytes{}. That takes more shared memory.",
            padding.row_bytes,
            padding.bytes,
            if padding.bytes == u32::from(access.bytes) { ", one element" } else { "" },
        ),
        (Space::Shared, None) => format!(
            "{stride}No padding is sure to cure it: try a layout in which neighbouring lanes use neighbouring words, and time it."
        ),
        (Space::Global, None) => format!(
            "{stride}Try to let neighbouring lanes reach neighbouring elements, and time it: the cache may hide the cost already."
        ),
    }
}

/// For the worst access to each space.
pub(crate) fn suggestions(row: Row) -> Vec<Suggestion> {
    let Ok(summary) = row.access_summary() else { return Vec::new() };
    let mut all = Vec::new();
    for (space, topic) in [(Space::Shared, Topic::BankConflict), (Space::Global, Topic::Coalescing)]
    {
        let Some(Waste { worst, .. }) = summary.wasteful_in(space).next() else { continue };

        let text = format!("The {}: {}. {}", describe_place(worst), fault(worst), fix(worst));
        all.push(Suggestion::new(
            topic,
            f64::from(worst.loop_depth) + (worst.ratio() / 40.0).min(0.8),
            text,
        ));
    }
    all
}
