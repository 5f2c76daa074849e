//! The one pipeline: read, select, analyse, judge.

use std::collections::HashSet;
use std::path::PathBuf;

use cubinspect_analysis::diff::Comparison;
use cubinspect_analysis::{Answer, Filter, Survey, profile};
use cubinspect_lint::{
    Config, ConfigError, Gates, Policy, Reference, Report, Settings, Snapshot, featured,
};
use cubinspect_model::units::counted;
use cubinspect_model::{
    Arch, ArchFilter, Arguments, CodeDepth, Facts, GlobError, Needs, PathGlobs, Unanswered,
};
use cubinspect_scan::{Images, Input, Options, Profiles};
use cubinspect_store::files::{self, FileError};

use crate::analyser::Analyser;
use crate::baseline_file::{self, Opened, Update};
use crate::progress::Progress;

const MAX_CONFIG_BYTES: u64 = 16 << 20;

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
    /// True if saved reports with different labels are also judged apart.
    pub(crate) splits_labels: bool,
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
    #[error(transparent)]
    Baseline(#[from] baseline_file::Error),
    #[error("the HTML page shows the new build, which a baseline is not; choose another format")]
    PageOfBaseline,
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
        settings.denies_warnings = request.settings.denies_warnings;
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
            splits_labels: request.splits_labels,
            assume_arch: request.assume_arch,
            profiles: Profiles::new(request.profiles),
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
            occupancy: needs.occupancy || !self.options.profiles.is_empty(),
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
        Analyser { images, policy, progress: self.progress() }
    }

    /// For a question that no rule has a part in.
    pub(crate) fn survey(&self, inputs: &[Input]) -> (Survey, Policy<'_>, Images) {
        let ([(survey, policy)], images) = self.read([inputs], self.needs, false);
        (survey, policy, images)
    }

    /// Judges a build, and compares it with the baseline if there is one. Also returns a report for
    /// each set of labels among saved reports, if they differ and are to be kept apart.
    pub(crate) fn check(&self, inputs: &[Input]) -> Result<(Report, Vec<Report>), Fault> {
        let needs = self.settings.needs(self.baseline.is_some()).and(self.needs);
        let needs = if self.baseline.is_some() { needs.and(Needs::COMPARISON) } else { needs };
        let (survey, policy, mut reference, images) = match self.open_baseline()? {
            Some(Opened::Build(old)) => {
                let ([(mut old, old_policy), (mut new, policy)], images) =
                    self.read([&old, inputs], needs, true);
                self.analyser(&images, &policy).judged(Some(&mut old), &mut new, needs);
                (new, policy, Some(Reference::of_build(old, &old_policy)), images)
            }
            committed => {
                let ([(mut new, policy)], images) = self.read([inputs], needs, committed.is_some());
                self.analyser(&images, &policy).judged(None, &mut new, needs);
                let reference = match committed {
                    Some(Opened::Baseline(old)) => Some(Reference::of_baseline(old)),
                    _ => None,
                };
                (new, policy, reference, images)
            }
        };
        let mut judge = |mut survey: Survey, policy: &Policy| {
            let analyser = self.analyser(&images, policy);
            analyser.required(&mut survey, needs);
            let comparison = reference.as_mut().map(|reference| {
                let first = reference.compare(&survey, policy);
                let sides = [reference.old.survey_mut(), Some(&mut survey)];
                let has_more = analyser.changed(sides, &first.to_analyse, needs);
                if has_more { reference.compare(&survey, policy) } else { first }
            });
            let mut report =
                cubinspect_lint::assess(survey, policy, reference.as_ref().zip(comparison));
            self.feature(&mut report, None, &analyser);
            report
        };
        let mut whole = judge(survey, &policy);
        let facts = whole.survey.facts();
        if !facts.by_label.is_empty() && !facts.counts.has_only_reports {
            let message = "the metrics of reports with different labels cannot be kept apart";
            let gap = Unanswered::new(None, message.to_owned(), "pass only the reports");
            whole.caveats.unanswered.push(gap);
            return Ok((whole, Vec::new()));
        }
        let parts = facts.by_label.iter().map(|part| {
            // A report that could not be read may belong to any set.
            let mut part = part.clone();
            part.caveats.unreadable.clone_from(&facts.caveats.unreadable);
            let (survey, policy) = self.place(part);
            judge(survey, &policy)
        });
        let parts = parts.collect();
        Ok((whole, parts))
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

    fn open_baseline(&self) -> Result<Option<Opened>, Fault> {
        match &self.baseline {
            Some(path) if !path.exists() => Err(Fault::NoBaseline(path.clone())),
            Some(path) => Ok(Some(baseline_file::open(vec![Input::Path(path.clone())])?)),
            None => Ok(None),
        }
    }

    /// Records a whole, successful build in the baseline, and accepts its findings.
    pub(crate) fn update_baseline(&self, inputs: &[Input]) -> Result<Report, Fault> {
        let path = self.baseline.as_ref().ok_or(Fault::NothingToUpdate)?;
        let (update, previous) = Update::begin(path, !self.filter.is_all())?;
        let needs = self.settings.needs(true).and(Needs::COMPARISON).and(self.needs);
        let ([(mut survey, policy)], images) = self.read([inputs], needs.and(Needs::WORK), false);
        let analyser = self.analyser(&images, &policy);
        analyser.recorded(&mut survey, needs);
        let (mut report, baseline) = cubinspect_lint::record(survey, &policy, previous);
        let outcome = match baseline {
            Some(baseline) => {
                update.finish(&baseline)?;
                let own =
                    report.survey.rows().filter(|row| !policy.is_third_party(&row.kernel.name));
                let (kernels, accepted) =
                    (counted(own.count(), "kernel"), counted(report.accepted, "finding"));
                let worse = report.comparison.as_ref().map_or(0, |changes| changes.summary.worse);
                let worse =
                    (worse > 0).then(|| format!("; {} got worse", counted(worse, "kernel")));
                let (path, worse) = (path.display(), worse.unwrap_or_default());
                format!("wrote {path}: {kernels} recorded, {accepted} accepted{worse}")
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

    /// Reads the sides of a comparison, and the policy of the last build among them.
    fn read_sides(&self, sides: [Opened; 2], needs: Needs) -> ([Snapshot; 2], Policy<'_>, Images) {
        let build = |survey| Snapshot::Build(Box::new(survey));
        match sides {
            [Opened::Build(old), Opened::Build(new)] => {
                let ([(old, _), (new, policy)], images) = self.read([&old, &new], needs, true);
                ([build(old), build(new)], policy, images)
            }
            [Opened::Baseline(old), Opened::Build(new)] => {
                let ([(new, policy)], images) = self.read([&new], needs, true);
                ([Snapshot::Baseline(old), build(new)], policy, images)
            }
            [Opened::Build(old), Opened::Baseline(new)] => {
                let ([(old, policy)], images) = self.read([&old], needs, true);
                ([build(old), Snapshot::Baseline(new)], policy, images)
            }
            [Opened::Baseline(old), Opened::Baseline(new)] => {
                let (([], images), none) = (self.read([], needs, false), Facts::default());
                ([old, new].map(Snapshot::Baseline), Policy::new(&self.settings, &none), images)
            }
        }
    }

    /// What a gate cannot compare makes the answer incomplete.
    pub(crate) fn diff(
        &self,
        old: Vec<Input>,
        new: Vec<Input>,
        gates: Gates,
    ) -> Result<Compared, Fault> {
        let sides = [baseline_file::open(old)?, baseline_file::open(new)?];
        if self.has_page && matches!(sides[1], Opened::Baseline(_)) {
            return Err(Fault::PageOfBaseline);
        }
        let needs = self.settings.needs(true).and(Needs::COMPARISON).and(self.needs);
        let ([mut old, mut new], policy, images) = self.read_sides(sides, needs);
        let analyser = self.analyser(&images, &policy);
        if let Some(new) = new.survey_mut().filter(|_| self.has_page) {
            analyser.judged(None, new, needs);
            analyser.required(new, needs);
        }
        let mut comparison = old.compare(&new, &self.filter, &policy);
        if analyser.changed([old.survey_mut(), new.survey_mut()], &comparison.to_analyse, needs) {
            comparison = old.compare(&new, &self.filter, &policy);
        }
        let (answer, code_changes) =
            cubinspect_lint::diff(comparison, [&old, &new], &policy, gates);
        let mut report = match new {
            Snapshot::Build(new) if self.has_page => {
                Some(cubinspect_lint::assess(*new, &policy, None))
            }
            _ => None,
        };
        if let Some(report) = &mut report {
            self.feature(report, Some(&answer.value), &analyser);
        }
        Ok(Compared { answer, code_changes, report })
    }
}
