//! `diff`.

use std::path::Path;

use cubinspect_analysis::Answer;
use cubinspect_lint::{Level, RuleId};
use cubinspect_model::Needs;

use crate::html::{self, Html};
use crate::session::Compared;
use crate::{Diff, Error, Format, Input, Scanner};

impl Scanner {
    /// Gates one build or saved report on another, as `cubinspect diff --deny regression` does.
    ///
    /// # Errors
    ///
    /// Wherever that command would exit with 2.
    pub fn diff(&self, old: impl AsRef<Path>, new: impl AsRef<Path>) -> Result<Diff, Error> {
        self.clone().deny("regression").compare(old.as_ref(), new.as_ref())
    }

    /// Compares two inputs, as `cubinspect diff` does. A kernel that cannot be compared is a
    /// failure only if the rule `regression` is [denied](Scanner::deny).
    ///
    /// # Errors
    ///
    /// Wherever the command would exit with 2.
    pub fn compare(&self, old: impl Into<Input>, new: impl Into<Input>) -> Result<Diff, Error> {
        let (old, new) = (old.into().0, new.into().0);
        if old == new && old.as_os_str() == "-" {
            return Err(Error::new("only one side can come from standard input"));
        }
        // As a rule, it would ask for a baseline.
        let mut scanner = self.clone();
        let level = scanner.request.settings.levels.remove(&RuleId::Regression);
        let (is_gate, is_html) = (level == Some(Level::Deny), self.format == Some(Format::Html));

        let paths = std::slice::from_ref(&new);
        let session = scanner.session(if is_html { html::needs(paths) } else { Needs::NOTHING })?;
        let Compared { answer, report } = session.diff(&old, &new, is_gate, is_html);
        let Answer { value: comparison, caveats } = answer;
        let html = report.map(|report| {
            let old = Some((old.as_path(), &comparison));
            (Html::new(&session, paths, &self.request.excludes, &report, old), report)
        });
        let diff = Diff { comparison, caveats, is_gate, html };
        self.require_complete(&diff).map(|()| diff)
    }
}
