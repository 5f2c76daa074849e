//! A kernel's stated launch as a report holds it: Triton's under one key, and others' under another.

use std::num::NonZeroU32;

use cubinspect_model::{Dim3, Kernel, Launch, TritonOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The launch and the options that Triton's metadata records.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RecordedLaunch")]
pub(crate) struct TritonRecord {
    block_size: NonZeroU32,
    dynamic_shared_bytes: u64,
    /// Triton's `tmem_size`.
    tensor_memory_columns: Option<u32>,
    /// Triton's options of these names.
    num_stages: Option<u32>,
    maxnreg: Option<u32>,
    /// True for Triton 2, which has no such option.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    lacks_maxnreg: bool,
}

impl TritonRecord {
    pub(crate) fn of(kernel: &Kernel) -> Option<TritonRecord> {
        let TritonOptions { tensor_memory_columns, num_stages, maxnreg, lacks_maxnreg } =
            **kernel.triton.as_ref()?;
        Some(TritonRecord {
            block_size: NonZeroU32::new(kernel.stated_launch().threads()?)?,
            dynamic_shared_bytes: kernel.stated_launch().dynamic_shared_bytes(),
            tensor_memory_columns,
            num_stages,
            maxnreg,
            lacks_maxnreg,
        })
    }

    pub(crate) fn launch(self) -> Option<Launch> {
        let block = Dim3::linear(self.block_size.get());
        Launch::of_metadata(Some(block), Some(self.dynamic_shared_bytes))
    }

    pub(crate) fn options(self) -> TritonOptions {
        let TritonRecord { tensor_memory_columns, num_stages, maxnreg, lacks_maxnreg, .. } = self;
        TritonOptions { tensor_memory_columns, num_stages, maxnreg, lacks_maxnreg }
    }
}

/// What another framework than Triton states of a launch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FrameworkLaunch")]
pub(crate) struct FrameworkRecord {
    block: Option<Dim3>,
    dynamic_shared_bytes: Option<u64>,
}

impl FrameworkRecord {
    pub(crate) fn of(kernel: &Kernel) -> Option<FrameworkRecord> {
        let launch = kernel.launch.as_ref().filter(|_| kernel.triton.is_none())?;
        Some(FrameworkRecord {
            block: launch.block.map(|(block, _)| block),
            dynamic_shared_bytes: launch.dynamic_shared.map(|(bytes, _)| bytes),
        })
    }

    pub(crate) fn launch(self) -> Option<Launch> {
        Launch::of_metadata(self.block, self.dynamic_shared_bytes)
    }
}
