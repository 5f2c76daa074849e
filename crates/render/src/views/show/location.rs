//! How `show` names a place in the code.

use cubinspect_model::{CodeLocation, Location};

/// The user's own line, or without line tables the offset.
pub(super) fn place(location: Option<&CodeLocation>, offset: u32) -> String {
    location.map_or_else(|| format!("offset {offset:#06x}"), |at| short(&at.own_line()))
}

/// Without its folders, which the kernel's own source line shows.
pub(super) fn short(location: &Location) -> String {
    format!("{}:{}", location.file.rsplit(['/', '\\']).next().unwrap_or_default(), location.line)
}
