//! How `show` names a place in the code.

use cubinspect_model::CodeLocation;

/// The user's own line, or without line tables the offset.
pub(super) fn place(location: Option<&CodeLocation>, offset: u32) -> String {
    location.map_or_else(|| format!("offset {offset:#06x}"), |at| at.own_line().short())
}
