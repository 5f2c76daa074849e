//! The one pipeline: read, select, analyse, judge.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use cubinspect_analysis::diff::Comparison;
use cubinspect_analysis::{Answer, Filter, Survey, profile};
use cubinspect_lint::{Config, ConfigError, Gates, Policy, Reference, Report, Settings, featured};
use cubinspect_model::units::counted;
use cubinspect_model::{
    Arch, ArchFilter, Arguments, CodeDepth, Facts, GlobError, Needs, PathGlobs,
};
use cubinspect_scan::{Images, Input, Options};
use cubinspect_store::baseline::{self, Baseline};
use cubinspect_store::files::{self, FileError};

use crate::analyser::Analyser;
use crate::progress::Progress;

const MAX_CONFIG_BYTES: u64 = 16 << 20;
const MAX_BASELINE_BYTES: u64 = 1 << 30;

/// What a caller asks for. It wins over the configuration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub(crate) config: Option<PathBuf>,
    /// Levels and sections are added to those of the configuration, and targets replace its own.
    pub(crate) settings: Settings,
    pub(crate) filter: Filter,
    pub(crate) excludes: Vec<String>,
    pub(crate) profiles: Vec<PathBuf>,
    pub(crate) lists_ptx: bool,
    pub(crate) assume_arch: Option<Arch>,
    pub(crate) baseline: Option<PathBuf>,
    /// It is never read as an input, even where a folder holds it.
    pub(crate) output: Option<PathBuf>,
    /// What the question needs, beyond what the rules do.
    pub(crate) needs: Needs,
    /// True if the result is for the HTML page.
    pub(crate) has_page: bool,
    pub(crate) progress: Option<Progress>,
}

/// What keeps a session from starting, or from finding its baseline.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("values can be given for at most {} parameters", Arguments::MAX)]
    TooManyArguments,
    #[error("cannot exclude: {0}")]
    Exclude(GlobError),
    #[error("{}:{cause}", path.display())]
    Baseline { path: PathBuf, cause: baseline::Error },
    #[error("there is no baseline at {}\n  help: write it with `cubinspect check --update-baseline`", .0.display())]
    NoBaseline(PathBuf),
    #[error("--update-baseline needs --baseline FILE, or `baseline` in cubinspect.toml")]
    NothingToUpdate,
    #[error("--output would replace {}, which is the configuration or the baseline", .0.display())]
    Overwrite(PathBuf),
    #[error(
        "show needs --kernel PATTERN, or --launched, to choose among {}; `cubinspect report` lists them",
        counted(*.0, "kernel")
    )]
    SeveralKernels(usize),
}

pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) baseline: Option<PathBuf>,
    progress: Option<Progress>,
    filter: Filter,
    options: Options<'static>,
    needs: Needs,
    has_page: bool,
}

/// Two builds, and what changed between them.
pub(crate) struct Compared {
    pub(crate) answer: Answer<Comparison>,
    /// How many kernels `code-change` fails, if it is a gate.
    pub(crate) code_changes: Option<usize>,
    /// The new build's own findings, which have no part in the verdict.
    pub(crate) report: Option<Report>,
}

impl Session {
    pub(crate) fn new(request: Request) -> Result<Session, Fault> {
        let Config { mut settings, exclude, baseline } = match &request.config {
            Some(path) => {
                Config::parse(&path.to_string_lossy(), &files::read_text(path, MAX_CONFIG_BYTES)?)?
            }
            None => Config::default(),
        };
        settings.levels.extend(request.settings.levels);
        settings.sections.extend(request.settings.sections);
        if !request.settings.targets.is_empty() {
            settings.targets = request.settings.targets;
        }
        if settings.has_too_many_arguments() {
            return Err(Fault::TooManyArguments);
        }
        let configured = request
            .config
            .as_ref()
            .zip(baseline)
            .map(|(config, name)| config.with_file_name("").join(name));
        let baseline = request.baseline.or(configured);
        if let Some(output) = &request.output
            && request.config.iter().chain(&baseline).any(|kept| files::is_same_file(output, kept))
        {
            return Err(Fault::Overwrite(output.clone()));
        }
        let options = Options {
            assume_arch: request.assume_arch,
            profiles: request.profiles,
            ptx: request.lists_ptx || request.filter.archs.0.iter().any(|arch| arch.is_virtual),
            excludes: PathGlobs::new(&[exclude, request.excludes].concat())
                .map_err(Fault::Exclude)?,
            ignored_files: request.output.into_iter().chain(baseline.clone()).collect(),
            ..Options::default()
        };
        let Request { filter, needs, has_page, progress, .. } = request;
        Ok(Session { settings, baseline, progress, filter, options, needs, has_page })
    }

    /// Reads each build, and selects and places its kernels. If `analyses_later`, their machine
    /// code stays within reach even though `needs` does not ask for it.
    fn read<const N: usize>(
        &self,
        builds: [&[Input]; N],
        needs: Needs,
        analyses_later: bool,
    ) -> ([(Survey, Policy<'_>); N], Images) {
        // Which image a GPU loads depends on them all.
        let is_whole = needs.every_image || self.filter.gpu.is_some();
        let options = Options {
            archs: if is_whole { ArchFilter::default() } else { self.filter.archs.clone() },
            instructions: needs.instructions,
            keeps_cubins: analyses_later
                || self.settings.has_requirements()
                || self.has_page
                || needs.code > CodeDepth::Spills,
            keeps_ptx: needs.ptx_text,
            progress: self.progress(),
            ..self.options.clone()
        };
        let (facts, images) = cubinspect_scan::scan(builds, &options);
        (facts.map(|facts| self.place(facts)), images)
    }

    fn place(&self, facts: Facts) -> (Survey, Policy<'_>) {
        let facts = profile::with_rows(facts, &self.filter).with_display_names();
        let policy = Policy::new(&self.settings, &facts);
        (policy.survey(facts, self.filter.clone()), policy)
    }

    fn progress(&self) -> Option<&dyn cubinspect_scan::Progress> {
        self.progress.as_ref().map(Progress::for_scan)
    }

    fn analyser<'a>(&'a self, images: &'a Images, policy: &'a Policy<'a>) -> Analyser<'a> {
        Analyser { images, policy, settings: &self.settings, progress: self.progress() }
    }

    /// For a question that no rule has a part in.
    pub(crate) fn survey(&self, inputs: &[Input]) -> (Survey, Policy<'_>, Images) {
        let ([(survey, policy)], images) = self.read([inputs], self.needs, false);
        (survey, policy, images)
    }

    /// Judges a build, and compares it with the baseline if there is one.
    pub(crate) fn check(&self, inputs: &[Input]) -> Result<Report, Fault> {
        let needs = self.settings.needs(self.baseline.is_some()).and(self.needs);
        let needs = if self.baseline.is_some() { needs.and(Needs::COMPARISON) } else { needs };
        let (mut survey, policy, mut reference, images) = match self.open_baseline()? {
            Some(Old::Build(old)) => {
                let ([(mut old, old_policy), (mut new, policy)], images) =
                    self.read([&[old], inputs], needs, true);
                self.analyser(&images, &policy).judged(Some(&mut old), &mut new, needs);
                (new, policy, Some(Reference::of_build(old, &old_policy)), images)
            }
            committed => {
                let ([(mut new, policy)], images) = self.read([inputs], needs, committed.is_some());
                self.analyser(&images, &policy).judged(None, &mut new, needs);
                let reference = match committed {
                    Some(Old::Committed(old)) => Some(Reference::of_baseline(old)),
                    _ => None,
                };
                (new, policy, reference, images)
            }
        };
        let analyser = self.analyser(&images, &policy);
        analyser.required(&mut survey, needs);
        let comparison = reference.as_mut().map(|reference| {
            let first = reference.compare(&survey, &policy);
            if first.to_analyse.is_empty() {
                return first;
            }
            analyser.changed(reference.survey_mut(), &mut survey, &first.to_analyse, needs);
            reference.compare(&survey, &policy)
        });
        let mut report =
            cubinspect_lint::assess(survey, &policy, reference.as_ref().zip(comparison));
        self.feature(&mut report, None, &analyser);
        Ok(report)
    }

    /// Judges the kernels that `show` is asked for, with no baseline. Unless the filter chooses
    /// among them, the input must hold only one.
    pub(crate) fn show(&self, inputs: &[Input]) -> Result<Report, Fault> {
        let needs = self.settings.needs(false).and(self.needs);
        let ([(mut survey, policy)], images) = self.read([inputs], needs, true);
        if self.filter.patterns.is_empty() && !self.filter.launched {
            let names: HashSet<_> = survey.rows().map(|row| &row.kernel.name).collect();
            if names.len() > 1 {
                return Err(Fault::SeveralKernels(names.len()));
            }
        }
        self.analyser(&images, &policy).judged(None, &mut survey, needs);
        Ok(cubinspect_lint::assess(survey, &policy, None))
    }

    /// Chooses the kernels that the HTML page shows in detail, now that all are judged.
    fn feature(&self, report: &mut Report, comparison: Option<&Comparison>, analyser: &Analyser) {
        if self.has_page {
            report.featured = featured::kernels(report, comparison.or(report.comparison.as_ref()));
            let needs = Needs::WORK.and(Needs::code(CodeDepth::Detail));
            let faults = analyser.kernels(&mut report.survey, &report.featured, needs);
            report.caveats.unreadable.extend(faults);
        }
    }

    fn open_baseline(&self) -> Result<Option<Old>, Fault> {
        let Some(path) = &self.baseline else { return Ok(None) };
        if !path.exists() {
            return Err(Fault::NoBaseline(path.to_owned()));
        }
        if path.is_dir() {
            return Ok(Some(Old::Build(Input::Path(path.clone()))));
        }
        let (head, rest) = open(path).map_err(FileError::reading(path))?;
        let whole = head.as_slice().chain(rest);
        if is_baseline(&head) {
            let text =
                files::text_of(whole, MAX_BASELINE_BYTES).map_err(FileError::reading(path))?;
            return Ok(Some(Old::Committed(parse(path, &text)?)));
        }
        if path.is_file() {
            return Ok(Some(Old::Build(Input::Path(path.clone()))));
        }
        // A pipe can be read only once.
        let mut bytes = Vec::new();
        whole.take(MAX_BASELINE_BYTES).read_to_end(&mut bytes).map_err(FileError::reading(path))?;
        let name = path.to_string_lossy().into_owned();
        Ok(Some(Old::Build(Input::bytes(name, bytes.into()))))
    }

    /// Records a whole, successful build in the baseline, and accepts its findings.
    pub(crate) fn update_baseline(&self, inputs: &[Input]) -> Result<Report, Fault> {
        let path = self.baseline.as_ref().ok_or(Fault::NothingToUpdate)?;
        let previous = self.previous_baseline(path)?;
        let needs =
            self.settings.needs(true).and(Needs::COMPARISON).and(Needs::WORK).and(self.needs);
        let ([(mut survey, policy)], images) = self.read([inputs], needs, false);
        let analyser = self.analyser(&images, &policy);
        analyser.judged(None, &mut survey, needs);
        let (mut report, baseline) = cubinspect_lint::record(survey, &policy, &previous);
        let outcome = match baseline {
            Some(baseline) => {
                files::replace(path, |out| write!(out, "{baseline}"))?;
                let own =
                    report.survey.rows().filter(|row| !policy.is_third_party(&row.kernel.name));
                let (kernels, accepted) =
                    (counted(own.count(), "kernel"), counted(report.accepted, "finding"));
                format!("wrote {}: {kernels} recorded, {accepted} accepted", path.display())
            }
            None => format!(
                "{} is left as it was: only a whole, successful build is recorded",
                path.display()
            ),
        };
        report.caveats.notes.push(outcome);
        self.feature(&mut report, None, &analyser);
        Ok(report)
    }

    /// Any file at this path is replaced, so it must be a baseline. With a filter, what the filter
    /// leaves out is kept, so it must be a sound one.
    fn previous_baseline(&self, path: &Path) -> Result<Baseline, Fault> {
        if matches!(path.metadata().map(|file| file.len()), Err(_) | Ok(0)) {
            return Ok(Baseline::default());
        }
        let text = files::read_text(path, MAX_BASELINE_BYTES)?;
        match parse(path, &text) {
            Err(_) if self.filter.is_all() && baseline::is_replaceable(&text) => {
                Ok(Baseline::default())
            }
            outcome => outcome,
        }
    }

    /// What a gate cannot compare makes the answer incomplete.
    pub(crate) fn diff(&self, old: &[Input], new: &[Input], gates: Gates) -> Compared {
        let needs = self.settings.needs(true).and(Needs::COMPARISON).and(self.needs);
        let ([(mut old, _), (mut new, policy)], images) = self.read([old, new], needs, true);
        let analyser = self.analyser(&images, &policy);
        if self.has_page {
            analyser.judged(None, &mut new, needs);
            analyser.required(&mut new, needs);
        }
        let mut comparison = cubinspect_lint::compare_builds(&old, &new, &policy);
        if !comparison.to_analyse.is_empty() {
            analyser.changed(Some(&mut old), &mut new, &comparison.to_analyse, needs);
            comparison = cubinspect_lint::compare_builds(&old, &new, &policy);
        }
        let (answer, code_changes) =
            cubinspect_lint::diff(comparison, [&old, &new], &policy, gates);
        let mut report = self.has_page.then(|| cubinspect_lint::assess(new, &policy, None));
        if let Some(report) = &mut report {
            self.feature(report, Some(&answer.value), &analyser);
        }
        Compared { answer, code_changes, report }
    }
}

/// What a build is compared with.
enum Old {
    Committed(Baseline),
    /// A saved report or a build.
    Build(Input),
}

fn parse(path: &Path, text: &str) -> Result<Baseline, Fault> {
    text.parse().map_err(|cause| Fault::Baseline { path: path.to_owned(), cause })
}

/// The start of a file, and the rest of it.
fn open(path: &Path) -> std::io::Result<(Vec<u8>, File)> {
    let (mut file, mut head) = (File::open(path)?, Vec::new());
    file.by_ref().take(64 << 10).read_to_end(&mut head)?;
    Ok((head, file))
}

fn is_baseline(head: &[u8]) -> bool {
    let mut text = Vec::new();
    files::decoded(head).read_to_end(&mut text).is_ok()
        && baseline::has_title(&String::from_utf8_lossy(&text))
}
