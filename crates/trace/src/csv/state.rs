use cubinspect_model::RecordedGpu;
use indexmap::IndexSet;

use super::number::NumberFormat;
use crate::aggregate::Aggregator;

/// What the tables of one file add up to.
#[derive(Default)]
pub(super) struct FileState {
    pub(super) aggregator: Aggregator,
    pub(super) gpus: IndexSet<RecordedGpu>,
    pub(super) numbers: NumberFormat,
}

impl FileState {
    pub(super) fn device(&mut self, gpu: RecordedGpu) -> u64 {
        self.gpus.insert_full(gpu).0 as u64
    }
}
