//! The one pipeline, which the commands and the library both call: options, facts, survey, verdict.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use cubinspect_analysis::compare::Comparison;
use cubinspect_analysis::{Answer, Filter, Survey, workload};
use cubinspect_lint::{Config, ConfigError, Policy, Reference, Report, Settings};
use cubinspect_model::units::counted;
use cubinspect_model::{Arch, ArchFilter, CodeDepth, Facts, GlobError, Needs, PathGlobs};
use cubinspect_scan::Options;
use cubinspect_store::baseline::{self, Baseline};
use cubinspect_store::files::{self, FileError};

use crate::progress::Progress;

const MAX_CONFIG_BYTES: u64 = 16 << 20;
/// Up to this much machine code, `diff` looks for bank conflicts though no rule asks for them.
const MAX_UNASKED_CODE_BYTES: u64 = 16 << 20;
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
    pub(crate) progress: Option<Progress>,
}

/// What keeps a session from starting, or from finding its baseline.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Config(#[from] ConfigError),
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
}

pub(crate) struct Session {
    pub(crate) settings: Settings,
    pub(crate) baseline: Option<PathBuf>,
    progress: Option<Progress>,
    filter: Filter,
    options: Options<'static>,
    needs: Needs,
}

/// Two builds, and what changed between them.
pub(crate) struct Compared {
    pub(crate) answer: Answer<Comparison>,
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
        let (filter, needs) = (request.filter, request.needs);
        Ok(Session { settings, baseline, progress: request.progress, filter, options, needs })
    }

    fn options(&self, needs: Needs) -> Options<'static> {
        let needs = needs.and(self.needs);
        // Which image a GPU loads depends on them all.
        let is_whole =
            needs.every_image || self.filter.gpu.is_some() || !self.options.profiles.is_empty();
        let mut detailed = self.filter.patterns.clone();
        // Which kernels ran is only known once all is read.
        detailed.extend((self.filter.launched && detailed.is_empty()).then(|| "*".into()));
        Options {
            archs: if is_whole { ArchFilter::default() } else { self.filter.archs.clone() },
            decode_code: needs.instructions,
            keeps_ptx_text: needs.ptx_text,
            code_depth: needs.code,
            detailed,
            ..self.options.clone()
        }
    }

    fn scan(&self, paths: &[PathBuf], options: &Options) -> Facts {
        let progress = self.progress.as_ref().map(Progress::for_scan);
        cubinspect_scan::scan(paths, &Options { progress, ..options.clone() })
    }

    fn place(&self, facts: Facts) -> (Survey, Policy<'_>) {
        let facts = workload::with_rows(facts, &self.filter).with_display_names();
        let policy = Policy::new(&self.settings, &facts);
        (policy.survey(facts, self.filter.clone()), policy)
    }

    fn read(&self, paths: &[PathBuf], needs: Needs) -> (Survey, Policy<'_>) {
        self.read_with(paths, self.options(needs))
    }

    fn read_with(&self, paths: &[PathBuf], options: Options) -> (Survey, Policy<'_>) {
        let mut facts = self.scan(paths, &options);
        // Only now is a profile among the paths known, whose GPU may load what `--arch` left out.
        if !facts.profiles.is_empty() && facts.counts.images_filtered > 0 && can_read_again(paths) {
            facts = self.scan(paths, &Options { archs: ArchFilter::default(), ..options });
        }
        self.place(facts)
    }

    /// For a question that no rule has a part in.
    pub(crate) fn survey(&self, paths: &[PathBuf]) -> (Survey, Policy<'_>) {
        self.read(paths, Needs::NOTHING)
    }

    /// Judges a build, and holds it against the baseline if there is one.
    pub(crate) fn check(&self, paths: &[PathBuf]) -> Result<Report, Fault> {
        let needs = self.settings.needs(self.baseline.is_some());
        let needs = if self.baseline.is_some() { needs.and(Needs::COMPARISON) } else { needs };
        let reference =
            self.baseline.as_ref().map(|path| self.reference(path, needs)).transpose()?;
        let (survey, policy) = self.read(paths, needs);
        Ok(cubinspect_lint::assess(survey, &policy, reference.as_ref()))
    }

    /// Reads and judges again, as `show` would for these kernels. `None` if that can add nothing.
    pub(crate) fn look_closer(
        &self,
        paths: &[PathBuf],
        rows: &[cubinspect_analysis::Row],
    ) -> Option<Report> {
        use cubinspect_model::KernelKind;

        let needs = self.settings.needs(false).and(Needs::code(CodeDepth::Detail));
        let mut options = self.options(needs);
        let cubins = rows.iter().filter(|row| row.kernel.kind == KernelKind::Cubin);
        options.detailed_symbols = cubins.filter_map(|row| row.kernel.symbol().cloned()).collect();
        if options.detailed_symbols.is_empty() || !can_read_again(paths) {
            return None;
        }
        let (survey, policy) = self.read_with(paths, options);
        Some(cubinspect_lint::assess(survey, &policy, None))
    }

    /// A committed baseline, or else a saved report or a build.
    fn reference(&self, path: &Path, needs: Needs) -> Result<Reference, Fault> {
        if !path.exists() {
            return Err(Fault::NoBaseline(path.to_owned()));
        }
        // A pipe can be read only once.
        let mut piped = None;
        if !path.is_dir() {
            let (head, rest) = open(path).map_err(FileError::reading(path))?;
            let mut bytes = head.as_slice().chain(rest);
            if is_baseline(&head) {
                let text =
                    files::text_of(bytes, MAX_BASELINE_BYTES).map_err(FileError::reading(path))?;
                return Ok(Reference::of_baseline(&parse(path, &text)?, self.filter.clone()));
            }
            if !path.is_file() {
                let mut whole = Vec::new();
                bytes
                    .by_ref()
                    .take(MAX_BASELINE_BYTES)
                    .read_to_end(&mut whole)
                    .map_err(FileError::reading(path))?;
                piped = Some(cubinspect_scan::scan_bytes(
                    &path.to_string_lossy(),
                    &whole,
                    &self.options(needs),
                ));
            }
        }
        let facts = piped.unwrap_or_else(|| self.scan(&[path.to_owned()], &self.options(needs)));
        let (survey, policy) = self.place(facts);
        Ok(Reference::of_build(survey, &policy))
    }

    /// Records a whole, successful build in the baseline, and accepts its findings.
    pub(crate) fn update_baseline(&self, paths: &[PathBuf]) -> Result<Report, Fault> {
        let path = self.baseline.as_ref().ok_or(Fault::NothingToUpdate)?;
        let previous = self.previous_baseline(path)?;
        let (survey, policy) = self.read(paths, self.settings.needs(true).and(Needs::COMPARISON));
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

    /// If `is_gate`, what cannot be compared makes the answer incomplete.
    pub(crate) fn diff(
        &self,
        old: &Path,
        new: &Path,
        is_gate: bool,
        wants_findings: bool,
    ) -> Compared {
        let needs = self.settings.needs(true).and(Needs::COMPARISON);
        // For the costly instructions that an edit brought.
        let needs = needs.and(Needs::code(CodeDepth::Costs));
        let paths = [old, new];
        let read = |needs| paths.map(|path| self.read(&[path.to_owned()], needs));
        let mut sides = read(needs);
        // Addresses take many times longer to follow, so a large build needs a rule that asks.
        let code_bytes = |survey: &Survey| -> u64 {
            survey.facts().kernels.iter().filter_map(|kernel| kernel.code_bytes).sum()
        };
        if needs.code < CodeDepth::Accesses
            && sides
                .iter()
                .all(|(survey, _)| (1..=MAX_UNASKED_CODE_BYTES).contains(&code_bytes(survey)))
            && paths.iter().all(|path| path.is_file() || path.is_dir())
        {
            sides = read(needs.and(Needs::code(CodeDepth::Accesses)));
        }
        let [(old, _), (new, policy)] = sides;
        let answer = cubinspect_lint::diff(&old, &new, &policy, is_gate);
        Compared {
            answer,
            report: wants_findings.then(|| cubinspect_lint::assess(new, &policy, None)),
        }
    }
}

/// A pipe can be read only once.
pub(crate) fn can_read_again(paths: &[PathBuf]) -> bool {
    paths.iter().all(|path| path.is_file() || path.is_dir())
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
