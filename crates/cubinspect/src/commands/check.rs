//! `report` and `check`.

use cubinspect_analysis::order::Sort;
use cubinspect_model::{CodeDepth, Needs, metric};

use crate::html::Html;
use crate::{Error, Format, Input, Report, Scanner, input};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Report,
    Check,
    Update,
}

impl Scanner {
    /// Reads files and folders, as `cubinspect report` does.
    ///
    /// # Errors
    ///
    /// Wherever the command would exit with 2: a setting is wrong, something cannot be read, or
    /// no kernel is found. What could be read is in [`Error::partial_report`].
    pub fn scan(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Report, Error> {
        self.report(&input::collect(inputs), Mode::Report)
    }

    /// The same, written as `cubinspect check` writes it. It passes if [`Report::errors`] is 0.
    ///
    /// # Errors
    ///
    /// Those of [`Scanner::scan`].
    pub fn check(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Report, Error> {
        self.report(&input::collect(inputs), Mode::Check)
    }

    /// Records a build in the baseline, as `check --update-baseline` does. If the report has an
    /// error, the build failed and the baseline is left as it was.
    ///
    /// # Errors
    ///
    /// Those of [`Scanner::scan`], and if there is no baseline to update or it cannot be written.
    pub fn update_baseline(
        &self,
        inputs: impl IntoIterator<Item = impl Into<Input>>,
    ) -> Result<Report, Error> {
        if self.request.filter.launched {
            return Err(Error::new("--update-baseline cannot be used with --launched"));
        }
        self.report(&input::collect(inputs), Mode::Update)
    }

    fn report(&self, inputs: &[cubinspect_scan::Input], mode: Mode) -> Result<Report, Error> {
        let mut needs = match (self.format, mode) {
            (None | Some(Format::Json | Format::Html), _) => {
                Needs::INSTRUCTIONS.and(Needs::OCCUPANCY)
            }
            // It lists findings, and no table of kernels.
            (Some(Format::Text), Mode::Check) => Needs::NOTHING,
            _ => Needs::OCCUPANCY,
        };
        if self.code || self.sort == Some(Sort::By(&metric::LIVE_REGISTERS)) {
            needs = needs.and(Needs::code(CodeDepth::Pressure));
        }
        if self.code {
            needs = needs.and(Needs::WORK);
        }
        let session = match mode {
            Mode::Report => self.session(needs)?,
            _ => self.clone().smart_case(false).session(needs)?,
        };
        let (mut inner, mut by_label) = match mode {
            Mode::Update => session.update_baseline(inputs).map(|report| (report, Vec::new())),
            Mode::Report | Mode::Check => session.check(inputs),
        }
        .map_err(Error::new)?;
        for report in by_label.iter_mut().chain([&mut inner]) {
            report.labels.extend(self.labels.clone());
        }
        let html = (self.format == Some(Format::Html)).then(|| {
            let old = session.baseline.as_ref().filter(|_| inner.comparison.is_some());
            Html::new(&self.request, &inner, old.map(|old| old.to_string_lossy().into()), inputs)
        });
        let (is_check, can_be_saved) = (mode != Mode::Report, needs.instructions);
        let report = Report { inner, by_label, is_check, can_be_saved, sort: self.sort, html };
        match self.require_complete(&report) {
            Ok(()) => Ok(report),
            Err(error) => Err(Error { report: Some(Box::new(report)), ..error }),
        }
    }
}
