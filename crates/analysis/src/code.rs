//! What is known of a kernel's machine code, and what to ask of it at its launch.

use cubinspect_model::{
    AccessSummary, Code, CodeDepth, CodeFacts, CodeRequest, LaunchSource, Missing, Needs,
    ProblemSize,
};

use crate::Row;

impl<'a> Row<'a> {
    pub fn code(&self) -> &'a CodeFacts {
        self.analysis.map_or(&self.kernel.code, |analysis| &analysis.facts)
    }

    pub fn code_detail(&self) -> Option<&'a Code> {
        self.analysis?.detail.as_deref()
    }

    /// A saved report's summary holds only for the block that it was saved with.
    pub fn access_summary(&self) -> Result<&'a AccessSummary, Missing> {
        let request = self.block_request();
        let holds = |saved: &&AccessSummary| saved.block == request.block_shape(saved.has_rows);
        self.code().access_summary.as_deref().filter(holds).ok_or(Missing::Accesses)
    }

    /// A request that states only the block.
    fn block_request(&self) -> CodeRequest {
        let (block, is_bare_count) = match (self.kernel.required_block, self.launch().block) {
            (Some(required), _) => (Some(required), false),
            // Launch bounds only cap a block.
            (None, Some((_, LaunchSource::Declared | LaunchSource::Best)) | None) => (None, false),
            (None, Some((block, _))) => (Some(block), self.launch().is_bare_count),
        };
        CodeRequest { block, is_bare_count, ..CodeRequest::default() }
    }

    /// What to ask of a kernel that is launched at `size`.
    pub fn code_request(&self, needs: Needs, size: &ProblemSize) -> CodeRequest {
        if !needs.work && needs.code < CodeDepth::Accesses {
            return needs.code.into();
        }
        CodeRequest {
            depth: needs.code,
            max_threads: self.kernel.max_threads,
            grid: size.grid,
            arguments: size.packed_arguments().unwrap_or_default(),
            work: needs.work,
            ..self.block_request()
        }
    }
}
