use cubinspect_model::{Loss, Profiler, Run};

use crate::error::Fault;

/// What a profile holds, as far as it could be read.
#[derive(Debug, Default)]
pub struct Recording {
    pub profiler: Profiler,
    pub runs: Vec<Run>,
    pub faults: Vec<Fault>,
    pub loss: Option<Loss>,
}
