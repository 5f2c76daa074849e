//! `report` and `check`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cubinspect_analysis::order::Sort;
use cubinspect_lint as lint;
use cubinspect_model::{CodeDepth, Needs, Unanswered, metric};

use crate::html::Html;
use crate::session::Session;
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
        let mut needs = match self.format {
            None | Some(Format::Json | Format::Html) => Needs::INSTRUCTIONS,
            Some(_) => Needs::NOTHING,
        };
        if self.code || self.sort == Some(Sort::By(&metric::LIVE_REGISTERS)) {
            needs = needs.and(Needs::code(CodeDepth::Pressure));
        }
        if self.code {
            needs = needs.and(Needs::WORK);
        }
        let session = match mode {
            Mode::Report => self.session(needs)?,
            _ => {
                let mut gate = self.clone().smart_case(false);
                gate.request.lists_only_findings = self.format == Some(Format::Text);
                gate.session(needs)?
            }
        };
        let mut inner = match mode {
            Mode::Update => session.update_baseline(inputs),
            Mode::Report | Mode::Check => session.check(inputs),
        }
        .map_err(Error::new)?;
        inner.labels.extend(self.labels.clone());
        let by_label = match self.format {
            Some(Format::OpenMetrics) => self.by_label(&session, &mut inner)?,
            _ => Vec::new(),
        };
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

    /// A report for each set of labels among the saved reports, if they differ. Reading them
    /// together has merged their kernels, so each set is read again.
    fn by_label(
        &self,
        session: &Session,
        whole: &mut lint::Report,
    ) -> Result<Vec<lint::Report>, Error> {
        let facts = whole.survey.facts();
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for (file, own) in &facts.differing_reports {
            let path = PathBuf::from(&**file);
            if !path.is_file() || !facts.counts.has_only_reports {
                whole.caveats.unanswered.push(Unanswered::new(
                    None,
                    "the metrics of reports with different labels cannot be kept apart".to_owned(),
                    "pass only the reports, as files: none in an archive or a pipe",
                ));
                return Ok(Vec::new());
            }
            let mut labels = own.clone();
            labels.extend(whole.labels.clone());
            sets.entry(labels).or_default().push(cubinspect_scan::Input::Path(path));
        }
        let check = |(labels, files): (_, Vec<_>)| {
            let mut part = session.check(&files).map_err(Error::new)?;
            // A report that could not be read may belong to any set.
            part.caveats.unreadable.extend_from_slice(&facts.caveats.unreadable);
            part.labels = labels;
            Ok(part)
        };
        sets.into_iter().map(check).collect()
    }
}
