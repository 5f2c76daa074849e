//! `diff`.

use std::path::Path;

use cubinspect_analysis::Answer;
use cubinspect_lint::{Gates, Level, RuleId};
use cubinspect_model::Needs;

use crate::html::Html;
use crate::session::Compared;
use crate::{Diff, Error, Input, Scanner};

impl Scanner {
    /// Gates one build, saved report or baseline on another, as `cubinspect diff --deny regression` does.
    ///
    /// # Errors
    ///
    /// Wherever that command would exit with 2.
    pub fn diff(&self, old: impl AsRef<Path>, new: impl AsRef<Path>) -> Result<Diff, Error> {
        self.clone().deny("regression").compare(old.as_ref(), new.as_ref())
    }

    /// Compares two inputs, as `cubinspect diff` does. A kernel that cannot be compared is a
    /// failure only if the rule `regression` or `code-change` is [denied](Scanner::deny).
    ///
    /// # Errors
    ///
    /// Wherever the command would exit with 2.
    pub fn compare(&self, old: impl Into<Input>, new: impl Into<Input>) -> Result<Diff, Error> {
        let (old, new) = (old.into().0, new.into().0);
        if [&old, &new].iter().all(|side| side.iter().any(cubinspect_scan::Input::is_stdin)) {
            return Err(Error::new("only one side can come from standard input"));
        }
        // As rules, they would ask for a baseline.
        let mut scanner = self.clone();
        let mut is_denied =
            |rule| scanner.request.settings.levels.remove(&rule) == Some(Level::Deny);
        let gates = Gates {
            regression: is_denied(RuleId::Regression),
            code_change: is_denied(RuleId::CodeChange),
        };
        if gates.regression || gates.code_change {
            scanner = scanner.smart_case(false);
        }

        let Compared { answer, code_changes, report } = scanner
            .session(Needs::NOTHING)?
            .diff(old.clone(), new.clone(), gates)
            .map_err(Error::new)?;
        let Answer { value: comparison, caveats } = answer;
        let html = report.map(|report| {
            (
                Html::new(
                    &self.request,
                    &report,
                    old.first().map(cubinspect_scan::Input::name),
                    &new,
                ),
                report,
            )
        });
        let diff = Diff { comparison, caveats, is_gate: gates.regression, code_changes, html };
        self.require_complete(&diff).map(|()| diff)
    }
}
