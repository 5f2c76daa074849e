//! `launch`.

use cubinspect_analysis::launches::{Device, Question, launches};
use cubinspect_gpu::Gpu;
use cubinspect_model::Needs;

use crate::answer::Body;
use crate::session::Session;
use crate::{Answer, Error, Input, Scanner, input};

/// The flags that only `cubinspect launch` has. Start from the default, and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// The GPU's SMs. With [`Scanner::arch`] it describes a GPU that is not known by name.
    pub sm_count: Option<u32>,
    /// The threads to cover along x, y and z. `None` if that is known only at run time.
    pub problem: Option<[u64; 3]>,
    /// Whether to divide the problem among the GPUs, in proportion to their SMs.
    pub split: bool,
    /// Dynamic shared memory for each thread, on top of that for each block.
    pub dynamic_shared_bytes_per_thread: u64,
}

impl Scanner {
    /// Which block and grid suit each kernel on each of the [GPUs](Scanner::gpu).
    ///
    /// # Errors
    ///
    /// Wherever `cubinspect launch` would exit with 2.
    pub fn launch(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
        options: &LaunchOptions,
    ) -> Result<Answer, Error> {
        let (mut request, mut gpus) = (self.request(Needs::OCCUPANCY)?, self.gpus.clone());
        if options.sm_count == Some(0) || options.problem.is_some_and(|shape| shape.contains(&0)) {
            return Err(Error::new("the SM count and each axis of the problem must be at least 1"));
        }
        if gpus.is_empty() {
            // Then --arch names the GPU, which may load an image for an earlier architecture.
            gpus.extend(request.filter.archs.0.drain(..).map(Gpu::of_arch));
        }
        if gpus.is_empty() {
            return Err(Error::new(
                "name a GPU with --gpu, or describe one with --arch and --sm-count",
            ));
        }
        let device = |gpu: Gpu| match options.sm_count.or(gpu.sm_count) {
            Some(sm_count) => Ok(Device { gpu, sm_count }),
            None => Err(format!("{} needs --sm-count, or name the GPU with --gpu", gpu.name)),
        };
        let question = Question {
            devices: gpus.into_iter().map(device).collect::<Result<_, _>>().map_err(Error::new)?,
            problem: options.problem,
            shared_bytes_per_thread: options.dynamic_shared_bytes_per_thread,
            split: options.split,
        };
        let session = Session::new(request).map_err(Error::new)?;
        let (survey, policy, _) = session.survey(&input::collect(inputs));
        let answer = launches(&survey, &question, |kernel| policy.for_kernel(kernel).launch);
        self.answer(Body::Launch(answer.value), answer.caveats)
    }
}
