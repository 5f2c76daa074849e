//! The instructions that a kernel must have, and those that it must not.

use crate::instruction_pattern::InstructionPattern;

#[derive(Clone, Debug, Default)]
pub struct Requirements {
    pub required: Vec<InstructionPattern>,
    pub forbidden: Vec<InstructionPattern>,
}

impl Requirements {
    pub fn is_empty(&self) -> bool {
        self.required.is_empty() && self.forbidden.is_empty()
    }

    /// Sections add up. Where both name a pattern, the later one decides.
    pub(crate) fn overlay(&mut self, later: &Requirements) {
        let is_kept = |each: &_| !later.required.contains(each) && !later.forbidden.contains(each);
        self.required.retain(is_kept);
        self.forbidden.retain(is_kept);
        self.required.extend_from_slice(&later.required);
        self.forbidden.extend_from_slice(&later.forbidden);
    }
}
