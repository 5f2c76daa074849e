use std::fmt;
use std::path::PathBuf;

use cubinspect_lint::{KernelSettings, Section, Selection, Settings};
use cubinspect_model::{ArchFilter, Dim3, Pattern};

use crate::Report;

/// Says what to read. It reads no configuration file, and applies each rule at its default level.
///
/// Work runs on the current [rayon](https://docs.rs/rayon) thread pool.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    archs: Vec<String>,
    patterns: Vec<Pattern>,
    launch: KernelSettings,
}

impl Scanner {
    /// A scanner for every kernel on every architecture.
    pub fn new() -> Scanner {
        Scanner::default()
    }

    /// Adds an architecture to read, as `--arch` does: `sm_90`, `90` or `9.0`.
    #[must_use]
    pub fn arch(mut self, arch: &str) -> Scanner {
        self.archs.push(arch.to_owned());
        self
    }

    /// Adds kernels to keep, as `--kernel` does: a substring or a `*` wildcard.
    #[must_use]
    pub fn kernel(mut self, pattern: &str) -> Scanner {
        self.patterns.push(pattern.into());
        self
    }

    /// The block that the kernels are launched with, in threads along x, y and z.
    #[must_use]
    pub fn block_size(mut self, block: [u32; 3]) -> Scanner {
        self.launch.block_size = Some(Dim3(block));
        self
    }

    /// The dynamic shared memory that the kernels are launched with.
    #[must_use]
    pub fn dynamic_shared_bytes(mut self, bytes: u64) -> Scanner {
        self.launch.dynamic_shared = Some(bytes);
        self
    }

    /// Reads files and folders.
    ///
    /// # Errors
    ///
    /// Wherever the command would exit with 2: a setting is wrong, something cannot be read, or
    /// no kernel is found. What could be read is in [`Error::partial_report`].
    pub fn scan(
        &self,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Report, Error> {
        let wrong = |message| Error { message, report: None };
        let archs = self.archs.iter().map(|arch| arch.parse()).collect::<Result<_, _>>();
        let archs = ArchFilter(archs.map_err(wrong)?);
        if self.launch.block_size.is_some_and(|block| block.count() == 0) {
            return Err(wrong("a block needs at least one thread along each axis".to_owned()));
        }
        let paths: Vec<_> = paths.into_iter().map(Into::into).collect();
        let options = cubinspect_scan::Options {
            archs: archs.clone(),
            decode_code: true,
            name_ptx_entries: true,
            ..Default::default()
        };
        let mut report = cubinspect_scan::scan(&paths, &options);

        let launch = Section { settings: self.launch.clone(), ..Section::default() };
        let settings = Settings { sections: vec![launch], ..Settings::default() };
        let selection = Selection { patterns: self.patterns.clone(), archs, gpu: None };
        cubinspect_lint::judge(&mut report, &settings, &selection, None);
        if report.complete {
            return Ok(Report(report));
        }
        let message = report.failures().collect::<Vec<_>>().join("\n");
        Err(Error { message, report: Some(Box::new(Report(report))) })
    }
}

/// Why a scan failed or is incomplete. It displays each cause on a line of its own.
pub struct Error {
    message: String,
    report: Option<Box<Report>>,
}

impl Error {
    /// What could be read all the same. `None` if the scan did not start.
    pub fn partial_report(&self) -> Option<&Report> {
        self.report.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The report is left out: `unwrap` would print every kernel of it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("message", &self.message).finish_non_exhaustive()
    }
}

impl std::error::Error for Error {}
