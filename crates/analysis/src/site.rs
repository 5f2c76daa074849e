//! Where in a kernel something happens.

use std::fmt;

use cubinspect_model::{CodeLocation, Location};

/// Prints as ` in a loop at k.cu:25`, with as much of that as is true and known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    pub loop_depth: u32,
    pub line: Option<Location>,
}

impl Site {
    pub(crate) fn new(loop_depth: u32, location: Option<&CodeLocation>) -> Site {
        Site { loop_depth, line: location.map(CodeLocation::own_line) }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.loop_depth {
            0 => {}
            1 => f.write_str(" in a loop")?,
            depth => write!(f, " in a loop {depth} deep")?,
        }
        f.write_str(&at_line(self.line.as_ref()))
    }
}

/// ` at k.cu:25`, if that is known.
pub(crate) fn at_line(location: Option<&Location>) -> String {
    location.map(|at| format!(" at {}", at.short())).unwrap_or_default()
}
