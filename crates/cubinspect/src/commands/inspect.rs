//! `show`, `size`, `coverage`, `trend` and `bounds`.

use cubinspect_analysis::bounds::kernel_bounds;
use cubinspect_analysis::coverage::{coverage, every_gpu};
use cubinspect_analysis::size::size;
use cubinspect_analysis::trend::Tracker;
use cubinspect_lint::RuleId;
use cubinspect_model::{Caveats, CodeDepth, Needs};

use crate::answer::Body;
use crate::session::Session;
use crate::{Answer, Error, Input, Scanner, input};

/// Each fails wherever its command would exit with 2.
impl Scanner {
    /// Everything about one kernel: what limits it, where it spills, what to change. Choose among
    /// several with [`kernel`](Scanner::kernel) or [`launched`](Scanner::launched).
    pub fn show(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Answer, Error> {
        let is_listed = self.listing || self.listed_loop.is_some();
        let depth = if is_listed { CodeDepth::Listing } else { CodeDepth::Detail };
        let mut session =
            self.session(Needs::INSTRUCTIONS.and(Needs::WORK).and(Needs::code(depth)))?;
        // No baseline is read here.
        session.settings.levels.remove(&RuleId::Regression);
        let mut report = session.show(&input::collect(inputs)).map_err(Error::new)?;
        if let Some(choice) = &self.listed_loop
            && !report.survey.limit_listings(choice)
            && report.caveats.is_complete()
        {
            return Err(Error::new("--loop matches no loop; `show` without it lists them"));
        }
        let caveats = report.caveats.clone();
        self.answer(Body::Show(Box::new(report)), caveats)
    }

    /// Which kernels, templates and architectures make a binary big.
    pub fn size(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Answer, Error> {
        let answer = size(&self.session(Needs::INSTRUCTIONS)?.survey(&input::collect(inputs)).0);
        self.answer(Body::Size(Box::new(answer.value)), answer.caveats)
    }

    /// Which of the [GPUs](Scanner::gpu), or else of all, run the code natively, by JIT or not at all.
    pub fn coverage(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Answer, Error> {
        let session = Session::new(self.request(Needs::NOTHING)?).map_err(Error::new)?;
        let has_named_gpus = !self.gpus.is_empty();
        let gpus = if has_named_gpus { self.gpus.clone() } else { every_gpu() };
        let (survey, ..) = session.survey(&input::collect(inputs));
        let answer = coverage(&survey, &gpus, &session.settings.variants);
        self.answer(Body::Coverage { coverage: answer.value, has_named_gpus }, answer.caveats)
    }

    /// How the metrics moved over builds or saved reports, given the oldest first.
    pub fn trend(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Answer, Error> {
        let (session, mut tracker) = (self.session(Needs::OCCUPANCY)?, Tracker::default());
        for input in input::collect(inputs) {
            tracker.add(input.name().to_string(), &session.survey(&[input]).0);
        }
        let answer = tracker.finish();
        self.answer(Body::Trend(answer.value), answer.caveats)
    }

    /// The register caps at which each kernel gains a block, and their `__launch_bounds__`.
    pub fn bounds(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Answer, Error> {
        let answer =
            kernel_bounds(&self.session(Needs::OCCUPANCY)?.survey(&input::collect(inputs)).0);
        self.answer(Body::Bounds(answer.value), answer.caveats)
    }

    pub(super) fn answer(&self, body: Body, caveats: Caveats) -> Result<Answer, Error> {
        let answer = Answer { body, caveats };
        self.require_complete(&answer).map(|()| answer)
    }
}
