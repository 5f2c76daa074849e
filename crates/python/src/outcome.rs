//! The three questions, and their result. Whatever the library refuses is a `ValueError`.

use std::ffi::OsString;
use std::sync::Arc;

use clap::Args;
use cubinspect::flags::{CheckFlags, DiffFlags, ReportFlags};
use cubinspect::{Error, Format, Input, Output, Progress, Scanner, WriteOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::options::{self, Parser};
use crate::source::Source;
use crate::worker::Worker;

#[pyclass(frozen, module = "cubinspect._native")]
pub(crate) struct Outcome {
    result: Arc<dyn Output + Send + Sync>,
    /// True where the command would exit with 1.
    #[pyo3(get)]
    fails: bool,
    format: Format,
    top: Option<usize>,
    worker: Worker,
}

#[pymethods]
impl Outcome {
    #[getter]
    fn failures(&self) -> Vec<String> {
        self.result.failures()
    }

    #[getter]
    fn notes(&self) -> &[String] {
        self.result.notes()
    }

    fn render(&self, py: Python, format: Option<&str>) -> PyResult<String> {
        let format = format.map_or(Ok(self.format), options::format).map_err(refusal)?;
        let (result, mut options) = (self.result.clone(), WriteOptions::default());
        options.top = self.top;
        options.update_command = Some("cubinspect.check(..., update_baseline=True)".to_owned());
        let write = move || {
            let mut text = Vec::new();
            result.write(&mut text, format, &options).map(|()| text)
        };
        let text = self.worker.run(py, &Progress::default(), write)?.map_err(refusal)?;
        String::from_utf8(text).map_err(refusal)
    }
}

#[pyfunction]
pub(crate) fn report(py: Python, sources: Vec<Source>, flags: Vec<OsString>) -> PyResult<Outcome> {
    static PARSER: Parser<ReportFlags> = Parser::new();
    let options = PARSER.parse(&flags)?;
    let (scanner, top) = (options.flags.scanner(&options), options.flags.length.top());
    let worker = worker(&sources, &options.flags, options.jobs);
    let input = Input::from_iter(sources);
    let report = ask(py, worker, scanner, |scanner| scanner.scan([input]))?;
    Ok(Outcome { fails: false, result: Arc::new(report), format: options.format, top, worker })
}

#[derive(Args)]
struct Check {
    #[command(flatten)]
    report: ReportFlags,

    #[command(flatten)]
    check: CheckFlags,
}

#[pyfunction]
pub(crate) fn check(py: Python, sources: Vec<Source>, flags: Vec<OsString>) -> PyResult<Outcome> {
    static PARSER: Parser<Check> = Parser::new();
    let options = PARSER.parse(&flags)?;
    let Check { report, check: CheckFlags { update_baseline, locked } } = &options.flags;
    let (scanner, top) = (report.scanner(&options).locked(*locked), report.length.top());
    let worker = worker(&sources, report, options.jobs);
    let question = if *update_baseline { Scanner::update_baseline } else { Scanner::check };
    let input = Input::from_iter(sources);
    let report = ask(py, worker, scanner, move |scanner| question(scanner, [input]))?;
    let fails = report.errors() > 0;
    Ok(Outcome { fails, result: Arc::new(report), format: options.format, top, worker })
}

#[pyfunction]
pub(crate) fn diff(
    py: Python,
    old: Vec<Source>,
    new: Vec<Source>,
    flags: Vec<OsString>,
) -> PyResult<Outcome> {
    static PARSER: Parser<DiffFlags> = Parser::new();
    let options = PARSER.parse(&flags)?;
    let (scanner, top) = (options.flags.scanner(&options), options.flags.length.top());
    // Estimating the work of even a small kernel can take long.
    let worker = Worker::new(None, options.jobs);
    let [old, new] = [old, new].map(Input::from_iter);
    let diff = ask(py, worker, scanner, |scanner| scanner.compare(old, new))?;
    Ok(Outcome { fails: diff.fails(), result: Arc::new(diff), format: options.format, top, worker })
}

fn worker(sources: &[Source], flags: &ReportFlags, jobs: Option<u16>) -> Worker {
    let bytes: Option<u64> = sources.iter().map(Source::size).sum();
    Worker::new(bytes.filter(|_| !flags.names_further_inputs()), jobs)
}

fn ask<T: Send + 'static>(
    py: Python,
    worker: Worker,
    scanner: Scanner,
    question: impl FnOnce(&Scanner) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let progress = Progress::default();
    let scanner = scanner.progress(&progress);
    worker.run(py, &progress, move || question(&scanner))?.map_err(refusal)
}

fn refusal(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}
