//! All that a rule looks at.

use std::ops::Deref;

use cubinspect_analysis::Row;
use cubinspect_model::units::grouped;
use cubinspect_model::{Launch, Missing, metric};

/// One kernel with its launch, on one GPU.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) row: Row<'a>,
    /// What the user has said of the launch.
    pub(crate) given: Launch,
}

impl<'a> Deref for Subject<'a> {
    type Target = Row<'a>;

    fn deref(&self) -> &Row<'a> {
        &self.row
    }
}

impl Subject<'_> {
    pub(crate) fn registers(&self) -> Result<u32, Missing> {
        self.kernel.registers.ok_or(Missing::Registers)
    }

    /// Static and dynamic shared memory together, as far as they are stated.
    pub(crate) fn shared_bytes(&self) -> Result<u64, Missing> {
        self.read(&metric::SHARED).best_case().map(|bytes| bytes as u64).ok_or(Missing::Shared)
    }

    /// `49,152 bytes of shared memory (4,096 static + 45,056 dynamic)`.
    pub(crate) fn shared_in_words(&self) -> String {
        match (self.kernel.shared_bytes.unwrap_or(0), self.launch().dynamic_shared_bytes()) {
            (fixed, 0) => format!("{} bytes of static shared memory", grouped(fixed)),
            (0, dynamic) => format!("{} bytes of dynamic shared memory", grouped(dynamic)),
            (fixed, dynamic) => format!(
                "{} bytes of shared memory ({} static + {} dynamic)",
                grouped(fixed.saturating_add(dynamic)),
                grouped(fixed),
                grouped(dynamic)
            ),
        }
    }
}
