//! From options to a report: the configuration, the scan and the judging.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cubinspect_lint::{Config, Selection, Settings};
use cubinspect_model::{ArchFilter, Report};
use cubinspect_scan::{Excludes, Options};

use super::args::{Input, Launch};
use super::{files, progress};

const CONFIG_NAME: &str = "cubinspect.toml";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// All that one command has settled before it reads anything.
pub(crate) struct Run {
    pub(crate) settings: Settings,
    pub(crate) selection: Selection,
    pub(crate) options: Options<'static>,
    /// The baseline that the configuration names.
    pub(crate) baseline: Option<PathBuf>,
}

impl Run {
    /// `output` is never read as an input, even where a folder holds it.
    pub(crate) fn new(input: &Input, launch: &Launch, output: Option<&Path>) -> Result<Run> {
        let path = input.config.clone().or_else(|| find_config().filter(|_| !input.no_config));
        let mut config = Config::default();
        if let Some(path) = &path {
            let text = files::read_text(path, MAX_CONFIG_BYTES)?;
            config = Config::parse(&path.to_string_lossy(), &text)
                .map_err(|message| anyhow!(message))?;
        }
        launch.apply(&mut config.settings);
        let excludes = Excludes::new(&[config.exclude, input.exclude.clone()].concat());
        Ok(Run {
            settings: config.settings,
            selection: Selection {
                patterns: input.kernel.clone(),
                archs: ArchFilter(input.arch.clone()),
                gpu: None,
            },
            options: Options {
                assume_arch: input.assume_arch,
                ptx: input.ptx || input.arch.iter().any(|arch| arch.is_virtual),
                excludes: excludes.map_err(|message| anyhow!("cannot exclude {message}"))?,
                ignored_files: output.into_iter().map(Path::to_owned).collect(),
                ..Options::default()
            },
            baseline: path
                .zip(config.baseline)
                .map(|(config, baseline)| config.with_file_name("").join(baseline)),
        })
    }

    /// For a command that shows no findings: the configuration gives only launches and exclusions.
    pub(crate) fn without_rules(self) -> Run {
        Run { settings: self.settings.without_rules(), ..self }
    }

    pub(crate) fn scan(&self, paths: &[PathBuf]) -> Report {
        // Which image a GPU loads depends on them all, so none may be skipped.
        let needs_coverage = !self.settings.targets.is_empty() || self.selection.gpu.is_some();
        progress::shown(|progress| {
            let options = Options {
                archs: if needs_coverage {
                    ArchFilter::default()
                } else {
                    self.selection.archs.clone()
                },
                decode_code: self.options.decode_code || self.settings.needs_code(),
                name_ptx_entries: self.options.name_ptx_entries || needs_coverage,
                progress,
                ..self.options.clone()
            };
            cubinspect_scan::scan(paths, &options)
        })
    }

    /// Scans and judges, with no baseline.
    pub(crate) fn report(&self, paths: &[PathBuf]) -> Report {
        let mut report = self.scan(paths);
        cubinspect_lint::judge(&mut report, &self.settings, &self.selection, None);
        report
    }
}

/// The path is relative, so that messages are the same on every machine.
fn find_config() -> Option<PathBuf> {
    let depth = std::env::current_dir().ok()?.ancestors().count();
    (0..depth).map(|up| PathBuf::from("../".repeat(up) + CONFIG_NAME)).find(|path| path.is_file())
}
